"""What a check is given when it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property
from typing import Any

from cat_airflow.checks.table.rows import Rows, bracketed
from cat_airflow.checks.table.samples import Sampler
from cat_airflow.checks.table.state import SavedState
from cat_airflow.checks.table.table import Table
from cat_airflow.compare.columns.layout import Layout, lay_out
from cat_airflow.engines.predicates import Field
from cat_airflow.message.offences import offences_of_check
from cat_airflow.spec.check_findings.base import ColumnValue, Finding
from cat_airflow.spec.check_findings.publishing import RowChanges
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.holidays import Calendar
from cat_airflow.spec.incremental import Incremental
from cat_airflow.spec.options import SetSpec
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.spelling import matches, spelled

_FIRST_YEAR = 1000


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The rows that a check is about, with its test's options and the time of its run."""

    table: Table
    #: The check's options, as those of a test that lists the offending rows and wants none.
    test: QueryTest
    #: The user's condition on the rows, or nothing.
    where: str
    #: All that the user wrote into the check and its Where, as one text.
    typed: str
    #: The options that it has only from defaults, which are meant for other tables too.
    inherited: frozenset[str]
    state: SavedState
    #: The zone of timestamps that have none, and in which days begin.
    zone: tzinfo
    holidays: Calendar
    run_date: RunDate
    #: Runs a test that ``listing`` made, in the table's database, and returns the count and the sample of its rows.
    run_listing: Callable[[QueryTest], Findings]
    incremental: Incremental | None = None
    #: A condition that leaves out rows which are known to pass, or nothing.
    unproved: str = ""
    #: What a publish would do to the table, if the check is part of one.
    changes: RowChanges | None = None

    @property
    def source(self) -> SetSpec:
        """The connection or the file that holds the table."""
        return self.test.sets[0]

    def listing(self, query: str, **options: Any) -> QueryTest:
        """Return a test with only these options, which expects a query on the table's source to return no row."""
        sets = (self.source._replace(query=query),)
        return QueryTest.model_construct(expectation=Expectation.EMPTY, sets=sets, **options)

    @property
    def rows(self) -> Rows:
        conditions = [bracketed(self.where)] if self.where else []
        return Rows(self.table, (*conditions, *filter(None, [self.unproved])))

    def is_own(self, table: Table, conn_id: str) -> bool:
        """Tell whether a table that a check names, on this connection or on none, is the checked one."""
        source = self.source
        is_here = not conn_id or (conn_id == source.conn_id and not source.hook_params)
        return is_here and table.name == self.table.name

    @property
    def secret(self) -> bytes:
        """The history's key for hashes of what may be withheld, or nothing if there is no history."""
        return self.test.row_memory.secret if self.test.row_memory else b""

    def accepts(self, finding: Finding) -> bool:
        """Tell whether an acceptance covers all that offends in a finding about the table as a whole."""
        if not (finding.offending and self.test.policy.covers(datetime.now(UTC).date(), finding.extent)):
            return False
        return not self.test.beyond_acceptance(offences_of_check(finding))

    @property
    def tested_day(self) -> date:
        return self.run_date.tested_day(self.zone)

    def whole_day(self, day: date | None) -> date:
        """Return the day to judge against earlier ones: this one, or else the tested day. It must have ended."""
        day = day or self.tested_day
        if not self.run_date.has_ended(day, self.zone):
            advice = "Leave Day out, or write {{ tested_day }}: on Airflow 3, {{ ds }} is the day that has just begun."
            if day == self.run_date.day:
                advice = "It is the run's tested_day, so start the run after that day, as a run_offset of -1 does."
            raise CatTestError(
                f"{day} has not ended in {self.zone}, so it cannot be judged against whole days. {advice}"
            )
        if day.year < _FIRST_YEAR:
            raise CatTestError(
                f"The day {day} lies before the year {_FIRST_YEAR}, and has no earlier days to judge by."
            )
        return day

    @cached_property
    def withholds_sql(self) -> bool:
        """Whether the check's SQL could quote a hidden value. A mask for a column of other tables is no reason."""
        privacy = self.test.privacy
        is_named = matches(self.typed, [f"*{mask}*" for mask in privacy.masks])
        return not privacy.sample_size or bool(self.layout.masked) or is_named

    @cached_property
    def sampler(self) -> Sampler:
        """What reads the offenders to show. Raises for an option that names a column which the table lacks."""
        usable = [self.table.fields[at] for at in self.layout.positions[0]]
        return Sampler(self.table, self.test, self._key(), usable, self.hides)

    def _key(self) -> list[Field]:
        """Return the fields of the Key. One from a file's defaults is only for the tables that have it."""
        by_position = {str(at): field.name for at, field in enumerate(self.table.fields, start=1)}
        names = [by_position.get(name, name) for name in self.test.key]
        if "key" in self.inherited and not all(spelled(name, by_position.values()) for name in names):
            return []
        return list(map(self.table.field, names))

    @cached_property
    def layout(self) -> Layout:
        """Which of the table's columns are shown, and which are masked."""
        return replace(self._layout_without(()), positions=self._layout_without(self._ignored()).positions)

    def _layout_without(self, ignored: Sequence[str]) -> Layout:
        test = self.listing(self.where, privacy=self.test.privacy, key=self.test.key, ignore_columns=ignored)
        layout = lay_out([self.table.columns], test)
        assert isinstance(layout, Layout)  # Only the columns of two sets can fail to pair.
        return layout

    def _ignored(self) -> list[str]:
        """Return Ignore columns with its patterns spelled out. A default is for the tables that have its column."""
        names: list[str] = []
        for wanted in self.test.ignore_columns:
            found = [column.name for column in self.table.columns if matches(column.name, [wanted])]
            if found or ("ignore_columns" in self.inherited and not wanted.isdigit()):
                names += found
            else:
                names.append(wanted)
        return names

    def hides(self, name: str) -> bool:
        """Tell whether the values of a column with this name, here or in another table, are withheld."""
        privacy = self.test.privacy
        masked = [self.table.columns[at].name for at in self.layout.masked]
        names = [name]
        if name.startswith("("):  # An expression is withheld if a column in it is.
            names += [field.name for field in self.table.fields_in(name)]
        return not privacy.sample_size or any(each in masked or matches(each, privacy.masks) for each in names)

    def column_value(self, name: str, value: str | None) -> ColumnValue:
        """Return a column with one of its values for a finding to name, without the value if that is withheld."""
        if self.hides(name) or self.test.privacy.holds_withheld(value or ""):
            return ColumnValue(name, None, is_withheld=True)
        return ColumnValue(name, value)
