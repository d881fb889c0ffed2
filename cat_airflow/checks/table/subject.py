"""What a check is given when it runs."""

from dataclasses import dataclass, replace
from datetime import date, tzinfo
from functools import cached_property

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.checks.table.rows import Rows, bracketed
from cat_airflow.checks.table.samples import Sampler
from cat_airflow.checks.table.table import Table
from cat_airflow.compare.columns.layout import Layout, lay_out
from cat_airflow.engines.predicates import Field
from cat_airflow.message.cells import fit_to_show
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.privacy import MASK
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.spelling import matches, spelled

_FIRST_YEAR = 1000


@dataclass(frozen=True)
class Subject:
    """The rows that a check is about, with its test's options and the time of its run."""

    table: Table
    test: CheckTest
    #: The zone of timestamps that have none, and in which days begin.
    zone: tzinfo
    run_date: RunDate

    @property
    def where(self) -> str:
        """The user's condition, or nothing."""
        return self.test.where

    @property
    def rows(self) -> Rows:
        return Rows(self.table, (bracketed(self.where),) if self.where else ())

    def is_own(self, table: Table, conn_id: str) -> bool:
        """Tell whether a table that a check names, on this connection or on none, is the checked one."""
        source = self.test.source
        is_here = not conn_id or (conn_id == source.conn_id and not source.hook_params)
        return is_here and table.name == self.table.name

    @property
    def no_rows(self) -> str:
        """The sentence for when there are none."""
        return "The table has no rows that Where selects." if self.where else "The table has no rows."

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
        is_named = matches(self.test.typed, [f"*{mask}*" for mask in privacy.masks])
        return not privacy.sample_size or bool(self.layout.masked) or is_named

    @cached_property
    def sampler(self) -> Sampler:
        """What reads the offenders to show. Raises for an option that names a column which the table lacks."""
        usable = [self.table.fields[at] for at in self.layout.positions[0]]
        return Sampler(self.table, self.test.offenders, self._key(), usable, self.hides)

    def _key(self) -> list[Field]:
        """Return the fields of the Key. One from a file's defaults is only for the tables that have it."""
        by_position = {str(at): field.name for at, field in enumerate(self.table.fields, start=1)}
        names = [by_position.get(name, name) for name in self.test.key]
        if "key" in self.test.inherited and not all(spelled(name, by_position.values()) for name in names):
            return []
        return list(map(self.table.field, names))

    @cached_property
    def layout(self) -> Layout:
        """Which of the table's columns are shown, and which are masked."""
        columns, test = self.table.columns, self.test.offenders
        everything = lay_out([columns], test.model_copy(update={"ignore_columns": ()}))
        shown = lay_out([columns], test.model_copy(update={"ignore_columns": self._ignored()}))
        assert isinstance(everything, Layout) and isinstance(shown, Layout)
        return replace(everything, positions=shown.positions)

    def _ignored(self) -> list[str]:
        """Return Ignore columns with its patterns spelled out. A default is for the tables that have its column."""
        names: list[str] = []
        for wanted in self.test.ignore_columns:
            found = [column.name for column in self.table.columns if matches(column.name, [wanted])]
            if found or ("ignore_columns" in self.test.inherited and not wanted.isdigit()):
                names += found
            else:
                names.append(wanted)
        return names

    def hides(self, name: str) -> bool:
        """Tell whether the values of a column with this name, here or in another table, are withheld."""
        privacy, masked = self.test.privacy, [self.table.columns[at].name for at in self.layout.masked]
        names = [name, *(field.name for field in self.table.fields_in(name) if name.startswith("("))]
        return not privacy.sample_size or any(each in masked or matches(each, privacy.masks) for each in names)

    def equality(self, name: str, value: str | None) -> str:
        """Word that a column has a value, unless that is withheld."""
        if self.hides(name) or self.test.privacy.holds_withheld(value or ""):
            return f"{name} = {MASK}"
        if value is None:
            return f"{name} NULL"
        most = self.test.privacy.maximum_sample_column_length
        return f"{name} = '{fit_to_show(value)[:most]}{'…' if len(value) > most else ''}'"
