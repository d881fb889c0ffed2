"""Which tables a reconciliation takes, and which is whose partner."""

from collections.abc import Iterator
from typing import NamedTuple

from cat_airflow.engines.catalog import TableKind
from cat_airflow.run.reconciliation.schemas import Schema
from cat_airflow.spec.pairing import pair_by_name
from cat_airflow.spec.reconciliation import Reconciliation
from cat_airflow.spec.spelling import did_you_mean, matches, spelled_like

_AMBIGUOUS = "More than one table differs from it in letter case or underscores alone. Give it a Second table."


class Pair(NamedTuple):
    """What becomes one test: a table on one side or both, or a name that leads to none."""

    name: str
    first: str | None = None
    second: str | None = None
    #: Its name among the overrides
    override: str | None = None
    error: str = ""


class Pairs:
    """The tables of two schemas, paired."""

    def __init__(self, test: Reconciliation, first: Schema, second: Schema) -> None:
        self._test, self._first, self._second = test, first, second
        self._overrides = {table: name for name in test.overrides for table in spelled_like(name, first.tables)}
        self._partners, self._ambiguous = self._pair()
        #: How many plain views a lone ``*`` did not take.
        self.views_left_out = 0
        self.taken: list[Pair] = []
        for pair in self._all():
            if self._is_named(pair.first or pair.second or "", also_by_star=not self._is_plain_view(pair)):
                self.taken.append(pair)
            elif self._is_named(pair.first or pair.second or "", also_by_star=True):
                self.views_left_out += 1
        self._fold_in_heirs()
        self.taken += self._idle_names()

    def _pair(self) -> tuple[dict[str, str], tuple[list[str], list[str]]]:
        renamed = {}
        for table, name in self._overrides.items():
            if wanted := self._test.overrides[name].second_table:
                renamed[table] = next(iter(spelled_like(wanted, self._second.tables)), wanted)
        first = {name: name for name in self._first.tables if name not in renamed}
        second = {name: name for name in self._second.tables if name not in renamed.values()}
        partners, ambiguous = pair_by_name(first, second)
        return partners | {old: new for old, new in renamed.items() if new in self._second.tables}, ambiguous

    def _all(self) -> Iterator[Pair]:
        for name in self._first.tables:
            error = _AMBIGUOUS if name in self._ambiguous[0] else ""
            yield Pair(name, name, self._partners.get(name), self._overrides.get(name), error)
        spoken_for = {*self._partners.values(), *self._ambiguous[1]}
        for name in self._second.tables:
            if name not in spoken_for:
                yield Pair(f"{name} (second)" if name in self._first.tables else name, None, name)

    def _is_plain_view(self, pair: Pair) -> bool:
        sides = ((self._first, pair.first), (self._second, pair.second))
        return all(schema.tables[name].kind is TableKind.VIEW for schema, name in sides if name)

    def _is_named(self, name: str, *, also_by_star: bool) -> bool:
        patterns = [pattern for pattern in self._test.tables if also_by_star or pattern != "*"]
        return matches(name, patterns) and not matches(name, self._test.except_)

    def _fold_in_heirs(self) -> None:
        """A table with a partner is no part of one that it inherits from. One without is, and gets no test."""
        self._first.apart, self._second.apart = set(self._partners), set(self._partners.values())
        compared = [pair for pair in self.taken if pair.first and pair.second]
        firsts, seconds = {pair.first for pair in compared}, {pair.second for pair in compared}
        kept = []
        for pair in self.taken:
            if pair.first and not (pair.second or pair.override or pair.error):
                is_folded = not firsts.isdisjoint(self._first.parents(pair.first))
            else:
                is_folded = not pair.first and not seconds.isdisjoint(self._second.parents(pair.second or ""))
            if not is_folded:
                kept.append(pair)
        self.taken = kept

    def _idle_names(self) -> Iterator[Pair]:
        """What selects nothing must not pass for having found nothing wrong."""
        every = [*self._first.tables, *self._second.tables]
        taken = {name for pair in self.taken for name in (pair.first, pair.second) if name}
        folded = {name for side in (self._first, self._second) for name, table in side.tables.items() if table.parents}
        schemas = f"{self._first.name!r} or {self._second.name!r}"
        for pattern in self._test.tables:
            if not any(matches(name, [pattern]) for name in taken | folded if self._is_named(name, also_by_star=True)):
                advice = did_you_mean(pattern, every)
                yield Pair(pattern, error=f"Tables: {pattern!r} selects no table in the schema {schemas}.{advice}")
        for name in self._test.overrides:
            if name not in self._overrides.values():
                advice = did_you_mean(name, self._first.tables)
                yield Pair(f"Overrides: {name}", error=f"The first side has no table {name!r}.{advice}")
