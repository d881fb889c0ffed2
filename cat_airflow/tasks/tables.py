"""``CatTableOperator``, and the task that a table of a suite becomes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from cat_airflow.spec.result import Result
from cat_airflow.suite.tables.definition import TableError, define_table
from cat_airflow.suite.test_definition import TestDefinition
from cat_airflow.tasks.base import ColumnNames
from cat_airflow.tasks.compat import due_time
from cat_airflow.tasks.operators import skip_unless_started
from cat_airflow.tasks.several_tests import SeveralTests

if TYPE_CHECKING:
    from cat_airflow.run.session import Session
    from cat_airflow.suite.runtime import Render
    from cat_airflow.tasks.compat import Context, XComArg
    from cat_airflow.tasks.lineage import Reading
    from cat_airflow.tasks.origin import Origin

_OPTIONS = (
    *("hook_params", "key", "ignore_columns", "mask_columns", "maximum_errors_logged", "maximum_sample_column_length"),
    *("allowed_differences", "warn_above", "severity", "accepted_until", "time_zone", "row_level_security"),
)
_PLACE = ("conn_id", "table", "file", "where")


class _TableTask(SeveralTests):
    _ran: "tuple[TestDefinition, Session, Render] | None" = None

    def check(self, table: TestDefinition, session: "Session", render: "Render", context: "Context") -> list[Result]:
        from cat_airflow.suite.tables.running import run_table

        self.stop_with(session.stop)
        self._ran = table, session, render
        return run_table(table, session, render, due_time(context))

    def readings(self) -> Iterator["Reading"]:
        from cat_airflow.tasks.lineage import readings_of

        if self._ran:
            yield from readings_of(*self._ran, self.results)


class CatTableOperator(_TableTask):
    """Check a table without writing SQL, in one task and one scan. Each check is a test with its own result.

    The task fails without a retry if any check failed, and is retried if there were only errors. The results are in
    XCom, under ``cat_results``. docs/table-checks.md describes the arguments.
    """

    # The checks are rendered one by one as they run, and so their values are not stored with the DAG.
    template_fields: Sequence[str] = _PLACE
    template_fields_renderers: ClassVar[dict[str, str]] = {"where": "sql"}

    def __init__(
        self,
        *,
        checks: Sequence[Mapping[str, Any]],
        conn_id: "str | XComArg | None" = None,
        table: "str | XComArg | None" = None,
        file: "str | XComArg | None" = None,
        where: "str | XComArg | None" = None,
        hook_params: Mapping[str, Any] | None = None,
        key: ColumnNames | None = None,
        ignore_columns: ColumnNames | None = None,
        mask_columns: ColumnNames | None = None,
        maximum_errors_logged: int | None = None,
        maximum_sample_column_length: int | None = None,
        allowed_differences: int | str | None = None,
        warn_above: int | str | None = None,
        severity: str | None = None,
        accepted_until: date | str | None = None,
        time_zone: str | None = None,
        row_level_security: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.checks = checks
        self.conn_id = conn_id
        self.table = table
        self.file = file
        self.where = where
        self.hook_params = hook_params
        self.key = key
        self.ignore_columns = ignore_columns
        self.mask_columns = mask_columns
        self.maximum_errors_logged = maximum_errors_logged
        self.maximum_sample_column_length = maximum_sample_column_length
        self.allowed_differences = allowed_differences
        self.warn_above = warn_above
        self.severity = severity
        self.accepted_until = accepted_until
        self.time_zone = time_zone
        self.row_level_security = row_level_security
        given = kwargs.get("default_args") or {}
        self._inherited = [name for name in ("conn_id", *_OPTIONS) if given.get(name, self) is getattr(self, name)]
        self._definition()

    def _definition(self) -> TestDefinition:
        """Raises ``ValueError``. What another task has yet to give passes as a template does."""
        values = {name: getattr(self, name) for name in (*_PLACE, *_OPTIONS, "checks")}
        values |= {name: "{{ later }}" for name in _PLACE if hasattr(values[name], "resolve") or callable(values[name])}
        values["file"] = str(self.file) if isinstance(self.file, Path) else values["file"]
        own = {name: value for name, value in values.items() if value is not None}
        defaults = {name: own.pop(name) for name in self._inherited if name in own}
        try:
            table = define_table(own, defaults, Path("table"))
        except TableError as error:
            raise ValueError(f"Task {self.task_id!r}: {error}") from None
        # Only in a file is %NAME% a variable.
        return replace(table, checks=tuple(replace(test, variables=()) for test in table.checks))

    def run_tests(self, context: "Context") -> list[Result]:
        from cat_airflow.run.session import Session

        log: Any = self.log
        rendered = [getattr(self, name) for name in _PLACE]

        def render(value: Any) -> Any:
            """Braces that are left in what Airflow has rendered are data."""
            return value if value in rendered else self.render_template(value, context)

        return self.check(self._definition(), Session(log=log), render, context)


class SuiteTable(_TableTask):
    custom_operator_name = "CatTableOperator"

    def __init__(self, *, origin: "Origin", source: TestDefinition, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.origin = origin
        self.source = source

    @property
    def test_name(self) -> str:
        return self.origin["name"]

    def execute(self, context: "Context") -> Any:
        skip_unless_started(self.origin, context)
        return super().execute(context)

    def run_tests(self, context: "Context") -> list[Result]:
        from cat_airflow.tasks.origin import session_for

        render = self.renderer(context)
        return self.check(self.source, session_for(self.origin, self.log, render), render, context)
