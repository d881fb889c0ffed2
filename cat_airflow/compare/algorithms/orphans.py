"""Find the rows of one set whose key no row of another has. Any number of rows may share one partner."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.chunk import Chunk, each_row
from cat_airflow.compare.rows.cursor import Cursor
from cat_airflow.compare.rows.parts import Parts
from cat_airflow.compare.rows.rules import Rules
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.values.equality import Bucket
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.values import Row
from cat_airflow.spec.query_test import QueryTest


def orphans(children: RowSet, parents: RowSet, test: QueryTest, space: Workspace) -> Iterator[Row]:
    """All of a parent's columns are the key. A child starts with as many, and may have more."""
    key = tuple(range(len(parents.columns)))
    layout = Layout([], [], key, [Decimal(0)] * len(key), frozenset())
    rules = Rules(children.columns[: len(key)], parents.columns, layout, test)
    parts = Parts([children.columns, parents.columns], space)
    cursors = [Cursor(children), Cursor(parents)]
    while unfinished := [side for side, cursor in enumerate(cursors) if cursor.has()]:
        for side in unfinished:
            batch, positions = cursors[side].take()
            parts.add(side, Chunk(cursors[side].rows.columns, batch, positions, rules.hashes(side, batch, key)))

    for part in parts:
        space.pulse()
        some_children, their_parents = (each_row([side] if isinstance(side, Chunk) else side) for side in part)
        known = set(their_parents)
        by_bucket: dict[Bucket, list[Row]] = defaultdict(list)
        for child in some_children:
            if child[: len(key)] in known:
                continue
            for parent in () if by_bucket else known:  # Only once a value is not found as it is
                by_bucket[rules.key_bucket(parent)].append(parent)
            if not any(rules.same_key(child, parent) for parent in by_bucket.get(rules.key_bucket(child), ())):
                yield child
