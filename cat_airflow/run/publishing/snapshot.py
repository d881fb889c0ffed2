"""A private copy of the staged rows, in the table's own types. It is what is checked, and what is published."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.table import Table
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.side_effects import AutoFill
from cat_airflow.run.publishing.target import Target
from cat_airflow.runtime.writer import Writer
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import spelled

#: The alias of the snapshot beside its table, and the column that numbers its rows.
NEW, ROW = "cat_new", "cat_row"


class Snapshot:
    """The staged rows. Its columns have names of ours, so that none is taken for the table's in a user's SQL.

    With ``fills_defaults``, a column that is not staged holds its default, if that is a constant.
    """

    def __init__(self, writer: Writer, target: Target, staged: Table, *, fills_defaults: bool) -> None:
        self.writer, self.target, self.staged, self.table = writer, target, staged, target.table
        self._sql, self._numbers = writer.publisher, count()
        self.fields = self.table.declared_fields
        names = [field.name for field in self.fields]
        pairs = {field: spelled(field.name, names) for field in staged.declared_fields}
        #: The staged columns that the table lacks. Of two that differ only in letter case, it may have one.
        self.unknown = [each.name for each, name in pairs.items() if name != each.name and _is_stray(name, pairs)]
        writable = [name for name in names if not target.fills(name, AutoFill.GENERATED)]
        self._given = {name: each for each, name in pairs.items() if name in writable}
        defaults = {name: target.constant_default(name) for name in names if fills_defaults and name not in self._given}
        self._defaults = {name: sql for name, sql in defaults.items() if sql}
        #: The columns that are written, and those that get their values only by being written.
        self.written = [field for field in self.fields if field.name in self._given | self._defaults]
        self.unwritten = [field for field in self.fields if field not in self.written]
        numbered = [name for name in self._given if name and target.fills(name, AutoFill.SEQUENCE)]
        if numbered and not self._sql.advances_sequences:
            raise CatTestError(
                f"The column {numbered[0]} draws from a sequence, which cannot be moved past the staged values. "
                "Leave it out of the staged table."
            )
        self.name = self.new_name()
        self._collations = self._sql.collations(self.table.sql, self.fields, self.table.ask)

    def new_name(self) -> str:
        return f"cat_scratch_{next(self._numbers)}"

    def scratch(self, select: str) -> str:
        """Keep the rows of a query until the publish ends, and return their table's name."""
        name = self.new_name()
        self.writer.execute(self._sql.scratch.format(name=name, select=select))
        return name

    def cell(self, field: Field, alias: str = NEW) -> Field:
        """Return a column of the table as the snapshot has it."""
        at = [each.name for each in self.fields].index(field.name)
        return replace(self.fields[at], sql=f"{alias}.cat_{at}" if alias else f"cat_{at}")

    def cells(self, fields: Sequence[Field], alias: str = NEW) -> list[Field]:
        return [self.cell(field, alias) for field in fields]

    def take(self) -> None:
        """Copy the staged rows by one statement. Each value that a column might change is kept as it was, too."""
        shapes = [f"{self._shape(field)} as {self.cell(field, '').sql}" for field in self.fields]
        values = list(map(self._value, self.fields))
        for _, given, raw in self._doubtful():
            shapes.append(f"{self._sql.without_default.format(given.of('cat_staged').sql)} as {raw.sql}")
            values.append(given.sql)
        # A column that comes through an outer join has its type and its collation, and takes NULL.
        empty = (
            f"select {self.table.dialect.count_all} over () as {ROW}, {', '.join(shapes)}"
            f" from (select 1 as cat_one) cat_one left join {self.table.sql} cat_old on 1 = 0"
            f" left join {self.staged.sql} cat_staged on 1 = 0 where 1 = 0"
        )
        rows = f"select {self._sql.row_number}, {', '.join(values)} from {self.staged.source}"
        self.writer.execute(
            self._sql.scratch.format(name=self.name, select=empty),
            *(sql.format(name=self.name, select=rows) for sql in self._sql.take_snapshot),
        )

    def _shape(self, field: Field) -> str:
        """A default that is computed may name other columns, which the snapshot has under other names."""
        is_plain = self._sql.is_constant(self.target.defaults.get(field.name, "null"))
        return ("{0}" if is_plain else self._sql.without_default).format(f"cat_old.{field.sql}")

    def _collated(self, field: Field) -> Field:
        cell = self.cell(field, "")
        return replace(cell, sql=cell.sql + self._collations.get(field.name, ""))

    def _value(self, field: Field) -> str:
        if not (given := self._given.get(field.name)):
            return self._sql.converted.format(self._defaults.get(field.name, "null"), field.type_name)
        if self._sql.may_change(given, field):
            return self._sql.convert(given, field)
        return given.sql

    def _doubtful(self) -> Iterator[tuple[Field, Field, Field]]:
        """Yield each column that might change a value, its staged column, and the snapshot's copy of that."""
        for at, field in enumerate(self.fields):
            if (given := self._given.get(field.name)) and self._sql.may_change(given, field):
                yield field, given, replace(given, sql=f"cat_raw_{at}")

    def misfits(self) -> dict[Field, str]:
        """Return for each column that might change a value the condition on the snapshot that finds where it would."""
        conditions = {}
        for field, _, raw in self._doubtful():
            keeps = self._sql.keeps(self.cell(field, ""), raw)
            conditions[field] = f"({raw.sql} is not null and case when {keeps} then 0 else 1 end = 1)"
        for field in self.written:
            if self.target.fills(field.name, AutoFill.REPLACES_NULL):
                is_null = f"{self.cell(field, '').sql} is null"
                conditions[field] = f"({conditions[field]} or {is_null})" if field in conditions else is_null
        return conditions

    def select(self, condition: str = "", *, as_staged: bool = False) -> str:
        """Return a query for its rows under the table's names. ``as_staged`` gives each value before it was stored."""
        raws = {field: raw for field, _, raw in self._doubtful()} if as_staged else {}
        cells = [f"{raws.get(field, self._collated(field)).sql} as {field.sql}" for field in self.fields]
        return f"select {', '.join(cells)}, {ROW} from {self.name}" + (f" where {condition}" if condition else "")

    @property
    def rows(self) -> Rows:
        """Its rows, as if they were all of the table's."""
        return Rows(self.table.with_rows(self.select()))

    def is_all_staged(self, fields: Sequence[Field]) -> bool:
        """Tell whether the staged table has these columns under the same names."""
        return all(field.name in self._given and self._given[field.name].name == field.name for field in fields)

    def index(self, fields: Sequence[Field]) -> None:
        if self._sql.index:
            columns = ", ".join(map(self._sql.index_part, map(self._collated, fields)))
            self.writer.execute(self._sql.index.format(name=self.name, columns=columns))

    def has_partner(self, fields: Sequence[Field], *, nulls_are_equal: bool = False) -> str:
        """Return a condition on the table that a staged row has the same values in these fields, by the engine's =."""
        return f"exists (select 1 from {self.name} {NEW} where {self.pairing(fields, nulls_are_equal=nulls_are_equal)})"

    def pairing(self, fields: Sequence[Field], *, nulls_are_equal: bool = False) -> str:
        equal = self._sql.equal if nulls_are_equal else "{0} = {1}"
        return " and ".join(equal.format(self.own(field).sql, self.cell(field).sql) for field in fields)

    def own(self, field: Field) -> Field:
        """Return a column of the table, named so that it stands for that wherever the table has no alias."""
        declared = next(each for each in self.fields if each.name == field.name)
        return declared.of(self.table.dialect.quote(self.table.name[-1]))


def _is_stray(name: str | None, pairs: dict[Field, str | None]) -> bool:
    return name is None or list(pairs.values()).count(name) > 1
