"""The entries under a project's ``Output``."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cat_airflow.spec.spelling import did_you_mean, squash
from cat_airflow.suite import keys
from cat_airflow.suite.definitions import FORMATS, SQL_NAME, DatabaseOutput, Output, output_format
from cat_airflow.suite.document import as_text
from cat_airflow.suite.placeholders import destination, names_in

_SUFFIXES = {format_: suffix for suffix, format_ in reversed(FORMATS.items())}


def read_outputs(entry: Any, project_file: Path, warn: Callable[[str], None]) -> Iterator[Output | DatabaseOutput]:
    """One entry is a mapping, or text that lists formats and files. Raises ``ValueError``."""
    if isinstance(entry, dict):
        values, _, wrong = keys.OUTPUT.read(as_text(entry))
        if values.get("database") and not wrong:
            yield _database_output(values)
            return
        wanted = [("", str(wrong[0][0])) if wrong else (str(values.get("file") or ""), str(values.get("format") or ""))]
    else:
        names = [name.strip() for name in str(entry).replace(";", ",").split(",") if name.strip()]
        wanted = [(name, "") if "." in name else ("", name) for name in names]
    for file, name in wanted:
        format_ = squash(name) or output_format(file) or ""
        if format_ in _SUFFIXES:
            destination(project_file, file)  # It refuses a path that only Windows has.
            stem = project_file.name.partition(".")[0]
            yield Output(file or f"TestResults/{stem}-{{timestamp}}{_SUFFIXES[format_]}", format_)
        else:
            advice = did_you_mean(name, _SUFFIXES)
            warn(f"The output {name or file!r} is not supported, and will not be written.{advice}")


def _database_output(values: dict[str, Any]) -> DatabaseOutput:
    targets = [str(values[name]).strip() for name in ("table", "procedure") if values.get(name)]
    if len(targets) != 1:
        raise ValueError("a Database needs either a Table or a Procedure.")
    if not (names_in(targets[0]) or SQL_NAME.fullmatch(targets[0])):
        raise ValueError(f"{targets[0]!r} is not a name. Write it like reports.test_results.")
    return DatabaseOutput(str(values["database"]), targets[0], bool(values.get("procedure")))
