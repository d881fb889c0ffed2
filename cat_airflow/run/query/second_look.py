"""Read the keys that differ again, until only those are left that a lag does not explain."""

from collections.abc import Container, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from cat_airflow.compare.rows.matching import find_differences
from cat_airflow.compare.rows.rules import Difference
from cat_airflow.compare.rows.spill import Spool, Workspace
from cat_airflow.compare.sets import Outcome, aligned
from cat_airflow.compare.summary.sums import Sums
from cat_airflow.compare.summary.tally import Tally
from cat_airflow.compare.summary.traits import TraitFinder
from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.message.sample import masked_keys
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.rowset import RowSet
from cat_airflow.run.query.sides import Side, in_their_zones
from cat_airflow.runtime.key_filter import key_filter
from cat_airflow.runtime.known_rows import sieve_for
from cat_airflow.runtime.lag import LagRecheck, Suspect, could_be_lag, read_by_filters, without_window
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.findings import Settling
from cat_airflow.spec.options import SIDES
from cat_airflow.spec.query_test import QueryTest

_EXAMPLES = 3


class SecondLook:
    """The later readings of a test that allows a lag. ``first_look`` has kept its differences."""

    def __init__(
        self, test: QueryTest, sides: Sequence[Side], first_look: Outcome, space: Workspace, session: Session
    ) -> None:
        assert first_look.rules
        self._test = test
        self._sides = sides
        self._first_look = first_look
        self._rules = first_look.rules
        self._space = space
        self._session = session
        #: Each set's rows, with those of a key that is no longer suspected counted as they were last seen.
        self._rows = list(first_look.rows)
        #: The sets that must be read whole to find a key.
        self._unfiltered = {at for at, side in enumerate(sides) if not self._can_filter(side)}
        #: The keys that may have left a moving window while they differed, and cannot be looked for outside of it.
        self._lost: list[Suspect] = []

    def outcome(self, keep: float) -> tuple[Outcome, Settling]:
        """Return the differences that last, of which the tally keeps so many, and what became of the others."""
        first_look, test = self._first_look, self._test
        rows = max(first_look.rows) * (test.partitions or 1)  # All that lags may lie in the newest range.
        if not (first_look.tally.keeps_all and could_be_lag(first_look.tally.found, rows)):
            return first_look, Settling(was_skipped=True)
        suspects = {}
        for name, differences in self._by_key(first_look.tally.kept()):
            suspects[name] = self._suspect(differences)
            self._count(differences, -1)

        assert test.allowed_lag
        recheck: LagRecheck[list[Difference]] = LagRecheck(suspects, test.allowed_lag, self._session)
        tally = self._new_tally(keep)
        for differences in recheck.lasting(self._look):
            self._count(differences, 1)
            tally.take_each(differences)
        tally.finish()
        unsettled = [*recheck.suspects.values(), *self._lost]
        settling = Settling(
            settled=recheck.settled - len(self._lost),
            restless=len(unsettled),
            lost=len(self._lost),
            examples=masked_keys(test, first_look.layout, [next(iter(each.keys)) for each in unsettled[:_EXAMPLES]]),
        )
        return replace(first_look, tally=tally, rows=self._rows, traits=tally.traits()), settling

    def _new_tally(self, keep: float) -> Tally:
        layout = self._first_look.layout
        sieve = sieve_for(self._test, layout.key, layout.names, self._session)
        tally = Tally(self._test, self._space, None, self._rules, keep, sieve)
        tally.sort_by(lambda difference: self._rules.key_bucket(difference.row))
        if self._test.privacy.sample_size:
            columns = [[Column("", column.kind) for column, _ in side.cells] for side in self._sides]
            tally.trait_finder = TraitFinder(columns, self._rules, layout.masked, self._space)
        if sums := self._first_look.tally.sums:
            tally.sums = Sums(sums.moved())
        return tally

    def _by_key(self, differences: Iterator[Difference]) -> Iterator[tuple[Hashable, list[Difference]]]:
        for name, together in groupby(differences, lambda found: self._rules.key_bucket(found.row)):
            yield name, list(together)

    def _suspect(self, differences: Sequence[Difference]) -> Suspect:
        rows = [row for found in differences for row in (found.first, found.second) if row is not None]
        keys = frozenset(map(self._rules.key_of, rows))
        return Suspect(keys, hash(repr(sorted(repr(found.first) for found in differences if found.first))))

    def _count(self, differences: Sequence[Difference], times: int) -> None:
        for side in (0, 1):
            self._rows[side] += times * sum(found[side] is not None for found in differences)

    def _look(self, suspects: dict[Hashable, Suspect]) -> Iterator[tuple[Hashable, Suspect, list[Difference]]]:
        """A key that is gone from both sets has settled, unless it is only the clock that has taken it out of them."""
        first, second = self._read_both(self._sides, suspects)
        in_first, in_second = ({self._rules.key_bucket(row) for row in rows} for rows in (first, second))
        agreed = in_first & in_second
        for name, differences in self._differences(first, second):
            agreed.discard(name)
            yield name, self._suspect(differences), differences
        self._rows = [rows + len(agreed) for rows in self._rows]

        gone = {name: each for name, each in suspects.items() if name not in in_first and name not in in_second}
        if gone and self._without_windows is None:
            self._lost += gone.values()
        elif gone and self._without_windows and self._without_windows != list(self._sides):
            for name, differences in self._differences(*self._read_both(self._without_windows, gone)):
                yield name, self._suspect(differences), differences

    @cached_property
    def _without_windows(self) -> list[Side] | None:
        sides = []
        for side in self._sides:
            if (query := without_window(side.query, self._session)) is None:
                return None
            sides.append(replace(side, query=query))
        return sides

    def _read_both(self, sides: Sequence[Side], suspects: dict[Hashable, Suspect]) -> tuple[Spool, Spool]:
        """The first set is read last. So if its row is unchanged, it was so all the while that the second was read."""
        second = self._read(1, sides[1], suspects)
        return self._read(0, sides[0], suspects), second

    def _differences(self, first: Spool, second: Spool) -> Iterator[tuple[Hashable, list[Difference]]]:
        return self._by_key(find_differences([first, second], self._rules, self._space))

    def _can_filter(self, side: Side) -> bool:
        """A filter knows nothing of a time zone, or of letter case that is ignored."""
        with suppress(CannotProveError):
            side.query.dialect.refuse_nesting(side.query.statement)
            kinds = {side.cells[at][0].kind for at in self._rules.key}
            is_bent = self._test.ignore_case or any(each.query.time_zone for each in self._sides)
            return not is_bent or kinds <= {Kind.NUMBER, Kind.UUID}
        return False

    def _read(self, at: int, side: Side, suspects: dict[Hashable, Suspect]) -> Spool:
        rows = Spool(self._space)
        fields = [side.fields[column] for column in self._rules.key]

        def filters_for(names: Sequence[Hashable]) -> list[str]:
            keys = {key for name in names for key in suspects[name].keys}
            return [key_filter(side.predicates, fields, keys)]

        def read(names: Sequence[Hashable], filters: Sequence[str]) -> None:
            self._collect(at, side.select(f"select * from cat_set where {filters[0]}"), set(names), rows)

        if at not in self._unfiltered and read_by_filters(list(suspects), filters_for, read):
            return rows
        if at not in self._unfiltered:
            self._session.log.info("%s", f"No filter finds these keys, so the {SIDES[at]} set is read whole.")
        self._unfiltered.add(at)
        return self._collect(at, side.query, suspects, Spool(self._space))

    def _collect(self, at: int, query: Query, wanted: Container[Hashable], into: Spool) -> Spool:
        layout = self._first_look.layout
        with self._session.read([query]) as (rows,):
            sets = [RowSet(side.columns, iter(())) for side in self._sides]
            sets[at] = rows
            sets = aligned(in_their_zones(sets, [side.query for side in self._sides], layout), layout)
            for row in sets[at].decoded():
                if self._rules.key_bucket(row) in wanted:
                    into.extend([row])
        return into
