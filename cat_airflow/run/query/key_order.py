"""One order of a key's values that both engines agree on, so that partners fall into the same range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

from cat_airflow.compare.values.equality import align
from cat_airflow.engines.dialect import CannotProveError, TypeKind
from cat_airflow.engines.engine import Can
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field
from cat_airflow.reading.columns import Kind
from cat_airflow.reading.values import DAY, TEMPORALS, Value, measure
from cat_airflow.run.query.sides import Side

#: A place on a scale, as XCom can hold it. Python sorts the points of one scale as the engines do.
Point = int | str

_LONGEST_POINT = 100


@dataclass(frozen=True)
class Scale:
    """The order of one pair of columns. This one is that of numbers."""

    sides: Sequence[Side]
    fields: Sequence[Field]

    def point(self, value: Value) -> Point | None:
        """Return a point at or just below a value. Infinity and the like have none."""
        if type(value) not in (int, Decimal) or not Decimal(value).is_finite():
            return None
        for side, field in zip(self.sides, self.fields, strict=True):
            # Beyond that, a float's digits and its bits may lie on two sides of a whole number.
            bits = 24 if side.query.dialect.is_single(field.type_name) else 53
            if field.kind is TypeKind.FLOAT and abs(value) >= 2**bits:
                return None
        return math.floor(Decimal(value))

    def after(self, point: Point) -> Point | None:
        """Return the next point, if values lie between the two. They all count as the lower one."""
        return None if all(field.kind is TypeKind.INTEGER for field in self.fields) else int(point) + 1

    def term(self, side: int) -> str:
        """Return the SQL that is compared with a ``literal``."""
        return self.fields[side].sql

    def literal(self, side: int, point: Point) -> str:
        return self.sides[side].query.dialect.literal(point)


class _Instants(Scale):
    def point(self, value: Value) -> Point | None:
        scale, seconds = measure(value) if type(value) in TEMPORALS else ("", 0)
        if scale != "instant" or not 2 * DAY <= seconds < date.max.toordinal() * DAY:
            return None
        moment = datetime.min + timedelta(seconds=int(seconds) - DAY)
        return str(moment.date() if self._has_dates else moment).removesuffix(" 00:00:00")

    def after(self, point: Point) -> Point | None:
        return str(datetime.fromisoformat(str(point)) + timedelta(seconds=DAY if self._has_dates else 1))

    @property
    def _has_dates(self) -> bool:
        return any(field.kind is TypeKind.DATE for field in self.fields)

    def literal(self, side: int, point: Point) -> str:
        field, moment = self.fields[side], datetime.fromisoformat(str(point))
        value = moment.date() if field.kind is TypeKind.DATE else moment
        return self.sides[side].query.dialect.literal(value, field.type_name)


class _Texts(Scale):
    """By code point, whatever the collation."""

    def point(self, value: Value) -> Point | None:
        if not isinstance(value, str):
            return None
        start = value[:_LONGEST_POINT].partition("\0")[0]
        return start or None

    def after(self, point: Point) -> Point | None:
        return None

    def term(self, side: int) -> str:
        return self.sides[side].predicates.comparable(self.fields[side])

    def literal(self, side: int, point: Point) -> str:
        return self.sides[side].predicates.literal(point, replace(self.fields[side], kind=TypeKind.TEXT))


class _Uuids(_Texts):
    """By their digits, which text may hold in either letter case, with or without hyphens."""

    def point(self, value: Value) -> Point | None:
        read = align(value, UUID(int=0))[0]
        return str(read) if isinstance(read, UUID) else None

    def _is_native(self, side: int) -> bool:
        return self.fields[side].kind is TypeKind.UUID and self.sides[side].predicates.orders_uuids

    def term(self, side: int) -> str:
        field, predicates = self.fields[side], self.sides[side].predicates
        if self._is_native(side):
            return field.sql
        text = predicates.plain_text.format(predicates.text(field))
        return predicates.exact_text.format(f"replace(lower({text}), '-', '')")

    def literal(self, side: int, point: Point) -> str:
        if self._is_native(side):
            return self.sides[side].predicates.literal(point, self.fields[side])
        return super().literal(side, str(point).replace("-", ""))


def has_no_type(side: Side, at: int) -> bool:
    """Tell whether only a column's values can show what it holds."""
    column = side.cells[at][0]
    return column.kind is Kind.ANY and column.parse is str and side.fields[at].kind is TypeKind.OTHER


def scale_of(sides: Sequence[Side], at: int, held: type, *, ignore_case: bool) -> Scale:
    """Return the order of a pair of columns. ``held`` is ``int`` or ``str``, for one that has no type."""
    fields = []
    for side in sides:
        field = side.fields[at]
        if has_no_type(side, at):
            field = replace(field, kind=TypeKind.INTEGER if held is int else TypeKind.TEXT)
        elif field.kind is TypeKind.OTHER and side.cells[at][0].kind is Kind.NUMBER:
            field = replace(field, kind=TypeKind.FLOAT)
        fields.append(field)
    kinds = {field.kind for field in fields}
    if kinds <= {*NUMBERS}:
        return Scale(sides, fields)
    if kinds <= {*INSTANTS} and all(Can.SPLIT_BY_DATE in side.query.database.engine.can for side in sides):
        if TypeKind.TIMESTAMP in kinds and any(side.query.time_zone for side in sides):
            raise CannotProveError("a time zone moves the key's timestamps, which the engines do not know")
        return _Instants(sides, fields)
    sorts_text = all(side.predicates.exact_text and side.predicates.orders_text for side in sides)
    if kinds <= {TypeKind.TEXT, TypeKind.UUID} and sorts_text:
        if TypeKind.UUID in kinds:
            return _Uuids(sides, fields)
        if ignore_case:
            raise CannotProveError("under ignore_case, partners with a key of text could fall into different ranges")
        return _Texts(sides, fields)
    raise CannotProveError("the two sets have no common order for the key's first column")


def at_least(scales: Sequence[Scale], side: int, boundary: Sequence[Point]) -> str:
    """Return SQL for the keys from a boundary on. NaN is above every number."""
    scale, (point, *rest) = scales[0], boundary
    term, literal = scale.term(side), scale.literal(side, point)
    condition = f"{term} >= {literal}"
    if rest:
        is_at, is_above = _at_and_above(scale, side, point)
        condition = f"{is_above} or ({is_at} and {at_least(scales[1:], side, rest)})"
    if scale.fields[side].kind is TypeKind.FLOAT:
        condition += f" or {term} <> {term}"
    return f"({condition})"


def below(scales: Sequence[Scale], side: int, boundary: Sequence[Point]) -> str:
    """Return SQL for exactly the keys that ``at_least`` leaves. NULL is below every value."""
    scale, (point, *rest) = scales[0], boundary
    term, literal = scale.term(side), scale.literal(side, point)
    condition = f"{term} is null or {term} < {literal}"
    if rest:
        condition += f" or ({_at_and_above(scale, side, point)[0]} and {below(scales[1:], side, rest)})"
    return f"({condition})"


def _at_and_above(scale: Scale, side: int, point: Point) -> tuple[str, str]:
    """Return SQL for the values that count as a point, and for those above them."""
    term, literal, following = scale.term(side), scale.literal(side, point), scale.after(point)
    if following is None:
        return f"{term} = {literal}", f"{term} > {literal}"
    end = scale.literal(side, following)
    return f"{term} >= {literal} and {term} < {end}", f"{term} >= {end}"
