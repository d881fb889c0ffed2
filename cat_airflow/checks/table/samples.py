"""The rows that a failed check shows, and the file that gets all of them."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.table import Table
from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.rules import alone
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.sets import Outcome
from cat_airflow.compare.summary.sieve import Sieve
from cat_airflow.compare.summary.tally import Tally
from cat_airflow.engines.predicates import Field, InexactError
from cat_airflow.message.checks.base import group_cells
from cat_airflow.message.sample import masked_findings
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.values import Row
from cat_airflow.runtime.differences import differences_sink
from cat_airflow.runtime.session import explain
from cat_airflow.spec.check_findings.base import Finding, Key, OffenderSample
from cat_airflow.spec.personal_names import suggests_personal
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import Sample, SampleRow

#: A sample is filled up to so many columns. The SQL below it selects all of them.
_COLUMNS_SHOWN = 7


@dataclass(frozen=True)
class Sampler:
    """Reads the offenders of one check. With ``by_value``, each row ends with how many of the table's it stands for."""

    table: Table
    test: QueryTest
    key: Sequence[Field]
    #: The fields that may fill a sample up.
    usable: Sequence[Field]
    #: Tells whether the values of the column with this name are withheld.
    hides: Callable[[str], bool]

    def of_rows(self, offenders: Rows, offending: Sequence[Field], count: int) -> OffenderSample:
        """Show whole rows, with the key and the offending columns first. The file gets every column."""
        if not self._is_wanted(count):
            return OffenderSample()
        key = self.row_key
        shown, fields = self._columns(offending)
        if not fields:
            return OffenderSample()
        sql = offenders.select(field.sql for field in fields)
        if key:
            sql += f"\norder by {', '.join(field.sql for field in key)}"
        found = self.of_query(sql, fields, count)
        return found._replace(sample=with_columns(found.sample, [fields.index(field) for field in shown]))

    def through(
        self, sieve: Sieve, rows: Rows, offence: str, about: Sequence[Field], values: Container[Row] | None = None
    ) -> tuple[int, OffenderSample]:
        """Read all rows for which ``offence`` is true. Returns how many the sieve lets through, and their sample.

        With ``values``, only the rows count that have one of those in the fields ``about``, as their groups give them.
        """
        key = self.row_key
        shown, fields = self._columns(about)
        fields = list(dict.fromkeys([*key, *fields]))
        selected = [field.sql for field in fields] + ([] if values is None else self._as_grouped(about))
        cells = {f"cat_{at}": sql for at, sql in enumerate(selected)}
        # An offence may hold a window function, which no WHERE takes.
        flag = f"case when ({offence}\n) then 1 else 0 end as cat_offends"
        flagged = rows.select([*(f"{sql} as {name}" for name, sql in cells.items()), flag])
        order = ", ".join(list(cells)[: len(key)])
        sql = f"select {', '.join(cells)} from ({flagged}) cat_flagged where cat_offends = 1 order by {order}"
        with self.table.session.read([self.table.query(sql)]) as (found,):
            offenders: Iterable[Row] = found.decoded()
            if values is not None:
                offenders = (row[: len(fields)] for row in offenders if tuple(row[len(fields) :]) in values)
            count, sample = self._tally([field.name for field in fields], len(fields), offenders, sieve)
        return count, OffenderSample(with_columns(sample, [fields.index(field) for field in shown]))

    def _as_grouped(self, fields: Sequence[Field]) -> list[str]:
        """Return SQL for the values of some fields in the form that a query of their groups gives."""
        try:
            return [self.table.predicates.grouping(field)[-1] for field in fields]
        except InexactError:
            return [field.sql for field in fields]

    @property
    def row_key(self) -> list[Field]:
        """The fields that name a row: the Key, or else the table's primary key."""
        return list(dict.fromkeys(self.key or map(self.table.field, self.table.primary_key)))

    def _columns(self, offending: Sequence[Field]) -> tuple[list[Field], list[Field]]:
        """Return the fields that a sample of whole rows shows, and those that are read."""
        key, shown = self.row_key, self._leading(offending)
        for field in self.usable:
            if field not in shown and len(shown) < _COLUMNS_SHOWN and self._is_context(field):
                shown.append(field)
        return shown, list(dict.fromkeys([*key, *offending, *self.usable])) if self.test.differences_path else shown

    def of_repeats(self, rows: Rows, fields: Sequence[Field], count: int, values: int) -> OffenderSample:
        """Show the keys of the ``count`` rows that repeat a value or, if no key tells them apart, the ``values``."""
        shown = self._leading(fields)
        if set(shown) == set(fields):
            return self.of_query(rows.repeated(fields), fields, values, by_value=True)
        return self.of_query(rows.repeating(fields, shown), shown, count)

    def _leading(self, offending: Sequence[Field]) -> list[Field]:
        """Return the fields that a sample starts with: the key, and then the offending ones."""
        asked = [*self.key, *offending]
        leading = dict.fromkeys([*self.row_key, *offending])
        return [field for field in leading if field in asked or self._is_context(field)]

    def _is_context(self, field: Field) -> bool:
        """Tell whether a column may stand in a sample though nobody asked for it. A masked one gives nothing away."""
        return self.hides(field.name) or not suggests_personal(field.name)

    def of_query(self, sql: str, fields: Sequence[Field], count: int, *, by_value: bool = False) -> OffenderSample:
        """Show the rows of a query, which has ``count`` of them."""
        if not self._is_wanted(count):
            return OffenderSample()
        test, table = self.test, self.table
        query = table.query(sql if test.differences_path else table.dialect.limited(sql, test.privacy.sample_size))
        try:
            with table.session.read([query]) as (rows,):
                # Only a query that was read to its end leaves its connection fit for the next one.
                decoded = rows.decoded() if test.differences_path else list(rows.decoded())
                return self.of_values(decoded, fields, by_value=by_value)
        except SourceError as error:
            if test.differences_path:
                raise
            return OffenderSample(error=explain(error, private=test.privacy.hides_data))

    def of_values(self, rows: Iterable[Row], fields: Sequence[Field], *, by_value: bool) -> OffenderSample:
        """Show these rows. No more of them are read than are needed."""
        names = [field.name for field in fields]
        return self.of_named([*names, "rows"] if by_value else names, len(names), rows)._replace(by_value=by_value)

    def of_groups(self, fields: Sequence[Field], groups: Mapping[Key, Finding]) -> OffenderSample:
        """Show a row for each group: its values in the fields, what was measured of it, and its number of rows."""
        cells = {key: group_cells(finding) for key, finding in groups.items()}
        headings: dict[str, None] = {}
        for measured in cells.values():
            headings |= dict.fromkeys(measured)
        rows = ((*key, *map(cells[key].get, headings), finding.rows or 0) for key, finding in groups.items())
        return self.of_named([*(field.name for field in fields), *headings, "rows"], len(fields), rows)

    def of_named(self, names: list[str], own: int, rows: Iterable[Row]) -> OffenderSample:
        """Show rows under these names. The first ``own`` names are the table's columns, which a mask can hide."""
        test = self.test
        if not (test.differences_path or test.privacy.sample_size):
            return OffenderSample()
        rows = rows if test.differences_path else islice(rows, test.privacy.sample_size)
        return OffenderSample(self._tally(names, own, rows)[1])

    def _tally(
        self, names: list[str], own: int, rows: Iterable[Row], sieve: Sieve | None = None
    ) -> tuple[int, Sample | None]:
        test = self.test
        masked = frozenset(at for at, name in enumerate(names[:own]) if self.hides(name))
        layout = Layout([list(range(len(names)))], [names], (), [], masked)
        with (
            closing(Workspace(self.table.session.pulse)) as space,
            differences_sink(test.differences_path, layout, test.privacy) as sink,
        ):
            tally = Tally(test, space, sink, sieve=sieve)
            for row in rows:
                tally.add([alone(0, row)])
        tally.lead_with_new_rows()
        return tally.found, masked_findings(test, Outcome(layout, tally, [0], complete=True)).sample

    def _is_wanted(self, count: int) -> bool:
        return bool(self.test.differences_path or (count and self.test.privacy.sample_size))


def with_columns(sample: Sample | None, positions: Sequence[int]) -> Sample | None:
    """Return a sample of one set with only the columns at these positions."""
    if not (sample and positions):
        return None
    rows = [SampleRow(set=row.set, mark=row.mark, cells=[row.cells[at] for at in positions]) for row in sample.rows]
    return Sample(first_columns=[sample.first_columns[at] for at in positions], rows=rows)
