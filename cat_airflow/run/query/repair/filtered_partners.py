"""A row may seem to be missing only because a changed value has taken it out of its query's condition.

A repair would then delete a row that the source still has, or insert one that the copy has already.
"""

from collections.abc import Sequence
from itertools import islice

from cat_airflow.checks.table.table import Table
from cat_airflow.compare.sets import Outcome
from cat_airflow.reading.columns import Column
from cat_airflow.reading.syntax_tree import as_plain_select
from cat_airflow.reading.values import Row
from cat_airflow.run.query.repair.target import RefusedError
from cat_airflow.runtime.key_filter import KEYS_AT_ONCE, key_filter
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.options import SIDES


def refuse_filtered_partners(
    outcome: Outcome, side: int, query: Query, columns: Sequence[Column], session: Session
) -> None:
    """Raise if the one table that a set's query filters holds a key that the set lacks."""
    select, layout, rules = as_plain_select(query.statement), outcome.layout, outcome.rules
    if not (select and rules) or select.is_whole:
        return
    origins = [select.origin(columns[layout.positions[side][at]].name) for at in layout.key]
    if None in origins:
        return

    def bucket(key: Row) -> tuple[object, ...]:
        return tuple(rules.columns[at].bucket(value) for at, value in zip(layout.key, key, strict=True))

    table = Table(session, query.database, select.table, f"the {SIDES[side]} table", policy_is_intended=True)
    fields = [table.field(str(name)) for name in origins]
    absent = (tuple(found.row[at] for at in layout.key) for found in outcome.tally.kept() if found[side] is None)
    while keys := list(islice(absent, KEYS_AT_ONCE)):
        condition = key_filter(table.predicates, fields, keys) or "1 = 1"
        source = f"ONLY {table.source}" if select.is_only else table.source
        lookup = table.query(f"select {', '.join(field.sql for field in fields)} from {source} where {condition}")
        with session.read([lookup]) as (held,):
            is_there = not set(map(bucket, keys)).isdisjoint(map(bucket, held.decoded()))
        if is_there:
            raise RefusedError(
                f"a row that the {SIDES[side]} set lacks is in its table, "
                "and only the query's condition leaves it out. Filter by columns that never change."
            )
