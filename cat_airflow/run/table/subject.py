"""What a check is given when it runs."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property

from cat_airflow.compare.columns.layout import Layout, lay_out
from cat_airflow.engines.predicates import Field
from cat_airflow.message.provenance import fit_to_show
from cat_airflow.run.table.rows import Rows, bracketed
from cat_airflow.run.table.samples import Sampler
from cat_airflow.run.table.table import Table
from cat_airflow.run.table.table_test import CheckTest
from cat_airflow.spec.privacy import MASK
from cat_airflow.spec.spelling import matches, spelled


@dataclass(frozen=True)
class Subject:
    """The rows that a check is about, with its test's options and the time of its run."""

    table: Table
    test: CheckTest
    #: The zone of timestamps that have none, and in which days begin.
    zone: tzinfo
    #: When the run was due.
    due: datetime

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
    def last_whole_day(self) -> date:
        return self.due.astimezone(self.zone).date() - timedelta(1)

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
        if self.hides(name):
            return f"{name} = {MASK}"
        if value is None:
            return f"{name} NULL"
        most = self.test.privacy.maximum_sample_column_length
        return f"{name} = '{fit_to_show(value)[:most]}{'…' if len(value) > most else ''}'"
