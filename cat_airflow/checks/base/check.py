"""The base class of table checks, and the registry that each of them joins."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from cat_airflow.checks.base.forms import Form, as_typed
from cat_airflow.checks.table.plan import Plan, Shortcut
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.holidays import Calendar, Holidays
from cat_airflow.spec.options import has_jinja
from cat_airflow.spec.spelling import did_you_mean, squash
from cat_airflow.spec.tables import TableName, read_table_name
from cat_airflow.spec.time_zones import TimeZone

if TYPE_CHECKING:
    from cat_airflow.checks.table.rows import Rows
    from cat_airflow.checks.table.subject import Subject

#: Tells whether a value holds a template, and so cannot be judged until the test runs.
IsLate = Callable[[Any], bool]
#: Fills in the templates in the value of the field with this name.
Fill = Callable[[str, Any], Any]

#: Each class of check that has been imported, by its Python name. ``checks.KINDS`` is the whole of it.
REGISTRY: dict[str, type["Check"]] = {}
#: The fields of every check, which its table or the defaults may give.
HANDED_DOWN = ("time_zone", "holidays")


class Offender(Enum):
    """What a check counts. Only rows can be allowed, or written to a file."""

    ROW = auto()
    COLUMN = auto()
    TABLE = auto()


class OtherTable(NamedTuple):
    """A table that a check reads besides its own."""

    #: Empty if it has the name of the check's own.
    name: TableName
    #: ``None`` if it lies in the same database.
    conn_id: str | None

    @classmethod
    def named(cls, written: str, conn_id: str) -> "OtherTable":
        """A name with a template in it stays as it was written."""
        name: TableName = (written,) if written else ()
        if not has_jinja(written):
            with suppress(ValueError):
                name = read_table_name(written)
        return cls(name, conn_id or None)


def _as_key(name: str) -> str:
    return name.replace("_", " ").capitalize()


class Check(BaseModel):
    """One test of a table. A subclass that sets ``key`` is a kind of check, and its docstring describes it to editors.

    Its fields are what the user wrote. Values arrive as text: only the column that they meet tells what they mean.
    """

    model_config = ConfigDict(
        frozen=True, alias_generator=_as_key, populate_by_name=True, loc_by_alias=False, defer_build=True
    )

    #: The word that starts it in a suite, such as ``Not null``.
    key: ClassVar[str]
    #: How the value after that word fills its fields.
    form: ClassVar[Form]
    #: Its fields that are written as keys beside that word.
    options: ClassVar[tuple[str, ...]] = ()
    offender: ClassVar[Offender] = Offender.ROW
    #: Whether a ``Where`` can make a difference to it.
    reads_rows: ClassVar[bool] = True
    #: Whether each row passes or offends whatever the table's other rows are.
    judges_rows_alone: ClassVar[bool] = False
    #: Whether rows that have passed can come to offend only by a change to the table's own rows.
    can_skip_days: ClassVar[bool] = False
    #: Whether it looks again at what offends, under ``Allowed lag``.
    allows_lag: ClassVar[bool] = False
    #: Its fields that hold SQL, where a placeholder is filled in by the rules for SQL.
    sql_fields: ClassVar[tuple[str, ...]] = ()
    #: Its field that names one column. A pattern there makes a test of each column that it matches.
    column_field: ClassVar[str | None] = None
    #: Its Severity, if nothing else gives it one.
    severity: ClassVar[str] = "error"

    time_zone: TimeZone = Field(
        None, description="The zone of timestamps that have none, and in which days begin. UTC by default."
    )
    holidays: Holidays = Field(Calendar(), description="A country such as US, or dates. They are no usual days.")

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "key" not in vars(cls):
            return
        if cls.python_name() in REGISTRY:
            raise TypeError(f"There is already a check called {cls.key!r}.")
        REGISTRY[cls.python_name()] = cls

    @property
    def claim(self) -> str:
        """What is true if it passes. It names the test, so it holds no value that a row could have."""
        raise NotImplementedError

    @property
    def open_claim(self) -> str:
        """The claim of a test that withholds nothing."""
        return self.claim

    @property
    def about(self) -> Sequence[str]:
        """The columns that it is about."""
        return ()

    @property
    def measured(self) -> Sequence[str]:
        """What its notes in the history are of, besides its rows. They start afresh if this changes."""
        return [*self.about, *getattr(self, "per", ())]

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        return ()

    @property
    def reads(self) -> str:
        """Its SQL and the columns of its rules, as one text to search."""
        rules = filter(None, (getattr(self, name, None) for name in ("rule", "among")))
        return " ".join([*(str(getattr(self, name)) for name in self.sql_fields), *(rule.reads for rule in rules)])

    @property
    def has_among(self) -> bool:
        """Whether a rule selects the rows that it is about."""
        return bool(getattr(self, "among", None))

    @property
    def obstacle(self) -> str:
        """Why it is an Error whatever the table holds, if it is."""
        return ""

    @property
    def known_finding(self) -> Finding | None:
        """What it finds without opening its table, if it has no need of that."""
        return None

    @property
    def is_by_days(self) -> bool:
        """Whether it judges a day by the table's earlier ones, so that its plan can be replayed on those."""
        return False

    @property
    def needs_rows(self) -> bool:
        """Whether it would pass on no rows for lack of anything to object to."""
        return self.offender is Offender.ROW and self.reads_rows

    def rows_to_judge(self, subject: "Subject", changed: "Rows") -> str:
        """Return a condition for the rows that may offend, if it can skip days and all but ``changed`` have passed."""
        return changed.conditions[-1]

    def plan(self, subject: "Subject") -> Plan:
        """Say what the table's scan is to compute, and how that becomes a finding."""
        raise NotImplementedError

    def shortcut(self, subject: "Subject") -> Shortcut | None:
        """Return a way to the verdict of its plan that needs no scan, if a constraint or an index gives one."""
        return None

    @classmethod
    def python_name(cls) -> str:
        return cls.key.lower().replace(" ", "_")

    @classmethod
    def spellings(cls) -> dict[str, str]:
        """Return the key that each field has in a suite."""
        return {name: field.alias or name for name, field in cls.model_fields.items()}

    @classmethod
    def field_called(cls, key: str) -> str | None:
        """Return the field that a key means, in any of its spellings."""
        for name, spelling in cls.spellings().items():
            if squash(key) in (squash(name), squash(spelling)):
                return name
        return None

    @classmethod
    def read(
        cls, value: Any, options: Mapping[str, Any], is_late: IsLate | None = None, fill: Fill | None = None
    ) -> Self:
        """Make one test's check, or raise ``ValueError``. A field with a late value keeps that value unread."""
        inside = cls._by_field(cls.form.fields(as_typed(value)))
        given = {name: item for name, item in as_typed(options).items() if item is not None} | inside
        if fill:
            given = {name: as_typed(fill(name, item)) for name, item in given.items()}
        try:
            return cls.model_validate(given, context=is_late)
        except ValidationError as error:
            raise ValueError(cls._explain(error.errors()[0], given)) from None

    @classmethod
    def _by_field(cls, written: Mapping[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        typed: dict[str, str] = {}
        for key, value in written.items():
            name = cls.field_called(key)
            if name is None:
                known = cls.spellings().values()
                advice = did_you_mean(key, known) or f" Valid: {', '.join(known)}."
                raise ValueError(f"{key!r} is not a known key.{advice}")
            if name in typed:
                raise ValueError(f"{key!r} repeats the key {typed[name]!r}.")
            values[name], typed[name] = value, key
        return values

    @field_validator("*", mode="wrap")
    @classmethod
    def _pass_late_value(cls, value: Any, read: Callable[[Any], Any], info: ValidationInfo) -> Any:
        try:
            return read(value)
        except ValidationError as error:
            is_late = info.context
            if is_late and all(is_late(problem["input"]) for problem in error.errors()):
                return value
            raise

    @classmethod
    def _explain(cls, problem: Mapping[str, Any], given: Mapping[str, Any]) -> str:
        if problem["type"] == "value_error":
            text = str(problem["ctx"]["error"])
        else:
            text = f"{problem['msg'].replace('Input should', 'must')}."
        if not problem["loc"]:
            return text
        name, *within = problem["loc"]
        spelling = cls.spellings()[name]
        if problem["type"] == "missing":
            return f"needs {spelling}."
        label = spelling if name in (*cls.options, *HANDED_DOWN) else cls.form.label(spelling, given)
        return ": ".join(str(part) for part in (label, *within, text) if part != "")
