"""Results as a report file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from cat_airflow.loaders.keys import Keys
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.paths import destination
from cat_airflow.loaders.text.placeholders import from_environment
from cat_airflow.publish.sink import Sink, UnsupportedOutputError
from cat_airflow.spec.spelling import did_you_mean, squash

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite
    from cat_airflow.publish.report import Report

#: Each suffix, and the format that it stands for. ``WRITERS`` has a function for each format.
FORMATS = {
    ".json": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".xml": "junit",
    ".trx": "trx",
    ".xlsx": "xlsx",
    ".html": "html",
    ".md": "markdown",
}
_TIMESTAMP = "{timestamp}"


@dataclass(frozen=True)
class FileSink(Sink):
    """A file on this machine or in object storage."""

    keys = Keys({"file": ["File", "Path"], "format": ["Format"]})
    replaces = True

    path: str
    format: str
    #: Only in a suite file is ``%NAME%`` a placeholder.
    is_in_file: bool = False

    def __str__(self) -> str:
        return self.path

    @classmethod
    def at(cls, path: str) -> Self:
        """Make the sink of a path whose suffix tells its format. Raises ``ValueError``."""
        if not (format_ := _format_of(path)):
            raise ValueError(f"must end in one of {', '.join(FORMATS)}.")
        return cls(path, format_)

    @classmethod
    def read(cls, values: Mapping[str, Any], suite: Suite) -> Self:
        path, name = str(values.get("file") or ""), str(values.get("format") or "")
        format_ = squash(name) or _format_of(path)
        suffixes = [suffix for suffix, each in FORMATS.items() if each == format_]
        if not (format_ and suffixes):
            advice = did_you_mean(name, FORMATS.values())
            raise UnsupportedOutputError(f"The output {name or path!r} is not supported, and is not written.{advice}")
        destination(suite.path, from_environment(path))  # It refuses a path that only Windows has.
        return cls(path or f"TestResults/{suite.name}-{_TIMESTAMP}{suffixes[0]}", format_, is_in_file=True)

    @property
    def templates(self) -> list[str]:
        return [self.path]

    def place(self, suite: Suite) -> str | None:
        if _TIMESTAMP in self.path:
            return None
        path = self._located(self.path, suite)
        return path if "://" in path else os.path.realpath(path)

    def publish(self, report: "Report", suite: "OpenSuite") -> str:
        from cat_airflow.publish.formats.writers import WRITERS
        from cat_airflow.runtime.storage import free_path, whole_file

        content = WRITERS[self.format](report)
        path = self._located(str(suite.render(self.path)), suite.suite)
        if _TIMESTAMP in path:
            path = free_path(path, _TIMESTAMP, f"{report.written_at:%Y%m%d-%H%M%S}")
        with whole_file(path) as file:
            file.write(content)
        return path

    def _located(self, path: str, suite: Suite) -> str:
        return destination(suite.path, from_environment(path) if self.is_in_file else path)


def _format_of(path: str) -> str | None:
    return FORMATS.get(f".{path.rpartition('.')[2].lower()}") if "." in path else None
