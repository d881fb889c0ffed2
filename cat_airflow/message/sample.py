"""The sample and the totals of a comparison, cut and masked. No value of a row reaches a result by another way."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from operator import ne

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.rules import CHANGED, ONLY_IN_FIRST, ONLY_IN_SECOND, Difference
from cat_airflow.compare.sets import Outcome
from cat_airflow.compare.summary.patterns import HOUR, Pattern
from cat_airflow.compare.summary.traits import set_of
from cat_airflow.engines.airflow_api import redact
from cat_airflow.message.cells import CellWriter, concealer, harmless
from cat_airflow.message.hints import hints
from cat_airflow.message.words import exact_duration, plural
from cat_airflow.reading.values import Row, Value, text_of
from cat_airflow.spec.findings import Findings, Sifted, Trait
from cat_airflow.spec.options import SIDES
from cat_airflow.spec.privacy import MASK
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import ColumnPattern, ColumnSum, ColumnTotal, Sample, SampleRow, Totals

#: In all cells of the sample's table together.
MOST_CHARACTERS = 100_000
#: Values are not cut shorter than this for the sake of the bound.
_READABLE_LENGTH = 25


def masked_findings(test: QueryTest, outcome: Outcome) -> Findings:
    """Return what the comparator found, with its values cut, masked and made harmless."""
    length, differences = _fit_sample(outcome.tally.sample, test.privacy.maximum_sample_column_length)
    writer = CellWriter(length, concealer(test.privacy), test.ignore_case)
    names = [[harmless(redact(name)) for name in side] for side in outcome.layout.names]
    two_sets = len(names) == 2
    rows, pairs = _sample_rows(outcome, differences, writer)
    headers = [[_header(name, writer.length) for name in side] for side in names]
    sample = Sample(first_columns=headers[0], second_columns=headers[1] if two_sets else None, rows=rows)
    sample.key = list(outcome.layout.key)
    return Findings(
        first_rows=outcome.rows[0],
        second_rows=outcome.rows[1] if two_sets else None,
        differences=outcome.tally.count,
        complete=outcome.complete,
        stopped_counting=outcome.stopped_counting,
        sample=sample if rows and test.privacy.sample_size else None,
        totals=_totals(test, outcome, names) if two_sets and test.counts else None,
        sifted=outcome.tally.sieve.sifted(saw_all=outcome.complete) if outcome.tally.sieve else Sifted(),
        traits=list(_traits(outcome, names, writer)),
        warnings=dict(_key_warnings(test, outcome)),
        hints=list(hints(test, outcome, names[0], pairs)) if rows else [],
    )


def masked_keys(test: QueryTest, layout: Layout, keys: Iterable[Row]) -> list[str]:
    """Word some values of the key, or none if they are withheld."""
    if not (test.privacy.sample_size and layout.masked.isdisjoint(layout.key)):
        return []
    writer = CellWriter(test.privacy.maximum_sample_column_length, concealer(test.privacy), test.ignore_case)
    return [", ".join(map(writer.alone, key)) for key in keys]


def _fit_sample(differences: Sequence[Difference], length: int) -> tuple[int, Sequence[Difference]]:
    """Return where to cut the values, and the differences to show. Values get shorter before rows are left out."""
    rows: list[Row] = []
    for difference in differences:
        rows += filter(None, (difference.first, difference.second))
    longest = [max(len(text_of(value)) for value in column) for column in zip(*rows, strict=True)]

    def size() -> int:
        return len(rows) * sum(min(length, width) + 2 for width in longest)

    while size() > MOST_CHARACTERS and length > _READABLE_LENGTH:
        length = max(length * 9 // 10, _READABLE_LENGTH)
    if size() > MOST_CHARACTERS:
        differences = differences[: max(1, len(differences) * MOST_CHARACTERS // size())]
    return length, differences


def _header(name: str, length: int) -> str:
    """Return a column's heading. Engines name an unnamed column after its expression, which is cut like a value."""
    return name if len(name) <= length or re.fullmatch(r"[\w ]{,128}", name) else f"{name[: length - 1]}…"


def _sample_rows(
    outcome: Outcome, sample: Sequence[Difference], writer: CellWriter
) -> tuple[list[SampleRow], list[tuple[Row, Row]]]:
    """Return the sample, and the pairs of rows in it that seem to be versions of each other."""
    masked = outcome.layout.masked
    unpaired = [found for found in sample if None in (found.first, found.second)]
    rows, pairs = [], []
    for found in sample:
        sides = (found.first, found.second)
        changed = None not in sides
        for side, row in enumerate(sides):
            if row is None:
                continue
            cells = [MASK if at in masked else writer.alone(value) for at, value in enumerate(row)]
            # A row on its own is cut so that it shows how it differs from the most similar row of the other set.
            candidates = _rows_of(1 - side, [found] if changed else unpaired)
            if candidates and outcome.rules:
                partner = min(candidates, key=lambda other: sum(map(ne, row, other)))
                one, other = (partner, row) if side else (row, partner)
                if side == 0:
                    pairs.append((one, other))
                for at in set(outcome.rules.differing(one, other)) - masked:
                    cells[at] = writer.pair(one[at], other[at])[side]
            mark = "<>"[side] if changed else "!" if found.certain else "?"
            rows.append(SampleRow(set=side + 1, mark=mark, cells=cells, differing=list(found.columns)))
    return rows, pairs


def _rows_of(side: int, differences: Sequence[Difference]) -> list[Row]:
    """Return the rows that these differences have in the first set (0) or in the second (1)."""
    rows = [found.second if side else found.first for found in differences]
    return [row for row in rows if row is not None]


def _key_warnings(test: QueryTest, outcome: Outcome) -> Iterator[tuple[str, str]]:
    """Yield the topic and the text of each warning about a key that is NULL, repeated or in another order."""
    layout = outcome.layout
    for side, watch in zip(SIDES, outcome.watches, strict=False):
        if watch.has_null:
            text = f"The key is NULL in some rows of the {side} set. NULL was paired like any other key value."
            yield f"{side} null", text
        if watch.repeat is not None:
            example = "".join(f" (for example {key})" for key in masked_keys(test, layout, [watch.repeat]))
            text = f"The key is repeated in the {side} set{example}. Such rows were matched as a group."
            yield f"{side} repeat", text
    if outcome.orders_differ and layout.key and not test.sort_data:
        text = "The sets came in different orders. The verdict holds, but the same ORDER BY on the key is faster."
        yield "order", text


def _totals(test: QueryTest, outcome: Outcome, names: list[list[str]]) -> Totals:
    tally = outcome.tally
    counted = test.expectation.needs_partner.index(True)
    known = tally.sieve.known if tally.sieve else Counter()
    rows = [count - known[side] - known[CHANGED] for side, count in enumerate(outcome.rows)]
    equal = rows[counted] - tally.changed - tally.alone[counted]
    alone = tally.alone if outcome.stopped_counting else [count - equal - tally.changed for count in rows]
    columns = []
    for at, count in sorted(tally.by_column.items(), key=lambda item: (-item[1], item[0])):
        patterns = tally.patterns[at] if test.privacy.sample_size and at not in outcome.layout.masked else []
        worded = [ColumnPattern(kind=pattern.kind, text=_word(pattern)) for pattern in patterns]
        columns.append(ColumnTotal(name=names[0][at], position=at, differences=count, patterns=worded))
    return Totals(
        equal=equal,
        changed=tally.changed,
        only_in_first=alone[0],
        only_in_second=alone[1],
        always_null=[
            [names[side][at] for at in tally.telling_nulls(side) if at not in outcome.layout.masked] for side in (0, 1)
        ],
        columns=columns,
        sums=list(_sums(test, outcome, names[0])),
        exact=tally.certain,
    )


def _sums(test: QueryTest, outcome: Outcome, names: Sequence[str]) -> Iterator[ColumnSum]:
    """The sum of one row is its value, so what would be hidden in a cell is hidden here."""
    if outcome.stopped_counting or not outcome.tally.sums:
        return
    conceal = concealer(test.privacy)
    for at, moved in outcome.tally.sums.moved().items():
        if any(moved) or at in outcome.tally.by_column:
            texts = [text_of(amount.copy_abs()) for amount in moved if amount and amount.is_finite()]
            if any(conceal(text) != text for text in texts):
                moved = [Decimal("NaN")] * len(moved)
            first, second = moved[ONLY_IN_FIRST], moved[ONLY_IN_SECOND]
            yield ColumnSum(
                name=names[at], position=at, changed=moved[CHANGED], only_in_first=first, only_in_second=second
            )


def _traits(outcome: Outcome, names: Sequence[Sequence[str]], writer: CellWriter) -> Iterator[Trait]:
    for found in outcome.traits:
        name = names[set_of(found.kind)][found.column]
        values = [_quoted(value, writer) for value in found.values]
        yield Trait(**vars(found) | {"position": found.column, "column": name, "values": values})


def _quoted(value: Value, writer: CellWriter) -> str:
    cell = writer.alone(value)
    return f"'{cell}'" if isinstance(value, str) and not cell.startswith('"') else cell


def _word(pattern: Pattern) -> str:
    side, amount = SIDES[pattern.side], pattern.amount
    match pattern.kind:
        case "case":
            return "only letter case differs"
        case "edge spaces":
            return "only edge spaces differ"
        case "null for empty":
            return "NULL against empty text"
        case "cut":
            return f"{side} is cut at {plural(amount, 'character')}"
        case "rounding":
            return f"{side} is rounded to {plural(amount, 'decimal place')}"
        case "float":
            return f"{side} went through a {amount}-bit float"
        case "shift":
            return f"second is {exact_duration(abs(amount))} {'later' if amount > 0 else 'earlier'}"
        case "zone":
            near, far = map(exact_duration, sorted([abs(amount), abs(amount + HOUR)]))
            direction = "later" if amount >= 0 else "earlier"
            return f"second is {near} or {far} {direction}, like a zone with daylight saving"
        case _:
            decimal = Decimal(amount.numerator) / amount.denominator
            return f"second is {text_of(decimal) if decimal == amount else amount} times the first"
