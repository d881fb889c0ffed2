"""What the operator and the sensor share: a test's options as an operator's arguments."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import cache
from inspect import signature
from typing import TYPE_CHECKING, Any, ClassVar

from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loading import differs_by_task
from cat_airflow.loaders.option_names import OPTIONS, PARAMETERS, QUERIES, TEMPLATED, QueryOptions
from cat_airflow.loaders.properties import Properties
from cat_airflow.loaders.query_draft import QueryDraft
from cat_airflow.spec.options import InvalidOptionsError, Mistake, Parameters
from cat_airflow.spec.privacy import hides_data
from cat_airflow.spec.query_test import OWN_FILES
from cat_airflow.spec.result import Result
from cat_airflow.spec.spelling import nearest
from cat_airflow.tasks.arguments import OptionArguments
from cat_airflow.tasks.compat import BaseOperator, BaseSensorOperator
from cat_airflow.tasks.origin import Origin, compile_rendered, suite_of
from cat_airflow.tasks.test_task import RESULT_KEY, Finished

if TYPE_CHECKING:
    from cat_airflow.tasks.compat import Context, XComArg

ColumnNames = str | int | Sequence[str | int]
Amount = float | Decimal | str


class BaseCatOperator(OptionArguments):
    """A task of one test of queries. Its options are named here for editors, mypy and ``default_args``."""

    template_fields: Sequence[str] = TEMPLATED
    template_fields_renderers: ClassVar[dict[str, str]] = dict.fromkeys(QUERIES, "sql") | dict.fromkeys(
        PARAMETERS, "json"
    )
    option_names = OPTIONS
    xcom_key = RESULT_KEY

    def __init__(
        self,
        *,
        expectation: str | None = None,
        conn_id: "str | XComArg | None" = None,
        query: "str | XComArg | None" = None,
        sql: "str | XComArg | None" = None,
        parameters: "Parameters | tuple[Any, ...] | XComArg | None" = None,
        hook_params: Mapping[str, Any] | None = None,
        first_conn_id: "str | XComArg | None" = None,
        first_query: "str | XComArg | None" = None,
        first_parameters: "Parameters | tuple[Any, ...] | XComArg | None" = None,
        first_hook_params: Mapping[str, Any] | None = None,
        second_conn_id: "str | XComArg | None" = None,
        second_query: "str | XComArg | None" = None,
        second_parameters: "Parameters | tuple[Any, ...] | XComArg | None" = None,
        second_hook_params: Mapping[str, Any] | None = None,
        expected_row_count: "int | str | Sequence[int | None] | Mapping[str, int] | XComArg | None" = None,
        key: ColumnNames | None = None,
        maximum_errors_logged: int | None = None,
        maximum_sample_column_length: int | None = None,
        log_number_of_errors: bool | None = None,
        sort_data: bool | None = None,
        tolerance: Amount | Mapping[str, Amount] | None = None,
        tolerance_mode: str | None = None,
        ignore_case: bool | None = None,
        pushdown: bool | None = None,
        ignore_columns: ColumnNames | None = None,
        mask_columns: ColumnNames | None = None,
        mask_if_present: ColumnNames | None = None,
        match_columns: str | None = None,
        rename_columns: Mapping[str, str] | None = None,
        allowed_differences: int | str | None = None,
        severity: str | None = None,
        differences_path: "str | XComArg | None" = None,
        minimum_rows: int | None = None,
        warn_above: int | str | None = None,
        accepted_until: date | str | None = None,
        accepted_up_to: int | None = None,
        file: "str | XComArg | None" = None,
        first_file: "str | XComArg | None" = None,
        second_file: "str | XComArg | None" = None,
        first_time_zone: str | None = None,
        second_time_zone: str | None = None,
        allowed_lag: str | timedelta | None = None,
        repair_path: "str | XComArg | None" = None,
        repair_table: "str | XComArg | None" = None,
        time_zone: str | None = None,
        inherited_masks: Sequence[str] | None = None,
        origin: Origin | None = None,
        **kwargs: Any,
    ) -> None:
        check_spelling(kwargs)
        super().__init__(**kwargs)
        self.expectation = expectation
        self.conn_id = conn_id
        self.query = query
        self.sql = sql
        self.parameters = parameters
        self.hook_params = hook_params
        self.first_conn_id = first_conn_id
        self.first_query = first_query
        self.first_parameters = first_parameters
        self.first_hook_params = first_hook_params
        self.second_conn_id = second_conn_id
        self.second_query = second_query
        self.second_parameters = second_parameters
        self.second_hook_params = second_hook_params
        self.expected_row_count = expected_row_count
        self.key = key
        self.maximum_errors_logged = maximum_errors_logged
        self.maximum_sample_column_length = maximum_sample_column_length
        self.log_number_of_errors = log_number_of_errors
        self.sort_data = sort_data
        self.tolerance = tolerance
        self.tolerance_mode = tolerance_mode
        self.ignore_case = ignore_case
        self.pushdown = pushdown
        self.ignore_columns = ignore_columns
        self.mask_columns = mask_columns
        self.mask_if_present = mask_if_present
        self.match_columns = match_columns
        self.rename_columns = rename_columns
        self.allowed_differences = allowed_differences
        self.severity = severity
        self.differences_path = differences_path
        self.minimum_rows = minimum_rows
        self.warn_above = warn_above
        self.accepted_until = accepted_until
        self.accepted_up_to = accepted_up_to
        self.file = file
        self.first_file = first_file
        self.second_file = second_file
        self.first_time_zone = first_time_zone
        self.second_time_zone = second_time_zone
        self.allowed_lag = allowed_lag
        self.repair_path = repair_path
        self.repair_table = repair_table
        self.time_zone = time_zone
        #: Not public, like ``origin``. The masks of the defaults around it.
        self.inherited_masks = inherited_masks
        self.origin = origin
        layers = self.layers(kwargs)
        if origin:  # A suite's loader has merged and checked its tests, and knows their lines.
            self.keep_only(Properties(layers[-1:]))
            return
        draft = checked_draft(layers, f"Task {self.task_id!r}: ")
        self.keep_only(draft.properties)
        for name in OWN_FILES:
            self._refuse_shared_path(name)
        for warning in draft.warnings:
            self.log.warning("%s", f"Task {self.task_id!r}: {warning}")

    @classmethod
    def partial(cls, **kwargs: Any) -> Any:
        check_spelling(kwargs)
        properties = Properties([Layer(kwargs).only(OPTIONS)])
        later = properties.later if "expectation" in kwargs else {*properties.later, "expectation"}
        mistakes = QueryOptions.mistakes_in(properties.values, later)
        for name in OWN_FILES:
            if _is_the_same_for_each_task(kwargs.get(name)):
                mistakes.append(
                    Mistake(name, "each mapped task would write this one file. Put {{ ti.map_index }} in it.")
                )
        if mistakes:
            raise InvalidOptionsError(properties.merged.as_given(mistakes), f"Task {kwargs.get('task_id')!r}: ")
        return super().partial(**kwargs)

    def _refuse_shared_path(self, option: str) -> None:
        path = getattr(self, option)
        if not (_is_the_same_for_each_task(path) and self.has_dag()):
            return
        for other in self.dag.tasks:
            is_a_test = isinstance(other, BaseCatOperator) and other.task_id != self.task_id
            if is_a_test and getattr(other, option, None) == path:
                text = f"the task {other.task_id!r} writes this file too. Put {{{{ ti.task_id }}}} in it."
                raise InvalidOptionsError([Mistake(option, text)], f"Task {self.task_id!r}: ")

    @property
    def withheld_fields(self) -> Collection[str]:
        return (*QUERIES, *PARAMETERS) if hides_data(vars(self)) else ()

    def run_tests(self, context: "Context") -> list[Result]:
        from cat_airflow.run.units import Unit

        session = self.open_suite(context).session
        return self.run_unit(Unit(compile_rendered(self.options, self.origin, session)), session, context)

    def get_openlineage_facets_on_start(self) -> Any:
        return self._lineage([])

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return self._lineage(self.results)

    def _lineage(self, results: Sequence[Result]) -> Any:
        """It starts from the options, since the test may not have run yet, or may have run in a triggerer."""
        from cat_airflow.loaders.open_suite import OpenSuite
        from cat_airflow.tasks.lineage import lineage

        session = OpenSuite(suite_of(self.origin)).session
        return lineage([Finished(compile_rendered(self.options, self.origin, session), results, session)])


def checked_draft(layers: Sequence[Layer], owner: str) -> QueryDraft:
    """Return the draft of Python's arguments, or raise ``ValueError`` for the mistakes that show before rendering."""
    try:
        return QueryDraft.read(Properties(layers))
    except InvalidOptionsError as error:
        raise InvalidOptionsError(error.mistakes, owner) from None


def _is_the_same_for_each_task(path: Any) -> bool:
    return isinstance(path, str) and not differs_by_task(path)


def check_spelling(arguments: Mapping[str, Any]) -> None:
    """Raise ``ValueError`` for an argument that is nearly an option. Airflow would refuse it without saying which."""
    mistakes = []
    for name in sorted(arguments.keys() - _known_arguments()):
        if meant := nearest(name, OPTIONS):
            mistakes.append(Mistake(name, f"there is no such option. Did you mean {meant!r}?"))
    if mistakes:
        raise InvalidOptionsError(mistakes, f"Task {arguments.get('task_id')!r}: ")


@cache
def _known_arguments() -> frozenset[str]:
    of_airflow = [name for cls in (BaseOperator, BaseSensorOperator) for name in signature(cls.__init__).parameters]
    return frozenset({*OPTIONS, "deferrable", "on_warning_callback", *of_airflow})
