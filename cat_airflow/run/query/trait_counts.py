"""Where only some rows were read, the database counts how many others share what the differences have in common."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from cat_airflow.compare.summary.traits import Shared, set_of
from cat_airflow.engines.dialect import CannotProveError, TypeKind
from cat_airflow.engines.predicates import INSTANTS
from cat_airflow.message.traits import FEWEST_ROWS, is_significant
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.values import NUMBERS, Value
from cat_airflow.run.query.sides import Side
from cat_airflow.runtime.session import Session
from cat_airflow.spec.errors import CatTestError

_EPOCH = date(1970, 1, 1)
#: With so many other rows read, a trait that is common among them is not worth another scan.
_ENOUGH_OTHERS = 100


def count_in_all_rows(traits: Sequence[Shared], sides: Sequence[Side], session: Session) -> list[Shared]:
    """Have the database count how many of all rows have each trait, and return the traits that it could count."""
    conditions: list[dict[int, str]] = [{}, {}]
    for number, trait in enumerate(traits):
        if _may_be_telling(trait) and (condition := _condition(trait, sides[set_of(trait.kind)])):
            conditions[set_of(trait.kind)][number] = condition
    counted = []
    try:
        for at, side in enumerate(sides):
            if not conditions[at]:
                continue
            side.query.dialect.refuse_nesting(side.query.statement)
            counts = [side.query.dialect.count_all, *map(side.predicates.count_if.format, conditions[at].values())]
            whole, *matches = map(int, _ask(side, counts, session))
            for number, count in zip(conditions[at], matches, strict=True):
                if count >= traits[number].rows:  # Or the rows have changed since.
                    counted.append(replace(traits[number], holders=count, whole=whole, other_keys=()))
        return [_with_other_keys(trait, sides, session) for trait in counted]
    except (CannotProveError, SourceError):  # The verdict does not rest on it.
        return []


def _may_be_telling(trait: Shared) -> bool:
    others = trait.whole - trait.rows
    if trait.rows < FEWEST_ROWS or others < _ENOUGH_OTHERS:
        return trait.rows >= FEWEST_ROWS
    # The rows that were read are a sample, so the trait gets the benefit of the doubt.
    return is_significant(replace(trait, holders=trait.rows + (trait.holders - trait.rows) // 2))


def _condition(trait: Shared, side: Side) -> str:
    """Return SQL for the rows that have a trait, or nothing if none is exact."""
    field, predicates = side.fields[trait.column], side.predicates
    is_untyped = side.cells[trait.column][0].untyped
    if side.query.time_zone:
        return ""
    try:
        if trait.keys:
            lowest, highest = trait.keys
            return f"{field.sql} between {lowest} and {highest}" if field.kind is TypeKind.INTEGER else ""
        if trait.days and field.kind in INSTANTS:
            days = (_EPOCH + timedelta(trait.days[0]), _EPOCH + timedelta(trait.days[1] + 1))
            start, end = (side.query.dialect.midnight(day, side.cells[trait.column][0]) for day in days)
            return f"{field.sql} >= {start} and {field.sql} < {end}"
        if trait.values and all(_is_plain(value, is_untyped=is_untyped) for value in trait.values):
            terms = [f"{field.sql} is null"] if None in trait.values else []
            for value in trait.values:
                if value is not None:
                    terms.append(f"{predicates.comparable(field)} = {predicates.literal(value, field)}")
            return " or ".join(terms)
    except (CatTestError, OverflowError):
        pass
    return ""


def _is_plain(value: Value, *, is_untyped: bool) -> bool:
    return value is None or type(value) in ((int, str) if is_untyped else (*NUMBERS, str))


def _with_other_keys(trait: Shared, sides: Sequence[Side], session: Session) -> Shared:
    other = sides[1 - set_of(trait.kind)]
    field = other.fields[trait.column]
    if not (trait.keys and field.kind is TypeKind.INTEGER and is_significant(trait)):
        return trait
    ends = _ask(other, [f"min({field.sql})", f"max({field.sql})"], session)
    return trait if None in ends else replace(trait, other_keys=list(map(int, ends)))


def _ask(side: Side, aggregates: Sequence[str], session: Session) -> Sequence[Value]:
    cells = ", ".join(f"{each} as cat_{at}" for at, each in enumerate(aggregates))
    return session.answers([side.select(f"select {cells} from cat_set")])[0][0]
