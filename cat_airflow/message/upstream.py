"""Which failures follow from which: each is put under the furthest table upstream that also fails."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from cat_airflow.message.cells import harmless
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.result import Result

Item = TypeVar("Item")


class Tested(NamedTuple):
    """What a test's result says about its table."""

    table: str
    #: Whether the data is wrong. An Error, or a rule that was not checked, does not say that.
    fails: bool
    passes: bool
    depends_on: Sequence[str]
    exposures: Sequence[str]


@dataclass
class FailingTable(Generic[Item]):
    """A table that fails, though none that it is made from does."""

    table: str
    #: Its own failures, and then those of the tables after it.
    results: list[Item] = field(default_factory=list)
    #: The failing tables that are made from it.
    downstream: list[str] = field(default_factory=list)
    #: The tables that it is made from, if all their tests pass.
    passing_sources: list[str] = field(default_factory=list)
    exposures: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> Iterator[str]:
        if self.downstream:
            yield f"{self.table} fails, and so do the tables after it: {', '.join(self.downstream)}."
        if self.passing_sources:
            sources = ", ".join(self.passing_sources)
            yield f"What {self.table} is made from passes its tests, so look at how it is made from {sources}."
        if self.exposures:
            yield f"After {self.table} lie: {', '.join(self.exposures)}."


def tested_table(result: Result) -> str:
    """Return the table that a result is about. A test of queries that reads several does not say which is wrong."""
    is_of_queries = result.expectation in list(Expectation)
    return result.tables[0] if result.tables and not (is_of_queries and result.tables[1:]) else ""


def origins_of(results: Sequence[Result]) -> list[FailingTable[Result]]:
    """Return the tables where a run's failures start, the one with the most tables after it first."""

    def describe(result: Result) -> Tested:
        fails = result.verdict == "Failed" and not result.was_not_checked
        return Tested(
            tested_table(result), fails, result.passed or result.was_not_checked, result.depends_on, result.exposures
        )

    return group_by_origin(results, describe)


def group_by_origin(items: Sequence[Item], describe: Callable[[Item], Tested]) -> list[FailingTable[Item]]:
    """Put each failing item under the table where its failure starts. One of no known table is left out."""
    graph = _Graph([(item, describe(item)) for item in items])
    origins: dict[str, FailingTable[Item]] = {}
    starts = {table: graph.furthest_failure(table) for table in graph.failures}
    for table in sorted(starts, key=lambda each: starts[each] != each):
        start = starts[table]
        origin = origins.setdefault(start, FailingTable(harmless(start), passing_sources=graph.passing_sources(start)))
        origin.results += graph.failures[table]
        origin.exposures = list(dict.fromkeys([*origin.exposures, *map(harmless, graph.exposures[table])]))
        if table != start:
            origin.downstream.append(harmless(table))
    return sorted(origins.values(), key=lambda origin: -len(origin.downstream))


class _Graph(Generic[Item]):
    """The tables of some results, each with those that it is made from."""

    def __init__(self, described: Sequence[tuple[Item, Tested]]) -> None:
        self.failures: dict[str, list[Item]] = {}
        self.exposures: dict[str, dict[str, None]] = defaultdict(dict)
        self._passes: dict[str, bool] = {}
        self._written_sources: dict[str, dict[str, None]] = defaultdict(dict)
        self._by_last_part: dict[str, list[str]] = defaultdict(list)
        for item, (table, fails, passes, depends_on, exposures) in described:
            if not table:
                continue
            if table not in self._passes:
                self._by_last_part[_parts(table)[-1]].append(table)
            self._passes[table] = self._passes.get(table, True) and passes
            self._written_sources[table] |= dict.fromkeys(depends_on)
            self.exposures[table] |= dict.fromkeys(exposures)
            if fails:
                self.failures.setdefault(table, []).append(item)
        self._sources = {table: list(dict.fromkeys(self._find_sources(table))) for table in self._passes}

    def _find_sources(self, table: str) -> Iterator[str]:
        """Yield the tested tables that one is made from. A name with fewer parts stands for any that ends so."""
        for written in self._written_sources[table]:
            wanted = _parts(written)
            for other in self._by_last_part.get(wanted[-1], ()):
                common = min(len(wanted), len(_parts(other)))
                if other != table and _parts(other)[-common:] == wanted[-common:]:
                    yield other

    def _upstream(self, table: str) -> list[str]:
        """Return all tables that one is made from, also through others, the nearest first."""
        found, seen = [table], {table}
        for each in found:
            for source in self._sources[each]:
                if source not in seen:
                    seen.add(source)
                    found.append(source)
        return found[1:]

    def furthest_failure(self, table: str) -> str:
        """Follow the failures upstream from a table. Of tables that are made from each other, the first name wins."""
        seen = [table]
        while failing := [each for each in self._upstream(seen[-1]) if each in self.failures]:
            if failing[-1] in seen:
                return min(failing + seen[-1:])
            seen.append(failing[-1])
        return seen[-1]

    def passing_sources(self, table: str) -> list[str]:
        sources = self._sources[table]
        are_all_tested = len(sources) >= len(self._written_sources[table])
        return list(map(harmless, sources)) if are_all_tested and all(map(self._passes.get, sources)) else []


def _parts(table: str) -> list[str]:
    return table.replace('"', "").casefold().split(".")
