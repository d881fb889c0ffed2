"""Write the outputs that a project asks for."""

from datetime import UTC, datetime
from pathlib import Path

from cat_airflow.report.document import Report
from cat_airflow.report.outputs import WRITERS
from cat_airflow.report.storage import whole_file
from cat_airflow.suite.definitions import Output
from cat_airflow.suite.placeholders import destination, from_environment


def write_output(output: Output, report: Report, project_file: Path) -> str:
    """Returns where the file went."""
    path = from_environment(output.path).replace("{timestamp}", f"{datetime.now(UTC):%Y%m%d-%H%M%S}")
    path = destination(project_file, path)
    with whole_file(path) as file:
        file.write(WRITERS[output.format](report))
    return path
