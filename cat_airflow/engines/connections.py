"""An Airflow connection becomes something that can start queries."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from cat_airflow.engines import registry
from cat_airflow.engines.airflow_names import airflow_name, new_connection, with_extra
from cat_airflow.engines.engine import Engine
from cat_airflow.engines.hook_params import refuse_ignored
from cat_airflow.engines.secrets import register_secret
from cat_airflow.reading.channel import task_channel
from cat_airflow.reading.failures import missing_library
from cat_airflow.reading.first_use import alone_at_first
from cat_airflow.reading.source import Source
from cat_airflow.spec.errors import CatTestError


@dataclass(frozen=True)
class Database:
    #: For people: the engine's name, or the kind of file.
    kind: str
    source: type[Source]
    #: Each query gets its own hook, because some hooks keep one connection.
    new_hook: Callable[[], Any]
    #: Set once a driver that serves many engines has told which one this is.
    identified: Engine | None = None

    @property
    def engine(self) -> Engine:
        return self.identified or registry.for_source(self.source)


class UnknownConnectionError(CatTestError):
    """Airflow has no connection of that id."""


Resolver = Callable[[str, Mapping[str, Any] | None], Database]


_UNKNOWN_TYPE = "Give Airflow's name for the type, such as postgres, or install its Airflow provider."


def from_airflow(conn_id: str, hook_params: Mapping[str, Any] | None = None) -> Database:
    """The connection is looked up once, here, and every hook of the database is given it."""
    return _database(_look_up(conn_id), hook_params or {})


def from_connection(engine: str, fields: Mapping[str, Any], hook_params: Mapping[str, Any] | None) -> Database:
    """A connection that Airflow does not know."""
    register_secret(fields.get("password", ""))
    register_secret(dict(fields["extra"]))
    known = registry.engines()[engine]
    connection = new_connection({**fields, "conn_id": "inline", "conn_type": known.connection_types[0]})
    return _database(connection, {**known.inline_hook_params(fields), **(hook_params or {})})


@alone_at_first
def _look_up(conn_id: str) -> Any:
    base_hook, not_found = airflow_name("BaseHook"), airflow_name("AirflowNotFoundException")
    try:
        with task_channel():
            return base_hook.get_connection(conn_id)
    except not_found:
        if (variable := f"AIRFLOW_CONN_{conn_id.upper()}") in os.environ:
            raise CatTestError(f"{variable} is set, but Airflow cannot read it as JSON or as a URI.") from None
        raise UnknownConnectionError(f"The connection is not defined. Add it to Airflow, or set {variable}.") from None


def _with_defaults(connection: Any, defaults: Mapping[str, Any]) -> Any:
    if not defaults:
        return connection
    with task_channel():
        extra = connection.extra_dejson
    return with_extra(connection, {**defaults, **extra})


def _database(connection: Any, params: Mapping[str, Any]) -> Database:
    connection_type = str(connection.conn_type)
    engine = registry.for_connection_type(connection_type)
    new_hook = partial(engine.new_hook, _with_defaults(connection, engine.default_extra()))
    try:
        hook = new_hook(params)
    except (airflow_name("AirflowException"), ImportError) as error:
        if lacking := missing_library(error):
            raise CatTestError(lacking) from None
        advice = f"Run: pip install '{engine.requirement}'" if engine.requirement else _UNKNOWN_TYPE
        raise CatTestError(f"Its type {connection_type!r} has no SQL hook here ({error}). {advice}") from None
    if not isinstance(hook, airflow_name("DbApiHook")):
        raise CatTestError(f"It is not a SQL connection: its type is {connection_type!r}.")
    if engine is registry.GENERIC:
        engine = registry.for_hook(type(hook))
    refuse_ignored(params, new_hook, engine.driver_params)
    return Database(engine.name, engine.source, partial(new_hook, params))
