"""Split a test into ranges of its first key column.

The ranges come from one list of boundaries, and the outer two are open, so every row is in exactly one.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from itertools import pairwise

from cat_airflow.compare.columns.layout import Unpaired, lay_out
from cat_airflow.engines.dialect import CannotProveError, TypeKind
from cat_airflow.engines.engine import Can
from cat_airflow.reading.columns import Kind
from cat_airflow.reading.values import DAY, NAN, TEMPORALS, Value, measure
from cat_airflow.run.query.pushdown.remainder import Remainder
from cat_airflow.run.query.pushdown.sql import Side
from cat_airflow.run.query.run import run_query
from cat_airflow.run.query.time_zones import holds_timestamps
from cat_airflow.run.session import Query, Session
from cat_airflow.run.storage import remove_numbered
from cat_airflow.run.units import Unit
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import Boundary, Findings, KeyRange
from cat_airflow.spec.query_test import QueryTest

_UNSPLITTABLE = (
    "Partitions need a first key column that is a number in both sets, or a date in both on engines that have dates. "
    "Engines order other types differently, so a row and its partner could land in different ranges."
)
_VARYING = "a query may give other rows each time that it runs, and each range runs it anew"


def plan_ranges(unit: Unit, session: Session) -> list[Unit]:
    """Split the unit of a whole test into a unit for each of its key ranges."""
    test = unit.test
    assert isinstance(test, QueryTest)
    if not test.key:
        raise CatTestError("It has no key.")
    _remove_part_files(test)
    return [replace(unit, key_range=each, part=at) for at, each in enumerate(_key_ranges(test, session))]


def _key_ranges(test: QueryTest, session: Session) -> list[KeyRange]:
    """Return ranges of equal width, no more of them than the test has partitions."""
    partitions = test.partitions
    queries = [session.query(each) for each in test.sets]
    try:
        ends = _key_ends(test, queries, session)
    except CannotProveError as reason:
        session.log.warning("%s", f"The test runs as one range, because {reason}.")
        return [KeyRange()]  # The one range runs the queries as they are.
    dates = [type(end) in TEMPORALS for end in ends]
    if any(dates) and not (all(dates) and all(Can.SPLIT_BY_DATE in query.database.engine.can for query in queries)):
        raise CatTestError(_UNSPLITTABLE)

    points = [point for point in map(_point, ends) if point is not None] or [0]
    low, width = min(points), max(points) + 1 - min(points)
    cuts = sorted({low + width * part // partitions for part in range(1, partitions)} - {low})
    inner = [date.fromordinal(cut).isoformat() if any(dates) else cut for cut in cuts]
    boundaries: list[Boundary] = [None, *inner, None]
    return [KeyRange(low, high) for low, high in pairwise(boundaries)]


def _key_ends(test: QueryTest, queries: Sequence[Query], session: Session) -> list[Value]:
    """Return each set's lowest and highest key."""
    for query in queries:
        query.dialect.refuse_nesting(query.statement)
        if query.statement.may_vary:
            raise CannotProveError(_VARYING)
    columns = session.describe(queries)
    layout = lay_out(columns, test, [query.statement for query in queries])
    if isinstance(layout, Unpaired):
        raise CannotProveError("the sets' columns do not pair")
    if layout.key[0] in layout.masked:
        raise CatTestError("Partitions show their key ranges, so the first key column cannot be masked.")
    extremes = []
    for side in map(Side, queries, columns, layout.positions):
        column, name = side.cells[layout.key[0]]
        if not (column.kind in (Kind.NUMBER, Kind.INSTANT) or (column.kind is Kind.ANY and column.parse is str)):
            raise CatTestError(_UNSPLITTABLE)
        if holds_timestamps(side.query, column) and any(query.time_zone for query in queries):
            raise CatTestError("With a time zone, the first key column of Partitions cannot hold timestamps.")
        is_float = side.query.dialect.type_kind(column.type_name) is TypeKind.FLOAT
        finite = f" where {name} - {name} = 0" if is_float else ""  # One NaN would stand in for the highest key.
        extremes.append(side.select(f"select min({name}), max({name}) from cat_set{finite}"))
    answers, again = session.answers(extremes), session.answers(extremes)
    # A view may hide a sample. Only the lowest keys tell, since a table that is being added to has ever higher ones.
    if [low for ((low, _),) in answers] != [low for ((low, _),) in again]:
        raise CannotProveError(_VARYING)
    return [end for ((low, high),) in answers for end in (low, high) if end not in (None, NAN)]


def _point(end: Value) -> int | None:
    """Return a whole number or a day's number. Infinity and the like have none: the outer ranges take them."""
    if type(end) in TEMPORALS:
        scale, seconds = measure(end)
        is_usual = scale == "instant" and DAY <= seconds <= date.max.toordinal() * DAY
        return int(seconds // DAY) if is_usual else None
    if type(end) not in (int, Decimal):
        raise CatTestError(_UNSPLITTABLE)
    return math.floor(end) if Decimal(end).is_finite() else None


def run_range(test: QueryTest, key_range: KeyRange, number: int, session: Session) -> Findings:
    """Compare the rows of one range. Its findings say which that was."""
    found = run_query(with_part_file(test, f"{number:04}"), session, _within(test, key_range, session))
    found.covered = key_range
    return found


def with_part_file(test: QueryTest, part: str) -> QueryTest:
    if not test.differences_path:
        return test
    stem, _, suffix = test.differences_path.rpartition(".")
    return test.model_copy(update={"differences_path": f"{stem}.part-{part}.{suffix}"})


def _remove_part_files(test: QueryTest) -> None:
    """An earlier run may have had more ranges, whose files would pass for this run's."""
    if test.differences_path:
        stem, _, suffix = test.differences_path.rpartition(".")
        remove_numbered(f"{stem}.part-", f".{suffix}")


def _within(test: QueryTest, key_range: KeyRange, session: Session) -> Remainder:
    """Return the test's queries, held to one range and ordered by the key."""
    queries = [session.query(each) for each in test.sets]
    if all(boundary is None for boundary in key_range):
        return Remainder(queries)
    columns = session.describe(queries)
    layout = lay_out(columns, test, [query.statement for query in queries])
    if isinstance(layout, Unpaired):
        return Remainder(queries)
    sides = map(Side, queries, columns, layout.positions)
    return Remainder([_in_range(side, layout.key, key_range) for side in sides], None, columns)


def _in_range(side: Side, key: Sequence[int], key_range: KeyRange) -> Query:
    column, name = side.cells[key[0]]
    dialect = side.query.dialect
    low, high = (
        dialect.midnight(date.fromisoformat(boundary), column)
        if isinstance(boundary, str)
        else dialect.literal(boundary)
        for boundary in key_range
    )
    # The outer ranges take what no boundary places: the lowest takes NULL, and the highest a NaN that is neither.
    if key_range.low is None:
        condition = f"{name} is null or {name} < {high}"
    elif key_range.high is None:
        condition = f"{name} >= {low}"
        if dialect.type_kind(column.type_name) is TypeKind.FLOAT:
            condition += f" or {name} <> {name}"
    else:
        condition = f"{name} >= {low} and {name} < {high}"
    order = ", ".join(side.cells[at][1] for at in key)
    # Under a name of its own, since pushdown may put this query inside another.
    return side.select(f"select * from cat_range where {condition} order by {order}", name="cat_range")
