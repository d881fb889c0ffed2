"""Split a test into ranges of its first key column.

The ranges come from one list of boundaries, and the outer two are open, so every row is in exactly one.
"""

import math
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from cat_airflow.compare.layout import Unpaired, lay_out
from cat_airflow.reading.rowset import Kind
from cat_airflow.reading.values import DAY, NAN, TEMPORALS, Value, measure
from cat_airflow.run.pushdown.remainder import Remainder
from cat_airflow.run.pushdown.sql import describe, filtered, may_be_renamed, named
from cat_airflow.run.session import Query, Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import Spec

#: A whole number, an ISO date, or ``None`` for an open end.
Boundary = int | str | None

#: Midnight UTC, written so that a date, a timestamp and a timestamp with a zone all agree on it.
_MIDNIGHT = {"postgres": "'{} 00:00:00+00'", "duckdb": "'{} 00:00:00+00'", "mysql": "'{}'"}
_UNSPLITTABLE = (
    "Partitions need a first key column that is a number in both sets, or a date in both on PostgreSQL, MySQL or "
    "DuckDB. Engines order other types differently, so a row and its partner could land in different ranges."
)


def plan_ranges(spec: Spec, partitions: int, session: Session) -> list[list[Boundary]]:
    """Up to so many ranges of equal width, each as [low, high)."""
    queries = [session.query(each) for each in spec.sets]
    columns = describe(session, queries)
    layout = lay_out(columns, spec)
    if isinstance(layout, Unpaired) or any(map(may_be_renamed, columns)):
        return [[None, None]]  # The one range runs the queries as they are.
    if layout.key[0] in layout.masked:
        raise CatTestError("Partitions show their key ranges, so the first key column cannot be masked.")
    extremes = []
    for query, side, kept in zip(queries, columns, layout.positions, strict=True):
        at = kept[layout.key[0]]
        if side[at].kind not in (Kind.NUMBER, Kind.INSTANT, Kind.ANY):
            raise CatTestError(_UNSPLITTABLE)
        sql = f"with {named('cat_set', query, len(side))} select min(c{at}), max(c{at}) from cat_set"
        extremes.append(query._replace(sql=sql))
    ends = [end for ((low, high),) in session.answers(extremes) for end in (low, high) if end not in (None, NAN)]
    dates = [type(end) in TEMPORALS for end in ends]
    if any(dates) and not (all(dates) and all(query.database.engine in _MIDNIGHT for query in queries)):
        raise CatTestError(_UNSPLITTABLE)

    points = [point for point in map(_point, ends) if point is not None] or [0]
    low, width = min(points), max(points) + 1 - min(points)
    cuts = sorted({low + width * part // partitions for part in range(1, partitions)} - {low})
    boundaries: list[Boundary] = [
        None,
        *(date.fromordinal(cut).isoformat() if any(dates) else cut for cut in cuts),
        None,
    ]
    return [boundaries[at : at + 2] for at in range(len(cuts) + 1)]


def _point(end: Value) -> int | None:
    """A whole number or a day's number. Infinity and the like have none: the outer ranges take them."""
    if type(end) in TEMPORALS:
        scale, seconds = measure(end)
        is_usual = scale == "instant" and DAY <= seconds <= date.max.toordinal() * DAY
        return int(seconds // DAY) if is_usual else None
    if type(end) not in (int, Decimal):
        raise CatTestError(_UNSPLITTABLE)
    return math.floor(end) if Decimal(end).is_finite() else None


def within(spec: Spec, key_range: Sequence[Boundary], session: Session) -> Remainder:
    """The test's queries, held to one range and ordered by the key. NULL keys belong to the lowest range."""
    queries = [session.query(each) for each in spec.sets]
    low, high = key_range
    if low is None and high is None:
        return Remainder(queries)
    columns = describe(session, queries)
    layout = lay_out(columns, spec)
    if isinstance(layout, Unpaired):
        return Remainder(queries)
    parts = []
    for query, side, kept in zip(queries, columns, layout.positions, strict=True):
        key = [kept[at] for at in layout.key]
        lower = f"c{key[0]} is null or" if low is None else f"c{key[0]} >= {_literal(query, low)}"
        upper = "" if high is None else f"{'' if low is None else ' and'} c{key[0]} < {_literal(query, high)}"
        parts.append(filtered(query, len(side), lower + upper, key))
    return Remainder(parts, None, columns)


def _literal(query: Query, boundary: Any) -> str:
    if isinstance(boundary, str):
        return _MIDNIGHT[query.database.engine].format(date.fromisoformat(boundary))
    return str(int(boundary))
