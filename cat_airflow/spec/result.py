"""The outcome of a test, as it is stored in XCom and in output files. It holds only text that is fit to show."""

from collections.abc import Mapping
from datetime import date, datetime
from decimal import MAX_PREC, Decimal, localcontext
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from cat_airflow.spec.migrations import FORMAT, migrate_result

Verdict = Literal["Passed", "Failed", "Error"]
ERROR_OPENING = "Error when executing the test: "
#: These open the entries of ``loosened_by`` that a summary of several results repeats.
VIEWS_LEFT_OUT, NOT_CHECKED = "Left out: ", "Not checked: "
#: Two causes that any kind of test can have.
NO_LONGER_RUNS, NO_ROWS = "the test no longer runs", "no rows"


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)


class SampleRow(_Model):
    #: 1 or 2
    set: int
    #: ``<`` and ``>`` for the two rows of a changed pair, ``!`` for a row without a partner, ``?`` if that is unsure.
    mark: str
    cells: list[str]
    #: The positions, from 0, of the cells that differ from the partner's.
    differing: list[int] = []


class Sample(_Model):
    first_columns: list[str]
    #: ``None`` for a test of one set.
    second_columns: list[str] | None = None
    key: list[int] = []
    rows: list[SampleRow] = []


class ColumnPattern(_Model):
    kind: str
    text: str


class ColumnTotal(_Model):
    name: str
    position: int
    differences: int
    #: Each fits every difference in the column. The most telling comes first.
    patterns: list[ColumnPattern] = []


_Amount = Annotated[Decimal, Field(allow_inf_nan=True)]


class ColumnSum(_Model):
    """What each kind of difference adds to a column's sum, from the first set to the second.

    An amount is NaN if one of the values in it is no finite number, or may not be shown.
    """

    name: str
    position: int
    changed: _Amount = Decimal(0)
    only_in_first: _Amount = Decimal(0)
    only_in_second: _Amount = Decimal(0)

    @property
    def net(self) -> Decimal:
        with localcontext(prec=MAX_PREC):
            return self.changed + self.only_in_first + self.only_in_second

    def __add__(self, other: "ColumnSum") -> "ColumnSum":
        parts = ("changed", "only_in_first", "only_in_second")
        with localcontext(prec=MAX_PREC):
            return self.model_copy(update={part: getattr(self, part) + getattr(other, part) for part in parts})


class Totals(_Model):
    equal: int
    changed: int
    only_in_first: int
    only_in_second: int
    #: For each set, the columns that are NULL in every row that is only there.
    always_null: list[list[str]] = [[], []]
    #: Sentences on what the lost, extra or changed rows share.
    where: list[str] = []
    #: Worst first
    columns: list[ColumnTotal] = []
    #: Of the columns of numbers that the differences touch, in the columns' order.
    sums: list[ColumnSum] = []
    #: False when a test without a key lost its place, so that rows may be counted that do have a partner.
    exact: bool = True


class Offence(_Model):
    """One reason why a test does not pass. Alerts and acceptances go by these."""

    #: It is the same text on every night that has this reason, and holds no withheld value.
    cause: str
    #: The rows that offend, or how far a value lies outside of what is allowed.
    size: float
    #: Whether it is an age, which grows as time passes though the data stays as it is.
    is_an_age: bool = False


#: The size of each of a result's offences, by its cause.
Sizes = Mapping[str, float]


class ResolvedTable(_Model):
    """A table that a test read, and where it lies."""

    #: An Airflow connection's id, or the name of a data source that is none.
    connection: str
    #: As it was written
    name: str
    #: The schema in which a name without one was found. Empty if the database was not asked, or did not tell.
    found_in: str = ""


class Cost(_Model):
    """What a test asked of its databases. What was scanned is ``None`` unless an engine's answer tells it."""

    queries: int = 0
    bytes_scanned: int | None = None
    rows_scanned: int | None = None
    #: The checks of a table run together. Each has the cost of all, and this is how many they are.
    shared_by: int = Field(1, ge=1)

    def __add__(self, other: "Cost") -> "Cost":
        def total(*figures: int | None) -> int | None:
            return None if set(figures) == {None} else sum(filter(None, figures))

        return Cost(
            queries=self.queries + other.queries,
            bytes_scanned=total(self.bytes_scanned, other.bytes_scanned),
            rows_scanned=total(self.rows_scanned, other.rows_scanned),
        )


class Labels(_Model):
    """What a suite says about a test."""

    name: str = ""
    suite: str = ""
    test_case: str = ""
    order: int | None = None
    description: str = ""
    owner: str = ""
    tags: list[str] = []

    @property
    def parts(self) -> list[str]:
        return [self.suite, "" if self.order is None else str(self.order), self.test_case, self.name]

    @property
    def full_name(self) -> str:
        return ".".join(f"[{part}]" for part in self.parts)


class Result(_Model):
    """The outcome of one test: its verdict, the message that explains it, and the numbers behind both."""

    # The results page reads thousands at once, and a factory is far quicker than copying a default.
    format: int = FORMAT
    verdict: Verdict = "Error"
    message: str = ""
    name: str = ""
    expectation: str = ""
    seconds: float = 0.0
    cost: Cost | None = None
    #: The task's log, DAG and run, if the test ran in Airflow.
    log_url: str = ""
    dag_id: str = ""
    run_id: str = ""
    #: Rows compared. All of them if ``complete``.
    first_rows: int | None = None
    second_rows: int | None = None
    differences: int = 0
    complete: bool = False
    sample: Sample | None = None
    totals: Totals | None = None
    warnings: list[str] = Field(default_factory=list)
    hints: list[str] = Field(default_factory=list)
    #: With a sample, the message is the summary, the sample's table and these lines.
    below_sample: list[str] = Field(default_factory=list)
    #: It Failed, but fails no task and no run: by its severity, by ``warn_above`` or by ``accepted_until``.
    only_warns: bool = False
    #: The last day on which this failure is only a warning, if that is why it is one.
    accepted_until: date | None = None
    started_at: datetime | None = None
    labels: Labels | None = None
    #: Where each set came from: a connection's id, a data source's name or a file.
    origins: list[str] = Field(default_factory=list)
    #: Each option that loosened the comparison, with its value.
    loosened_by: list[str] = Field(default_factory=list)
    #: The columns that were not compared.
    left_out: list[str] = Field(default_factory=list)
    #: The tables that it read.
    tables: list[str] = Field(default_factory=list)
    #: The same tables with their connections. A result of a release before 0.4 has none.
    resolved_tables: list[ResolvedTable] = Field(default_factory=list)
    #: What failed it whatever its rows were, such as a table or a column that one side lacks.
    faults: list[str] = Field(default_factory=list)
    #: What the history knows the test by.
    test_id: str = ""
    #: What Airflow calls its task, if that is not its name.
    title: str = ""
    #: It is the Error of a task that broke before it could tell its tests.
    stands_for_all: bool = False
    #: Numbers by name, for charts.
    measurements: dict[str, float] = Field(default_factory=dict)
    #: Why it does not pass. An Error, and a result of a release before 0.4, may list none: see ``sizes``.
    offences: list[Offence] = Field(default_factory=list)
    #: What was found in a few words, for a headline. It holds no value from the data.
    finding: str = ""
    #: The part of its name that we made of its check, such as "id is unique". A headline has the finding there.
    claim: str = ""
    #: It is a warning only by our default, which nobody asked for.
    warns_by_default: bool = False
    #: It differs from what the history keeps, so even as a warning it lasts until it is restored or accepted.
    awaits_acceptance: bool = False
    #: The day of the table that it judged, if it is a check by days.
    day: date | None = None
    #: The date that its run is about.
    tested_at: datetime | None = None
    #: The tables that its table is made from, and the reports or applications that are made from its table.
    depends_on: list[str] = Field(default_factory=list)
    exposures: list[str] = Field(default_factory=list)
    #: Whether it stands for a rule that nothing here can run.
    was_not_checked: bool = False
    #: The one of its warnings which says that the copy of a reconciled table lacks the primary key.
    lost_key: str = ""
    #: It stands in, in an alert alone, for a test that its task no longer has. ``started_at`` is when that last ran.
    is_gone: bool = Field(False, exclude=True)
    #: The keyed hashes of its offending rows, on their way to the history. They are no part of its JSON.
    row_hashes: str = Field("", exclude=True, repr=False)

    def __bool__(self) -> bool:
        raise TypeError("A Result is neither true nor false. Ask for result.passed, or for result.blocks.")

    @property
    def passed(self) -> bool:
        return self.verdict == "Passed"

    @property
    def blocks(self) -> bool:
        """Whether it fails its task or its run."""
        return not (self.passed or self.only_warns)

    @property
    def status(self) -> str:
        """The verdict, or Warned or Accepted for a failure that fails no task."""
        if self.only_warns:
            return "Accepted" if self.accepted_until else "Warned"
        return self.verdict

    @property
    def summary(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def sizes(self) -> Sizes:
        """The size of each offence, by its cause. A result that does not pass always has one."""
        if self.offences or self.passed:
            return {offence.cause: offence.size for offence in self.offences}
        return {NO_LONGER_RUNS if self.verdict == "Error" else "the test fails": max(self.differences, 1)}

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @classmethod
    def of_error(cls, text: str, name: str = "") -> Self:
        """Return the Error of something that broke outside of any test. The text must be fit to show."""
        return cls(verdict="Error", name=name, message=ERROR_OPENING + text)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Open a stored result, or raise ``ValueError``."""
        try:
            migrated = migrate_result(stored)
        except (AttributeError, KeyError, TypeError):
            raise ValueError("This is no result, or a damaged one.") from None
        return cls.model_validate(migrated)
