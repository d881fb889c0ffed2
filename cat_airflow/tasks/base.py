"""What the operator and the sensor share: a test's options as an operator's arguments."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache
from inspect import signature
from typing import TYPE_CHECKING, Any, ClassVar

from cat_airflow.spec.option_types import Severity
from cat_airflow.spec.options import (
    OPTIONS,
    TEMPLATED,
    InvalidOptionsError,
    Mistake,
    Parameters,
    find_mistakes,
    has_jinja,
)
from cat_airflow.spec.result import Labels, Result
from cat_airflow.spec.spelling import nearest
from cat_airflow.spec.unused import idle_before_running, unusable_defaults
from cat_airflow.tasks.assets import describe_events
from cat_airflow.tasks.compat import BaseOperator, BaseSensorOperator, log_url
from cat_airflow.tasks.templating import TemplatedOperator

if TYPE_CHECKING:
    from cat_airflow.run.session import Session
    from cat_airflow.tasks.compat import Context, XComArg
    from cat_airflow.tasks.origin import Origin

XCOM_KEY = "cat_result"

ColumnNames = str | int | Sequence[str | int]
Amount = float | Decimal | str


class BaseCatOperator(TemplatedOperator):
    """The options are declared in ``Spec``. They are named again here for editors, mypy and ``default_args``."""

    template_fields: Sequence[str] = TEMPLATED
    template_ext: Sequence[str] = (".sql",)
    template_fields_renderers: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("query", "sql", "first_query", "second_query"), "sql"),
        **dict.fromkeys(("parameters", "first_parameters", "second_parameters"), "json"),
    }
    ui_color = "#e3f0fb"

    #: Set once the test has run, for callbacks and listeners.
    result: Result | None = None
    _session: "Session | None" = None
    _killed = False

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
        first_time_zone: str | None = None,
        second_time_zone: str | None = None,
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
        match_columns: str | None = None,
        rename_columns: Mapping[str, str] | None = None,
        allowed_differences: int | str | None = None,
        severity: str | None = None,
        differences_path: "str | XComArg | None" = None,
        minimum_rows: int | None = None,
        warn_above: int | str | None = None,
        accepted_until: date | str | None = None,
        file: "str | XComArg | None" = None,
        first_file: "str | XComArg | None" = None,
        second_file: "str | XComArg | None" = None,
        origin: "Origin | None" = None,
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
        self.first_time_zone = first_time_zone
        self.second_time_zone = second_time_zone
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
        self.match_columns = match_columns
        self.rename_columns = rename_columns
        self.allowed_differences = allowed_differences
        self.severity = severity
        self.differences_path = differences_path
        self.minimum_rows = minimum_rows
        self.warn_above = warn_above
        self.accepted_until = accepted_until
        self.file = file
        self.first_file = first_file
        self.second_file = second_file
        #: Not public. Where a suite's test comes from.
        self.origin = origin
        self._drop_unusable_defaults(kwargs.get("default_args") or {})
        if origin is None:  # A suite's loader has checked its tests, and knows their lines.
            check_options(kwargs.get("task_id"), self.options)
            for warning in idle_before_running(self.options):
                self.log.warning("%s", f"Task {self.task_id!r}: {warning}")

    def _drop_unusable_defaults(self, default_args: Mapping[str, Any]) -> None:
        if inherited := [
            name for name in OPTIONS if name in default_args and default_args[name] is getattr(self, name)
        ]:
            for name in unusable_defaults(self.options, inherited):
                setattr(self, name, None)

    @classmethod
    def partial(cls, **kwargs: Any) -> Any:
        check_spelling(kwargs)
        check_options(kwargs.get("task_id"), kwargs, whole=False)
        return super().partial(**kwargs)

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name in OPTIONS if (value := getattr(self, name)) is not None}

    @property
    def test_name(self) -> str:
        return self.origin["name"] if self.origin else self.task_id

    def on_kill(self) -> None:
        self._killed = True
        if self._session:
            self._session.stop()

    def push_result(self, context: "Context", result: Result) -> Result:
        # A result that an older triggerer made does not know its test's severity.
        warns = result.verdict == "Failed" and Severity.read(self.severity or "error") is Severity.WARN
        about = {
            "name": self.test_name,
            "labels": labels_of(self, self.test_name),
            "log_url": log_url(context["ti"]),
            "dag_id": context["ti"].dag_id,
            "run_id": context["ti"].run_id,
            "started_at": datetime.now(UTC) - timedelta(seconds=result.seconds),
            "only_warns": result.only_warns or warns,
        }
        self.result = result.model_copy(update=about)
        context["ti"].xcom_push(key=XCOM_KEY, value=self.result.to_json())
        describe_events(self.outlets, context, [self.result])
        return self.result

    def run_once(self, context: "Context") -> Result:
        from cat_airflow.tasks.origin import run_from

        return run_from(self.origin, self.options, self.new_session(context))

    def new_session(self, context: "Context") -> "Session":
        from cat_airflow.tasks.origin import session_for

        self._session = session_for(self.origin, self.log, lambda value: self.render_template(value, context))
        if self._killed:
            self._session.stop()
        return self._session

    def get_openlineage_facets_on_start(self) -> Any:
        from cat_airflow.tasks.lineage import lineage_of

        return lineage_of(self.origin, self.options, self.result, self.log)

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return self.get_openlineage_facets_on_start()

    get_openlineage_facets_on_failure = get_openlineage_facets_on_complete


def labels_of(task: Any, name: str) -> Labels:
    origin = getattr(task, "origin", None)
    from_suite = origin.get("labels") if isinstance(origin, dict) else None
    return with_task_labels(Labels(**from_suite) if from_suite else Labels(name=name), task)


def with_task_labels(labels: Labels, task: Any) -> Labels:
    """A test with no description or owner of its own has its task's. Airflow's default owner is nobody."""
    doc_md, doc, task_owner = (getattr(task, name, None) or "" for name in ("doc_md", "doc", "owner"))
    description = labels.description or (doc_md or doc).strip()
    owner = labels.owner or ("" if task_owner == "airflow" else task_owner)
    return labels.model_copy(update={"description": description, "owner": owner})


_OPTIONS = frozenset(OPTIONS)


def check_spelling(arguments: Mapping[str, Any]) -> None:
    """Raise ``ValueError`` for an argument that is nearly an option. Airflow would refuse it without saying which."""
    mistakes = [
        Mistake(name, f"there is no such option. Did you mean {meant!r}?")
        for name in arguments.keys() - _OPTIONS - _airflow_arguments()
        if (meant := nearest(name, OPTIONS))
    ]
    if mistakes:
        raise InvalidOptionsError(mistakes, f"Task {arguments.get('task_id')!r}: ")


def check_options(task_id: str | None, arguments: Mapping[str, Any], *, whole: bool = True) -> None:
    """Raise ``ValueError`` for the mistakes that show before templates are rendered."""
    options = {name: value for name, value in arguments.items() if name in _OPTIONS}
    later = [name for name in TEMPLATED if _is_late(options.get(name))]
    if mistakes := find_mistakes(options, later, whole=whole):
        raise InvalidOptionsError(mistakes, f"Task {task_id!r}: ")


def _is_late(value: Any) -> bool:
    """Jinja, an XComArg, a DAG's param or a callable."""
    return has_jinja(value) or hasattr(value, "resolve") or callable(value)


@cache
def _airflow_arguments() -> frozenset[str]:
    classes = (BaseOperator, BaseSensorOperator)
    return frozenset({"deferrable", *(name for cls in classes for name in signature(cls.__init__).parameters)})
