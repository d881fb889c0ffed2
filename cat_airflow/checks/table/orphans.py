"""The search for the rows of one table that have no partner in another."""

from collections import Counter, deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from cat_airflow.checks.table.plan import Scanned
from cat_airflow.checks.table.rows import Rows, bracketed
from cat_airflow.checks.table.subject import Subject
from cat_airflow.checks.table.table import Table
from cat_airflow.compare.algorithms.unordered import orphans
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field, InexactError
from cat_airflow.reading.arrays import to_values
from cat_airflow.reading.columns import Batch
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.values import Row
from cat_airflow.runtime.key_filter import KEYS_AT_ONCE, key_filter
from cat_airflow.runtime.lag import MOST_SUSPECTS, LagRecheck, Suspect, could_be_lag, read_by_filters, reads_the_clock
from cat_airflow.runtime.session import explain
from cat_airflow.spec.check_findings.rows import Orphans
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import Settling
from cat_airflow.spec.query_test import MOST_COUNTED

_EXACT_NUMBERS = {TypeKind.INTEGER, TypeKind.DECIMAL}
#: So many values are read, to tell whether there are too many for a lag.
_MOST = MOST_SUSPECTS + 1


class ForeignKey(NamedTuple):
    """Columns of the checked table, and the columns of another table in which each of their values must be."""

    columns: Sequence[str]
    parent: Table
    #: The name of that table as the user wrote it.
    parent_name: str
    to: Sequence[str]
    #: A condition on the rows of that table, or nothing.
    to_where: str
    #: The connection of that table, if it lies in another database.
    conn_id: str


class OrphanSearch:
    """The search for rows without a partner: by the database where it compares exactly, else by the comparator.

    Either way one statement gives both their count and the total, so that the two are of the same moment.
    """

    def __init__(self, subject: Subject, key: ForeignKey) -> None:
        parent = key.parent
        self._key = key
        self._subject = subject
        self._child = subject.table
        is_exact = subject.table.predicates.is_exact
        if subject.test.allowed_lag and not is_exact:
            raise CatTestError("Allowed lag follows each value exactly, so it does not go with Collation: engine.")
        self._parent = parent if is_exact else parent.by_its_collation()
        self._parents = Rows(self._parent, (bracketed(key.to_where),) if key.to_where else ())
        #: The rows without a partner, once the database has shown that it can find them.
        self._joined: Rows | None = None
        self._columns = list(map(self._child.field, key.columns))
        self._to = list(map(parent.field, key.to))
        if subject.is_own(parent, key.conn_id) and self._to == self._columns and not key.to_where:
            raise CatTestError("It could never fail, since each row is its own partner. Name the other columns in To.")

    @property
    def _why_not_joined(self) -> str:
        if self._key.conn_id:
            return "the tables lie in two databases"
        are_alike = all(map(_are_alike, self._columns, self._to))
        return "" if are_alike or not self._child.predicates.is_exact else "the columns' types differ"

    def offence(self) -> str:
        """Return SQL that is true for each row without a partner, or raise if the database alone cannot tell."""
        reason = self._why_not_joined
        if not reason and self._subject.test.allowed_lag:
            reason = "Allowed lag tells only later which rows offend"
        if reason:
            advice = "Give the check a table's entry of its own, and a Differences path."
            raise CatTestError(f"Its rows cannot go to Rejects path, since {reason}. {advice}")
        return self._has_no_partner_in_sql()

    def conclude(self, _: Scanned) -> Orphans:
        """Count the rows without a partner, and look at them again if the test allows a lag."""
        first_look, lag = self._first_look(), self._subject.test.allowed_lag
        if not (lag and first_look.count):
            return first_look
        lasting = self._after_the_lag(first_look, lag)
        return replace(lasting, among=self._has_no_partner_in_sql()) if self._joined else lasting

    def _has_no_partner_in_sql(self) -> str:
        return " and ".join([*(f"{field.sql} is not null" for field in self._columns), self._has_no_partner()])

    def _told_by_values(self, found: Orphans, values: Collection[Row]) -> Orphans:
        """Return a finding with what finds its rows again, which have these values."""
        are_few = 0 < len(values) <= KEYS_AT_ONCE and self._subject.test.row_memory
        among = key_filter(self._child.predicates, self._columns, values) if are_few else ""
        return replace(found, among=among or "1 = 1", missing=values)

    def _first_look(self) -> Orphans:
        try:
            if not (reason := self._why_not_joined):
                return self._in_the_database()
        except (InexactError, SourceError) as error:  # Such as two collations that do not mix
            if isinstance(error, SourceError) and not error.blames_query:
                raise
            cause = explain(error, private=self._subject.test.privacy.hides_data)
            reason = f"the database could not join the tables: {cause}"
        self._child.session.log_strategy("streaming", reason)
        return self._through_the_comparator()

    def _in_the_database(self) -> Orphans:
        subject, count_all = self._subject, self._child.dialect.count_all
        offenders = subject.rows.filled(self._columns).where(self._has_no_partner())
        some, every = (
            offenders.select([f"{count_all} as cat_orphans"]),
            subject.rows.select([f"{count_all} as cat_rows"]),
        )
        queries = [f"select cat_orphans, cat_rows from ({some}) cat_some cross join ({every}) cat_all"]
        if self._child.has_other_rows:  # Nobody else writes those, and MySQL reads them only once in a statement.
            queries = [some, every]
        count, rows = (int(number) for sql in queries for number in self._child.ask(sql)[0])
        sample = subject.sampler.of_rows(offenders, self._columns, count)
        self._joined = offenders
        return Orphans(
            count, self._key.columns, self._key.parent_name, rows=rows, offenders=sample, sql=offenders.listing
        )

    def _has_no_partner(self) -> str:
        predicates = self._child.predicates
        if not predicates.correlates:
            parents = self._parents.filled(self._to).select([self._members(self._to)])
            return f"({self._members(self._columns)}) not in ({parents})"
        terms = []
        for column, to in zip(self._columns, self._to, strict=True):
            theirs, ours = to.of("cat_parent"), column.of(self._child.qualifier)
            if predicates.joins_by_index:
                terms.append(f"{theirs.sql} = {ours.sql}")
            terms.append(f"{predicates.comparable(theirs)} = {predicates.comparable(ours)}")
        parents = f"({self._parents.listing})" if self._parents.conditions else self._parent.sql
        return f"not exists (select 1 from {parents} cat_parent where {' and '.join(dict.fromkeys(terms))})"

    def _members(self, fields: Sequence[Field]) -> str:
        predicates = self._child.predicates
        return ", ".join(predicates.member.format(predicates.grouping(field)[0]) for field in fields)

    def _through_the_comparator(self) -> Orphans:
        subject, counts = self._subject, _Counts()
        with self._streamed(subject.rows, self._parents, counts) as found:
            sample = subject.sampler.of_values(found, self._columns, by_value=True)
            deque(found, 0)
        values = counts.values if counts.are_of_values else None
        finding = Orphans(
            counts.orphans, self._key.columns, self._key.parent_name, values, rows=counts.rows, offenders=sample
        )
        return self._told_by_values(finding, counts.missing)

    @contextmanager
    def _streamed(self, children: Rows, parents: Rows, counts: "_Counts") -> Iterator[Iterator[Row]]:
        """Give each value of these children that none of these parents has, with its number of rows."""
        session = self._child.session
        try:
            values = children.grouped(self._columns)
        except InexactError:
            values = children.select([*(each.sql for each in self._columns), "1 as cat_rows"])
            counts.are_of_values = False
        there = parents.filled(self._to).select(field.sql for field in self._to)
        queries = [self._child.query(values), self._parent.query(there)]
        with session.read(queries) as (child_set, parent_set), closing(Workspace(session.pulse)) as space:
            child_set = replace(child_set, batches=counts.of_all(child_set))
            yield counts.of_orphans(orphans(child_set, parent_set, self._subject.test, space))

    def _after_the_lag(self, first_look: Orphans, lag: timedelta) -> Orphans:
        """Count only the values that still have no partner when the lag is over."""
        subject = self._subject
        if self._joined:
            values = self._child.session.answers([self._child.query(self._joined.grouped(self._columns))], _MOST)[0]
        else:
            with self._streamed(subject.rows, self._parents, _Counts()) as found:
                values = list(islice(found, _MOST))
        if not could_be_lag(len(values), first_look.rows or 0):
            return replace(first_look, lag=(lag, Settling(was_skipped=True)))

        suspects: dict[Hashable, Suspect] = {row[:-1]: Suspect(frozenset([row[:-1]])) for row in values}
        recheck: LagRecheck[Row] = LagRecheck(suspects, lag, self._child.session)
        found_again = list(recheck.lasting(self._look_again))
        if self._watched.conditions != subject.rows.conditions:  # Only the rows of the window count.
            at_first = {row[:-1]: row for row in values}
            found_again = [at_first[row[:-1]] for row in found_again]
        lasting = sorted(found_again, key=itemgetter(-1), reverse=True)
        sample = subject.sampler.of_values(lasting, self._columns, by_value=True)
        count = sum(row[-1] for row in lasting)
        finding = Orphans(
            count,
            self._key.columns,
            self._key.parent_name,
            values=len(lasting),
            lag=(lag, Settling(settled=recheck.settled)),
            rows=max(count, first_look.rows or 0),
            offenders=sample,
        )
        return self._told_by_values(finding, {row[:-1] for row in lasting})

    @property
    def _watched(self) -> Rows:
        """The rows in which a value is looked for again. One that time has taken out of a window is still wrong."""
        return Rows(self._child, tuple(each for each in self._subject.rows.conditions if not reads_the_clock(each)))

    def _look_again(self, suspects: dict[Hashable, Suspect]) -> Iterator[tuple[Hashable, Suspect, Row]]:
        """Yield each suspected value that still has no partner, with its number of rows."""
        keys = [key for each in suspects.values() for key in each.keys]
        rows: Counter[Row] = Counter()

        def filters_for(some: Sequence[Row]) -> list[str]:
            of_children = key_filter(self._child.predicates, self._columns, some)
            return [of_children, key_filter(self._parent.predicates, self._to, some)]

        def read(some: Sequence[Row], filters: Sequence[str]) -> None:
            of_children, of_parents = filters
            rows.update(
                self._still_missing(set(some), self._watched.where(of_children), self._parents.where(of_parents))
            )

        if not read_by_filters(keys, filters_for, read):
            rows = self._still_missing(set(keys), self._watched, self._parents)
        for value, count in rows.items():
            yield value, suspects[value], (*value, count)

    def _still_missing(self, keys: set[Row], children: Rows, parents: Rows) -> Counter[Row]:
        rows: Counter[Row] = Counter()
        with self._streamed(children, parents, _Counts()) as found:
            for row in found:
                if row[:-1] in keys:
                    rows[row[:-1]] += int(row[-1])
        return rows


class _Counts:
    """Counts that are taken while the child's values stream by. Each value ends with its number of rows."""

    def __init__(self) -> None:
        self.rows = self.orphans = self.values = 0
        #: False if each row came by itself.
        self.are_of_values = True
        #: The values without a partner, for as many rows as an acceptance can name.
        self.missing: set[Row] = set()

    def of_all(self, children: RowSet) -> Iterator[Batch]:
        for batch in children.batches:
            self.rows += sum(map(int, to_values(batch.columns[-1], children.columns[-1])))
            yield batch

    def of_orphans(self, found: Iterator[Row]) -> Iterator[Row]:
        for row in found:
            if None not in row:
                self.values += 1
                self.orphans += int(row[-1])
                if self.orphans <= MOST_COUNTED:
                    self.missing.add(row[:-1])
                yield row


def _are_alike(one: Field, other: Field) -> bool:
    """Tell whether a join of two columns is exact. One of two kinds of float or of timestamp would be converted."""
    if one.kind in (TypeKind.FLOAT, TypeKind.TIMESTAMP, TypeKind.TIME):
        return one.type_name == other.type_name
    return one.kind is other.kind or {one.kind, other.kind} == _EXACT_NUMBERS
