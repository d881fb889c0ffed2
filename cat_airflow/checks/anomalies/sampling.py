"""The rows that stand for each day: all of a small one, and an even spread of a large one.

The database sorts a day's rows by their values and takes them at steps of the golden ratio. So the same rows always
give the same sample, a row that repeats has its true weight, and no period in the data is in step with the sample.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cat_airflow.checks.anomalies.profiles import SAMPLE_ROWS
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.table import Table
from cat_airflow.compare.values.cells import Cells
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, Field, InexactError
from cat_airflow.reading.arrays import concatenate
from cat_airflow.reading.columns import Batch
from cat_airflow.reading.rowset import RowSet

#: No more of a text leaves the database.
LONGEST_TEXT = 200
_CIRCLE = 1_000_000_007
#: Two whole turns make it too large for 32 bits, so the product has 64 where row_number() has 32, as on Databricks.
_GOLDEN_STEP = 2 * _CIRCLE + 618_033_989
_AS_THEY_ARE = (TypeKind.INTEGER, TypeKind.BOOLEAN, TypeKind.UUID, TypeKind.TIME, *INSTANTS)


class DaySample(NamedTuple):
    """Some rows of one day, column by column."""

    day: date
    #: How many of them are the same as an earlier row of that day.
    repeated: int
    #: The cells of the column of days, and those of each field.
    moments: Cells
    columns: Sequence[Cells]


def samples_of(window: Window, fields: Sequence[Field], counts: Mapping[date, int]) -> Iterator[DaySample]:
    """Read the samples of the days that have so many rows, in one query. One day at a time is held in memory."""
    days = [day for day, rows in counts.items() if rows]
    if not days:
        return
    table, first = window.rows.table, min(days)
    with table.session.read([table.query(_query(window, fields, {day: counts[day] for day in days}))]) as (rows,):
        for number, pieces in groupby(_cut_at_days(rows), lambda piece: piece[0]):
            batch = concatenate([piece for _, piece in pieces], rows.columns)
            _, repeats, *columns, moments = map(Cells, batch.columns, rows.columns)
            yield DaySample(first + timedelta(number), int(repeats.doubles().sum()), moments, columns)


def _cut_at_days(rows: RowSet) -> Iterator[tuple[int, Batch]]:
    for batch in rows.batches:
        numbers = Cells(batch.columns[0], rows.columns[0]).doubles()
        for number, start, length in zip(*np.unique(numbers, return_index=True, return_counts=True), strict=True):
            yield int(number), batch.slice(start, length)


def _query(window: Window, fields: Sequence[Field], counts: Mapping[date, int]) -> str:
    table, first = window.rows.table, min(counts)
    number, within = window.numbered(counts)
    cells = {f"cat_{at}": cell_of(table, field) or _presence(field) for at, field in enumerate(fields)}
    cells["cat_moment"] = window.timeline.field.sql
    names = ", ".join(cells)
    rows = within.select([f"{number.sql} as cat_day", *(f"{sql} as {name}" for name, sql in cells.items())])
    order = list(cells)
    for at, field in enumerate(fields):
        if field.kind is TypeKind.TEXT and cell_of(table, field):
            order[at] = table.predicates.exact_text.format(order[at])
    in_order = f"over (partition by cat_day order by {', '.join(order)})"
    placed = f"select cat_day, row_number() {in_order} as cat_place, rank() {in_order} as cat_rank, {names}"
    sql = f"select cat_day, case when cat_rank < cat_place then 1 else 0 end as cat_repeats, {names}"
    sql += f"\nfrom ({placed}\nfrom ({rows}) cat_rows) cat_placed"
    arcs = [
        f"when {(day - first).days} then {_CIRCLE * SAMPLE_ROWS // count}"
        for day, count in counts.items()
        if count > SAMPLE_ROWS
    ]
    if arcs:
        angle = table.predicates.remainder.format(f"cat_place * {_GOLDEN_STEP}", _CIRCLE)
        sql += f"\nwhere {angle} < case cat_day {' '.join(arcs)} else {_CIRCLE} end"
    return f"{sql}\norder by cat_day"


def cell_of(table: Table, field: Field) -> str:
    """Return the SQL that reads a field's values for a sample, or nothing if they cannot be sorted or told apart."""
    predicates = table.predicates
    with suppress(InexactError):
        comparable = predicates.comparable(field)
        if field.kind is TypeKind.TEXT:
            return predicates.plain_text.format(predicates.start.format(predicates.text(field), LONGEST_TEXT))
        if field.kind in (TypeKind.DECIMAL, TypeKind.FLOAT) and table.dialect.enforces_types:
            return predicates.as_float.format(comparable)
        if field.kind in _AS_THEY_ARE or table.may_hold(field, TypeKind.DECIMAL, TypeKind.FLOAT):
            return field.sql
    return ""


def _presence(field: Field) -> str:
    return f"case when {field.sql} is not null then 1 end"
