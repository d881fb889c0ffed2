"""An Airflow connection becomes something that can start queries."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

from cat_airflow.engines import registry
from cat_airflow.engines.engine import Engine
from cat_airflow.reading.first_use import one_at_a_time
from cat_airflow.reading.source import Source
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import did_you_mean


@dataclass(frozen=True)
class Database:
    #: For people: the engine's name, or the kind of file.
    kind: str
    source: type[Source]
    #: Each query gets its own hook, because some hooks keep one connection.
    new_hook: Callable[[], Any]

    @property
    def engine(self) -> Engine:
        return registry.for_source(self.source)


Resolver = Callable[[str, Mapping[str, Any] | None], Database]


_UNKNOWN_TYPE = "Give Airflow's name for the type, such as postgres, or install its Airflow provider."


@one_at_a_time
def from_airflow(conn_id: str, hook_params: Mapping[str, Any] | None = None) -> Database:
    from airflow.providers.common.compat.sdk import AirflowNotFoundException, BaseHook

    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        if (variable := f"AIRFLOW_CONN_{conn_id.upper()}") in os.environ:
            raise CatTestError(f"{variable} is set, but Airflow cannot read it as JSON or as a URI.") from None
        raise CatTestError(f"The connection is not defined. Add it to Airflow, or set {variable}.") from None
    return _database(connection, hook_params or {})


@one_at_a_time
def from_connection(engine: str, fields: Mapping[str, Any], hook_params: Mapping[str, Any] | None) -> Database:
    """A connection that Airflow does not know."""
    from airflow.providers.common.compat.sdk import Connection, mask_secret

    mask_secret(fields.get("password", ""))
    mask_secret(dict(fields["extra"]))  # Those of its values whose names say that they are secret
    known = registry.engines()[engine]
    stored = {**fields, "extra": json.dumps(fields["extra"])}
    connection = Connection(conn_id="inline", conn_type=known.connection_types[0], **stored)
    return _database(connection, {**known.inline_hook_params(fields), **(hook_params or {})}, inline=True)


def _database(connection: Any, params: Mapping[str, Any], *, inline: bool = False) -> Database:
    from airflow.providers.common.compat.sdk import AirflowException
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    connection_type = str(connection.conn_type)
    engine = registry.for_connection_type(connection_type)
    try:
        hook = engine.new_hook(connection, params)
    except (AirflowException, ImportError) as error:
        advice = f"Run: pip install '{engine.requirement}'" if engine.requirement else _UNKNOWN_TYPE
        raise CatTestError(f"Its type {connection_type!r} has no SQL hook here ({error}). {advice}") from None
    if not isinstance(hook, DbApiHook):
        raise CatTestError(f"It is not a SQL connection: its type is {connection_type!r}.")
    if engine is registry.GENERIC:
        engine = registry.for_hook(type(hook))
    elif engine.undeclared_hook_params is not None:
        _refuse_unknown(params, type(hook), engine.undeclared_hook_params)
    new_hook = partial(engine.new_hook, connection, params)
    return Database(engine.name, engine.source, partial(_with_connection, new_hook, connection) if inline else new_hook)


def _with_connection(new_hook: Callable[[], Any], connection: Any) -> Any:
    """Every hook finds its connection by this one method, though few take one as an argument."""
    hook = new_hook()
    hook.get_connection = lambda conn_id: connection
    return hook


def _refuse_unknown(params: Mapping[str, Any], hook_class: type, undeclared: frozenset[str]) -> None:
    """Hooks swallow arguments that they do not know, and the test would then read the wrong database."""
    declared = signature(hook_class).parameters.values()
    known = {each.name for each in declared if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)} | undeclared
    for name in params.keys() - known - {"connection", "log_sql"}:
        raise CatTestError(
            f"{hook_class.__name__} has no use for the hook parameter {name!r}.{did_you_mean(name, known)}"
        )
