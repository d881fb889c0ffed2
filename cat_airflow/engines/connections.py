"""An Airflow connection becomes something that can start queries.

Hooks swallow arguments that they do not know, and a test would then read the wrong database, so those are refused.
"""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from typing import Any

from cat_airflow.engines import registry
from cat_airflow.engines.airflow_api import airflow_name, new_connection, register_secret, with_extra
from cat_airflow.engines.engine import Engine
from cat_airflow.reading.process import alone_at_first, task_channel
from cat_airflow.reading.source import Source, missing_library
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import did_you_mean

NewHook = Callable[[Mapping[str, Any]], Any]
_TRACER = "cat-airflow-follows-this-value"
#: Every hook takes a schema and keeps it here, where it has no effect on the connection.
_IDLE_SCHEMA = "_DbApiHook__schema"
#: The extras and hook parameters that choose a database. Any other may be a secret, or change when one is renewed.
_PLACES = "account|catalog|database|dataset|db|dbname|dsn|host|port|project|project_id|schema|service|service_name|sid"


@dataclass(frozen=True)
class Database:
    #: For people: the engine's name, or the kind of file.
    kind: str
    source: type[Source]
    #: Each query gets its own hook, because some hooks keep one connection.
    new_hook: Callable[[], Any]
    #: Set once a driver that serves many engines has told which one this is.
    identified: Engine | None = None
    #: The id of its Airflow connection, if it has one.
    conn_id: str = ""
    #: The same for every ``Database`` of this process that has the same connection and hook parameters. 0 for files.
    fingerprint: int = 0
    #: Where it lies, in words that are the same in every process and under every account. They are not for showing.
    place: str = field(default="", repr=False)

    @property
    def engine(self) -> Engine:
        return self.identified or registry.for_source(self.source)


class UnknownConnectionError(CatTestError):
    """Airflow has no connection of that id."""


Resolver = Callable[[str, Mapping[str, Any] | None], Database]


_UNKNOWN_TYPE = "Give Airflow's name for the type, such as postgres, or install its Airflow provider."


def from_airflow(conn_id: str, hook_params: Mapping[str, Any] | None = None) -> Database:
    """The connection is looked up once, here, and every hook of the database is given it."""
    return replace(_database(_look_up(conn_id), hook_params or {}), conn_id=conn_id)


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
    target = [getattr(connection, name) for name in ("conn_type", "host", "port", "schema", "login", "extra")]
    fingerprint, place = hash(repr((target, params))), _place(engine, connection, hook, params)
    return Database(engine.name, engine.source, partial(new_hook, params), fingerprint=fingerprint, place=place)


def _place(engine: Engine, connection: Any, hook: Any, params: Mapping[str, Any]) -> str:
    with suppress(Exception):  # A connection that names no file is the Error of the first query.
        if file := engine.file_of(hook):
            return os.path.abspath(file)
    settings = {"host": connection.host, "port": connection.port, "schema": connection.schema}
    with task_channel():
        extra = connection.extra_dejson
    for name, value in [*extra.items(), *params.items()]:
        if re.fullmatch(f"(extra__.*__)?({_PLACES}|unix_socket)", name, re.IGNORECASE):
            settings[f"given {name.lower()}"] = value
    return repr((engine.name, sorted((name, str(value)) for name, value in settings.items() if value)))


def refuse_ignored(params: Mapping[str, Any], new_hook: NewHook, passed_on: frozenset[str] | None) -> None:
    """Raise an error for a parameter that the hook would accept and then ignore.

    ``passed_on`` lists the names that work, for a hook that keeps any name and hands it to its driver.
    """
    if not params:
        return
    hook_class = type(new_hook(params))
    known = _declared(hook_class) | (passed_on or set())
    for name in sorted(params.keys() - known):
        if passed_on is not None or not _is_kept(name, params, new_hook):
            advice = did_you_mean(name, known)
            raise CatTestError(f"{hook_class.__name__} has no use for the hook parameter {name!r}.{advice}")


def _declared(hook_class: type) -> set[str]:
    names = {"log_sql"}
    for cls in hook_class.__mro__:
        if cls is airflow_name("DbApiHook") or "__init__" not in vars(cls):
            continue
        for parameter in list(signature(vars(cls)["__init__"]).parameters.values())[1:]:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                names.add(parameter.name)
    return names


def _is_kept(name: str, params: Mapping[str, Any], new_hook: NewHook) -> bool:
    """Many hooks take a name without declaring it. Such a hook holds on to its value, or objects to a wrong one."""
    try:
        state = dict(vars(new_hook({**params, name: _TRACER})))
    except Exception:
        return True
    state.pop(_IDLE_SCHEMA, None)
    return _TRACER in repr(state)
