"""``CatTableOperator``, and the task that a table of a suite becomes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, timedelta, tzinfo
from typing import Any, ClassVar

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.table_draft import TableDraft
from cat_airflow.loaders.table_reader import TableError, read_table
from cat_airflow.run.units import Unit
from cat_airflow.spec.result import Result
from cat_airflow.tasks.arguments import OptionArguments
from cat_airflow.tasks.base import ColumnNames
from cat_airflow.tasks.compat import Context, XComArg
from cat_airflow.tasks.origin import Origin
from cat_airflow.tasks.test_task import TestTask

_PLACE = ("conn_id", "table", "file", "where", "rejects_path")


class CatTableOperator(OptionArguments):
    """Check a table without writing SQL, in one task and one scan. Each check is a test with its own result.

    The task fails without a retry if any check failed, and is retried if there were only errors. The results are in
    XCom, under ``cat_results``. docs/table-checks.md describes the arguments.
    """

    # The checks are rendered one by one as they run, and so their values are not stored with the DAG.
    template_fields: Sequence[str] = _PLACE
    template_fields_renderers: ClassVar[dict[str, str]] = {"where": "sql"}
    option_names = (
        *_PLACE,
        *("except_", "hook_params", "key", "ignore_columns", "mask_columns", "mask_if_present"),
        *("maximum_errors_logged", "maximum_sample_column_length", "time_zone", "holidays", "row_level_security"),
        *("allowed_differences", "warn_above", "severity", "accepted_until", "accepted_up_to", "allowed_lag"),
        "minimum_rows",
    )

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
        mask_if_present: ColumnNames | None = None,
        maximum_errors_logged: int | None = None,
        maximum_sample_column_length: int | None = None,
        allowed_differences: int | str | None = None,
        warn_above: int | str | None = None,
        severity: str | None = None,
        accepted_until: date | str | None = None,
        accepted_up_to: int | None = None,
        time_zone: str | None = None,
        holidays: str | Sequence[date | str] | None = None,
        except_: str | Sequence[str] | None = None,
        rejects_path: "str | XComArg | None" = None,
        row_level_security: str | None = None,
        allowed_lag: str | timedelta | None = None,
        minimum_rows: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.checks = checks
        self.minimum_rows = minimum_rows
        self.allowed_lag = allowed_lag
        self.conn_id = conn_id
        self.table = table
        self.file = file
        self.where = where
        self.hook_params = hook_params
        self.key = key
        self.ignore_columns = ignore_columns
        self.mask_columns = mask_columns
        self.mask_if_present = mask_if_present
        self.maximum_errors_logged = maximum_errors_logged
        self.maximum_sample_column_length = maximum_sample_column_length
        self.allowed_differences = allowed_differences
        self.warn_above = warn_above
        self.severity = severity
        self.accepted_until = accepted_until
        self.accepted_up_to = accepted_up_to
        self.time_zone = time_zone
        self.holidays = holidays
        self.except_ = except_
        self.rejects_path = rejects_path
        self.row_level_security = row_level_security
        inherited, own = self.layers(kwargs)
        self.inherited_masks = inherited.values.get("inherited_masks")
        self._inherited = (
            self.options.keys() - own.values.keys() - {"table", "file", "where", "except_", "rejects_path"}
        )
        self._hides_data = any(check.hides_data for check in self.read_draft().checks)

    @property
    def withheld_fields(self) -> Collection[str]:
        return ["where"] if self._hides_data else []

    def read_draft(self) -> TableDraft:
        """Read the arguments as they stand now. Raises ``ValueError``."""
        options = Layer(self.options)
        defaults = replace(options.only([*self._inherited, "inherited_masks"]), is_default=True)
        try:
            return read_table({**options.without(*defaults.values).values, "checks": self.checks}, [defaults])
        except TableError as error:
            raise ValueError(f"Task {self.task_id!r}: {error}") from None

    def run_tests(self, context: Context) -> list[Result]:
        suite, rendered = self.open_suite(context), list(map(self.field, _PLACE))
        render_any = suite.around.render

        def render(value: Any, zone: tzinfo = UTC) -> Any:
            """Braces that are left in what Airflow has rendered are data."""
            return value if value in rendered else render_any(value, zone)

        suite.around = replace(suite.around, render=render)
        units = [Unit(draft.compile(suite.around)) for draft in suite.expand(self.read_draft())]
        return [result for unit in units for result in self.run_unit(unit, suite.session, context)]


class SuiteTable(TestTask):
    """The task that a table of a suite becomes."""

    custom_operator_name = "CatTableOperator"

    def __init__(self, *, origin: Origin, draft: Draft, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.origin = origin
        self.draft = draft

    def run_tests(self, context: Context) -> list[Result]:
        suite = self.open_suite(context)
        return self.run_unit(Unit(self.draft.compile(suite.around)), suite.session, context)
