"""The tasks that check a table: one for Python's arguments, and one for a table of a suite."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Any, ClassVar

from cat_airflow.checks.base.check import HANDED_DOWN
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries.table import TableError, read_table
from cat_airflow.loaders.layers import Layer
from cat_airflow.run.units import Unit
from cat_airflow.spec.all_options import WITH_JINJA, arguments_of, inherited_by
from cat_airflow.spec.options import Block
from cat_airflow.spec.result import Result
from cat_airflow.tasks.arguments import OptionArguments
from cat_airflow.tasks.compat import Context
from cat_airflow.tasks.origin import Origin
from cat_airflow.tasks.test_task import TestTask

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite

_ARGUMENTS = [name for name in arguments_of(Block.TABLE) if name != "checks"]


class TableTask(OptionArguments):
    """A task of one table's checks, which are given in Python. ``TableSignature`` names its options."""

    option_names = _ARGUMENTS
    # The checks are rendered one by one as they run, and so their values are not stored with the DAG.
    # The time zone is one of theirs.
    template_fields: Sequence[str] = tuple(
        name for name in _ARGUMENTS if name in WITH_JINJA and name not in HANDED_DOWN
    )
    template_fields_renderers: ClassVar[dict[str, str]] = {"where": "sql"}
    checks: Sequence[Mapping[str, Any]]

    def __init__(self, *, received: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.take(received)
        inherited, own = self.layers(kwargs)
        self.inherited_masks = inherited.values.get("inherited_masks")
        self._inherited = (self.options.keys() - own.values.keys()) & inherited_by(Block.TABLE)
        self._hides_data = any(check.hides_data for check in self.read_draft().checks)

    @property
    def withheld_fields(self) -> Collection[str]:
        return ["where"] if self._hides_data else []

    def read_draft(self) -> Draft:
        """Read the arguments as they stand now. Raises ``ValueError``."""
        options = Layer(self.options)
        defaults = replace(options.only([*self._inherited, "inherited_masks"]), is_default=True)
        try:
            return read_table({**options.without(*defaults.values).values, "checks": self.checks}, [defaults])
        except TableError as error:
            raise ValueError(f"Task {self.task_id!r}: {error}") from None

    def run_tests(self, context: Context) -> list[Result]:
        suite = self.open_own_suite(context)
        units = [Unit(suite.compile(draft)) for draft in suite.expand(self.read_draft())]
        return [result for unit in units for result in self.run_unit(unit, suite.session, context)]

    def open_own_suite(self, context: Context) -> "OpenSuite":
        """Return what compiles the task's arguments, of which Airflow has rendered some already."""
        suite, rendered = self.open_suite(context), list(map(self.field, self.template_fields))
        render_any = suite.around.render

        def render(value: Any, zone: tzinfo = UTC) -> Any:
            """Braces that are left in what Airflow has rendered are data."""
            return value if value in rendered else render_any(value, zone)

        suite.around = replace(suite.around, render=render)
        return suite


class SuiteTable(TestTask):
    """The task that a table of a suite becomes."""

    custom_operator_name = "CatTableOperator"

    def __init__(self, *, origin: Origin, draft: Draft, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.origin = origin
        self.draft = draft

    def run_tests(self, context: Context) -> list[Result]:
        suite = self.open_suite(context)
        return self.run_unit(Unit(suite.compile(self.draft)), suite.session, context)
