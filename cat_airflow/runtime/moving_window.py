"""A query that reads the clock loses rows as time passes. A wrong row that has left it has not been mended."""

import re
from typing import Any

from cat_airflow.reading.failures import SourceError
from cat_airflow.reading.syntax_tree import parse, tables_in
from cat_airflow.runtime.session import Query, Session

_CLOCK = re.compile(
    r"\b(current_(date|time|timestamp|datetime)|localtime(stamp)?|sys(date|timestamp)|utc_(date|time|timestamp))\b"
    r"|\b(now(64)?|today|yesterday|cur(date|time)|get(utc)?date|sys(utc)?datetime(offset)?|timeofday"
    r"|(clock|statement|transaction)_timestamp|get_current_time(stamp)?)\s*\("
    r"|\b(unix_timestamp|unixepoch|julianday|date|time|datetime)\s*\(\s*\)|\bage\s*\([^,()]*\)|'(now|today|yesterday)'",
    re.IGNORECASE,
)


def reads_the_clock(sql: str) -> bool:
    return bool(_CLOCK.search(sql))


def without_window(query: Query, session: Session) -> Query | None:
    """Return a query that also has the rows which time has taken out of this one, or ``None`` if there is none."""
    if _reads_a_moving_view(query, session):
        return None
    if not reads_the_clock(query.sql):
        return query
    from sqlglot import exp

    tree, dialect = parse(query.statement), query.dialect.name
    if query.parameters or tree is None or tree.find(exp.AggFunc, exp.Group, exp.Window, exp.Except):
        return None
    for where in list(tree.find_all(exp.Where)):
        for term in _terms(where.this):
            if reads_the_clock(term.sql(dialect, comments=False)):
                term.replace(exp.condition("1 = 1"))
    sql = tree.sql(dialect, comments=False)
    return None if reads_the_clock(sql) else query._replace(sql=sql)


def _terms(condition: Any) -> list[Any]:
    condition = condition.unnest()
    return [*_terms(condition.this), *_terms(condition.expression)] if condition.key == "and" else [condition]


def _reads_a_moving_view(query: Query, session: Session) -> bool:
    """A view whose text the account may not see could be one."""
    wiring = query.database.engine.changes.wiring
    if wiring is None:
        return False
    try:
        (views,) = session.answers([query._replace(sql=wiring.views_sql, parameters=None)])
    except SourceError as error:
        if not error.blames_query:
            raise
        return False
    wanted = {name[-1].casefold() for name in tables_in(query.statement)}
    while found := [view for view in views if view[0].casefold() in wanted]:
        views = [view for view in views if view not in found]
        for _, text in found:
            if not text or reads_the_clock(text):
                return True
            wanted.update(re.findall(r"\w+", text.casefold().partition("from")[2]))
    return False
