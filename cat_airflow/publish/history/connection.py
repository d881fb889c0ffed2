"""The Airflow connection that switches the history on."""

import sqlalchemy as sa

from cat_airflow.engines.connections import UnknownConnectionError, from_airflow
from cat_airflow.publish.history.store import History
from cat_airflow.spec.errors import CatTestError

CONN_ID = "cat_history"
NEEDS_HISTORY = f"This needs the history. Add an Airflow connection named {CONN_ID} to PostgreSQL, MySQL or SQLite."
#: For each engine, how its driver is told not to wait for ever.
_LIMITS = {"postgres": {"connect_timeout": 10}, "mysql": {"connect_timeout": 10}, "sqlite": {"timeout": 20}}


def open_history(*, is_pooled: bool = False) -> History | None:
    """Return the history with its tables up to date, or ``None`` if there is no such connection."""
    try:
        database = from_airflow(CONN_ID)
    except UnknownConnectionError:
        return None
    if database.kind not in _LIMITS:
        raise CatTestError(f"The connection {CONN_ID} must be to PostgreSQL, MySQL or SQLite.")
    pooling = {"pool_pre_ping": True} if is_pooled else {"poolclass": sa.pool.NullPool}
    options = {"connect_args": _LIMITS[database.kind], "hide_parameters": True, **pooling}
    return History(database.new_hook().get_sqlalchemy_engine(options))


def require_history() -> History:
    history = open_history()
    if history is None:
        raise CatTestError(NEEDS_HISTORY)
    return history
