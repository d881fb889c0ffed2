"""Both queries order by a numeric or date key: a row is missing as soon as the other set has passed its key."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from cat_airflow.compare.cursor import Cursor, skip_equal
from cat_airflow.compare.groups import find_differences, group_differences
from cat_airflow.compare.rules import Rules
from cat_airflow.compare.spill import Spool, Workspace
from cat_airflow.compare.tally import Tally
from cat_airflow.reading.rowset import Batch, Column, Kind
from cat_airflow.reading.values import NAN, NUMBERS, TEMPORALS, Row, measure

#: The key's columns in the order that sorts them, each with whether it descends.
Order = list[tuple[int, bool]]
Place = tuple[tuple[bool, Decimal | int], ...]

_ROWS_CHECKED = 500


class OutOfOrderError(Exception):
    """The rows do not bear out the ORDER BY."""


def shared_order(first: Sequence[Column], second: Sequence[Column], key: Sequence[int]) -> Order | None:
    """The order of the key, if both queries promise the same one and engines agree on what it means."""
    terms = {}
    for at in key:
        order = first[at].order
        sortable = {first[at].kind, second[at].kind} <= {Kind.NUMBER, Kind.INSTANT, Kind.ANY}
        if order is None or order != second[at].order or order[0] >= len(key) or not sortable:
            return None
        terms[order[0]] = (at, order[1])
    return [terms[rank] for rank in sorted(terms)] or None


class Merge:
    def __init__(self, cursors: Sequence[Cursor], order: Order, rules: Rules, tally: Tally, space: Workspace) -> None:
        #: Whether any row has been judged by its place. Until then another algorithm can take over.
        self.begun = False
        self._cursors = cursors
        self._order = order
        self._rules = rules
        self._tally = tally
        self._space = space
        self._decode_key = [cursor.rows.decoder(only=rules.key) for cursor in cursors]
        self._last: Place | None = None
        # Engines put NULL, NaN and zero dates at different ends, so those rows wait for the end.
        self._unplaced = [Spool(space), Spool(space)]

    def run(self) -> bool:
        """Returns whether every row was compared."""
        first, second = self._cursors
        complete = True
        while not self._tally.full:
            skip_equal(first, second, self._rules)
            if not self._any_row_needs_a_partner():
                break
            if not self.begun:
                self._check_rows_in_hand()
                self.begun = True
            complete = self._step()
        if self._tally.count:  # The differences rest on the order, so more evidence is worth a short wait.
            first.look_ahead()
            second.look_ahead()
            self._check_rows_in_hand()
        complete = not self._tally.full or (complete and not first.has() and not second.has())
        if any(self._tally.alone):
            self._check_untyped_keys()
        if not complete:
            return False
        first.drain()
        second.drain()
        return self._tally.take(find_differences(self._unplaced, self._rules, self._space))

    def _any_row_needs_a_partner(self) -> bool:
        left = [cursor.has() for cursor in self._cursors]
        return any(left) and any(
            needs and (left[side] or self._unplaced[side]) for side, needs in enumerate(self._rules.needs_partner)
        )

    def _step(self) -> bool:
        """Settle the lowest key. Returns whether all of its differences fitted into the tally."""
        places: dict[int, Place] = {}
        for side, cursor in enumerate(self._cursors):
            if (row := cursor.row()) is not None:
                if (place := self._place(row)) is None:
                    self._unplaced[side].extend([row])
                    cursor.at += 1
                    return True
                places[side] = place
        lowest = min(places.values())
        if self._last is not None and lowest <= self._last:
            raise OutOfOrderError
        self._last = lowest
        group = [Spool(self._space), Spool(self._space)]
        for side, place in places.items():
            cursor = self._cursors[side]
            while place == lowest:
                group[side].extend([cursor.row()])
                cursor.at += 1
                place = self._place(self._decode_key[side](cursor.batch[cursor.at])) if cursor.has() else None
        return self._tally.take(group_differences(group, self._rules, self._space))

    def _place(self, row: Row) -> Place | None:
        place = []
        for at, descending in self._order:
            value = row[at]
            if is_date := type(value) in TEMPORALS:
                scale, value = measure(value)
                if scale != "instant":
                    return None
            elif value is None or value is NAN:
                return None
            elif type(value) not in NUMBERS:
                raise OutOfOrderError
            place.append((is_date, Decimal(value).copy_negate() if descending else value))
        return tuple(place)

    def _check_rows_in_hand(self) -> None:
        for side, cursor in enumerate(self._cursors):
            behind = self._places(side, cursor.batch[max(0, cursor.at - _ROWS_CHECKED) : cursor.at])
            ahead = self._places(side, cursor.batch[cursor.at : cursor.at + _ROWS_CHECKED])
            if any(early > late for early, late in pairwise([*behind, *ahead])):
                raise OutOfOrderError
            if ahead and self._last and ahead[0] <= self._last:
                raise OutOfOrderError

    def _check_untyped_keys(self) -> None:
        """SQLite sorts the text 5 after every number, so a row that seems to be missing may come last."""
        for side, cursor in enumerate(self._cursors):
            if any(cursor.rows.columns[at].untyped for at in self._rules.key):
                for batch in cursor.rest():
                    self._places(side, batch[-1:])

    def _places(self, side: int, rows: Batch) -> list[Place]:
        return list(filter(None, map(self._place, map(self._decode_key[side], rows))))
