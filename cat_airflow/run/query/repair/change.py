"""One row's change, the forms by which rows are recognised, and each new value as its column will hold it."""

import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, time, tzinfo
from itertools import chain
from typing import NamedTuple

from cat_airflow.compare.rows.spill import Spool, Workspace, weigh
from cat_airflow.compare.values.equality import ValueRule, read_as
from cat_airflow.engines.changes import MODELS, UnfitError
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.side_effects import AutoFill
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.values import Row, Temporal, Value, text_of
from cat_airflow.run.query.repair.target import RefusedError, Target

#: So many rows go into one question to the server.
ASKED_AT_ONCE = 200
_EXACTLY = ValueRule(mixed=False)
_SHOWN_CHARACTERS = 60


class Change(NamedTuple):
    """A row's compared columns as the table holds them, and as it is to hold them."""

    old: Row | None
    new: Row | None
    #: The positions of the columns that are given a value.
    columns: tuple[int, ...] = ()
    #: Those of them whose two values are equal by the column's collation.
    respelled: tuple[int, ...] = ()

    @property
    def verb(self) -> str:
        return "insert" if self.old is None else "delete" if self.new is None else "update"


class StoredChanges:
    """A table's changes, which move to disk past a memory budget. Those of one verb stay together, and in order."""

    def __init__(self, space: Workspace) -> None:
        self.by_verb: dict[str, Spool] = {}
        self._space = space

    def add(self, change: Change) -> None:
        if (verb := change.verb) not in self.by_verb:
            self.by_verb[verb] = Spool(self._space, share=64)
        self.by_verb[verb].extend([change], weigh([(change.old or ()) + (change.new or ())]))

    def __iter__(self) -> Iterator[Change]:
        return chain.from_iterable(self.by_verb[verb] for verb in sorted(self.by_verb))

    def __len__(self) -> int:
        return sum(map(len, self.by_verb.values()))


def exact_form(values: Iterable[Value]) -> Hashable:
    return tuple(map(_EXACTLY.bucket, values))


def loose_form(values: Iterable[Value]) -> Hashable:
    """Return a form that is the same for texts which a usual collation takes for equal."""
    return exact_form(_folded(value) if isinstance(value, str) else value for value in values)


def _folded(text: str) -> str:
    letters = text if text.isascii() else unicodedata.normalize("NFKD", text)
    return "".join(each for each in letters if not unicodedata.combining(each)).casefold().rstrip(" ")


def with_values(row: Row, values: Iterable[tuple[int, Value]]) -> Row:
    cells = list(row)
    for at, value in values:
        cells[at] = value
    return tuple(cells)


class ColumnValues:
    """The values of one compared column. ``rule`` tells whether one that is stored would pass the test."""

    def __init__(self, target: Target, field: Field, rule: ValueRule, zone: tzinfo | None) -> None:
        self._target, self._field, self._rule = target, field, rule
        self._changes = changes = target.changes
        self._column = column = target.columns[field.name]
        self._zone = None if changes.dialect.has_zone(field.type_name) else zone
        self._model = MODELS.get(field.kind) if changes.dialect.enforces_types else None
        is_replaced = target.fills(field, AutoFill.REPLACES_NULL)
        self._takes_null = not is_replaced and (column.nullable or bool(changes.begin))
        #: Whether the server need not be asked if it finds the values that were read from the column.
        self.is_understood = changes.is_understood(column) and not self._zone
        self._is_probed = not (changes.is_understood(column) and changes.begin)
        self._unproven: dict[str, Value] = {}

    def seen(self, value: Value) -> Value:
        """Turn an instant into the time on the second set's clock, if it has one."""
        if not self._zone:
            return value
        if isinstance(value, Temporal) and value.scale == "instant" and value.seconds.is_finite():
            raise RefusedError(f"with a time zone, a time for the column {self._field.name} cannot be written exactly.")
        if not isinstance(value, datetime):
            return value
        local = value.replace(tzinfo=value.tzinfo or UTC).astimezone(self._zone).replace(tzinfo=None)
        return local.date() if self._field.kind is TypeKind.DATE and local.time() == time() else local

    def wanted(self, value: Value) -> Value:
        """Return a value of the first set as the column will hold it. Raises if that would still differ."""
        if value is None:
            if not self._takes_null:
                raise self._unfit(value)
            return None
        given = value if self._model is None else read_as(value, self._model)
        if self._zone:
            given = self.seen(given)
        try:
            stored = self._changes.stored(given, self._column)
        except UnfitError:
            raise self._unfit(value) from None
        is_in_a_repeated_hour = self._zone is not None and isinstance(given, datetime) and given.fold
        if is_in_a_repeated_hour or not self._rule.equal(given, stored):
            raise self._unfit(value)
        if self._is_probed and (assigned := self._changes.as_assigned(stored, self._field)):
            self._unproven[assigned] = given
            if len(self._unproven) >= ASKED_AT_ONCE:
                self.prove()
        return stored

    def prove(self) -> None:
        """Have the server cast the values of which it alone knows what the column makes."""
        if not self._unproven:
            return
        cells = ", ".join(f"{sql} as c{at}" for at, sql in enumerate(self._unproven))
        try:
            (row,) = self._target.table.ask(f"select {cells}{self._changes.one_row}")
        except SourceError as error:
            if not error.blames_query:
                raise
            raise RefusedError(f"{self._name} does not take one of its new values. {error.error}") from None
        for given, stored in zip(self._unproven.values(), row, strict=True):
            is_read_as_text = isinstance(given, bytes) and isinstance(stored, str) and given == stored.encode()
            if not (is_read_as_text or self._rule.equal(given, stored)):
                raise self._unfit(given)
        self._unproven = {}

    @property
    def _name(self) -> str:
        return f"the column {self._field.name} of {self._target.title}, of type {self._field.type_name or 'none'},"

    def _unfit(self, value: Value) -> RefusedError:
        shown = repr(value[:_SHOWN_CHARACTERS]) if isinstance(value, str) else text_of(value)[:_SHOWN_CHARACTERS]
        return RefusedError(
            f"{self._name} would not keep the value {shown} as it is. "
            "Change its type, or leave it out with Ignore columns (ignore_columns)."
        )


def picked(row: Sequence[Value], positions: Sequence[int]) -> tuple[Value, ...]:
    return tuple([row[at] for at in positions])
