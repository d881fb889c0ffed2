"""The fingerprints of a table's days: sums of hashes, which depend on every value and on no order of the rows.

A day's quick hash is the engine's own of each whole row. An equal one proves the day unchanged, but it also changes
with a column's type or with the server's version. So a day is judged by its full fingerprint, which hashes each cell's
common text with SHA-256. Where a column has no such text, its values are streamed, and are hashed and summed here.
"""

import hmac
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Context, Decimal
from hashlib import sha256
from typing import NamedTuple

from cat_airflow.checks.table.hashing import row_hash
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.subject import Subject
from cat_airflow.checks.table.timeline import Timeline
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS, Field
from cat_airflow.reading import values
from cat_airflow.reading.values import EXACT, Row, Value
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.personal_names import suggests_personal

_DAYS_AT_ONCE, _MOST_RANGES = 732, 50
#: What is left of each cell's hash, so that those of 2,000 columns have a sum, and a square of it, within 63 bits.
_TO_ADD, _TO_SQUARE = 2**52, 2**20
#: The last digits of a sum of floats depend on the order of the rows.
_OF_FLOATS = Context(prec=12)


class ColumnPrint(NamedTuple):
    """The fingerprint of one column on one day."""

    of_values: str
    #: A weak hash of the rows without this column. If it stays when values were swapped, they were this column's.
    of_the_rest: str
    #: The sum of its numbers, or nothing if there is none to show.
    total: str


class DayPrint(NamedTuple):
    """The fingerprint of one day. Its hashes are keyed with the history's secret."""

    rows: int
    of_rows: str
    columns: dict[str, ColumnPrint]
    #: Empty if the engine has no quick hash for these columns.
    quick: str = ""


class Fingerprinter:
    """Takes the fingerprints of some rows in some of their columns."""

    def __init__(self, subject: Subject, timeline: Timeline, rows: Rows, fields: Sequence[Field]) -> None:
        self._subject, self._timeline, self._rows, self._table = subject, timeline, rows, subject.table
        self.fields = sorted(fields, key=lambda field: field.name)
        writer = self._table.database.engine.common_forms
        self._writer = writer(self._table.dialect) if writer else None
        self._forms = list(map(self._form, self.fields))
        unsummed = {timeline.field.name, *(field.name for field in subject.sampler.row_key)}
        self.summed = [field for field in self.fields if field.name not in unsummed and self._has_a_sum(field)]

    def of_columns(self, names: Collection[str]) -> "Fingerprinter":
        fields = [field for field in self.fields if field.name in names]
        return Fingerprinter(self._subject, self._timeline, self._rows, fields)

    def _form(self, field: Field) -> str:
        """Return SQL for a cell's common text, or nothing. A date has the text that it would have as a timestamp."""
        partner = replace(field, kind=TypeKind.TIMESTAMP) if field.kind is TypeKind.DATE else field
        return self._writer.form(field, partner) if self._writer else ""

    def _has_a_sum(self, field: Field) -> bool:
        is_private = self._subject.hides(field.name) or suggests_personal(field.name)
        return self._table.may_hold(field, *NUMBERS) and not is_private

    def quick_hashes(self, first: date, last: date) -> dict[date, str]:
        """Return the quick hash of each day that has rows, from the first to the last."""
        seed, hashes = _hash(ascii([field.name for field in self.fields])), {}
        quick = row_hash(self._table, self.fields, seed)
        aggregates = [self._table.dialect.hash_sum.format(quick)] if quick else []
        for start, end in self._timeline.spans_with_rows(self._rows, first, last, _DAYS_AT_ONCE):
            for day, (rows, *total) in self._timeline.by_day(self._rows, start, end, (), aggregates):
                hashes[day] = self._keyed(int(rows), int(total[0])) if total and total[0] is not None else ""
        return hashes

    def prints(self, days: Collection[date]) -> dict[date, DayPrint]:
        """Return the full fingerprint of each of these days that has rows."""
        prints = {}
        for ranges in _in_ranges(days):
            first, last, rows = ranges[0][0], ranges[-1][1], self._rows
            if 1 < len(ranges) <= _MOST_RANGES:
                terms = [self._timeline.within(Rows(self._table), *each).condition for each in ranges]
                rows = rows.where(f"({' or '.join(terms)})")
            number, within = self._timeline.numbered(rows, first, last)
            cells = [f"{number.sql} as cat_day", *self._cells()]
            summing = self._summed_there if all(self._forms) else self._summed_here
            for at, count, *sums in summing(within.select(cells)):
                self._timeline.refuse_unreadable(count if at < 0 else 0)
                if (day := first + timedelta(int(at))) in days:
                    prints[day] = self._print(int(count), sums)
        return prints

    def _cells(self) -> Iterator[str]:
        """Yield each column's hash, or else its value, and then the numbers that are summed."""
        for at, (field, form) in enumerate(zip(self.fields, self._forms, strict=True)):
            cell = self._writer.row_hash([(field, form)], _hash(field.name)) if self._writer and form else field.sql
            yield f"{cell} as cat_h{at}"
        predicates = self._table.predicates
        for at, field in enumerate(self.summed):
            number = predicates.comparable(field) if field.kind is TypeKind.DECIMAL else field.sql
            if field.kind is TypeKind.FLOAT and all(self._forms):  # Some engines raise if a sum overflows.
                number = predicates.as_float.format(number)
                number = f"case when abs({number}) < {predicates.huge} then {number} end"
            yield f"{number} as cat_n{at}"

    def _summed_there(self, select: str) -> list[Row]:
        """Return for each day its number and its rows, and the sums that ``_print`` takes."""
        assert self._writer
        dialect, remainder = self._table.dialect, self._table.predicates.remainder.format
        hashes = [f"cat_h{at}" for at in range(len(self.fields))]
        numbers = [f"cat_n{at}" for at in range(len(self.summed))]
        whole, small = (_added([remainder(each, size) for each in hashes]) for size in (_TO_ADD, _TO_SQUARE))
        cells = ", ".join(["cat_day", *hashes, *numbers, f"{whole} as cat_whole", f"{small} as cat_small"])
        rows = f"select {cells} from ({select}\n{dialect.hash_once}) cat_cells {dialect.hash_once}"

        row = Field("", "cat_whole", TypeKind.INTEGER, "")
        rests = [f"(cat_small - {remainder(each, _TO_SQUARE)})" for each in hashes]
        terms = [self._writer.row_hash([(row, self._writer.form(row, row))], 0), *hashes]
        sums = [dialect.hash_sum.format(term) for term in [*terms, *(f"{rest} * {rest}" for rest in rests)]]
        for field, number in zip(self.summed, numbers, strict=True):
            sums.append((dialect.hash_sum if field.kind is TypeKind.INTEGER else "sum({})").format(number))
        aggregates = [self._table.count_if("cat_whole is null"), dialect.count_all, *sums]
        cells = ", ".join(f"{each} as cat_{at}" for at, each in enumerate(aggregates))
        found = self._table.ask(f"select cat_day, {cells} from ({rows}) cat_hashes group by cat_day")
        if any(unhashed for _, unhashed, *_ in found):
            raise _too_long()
        return [(at, *rest) for at, _, *rest in found]

    def _summed_here(self, select: str) -> list[Row]:
        """Return the same as ``_summed_there``, from streamed rows."""
        width, table = len(self.fields), self._table
        raw = [(at, f"{_hash(field.name):x}|") for at, field in enumerate(self.fields) if not self._forms[at]]
        days: dict[int, list[Value]] = defaultdict(lambda: [0] * (2 + 2 * width) + [None] * len(self.summed))
        with table.session.read([table.query(select)]) as (rows,):
            for day, *cells in rows.decoded():
                hashes, sums = cells[:width], days[day]
                for at, seed in raw:
                    hashes[at] = _hash(seed + _text(hashes[at]))
                if None in hashes:
                    raise _too_long()
                hashes = list(map(int, hashes))
                small = sum(each % _TO_SQUARE for each in hashes)
                sums[0] += 1
                sums[1] += _hash(f"0|{sum(each % _TO_ADD for each in hashes)}")
                for at, each in enumerate(hashes, start=2):
                    sums[at] += each
                    sums[at + width] += (small - each % _TO_SQUARE) ** 2
                for at, number in enumerate(cells[width:], start=2 + 2 * width):
                    if type(number) is int or (type(number) is Decimal and number.is_finite()):
                        sums[at] = EXACT.add(sums[at] or 0, number)
        return [(day, *sums) for day, sums in days.items()]

    def _print(self, rows: int, sums: Sequence[Value]) -> DayPrint:
        width, totals, columns = len(self.fields), {}, {}
        for field, total in zip(self.summed, sums[1 + 2 * width :], strict=True):
            if type(total) in values.NUMBERS and Decimal(total).is_finite():
                totals[field.name] = str((_OF_FLOATS if field.kind is TypeKind.FLOAT else EXACT).normalize(total))
        for at, field in enumerate(self.fields, start=1):
            own, of_the_rest = self._keyed(int(sums[at])), self._keyed(int(sums[at + width]))[:6]
            columns[field.name] = ColumnPrint(own, of_the_rest, totals.get(field.name, ""))
        return DayPrint(rows, self._keyed(int(sums[0])), columns)

    def _keyed(self, *numbers: int) -> str:
        return hmac.digest(self._subject.secret, repr(numbers).encode(), "sha256")[:8].hex()


def _hash(text: str) -> int:
    """Return what ``CommonForms.digest`` makes of a text."""
    return int.from_bytes(sha256(text.encode(errors="backslashreplace")).digest()[:8]) >> 4


def _text(value: Value) -> str:
    """Return a text that only equal values share, and that stays when a type is widened."""
    if type(value) is str:
        return f"text {value}"
    if type(value) in values.NUMBERS:
        return str(EXACT.normalize(EXACT.add(value, 0)))
    if type(value) in values.TEMPORALS:
        scale, seconds = values.measure(value)
        return f"{scale} {EXACT.normalize(seconds)}"
    if type(value) is tuple:
        return ascii(list(map(_text, value)))
    if type(value) is values.Members:
        return f"members {_text(value.pairs)}"
    if type(value) is values.Range:
        return f"range {_text((value.lower, value.upper, value.brackets))}"
    return f"{type(value).__name__} {values.text_of(value)}"


def _added(terms: Sequence[str]) -> str:
    """Add terms by halves, since parsers limit how deep an expression may be."""
    half = len(terms) // 2
    return f"({_added(terms[:half])} + {_added(terms[half:])})" if half else terms[0]


def _in_ranges(days: Collection[date]) -> list[list[tuple[date, date]]]:
    """Return the first and last day of each unbroken run of these days, in lists that one query each can read."""
    lists: list[list[tuple[date, date]]] = []
    for day in sorted(days):
        if not lists or (day - lists[-1][0][0]).days >= _DAYS_AT_ONCE:
            lists.append([(day, day)])
        elif (day - lists[-1][-1][1]).days == 1:
            lists[-1][-1] = lists[-1][-1][0], day
        else:
            lists[-1].append((day, day))
    return lists


def _too_long() -> CatTestError:
    return CatTestError("The server cannot hash one of the values, which may be too long. Put it in Ignore columns.")
