"""Results as rows of a table, or as calls of a procedure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from cat_airflow.loaders.keys import Keys
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.placeholders import from_environment, names_in
from cat_airflow.publish.sink import Sink

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite
    from cat_airflow.publish.report import Report

#: One part of a name such as dbo.[Test results]. Nothing that fits it can be more than a name.
_NAME_PART = r"""[^\W\d][\w$]*|"[\w $-]+"|\[[\w $-]+\]|`[\w $-]+`"""
_SQL_NAME = re.compile(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}")
#: The limit for a suite with no Timeout among its defaults.
_SECONDS = 300


@dataclass(frozen=True)
class DatabaseSink(Sink):
    """A table or a procedure in one of the suite's data sources. It gets all of a run's results, or none."""

    keys = Keys({"database": ["Database"], "table": ["Table"], "procedure": ["Procedure"]})

    #: The name of a data source
    database: str
    #: The name of a table, or of a procedure
    target: str
    is_procedure: bool

    def __str__(self) -> str:
        return f"{self.target} in {self.database}"

    @classmethod
    def read(cls, values: Mapping[str, Any], suite: Suite) -> Self:
        targets = [str(values[name]).strip() for name in ("table", "procedure") if values.get(name)]
        if len(targets) != 1 or not values["database"]:
            raise ValueError("a Database needs either a Table or a Procedure.")
        if not names_in(targets[0]):
            _require_name(targets[0])
        return cls(str(values["database"]), targets[0], bool(values.get("procedure")))

    def publish(self, report: "Report", suite: "OpenSuite") -> str:
        from cat_airflow.publish.rows import records_of, write_records

        target = _require_name(from_environment(self.target))
        records = records_of(report, suite.suite.name)
        with suite.session.limited_to(suite.suite.timeout or _SECONDS):
            database = suite.sources.resolve(from_environment(self.database))
            write_records(
                records, database, target, suite.session, is_procedure=self.is_procedure, is_retry=report.is_retry
            )
        return str(self)


def _require_name(target: str) -> str:
    if not _SQL_NAME.fullmatch(target):
        raise ValueError(f"{target!r} is not a name. Write it like reports.test_results.")
    return target
