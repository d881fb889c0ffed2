"""The Airflow connection that switches the history on."""

from contextlib import closing
from functools import partial
from math import ceil
from typing import Any

import sqlalchemy as sa

from cat_airflow.engines.airflow_api import with_extra
from cat_airflow.engines.connections import Database, UnknownConnectionError, from_airflow
from cat_airflow.history.store import LOCK_SECONDS, History
from cat_airflow.reading.process import task_channel
from cat_airflow.spec.errors import CatTestError

CONN_ID = "cat_history"
NEEDS_HISTORY = f"This needs the history. Add an Airflow connection named {CONN_ID} to PostgreSQL, MySQL or SQLite."
#: SQLAlchemy's name for each driver that a hook may use.
_DIALECTS = {
    "psycopg": "postgresql+psycopg",
    "psycopg2": "postgresql+psycopg2",
    "MySQLdb": "mysql+mysqldb",
    "pymysql": "mysql+pymysql",
    "mysql": "mysql+mysqlconnector",
}


def open_history(*, is_pooled: bool = False, patience: float | None = None) -> History | None:
    """Return the history with its tables up to date, or ``None`` if there is no such connection.

    ``patience`` is how many seconds the caller will wait for an answer, if there is a limit.
    """
    try:
        database = from_airflow(CONN_ID)
    except UnknownConnectionError:
        return None
    if database.kind not in ("postgres", "mysql", "sqlite"):
        raise CatTestError(f"The connection {CONN_ID} must be to PostgreSQL, MySQL or SQLite.")
    pooling: dict[str, Any] = {"pool_pre_ping": True} if is_pooled else {"poolclass": sa.pool.NullPool}
    options = {"hide_parameters": True, **pooling}
    lock_seconds = min(LOCK_SECONDS, patience / 3) if patience else LOCK_SECONDS
    if database.kind == "sqlite":
        engine = database.new_hook().get_sqlalchemy_engine({"connect_args": {"timeout": lock_seconds}, **options})
        sa.event.listen(engine, "connect", _read_damaged_text)
        return History(engine, lock_seconds)

    opened = [_log_in(database)]  # Only a connection tells which driver the hook has chosen.
    url = f"{_DIALECTS[_driver_of(opened[0])]}://"
    engine = sa.create_engine(url, creator=lambda: opened.pop() if opened else _log_in(database), **options)
    if database.kind == "postgres":  # For one transaction, so that they hold behind a pooler and leave nothing there
        limits = f"set local lock_timeout = {ceil(lock_seconds * 1000)}"
        limits += f"; set local statement_timeout = {ceil(patience * 900)}" if patience else ""
    else:
        limits = f"set lock_wait_timeout = {ceil(lock_seconds)}, innodb_lock_wait_timeout = {ceil(lock_seconds)}"
    sa.event.listen(engine, "begin", partial(_run, limits))
    return History(engine, lock_seconds)


def require_history() -> History:
    history = open_history()
    if history is None:
        raise CatTestError(NEEDS_HISTORY)
    return history


def _log_in(database: Database) -> Any:
    """Connect as the hook does, with all of the connection's extras. Its own URL for SQLAlchemy has only some."""
    with task_channel():
        hook = database.new_hook()
        given = hook.get_connection(CONN_ID)
        hook = database.engine.new_hook(with_extra(given, _extra_for_the_hook(given.extra_dejson, database.kind)), {})
        if database.kind == "postgres":
            return hook.get_conn()
        connection = database.source(hook, "select 1").log_in()
    if _driver_of(connection) == "mysql":
        connection.set_charset_collation("utf8mb4")
    else:
        connection.set_character_set("utf8mb4")
    return connection


def _extra_for_the_hook(extra: dict[str, Any], kind: str) -> dict[str, Any]:
    """SQLAlchemy needs plain cursors. What only a URL would pass on to the driver counts too, as it may ask for TLS."""
    extra = {name: value for name, value in extra.items() if name != "cursor"}
    if kind == "postgres":
        query = extra.pop("sqlalchemy_query", {})
        return {**extra, **query}
    files = {name: extra[f"ssl_{name}"] for name in ("ca", "capath", "cert", "key", "cipher") if f"ssl_{name}" in extra}
    return {"ssl": files, **extra}


def _driver_of(connection: Any) -> str:
    return type(connection).__module__.partition(".")[0]


def _run(sql: str, connection: Any) -> None:
    with closing(connection.connection.cursor()) as cursor:
        cursor.execute(sql)


def _read_damaged_text(connection: Any, _: Any) -> None:
    """One cell that is not UTF-8 would otherwise fail every query that reads it."""
    connection.text_factory = partial(bytes.decode, errors="replace")
