"""The values that a script writes, each as its column will hold it."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, tzinfo

from cat_airflow.compare.values.equality import ValueRule, align
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.stored_values import MODELS, UnfitError
from cat_airflow.engines.wiring import Filling
from cat_airflow.reading.failures import SourceError
from cat_airflow.reading.values import Temporal, Value, text_of
from cat_airflow.run.query.repair.change import ASKED_AT_ONCE
from cat_airflow.run.query.repair.target import RefusedError, Target

_SHOWN_CHARACTERS = 60


class Cells:
    """The values of one compared column. ``rule`` tells whether one that is stored would pass the test."""

    def __init__(self, target: Target, field: Field, rule: ValueRule, zone: tzinfo | None) -> None:
        self._target, self._field, self._rule = target, field, rule
        self._changes = changes = target.changes
        self._column = column = target.columns[field.name]
        self._zone = None if changes.dialect.has_zone(field.type_name) else zone
        self._model = MODELS.get(field.kind) if changes.dialect.enforces_types else None
        is_replaced = target.fills(field, Filling.REPLACES_NULL)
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
        given = self.seen(value if self._model is None else align(value, self._model)[0])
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
