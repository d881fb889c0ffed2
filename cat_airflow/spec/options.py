"""One test: every option, its default and its limits."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date, tzinfo
from decimal import Decimal
from os import PathLike, fspath
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from cat_airflow.spec.option_types import (
    Allowance,
    Expectation,
    MatchColumns,
    RowCount,
    Severity,
    ToleranceMode,
    read_allowance,
    read_columns,
    read_day,
    read_row_count,
    read_tolerance,
)
from cat_airflow.spec.spelling import did_you_mean
from cat_airflow.spec.time_zones import TimeZone

MOST_ERRORS_LOGGED = 50
MOST_PARTITIONS = 1024  # Airflow's default limit on mapped tasks
SIDES = ("first", "second")

Parameters = dict[str, Any] | list[Any]
ColumnNames = Annotated[
    tuple[str, ...], PlainValidator(read_columns, json_schema_input_type=str | int | list[str | int])
]
Text = Annotated[str, Field(pattern=r"\S", coerce_numbers_to_str=True)]
FilePath = Annotated[Text, BeforeValidator(lambda value: fspath(value) if isinstance(value, PathLike) else value)]


class SetSpec(NamedTuple):
    """Where one set of rows comes from."""

    side: str
    conn_id: str
    query: str
    parameters: Parameters | None
    hook_params: dict[str, Any] | None
    #: With either of these there is no connection, and ``conn_id`` only names the set's origin for people.
    file: str | None = None
    data: Any = None
    #: The zone of its timestamps that have none, if that is not UTC.
    time_zone: tzinfo | None = None


def _without_connection(each: SetSpec) -> SetSpec:
    if not each.file and each.data is None:
        return each
    origin = f"file {each.file}" if each.file else f"{each.side}_data"
    return each._replace(conn_id=origin, query=each.query or "select * from data")


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    expectation: Annotated[Expectation, PlainValidator(Expectation.read, json_schema_input_type=str)] = Field(
        description=f"What must be true: {', '.join(Expectation)}."
    )
    conn_id: Text | None = Field(None, description="Connection of the first set, and of a second that names none.")
    query: Text | None = Field(None, description="The first set's SQL, or the name of a .sql file.")
    sql: Text | None = Field(None, description="Another name for query.")
    parameters: Parameters | None = Field(None, description="Values that the driver binds into the first query.")
    hook_params: dict[str, Any] | None = Field(None, description="Arguments for the first set's hook.")
    first_conn_id: Text | None = Field(None, description="Connection of the first set.")
    first_query: Text | None = Field(None, description="Another name for query.")
    first_parameters: Parameters | None = Field(None, description="Another name for parameters.")
    first_hook_params: dict[str, Any] | None = Field(None, description="Another name for hook_params.")
    second_conn_id: Text | None = Field(None, description="Connection of the second set.")
    second_query: Text | None = Field(None, description="The second set's SQL, or the name of a .sql file.")
    second_parameters: Parameters | None = Field(None, description="Values bound into the second query.")
    second_hook_params: dict[str, Any] | None = Field(None, description="Arguments for the second set's hook.")
    first_time_zone: TimeZone = Field(None, description="The zone of the first set's timestamps that have none.")
    second_time_zone: TimeZone = Field(None, description="The zone of the second set's timestamps that have none.")
    expected_row_count: Annotated[
        RowCount | None,
        PlainValidator(read_row_count, json_schema_input_type=int | str | list[int | None] | dict[str, int]),
    ] = Field(None, description="For set row count: a number, or a range such as 10..20, 10.. or ..20.")
    key: ColumnNames = Field((), description="Columns that pair rows: names from either set, or positions from 1.")
    maximum_errors_logged: int = Field(1, ge=0, description="Differences to show, up to 50. 0 shows no data at all.")
    maximum_sample_column_length: int = Field(25, ge=10, le=32767, description="Where sample values are cut.")
    log_number_of_errors: bool = Field(False, description="Read to the end and give exact totals.")
    sort_data: bool = Field(False, description="Row order does not matter.")
    tolerance: Annotated[
        Decimal | dict[str, Decimal],
        PlainValidator(read_tolerance, json_schema_input_type=float | str | dict[str, float | str]),
    ] = Field(Decimal(0), description="How far apart numbers may be: one number, or a number per column.")
    tolerance_mode: Annotated[ToleranceMode, PlainValidator(ToleranceMode.read, json_schema_input_type=str)] = Field(
        ToleranceMode.ABSOLUTE, description="absolute, or percent of the smaller magnitude."
    )
    ignore_case: bool = Field(False, description="Letter case does not matter in text.")
    pushdown: bool = Field(False, description="Let the database do the work where it can prove the answer.")
    ignore_columns: ColumnNames = Field((), description="Columns left out before the rest are paired.")
    mask_columns: ColumnNames = Field((), description="Columns that are compared but never shown.")
    match_columns: Annotated[MatchColumns, PlainValidator(MatchColumns.read, json_schema_input_type=str)] = Field(
        MatchColumns.BY_POSITION, description="by position, or by name."
    )
    rename_columns: dict[str, Text] = Field(
        {}, description="With by name: names in the first set to those in the second."
    )
    allowed_differences: Annotated[Allowance, PlainValidator(read_allowance, json_schema_input_type=int | str)] = Field(
        Allowance(Decimal(0), percent=False), description="Differences that still pass: 5, or a share such as 0.1%."
    )
    severity: Annotated[Severity, PlainValidator(Severity.read, json_schema_input_type=str)] = Field(
        Severity.ERROR, description="error, or warn to report a failure and let the task succeed."
    )
    differences_path: str | None = Field(None, description="A .parquet or .csv file that gets every difference.")
    minimum_rows: int = Field(0, ge=0, description="A comparison fails if either set has fewer rows.")
    warn_above: Annotated[Allowance | None, PlainValidator(read_allowance, json_schema_input_type=int | str)] = Field(
        None, description="More differences than this, yet no more than are allowed, fail as a warning."
    )
    accepted_until: Annotated[date | None, PlainValidator(read_day, json_schema_input_type=str)] = Field(
        None, description="Through this day, in UTC, a failure is only a warning."
    )

    file: FilePath | None = Field(None, description="Parquet or CSV files that are the first set: a path or a URL.")
    first_file: FilePath | None = Field(None, description="Another name for file.")
    second_file: FilePath | None = Field(None, description="Parquet or CSV files that are the second set.")
    data: Any = Field(None, repr=False, description="A frame or an Arrow stream that is the first set.")
    first_data: Any = Field(None, repr=False, description="Another name for data.")
    second_data: Any = Field(None, repr=False, description="A frame or an Arrow stream that is the second set.")

    @property
    def sets(self) -> list[SetSpec]:
        first = SetSpec(
            "first",
            self.first_conn_id or self.conn_id or "",
            self.first_query or self.query or self.sql or "",
            self.first_parameters or self.parameters,
            self.first_hook_params or self.hook_params,
            self.first_file or self.file,
            self.data if self.first_data is None else self.first_data,
            self.first_time_zone,
        )
        second = SetSpec(
            "second",
            self.second_conn_id or self.conn_id or "",
            self.second_query or "",
            self.second_parameters,
            self.second_hook_params,
            self.second_file,
            self.second_data,
            self.second_time_zone,
        )
        return list(map(_without_connection, [first, second] if self.expectation.two_sets else [first]))

    @property
    def sample_size(self) -> int:
        return min(self.maximum_errors_logged, MOST_ERRORS_LOGGED)

    @property
    def counts_all(self) -> bool:
        """Whether the test reads past the limit, to the end."""
        # A pass may leave the rest of a containing set unread, and so uncounted.
        counts_container = self.minimum_rows and not all(self.expectation.needs_partner)
        return bool(
            self.log_number_of_errors or self.allowed_differences.amount or self.differences_path or counts_container
        )

    @property
    def in_order(self) -> bool:
        """Whether the order of the rows is part of what is compared."""
        return self.expectation is Expectation.SETS_MATCH and not (self.key or self.sort_data)

    @property
    def private(self) -> bool:
        return hides_data(vars(self))


FILES = ("file", "first_file", "second_file")
#: Only ``run_test`` takes these: a frame has no place in a DAG or in a suite.
FRAMES = ("data", "first_data", "second_data")
OPTIONS = tuple(name for name in Spec.model_fields if name not in FRAMES)
#: Options that take Jinja, and so may have no usable value until the test runs.
TEMPLATED = (
    *("conn_id", "query", "sql", "parameters"),
    *("first_conn_id", "first_query", "first_parameters"),
    *("second_conn_id", "second_query", "second_parameters"),
    *("expected_row_count", "differences_path", *FILES),
)
#: Airflow's arguments for a sensor. They are no options of a test, but stand beside those.
SENSOR_ARGUMENTS = (
    *("poke_interval", "timeout", "mode", "deferrable"),
    *("soft_fail", "silent_fail", "never_fail", "exponential_backoff", "max_wait"),
)
HOOK_PARAMS = ("hook_params", "first_hook_params", "second_hook_params")


class Mistake(NamedTuple):
    option: str
    text: str


class InvalidOptionsError(ValueError):
    def __init__(self, mistakes: list[Mistake], owner: str = "") -> None:
        self.mistakes = mistakes
        super().__init__(owner + "\n".join(f"{option}: {text}" for option, text in mistakes))


def make_spec(options: Mapping[str, Any], owner: str = "") -> Spec:
    """Raises ``ValueError`` with every mistake. An option that is ``None`` counts as not given."""
    if mistakes := find_mistakes(options):
        raise InvalidOptionsError(mistakes, owner)
    return Spec(**{name: value for name, value in options.items() if value is not None})


def find_mistakes(options: Mapping[str, Any], later: Collection[str] = (), *, whole: bool = True) -> list[Mistake]:
    """Check options, of which those in ``later`` get their value at run time. Not ``whole``: more may be added."""
    given = {name: value for name, value in options.items() if value is not None}
    known = {name: value for name, value in given.items() if name not in later}
    if "expectation" in later or not whole:
        known.setdefault("expectation", Expectation.SETS_MATCH)
        whole = False
    mistakes = []
    try:
        spec = Spec(**known)
    except ValidationError as error:
        mistakes = list({str(problem["loc"][0]): explain_problem(problem) for problem in error.errors()}.values())
        wrong = {mistake.option for mistake in mistakes}
        if "expectation" in wrong:
            return mistakes
        spec = Spec(**{name: value for name, value in known.items() if name not in wrong})
    return [*mistakes, *_contradictions(spec, given)] if whole else mistakes


def hides_data(options: Mapping[str, Any]) -> bool:
    """Whether text that we did not write, such as a driver's error or a query, could give away a hidden value."""
    return str(options.get("maximum_errors_logged")) == "0" or bool(options.get("mask_columns"))


def has_jinja(value: Any) -> bool:
    if isinstance(value, str):
        return "{{" in value or "{%" in value
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return any(map(has_jinja, items))


def partition_mistakes(options: Mapping[str, Any]) -> list[Mistake]:
    """What keeps a test from being split into key ranges."""
    with suppress(ValueError):  # A wrong expectation is a mistake of its own.
        if not (Expectation.read(options.get("expectation")).two_sets and options.get("key")):
            return [Mistake("partitions", "needs a test of two sets, with a key.")]
    if str(options.get("maximum_errors_logged")) == "0":
        return [Mistake("partitions", "would show key ranges, which maximum_errors_logged: 0 keeps hidden.")]
    return []


def explain_problem(problem: Mapping[str, Any]) -> Mistake:
    option = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        text = f"there is no such option.{did_you_mean(option, OPTIONS)}"
    elif problem["type"] == "missing":
        text = f"is missing. Valid: {', '.join(Expectation)}." if option == "expectation" else "is missing."
    elif problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "string_pattern_mismatch":
        text = "is empty." if not problem["input"].strip() else f"must match {problem['ctx']['pattern']}."
    elif option.endswith(("parameters", "hook_params")):  # The value is not repeated: it may hold a secret.
        text = "must be a mapping of names to values" + (", or a list." if option.endswith("parameters") else ".")
    elif problem["type"] == "string_type":
        text = f"must be text, not a {type(problem['input']).__name__}."
    else:
        text = f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}."
    return Mistake(option, text)


def _contradictions(spec: Spec, given: Collection[str]) -> Iterator[Mistake]:
    expectation = spec.expectation
    queries = ("query", "first_query", "sql")
    origins = {"first": ["file", "first_file", "data", "first_data"], "second": ["second_file", "second_data"]}
    connections = {"first": ("conn_id", "first_conn_id"), "second": ("second_conn_id", "conn_id")}
    needed: list[tuple[str, ...]] = []
    for side in SIDES[: 1 + expectation.two_sets]:
        if not (found := [name for name in origins[side] if name in given]):
            needed += [queries if side == "first" else ("second_query",), connections[side]]
        elif rivals := [name for name in (*found[1:], f"{side}_conn_id") if name in given]:
            yield Mistake(rivals[0], f"the {side} set already comes from {found[0]}. Give one of them.")
    if "second_query" in given and not expectation.two_sets:
        yield Mistake("second_query", f"'{expectation}' reads one set only.")
    needed += [(name,) for name in expectation.rule.needs]
    if "expected_row_count" in given and not expectation.can_use("expected_row_count"):
        yield Mistake("expected_row_count", f"belongs to 'set row count', not to '{expectation}'.")
    for names in needed:
        if not any(name in given for name in names):
            yield Mistake(names[0], f"is missing, and '{expectation}' needs it.")
    for names in (queries, ("parameters", "first_parameters"), ("hook_params", "first_hook_params")):
        if len(twice := [name for name in names if name in given]) > 1:
            yield Mistake(twice[1], f"is the same option as {twice[0]}. Give one of them.")

    for name, allowance in (("allowed_differences", spec.allowed_differences), ("warn_above", spec.warn_above)):
        if allowance and allowance.percent and expectation.can_use(name) and not expectation.two_sets:
            yield Mistake(name, f"must be a number for '{expectation}': there is no set to take a share of.")
    amounts = spec.tolerance.values() if isinstance(spec.tolerance, dict) else [spec.tolerance]
    if spec.tolerance_mode is ToleranceMode.PERCENT and any(amount >= 200 for amount in amounts):
        yield Mistake("tolerance", "must be below 200 percent, or a number would be near its own negative.")
    if "differences_path" in given:
        if spec.maximum_errors_logged == 0:
            yield Mistake("differences_path", "would write the values that maximum_errors_logged: 0 keeps hidden.")
        if not expectation.can_use("differences_path"):
            yield Mistake("differences_path", f"'{expectation}' has no rows to write.")
        if spec.differences_path and not spec.differences_path.lower().endswith((".csv", ".parquet")):
            yield Mistake("differences_path", "must end in .parquet or .csv.")
