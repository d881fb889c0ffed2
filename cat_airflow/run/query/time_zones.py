"""Which columns of a comparison its two time zones apply to."""

from collections.abc import Sequence

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.columns.zones import in_zone
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.rowset import RowSet
from cat_airflow.runtime.session import Query


def in_their_zones(sets: Sequence[RowSet], queries: Sequence[Query], layout: Layout) -> Sequence[RowSet]:
    """Apply each query's zone to the pairs of columns of which one holds timestamps. Two dates are the same day."""
    if not any(query.time_zone for query in queries):
        return sets
    pairs = []
    for pair in zip(*layout.positions, strict=True):
        sides = zip(sets, queries, pair, strict=True)
        if any(holds_timestamps(query, rows.columns[at]) for rows, query, at in sides):
            pairs.append(pair)

    zoned = []
    for side, (rows, query) in enumerate(zip(sets, queries, strict=True)):
        local = [pair[side] for pair in pairs if not query.dialect.has_zone(rows.columns[pair[side]].type_name)]
        zoned.append(in_zone(rows, local, query.time_zone) if query.time_zone and local else rows)
    return zoned


def holds_timestamps(query: Query, column: Column) -> bool:
    return column.kind is Kind.INSTANT and query.dialect.type_kind(column.type_name) is not TypeKind.DATE
