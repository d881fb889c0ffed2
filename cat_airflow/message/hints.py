"""Name the option that would help, where the rows in hand suggest one. A hint never quotes a value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from uuid import UUID

from cat_airflow.compare.rows.rules import Rules
from cat_airflow.compare.sets import Outcome
from cat_airflow.compare.summary.patterns import ANY_CASE, ONE_PERCENT
from cat_airflow.compare.values.equality import align
from cat_airflow.reading.values import Row, Value
from cat_airflow.spec.option_types import Expectation
from cat_airflow.spec.query_test import QueryTest


def hints(test: QueryTest, outcome: Outcome, names: Sequence[str], pairs: Sequence[tuple[Row, Row]]) -> Iterator[str]:
    """Yield the hints for a comparison. ``pairs`` are rows of its two sets that seem to be versions of each other."""
    if (rules := outcome.rules) is None:
        return
    first, second = ([name.casefold() for name in side] for side in outcome.layout.names)
    if first != second and sorted(first) == sorted(second):
        yield 'The sets have the same columns in different orders. Set Match columns (match_columns="by name").'
        return
    if test.in_order and _is_reordered(outcome, rules):
        yield (
            "Some of these rows are in the other set too, at another place. "
            "Order both queries alike, or set Sort data (sort_data=True) if order does not matter."
        )
        return
    yield from _value_hints(outcome, rules, names, pairs)
    is_apart = any(found.first is None or found.second is None for found in outcome.tally.sample)
    same_start = any(len(one) > 1 and 0 not in rules.differing(one, other) for one, other in pairs)
    if not test.key and is_apart and (same_start or not outcome.tally.certain):
        yield "Set a Key to pair the rows. A changed row then counts once, and its differing values are marked."
    elif test.expectation is Expectation.SETS_MATCH and not test.key and test.counts_all:
        yield "Set a Key to count changed rows, and differences per column."


def _value_hints(
    outcome: Outcome, rules: Rules, names: Sequence[str], pairs: Sequence[tuple[Row, Row]]
) -> Iterator[str]:
    """Yield a hint only for a column of which it explains every difference that is known."""
    shown: dict[int, list[tuple[Value, Value]]] = defaultdict(list)
    for one, other in pairs:
        for at in set(rules.differing(one, other)) - outcome.layout.masked:
            shown[at].append(align(one[at], other[at]))

    tally = outcome.tally
    by_case, by_a_little, by_uuid_form = [], [], []
    for at, values in shown.items():
        if all(map(_differ_by_case, values)) and tally.looser_rules.would_do(at, ANY_CASE):
            by_case.append(names[at])
        elif _are_close_decimals(values) and at not in rules.key and tally.looser_rules.would_do(at, ONE_PERCENT):
            by_a_little.append(names[at])
        elif all(_is_uuid_and_its_bytes(*pair) or _is_uuid_and_its_bytes(*pair[::-1]) for pair in values):
            by_uuid_form.append(names[at])

    # Without a key, only the rows of the sample were paired.
    saw_all = outcome.complete and (bool(rules.key) or len(tally.sample) >= tally.found)
    scope = "" if saw_all else " in the rows shown"
    if by_case:
        advice = "If that is fine, set Ignore case (ignore_case=True)."
        yield f"Only letter case differs in {_some(by_case)}{scope}. {advice}"
    if by_a_little:
        yield f"Numbers in {_some(by_a_little)} are within 1% of each other{scope}. If that is fine, set a Tolerance."
    if by_uuid_form:
        yield f"In {_some(by_uuid_form)}, one set has a UUID and the other its 16 bytes. Convert one in its query."


def _differ_by_case(pair: tuple[Value, Value]) -> bool:
    return set(map(type, pair)) == {str} and ANY_CASE.equal(*pair)


def _are_close_decimals(pairs: Sequence[tuple[Value, Value]]) -> bool:
    """Tell whether all pairs are numbers within 1%. Whole numbers alone are not: they are mostly counts or ids."""
    types = {type(value) for pair in pairs for value in pair}
    return Decimal in types and types <= {int, Decimal} and all(ONE_PERCENT.equal(*pair) for pair in pairs)


def _is_uuid_and_its_bytes(one: Value, other: Value) -> bool:
    with suppress(ValueError):
        if type(one) in (UUID, str) and type(other) is bytes:
            return other in (UUID(str(one)).bytes, UUID(str(one)).bytes_le)
    return False


def _is_reordered(outcome: Outcome, rules: Rules) -> bool:
    """Tell whether the differing rows of each set are also in the other set, at another place."""
    sample = outcome.tally.sample
    reported = [[found[side] for found in sample if found[side] is not None] for side in (0, 1)]

    def turns_up(side: int) -> bool:
        others = [*reported[1 - side], *outcome.in_hand[1 - side]]
        return any(rules.same(row, other) for row in reported[side][:5] for other in others)  # type: ignore[arg-type]

    # Of two current rows, one turns up later whenever a row is simply missing. Both do only if the order differs.
    return all(map(turns_up, (0, 1))) if all(reported) else False


def _some(names: Sequence[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (" and more" if len(names) > 5 else "")
