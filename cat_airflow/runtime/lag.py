"""Tell what only lags from what is wrong, by looking again until it has settled or has outlasted the lag.

A query that reads the clock loses rows as time passes. A wrong row that has left its window has not been mended.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any, Generic, NamedTuple, TypeVar

from cat_airflow.message.words import exact_duration, plural
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.syntax_tree import parse, tables_in
from cat_airflow.reading.values import Row
from cat_airflow.runtime.key_filter import KEYS_AT_ONCE
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.in_parts import in_parts

#: More suspects than this are no lag. Nor are more than half of the rows, unless they are few.
MOST_SUSPECTS, _FEW_SUSPECTS = 100_000, 1000
#: Looking halfway through lets a healthy copy pass sooner, and notices a row that changes and changes back.
_LOOKS_IN_A_LAG = 2
#: For so many times the lag, a key that keeps changing is given the chance to be seen equal.
LAGS_OF_PATIENCE = 4
Evidence = TypeVar("Evidence")
Key = TypeVar("Key")
_CLOCK = re.compile(
    r"\b(current_(date|time|timestamp|datetime)|localtime(stamp)?|sys(date|timestamp)|utc_(date|time|timestamp))\b"
    r"|\b(now(64)?|today|yesterday|cur(date|time)|get(utc)?date|sys(utc)?datetime(offset)?|timeofday"
    r"|(clock|statement|transaction)_timestamp|get_current_time(stamp)?)\s*\("
    r"|\b(unix_timestamp|unixepoch|julianday|date|time|datetime)\s*\(\s*\)|\bage\s*\([^,()]*\)|'(now|today|yesterday)'",
    re.IGNORECASE,
)


class Suspect(NamedTuple):
    """A key whose rows differ."""

    #: Its values, as each set has them.
    keys: frozenset[Row]
    #: Whatever changes when its rows in the first set do.
    version: Hashable = None
    #: How many later looks have found that version.
    looks: int = 0


#: Given the suspects by their names, it reads them again, and yields those that still differ with what shows that.
Look = Callable[[dict[Hashable, Suspect]], Iterable[tuple[Hashable, Suspect, Evidence]]]


def could_be_lag(suspects: int, rows: int) -> bool:
    return suspects <= min(max(rows // 2, _FEW_SUSPECTS), MOST_SUSPECTS)


def read_by_filters(
    keys: Sequence[Key],
    filters_for: Callable[[Sequence[Key]], Sequence[str]],
    read: Callable[[Sequence[Key], Sequence[str]], None],
) -> bool:
    """Read the rows of some keys in batches, each through the filters in SQL that find its keys.

    Return ``False`` if a batch lacks a filter or the database refuses one. All rows must then be read to find the keys.
    """
    batches = [(some, filters_for(some)) for some in in_parts(keys, KEYS_AT_ONCE)]
    if not batches or not all(all(filters) for _, filters in batches):
        return False
    try:
        for some, filters in batches:
            read(some, filters)
    except SourceError as error:  # Such as text that the column's character set does not have
        if not error.blames_query:
            raise
        return False
    return True


class LagRecheck(Generic[Evidence]):
    """Reads the keys that differ again and again, until each has settled or has differed for a whole lag.

    The ``suspects`` that are left at the end kept changing, and were never seen equal.
    """

    def __init__(self, suspects: dict[Hashable, Suspect], lag: timedelta, session: Session) -> None:
        self.suspects = suspects
        self.settled = 0
        self._lag = lag
        self._session = session

    def lasting(self, look: Look[Evidence]) -> Iterator[Evidence]:
        """Yield the evidence against each suspect that differs for a whole lag, in one version."""
        pause = self._lag.total_seconds() / _LOOKS_IN_A_LAG
        for _ in range(LAGS_OF_PATIENCE * _LOOKS_IN_A_LAG):
            if not self.suspects:
                return
            waiting = f"Reading {plural(len(self.suspects), 'key')} again in {exact_duration(pause)}, for the lag."
            self._session.log.info("%s", waiting)
            self._session.wait(pause)
            before, self.suspects = self.suspects, {}
            self.settled += len(before)
            with self._session.keeping_connections():
                for name, now, evidence in look(before):
                    self.settled -= 1
                    looks = before[name].looks + 1 if now.version == before[name].version else 0
                    if looks < _LOOKS_IN_A_LAG:
                        self.suspects[name] = Suspect(before[name].keys | now.keys, now.version, looks)
                    else:
                        yield evidence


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
    side_effects = query.database.engine.changes.side_effects
    if side_effects is None:
        return False
    try:
        (views,) = session.answers([query._replace(sql=side_effects.views_sql, parameters=None)])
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
