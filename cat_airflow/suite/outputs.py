"""Write the outputs that a project asks for."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from cat_airflow.report.outputs import WRITERS
from cat_airflow.report.storage import whole_file
from cat_airflow.spec.result import Result
from cat_airflow.suite.definitions import Output
from cat_airflow.suite.placeholders import destination, from_environment


def write_output(output: Output, results: Sequence[Result], project_file: Path) -> str:
    """Returns where the file went."""
    path = from_environment(output.path).replace("{timestamp}", f"{datetime.now(UTC):%Y%m%d-%H%M%S}")
    path = destination(project_file, path)
    with whole_file(path) as file:
        file.write(WRITERS[output.format](results))
    return path
