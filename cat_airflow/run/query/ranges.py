"""Split a test into ranges of its key that hold about equal numbers of rows.

The ranges come from one list of boundaries, and the outer two are open, so every row is in exactly one.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise, takewhile

from cat_airflow.compare.columns.layout import Layout, Unpaired, lay_out
from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.reading.values import Row
from cat_airflow.run.query.key_order import Point, Scale, at_least, below, has_no_type, scale_of
from cat_airflow.run.query.run import run_query
from cat_airflow.run.query.sides import Remainder, Side
from cat_airflow.run.units import Unit
from cat_airflow.runtime.session import Query, Session
from cat_airflow.runtime.storage import remove_numbered
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import Boundary, Findings, KeyRange
from cat_airflow.spec.query_test import OWN_FILES, QueryTest

_VARYING = "a query may give other rows each time that it runs, and each range runs it anew"
#: With so many keys drawn for each range, most ranges are within a tenth of the same size.
_KEYS_FOR_A_RANGE, _FEWEST_KEYS = 200, 20_000


def plan_ranges(unit: Unit, session: Session) -> list[Unit]:
    """Split the unit of a whole test into a unit for each of its key ranges."""
    test = unit.test
    assert isinstance(test, QueryTest)
    if not test.key:
        raise CatTestError("It has no key.")
    _remove_part_files(test)
    try:
        with session.keeping_connections():
            boundaries = _boundaries(test, session)
    except CannotProveError as reason:
        session.log.warning("%s", f"The test runs as one range, because {reason}.")
        boundaries = []  # The one range runs the queries as they are.
    ranges = [KeyRange(low, high) for low, high in pairwise([None, *boundaries, None])]
    return [replace(unit, key_range=each, part=at) for at, each in enumerate(ranges)]


def _boundaries(test: QueryTest, session: Session) -> list[Boundary]:
    """Return the keys that cut a sample of the larger set into equal parts, no more of them than the test asks for."""
    queries = [session.query(each) for each in test.sets]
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
    sides = list(map(Side, queries, columns, layout.positions))
    scales = list(_scales(test, sides, layout, session))
    _refuse_hidden_sample(sides, layout.key[0], session)

    keys = _sample(sides, layout.key[: len(scales)], max(_FEWEST_KEYS, _KEYS_FOR_A_RANGE * test.partitions), session)
    points = sorted(_points(scales, key) for key in keys)
    if len(set(points)) == 1 and len(set(keys)) > 1:
        raise CannotProveError("the keys' first column is empty, or their values lie too close together to be cut")
    cuts = {points[len(points) * part // test.partitions] for part in range(1, test.partitions) if points}
    return [cut[0] if len(cut) == 1 else list(cut) for cut in sorted(cuts) if cut > points[0]]


def _scales(test: QueryTest, sides: Sequence[Side], layout: Layout, session: Session) -> Iterator[Scale]:
    """Yield the order of each column of the key, up to the first that has none or is masked."""
    for at in takewhile(lambda at: at not in layout.masked, layout.key):
        try:
            yield scale_of(sides, at, _held_type(sides, at, session), ignore_case=test.ignore_case)
        except CannotProveError:
            if at == layout.key[0]:
                raise
            return


def _held_type(sides: Sequence[Side], at: int, session: Session) -> type:
    """Tell whether the columns of a pair hold numbers or text, where they have no type."""
    found: set[type] = set()
    for side in sides:
        name = side.fields[at].sql
        if has_no_type(side, at):
            ((ends,),) = session.answers([side.select(f"select min({name}), max({name}) from cat_set")])
            found |= {int if isinstance(end, Decimal) else type(end) for end in ends if end is not None}
    if len(found) > 1 or not found <= {int, str}:
        raise CannotProveError("the key's first column holds values of several types")
    return found.pop() if found else int


def _refuse_hidden_sample(sides: Sequence[Side], at: int, session: Session) -> None:
    """A view may hide a sample. Only the lowest keys tell, since a growing table has ever higher ones."""
    lowest = []
    for side in sides:
        name = side.fields[at].sql
        select = f"select {name} from cat_set where {name} is not null order by {name}"
        lowest.append(side.select(side.query.dialect.limited(select, 1)))
    if session.answers(lowest) != session.answers(lowest):
        raise CannotProveError(_VARYING)


def _sample(sides: Sequence[Side], key: Sequence[int], size: int, session: Session) -> list[Row]:
    """Draw about so many keys of the larger set."""
    counts = session.answers([side.select(f"select {side.query.dialect.count_all} from cat_set") for side in sides])
    rows, at = max((int(count), at) for at, ((count,),) in enumerate(counts))
    side, share = sides[at], size / max(rows, size)
    select = f"select {', '.join(side.fields[column].sql for column in key)} from cat_set"
    if share < 1 and side.query.dialect.chance:
        select, share = f"{select} where {side.query.dialect.chance} < {share:e}", 1
    with session.read([side.select(select)]) as (keys,):
        return [each for each in keys.decoded() if random.random() < share]


def _points(scales: Sequence[Scale], key: Row) -> tuple[Point, ...]:
    points = []
    for scale, value in zip(scales, key, strict=True):
        if (point := scale.point(value)) is None:
            break
        points.append(point)
    return tuple(points)


def run_range(test: QueryTest, key_range: KeyRange, number: int, session: Session) -> Findings:
    """Compare the rows of one range. Its findings say which that was."""
    found = run_query(with_part_files(test, f"{number:04}"), session, _within(test, key_range, session))
    found.covered = key_range
    return found


def with_part_files(test: QueryTest, part: str) -> QueryTest:
    return test.with_file_names(f"part-{part}")


def _remove_part_files(test: QueryTest) -> None:
    """An earlier run may have had more ranges, whose files would pass for this run's."""
    for option in OWN_FILES:
        if path := getattr(test, option):
            stem, _, suffix = path.rpartition(".")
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
    sides = list(map(Side, queries, columns, layout.positions))
    low, high = map(_points_of, key_range)
    scales = []
    for at, point in zip(layout.key, low if len(low) > len(high) else high, strict=False):
        scales.append(scale_of(sides, at, type(point), ignore_case=test.ignore_case))
    return Remainder([_in_range(scales, at, layout.key, low, high) for at in (0, 1)], None, columns)


def _points_of(boundary: Point | list[Point] | None) -> list[Point]:
    """Return a boundary as a point for each leading column of the key. An open end has none."""
    if boundary is None:
        return []
    return boundary if isinstance(boundary, list) else [boundary]


def _in_range(
    scales: Sequence[Scale], at: int, key: Sequence[int], low: Sequence[Point], high: Sequence[Point]
) -> Query:
    first, side = scales[0], scales[0].sides[at]
    conditions = [at_least(scales, at, low)] if low else []
    conditions += [below(scales, at, high)] if high else []
    if low and high:  # It says nothing new, but in a form that an index can serve.
        following = first.after(high[0])
        end = first.literal(at, high[0] if following is None else following)
        conditions.append(f"{first.term(at)} between {first.literal(at, low[0])} and {end}")
    order = ", ".join(side.cells[column][1] for column in key)
    # Under a name of its own, since pushdown may put this query inside another.
    return side.select(f"select * from cat_range where {' and '.join(conditions)} order by {order}", name="cat_range")
