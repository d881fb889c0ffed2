"""An Airflow connection becomes something that can start queries."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from inspect import unwrap
from typing import Any

from cat_airflow.reading.source import Source
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import did_you_mean

#: By the name of the hook's class, or of a class that it extends. Imported on use: each needs its driver.
_SOURCES = {
    "PostgresHook": "postgres.PostgresSource",
    "MySqlHook": "mysql.MySqlSource",
    "SqliteHook": "sqlite.SqliteSource",
    "DuckDBHook": "duckdb.DuckDbSource",
    "OdbcHook": "warehouses.OdbcSource",
    "MsSqlHook": "warehouses.SqlServerSource",
    "OracleHook": "warehouses.OracleSource",
    "SnowflakeHook": "warehouses.SnowflakeSource",
    "BigQueryHook": "warehouses.BigQuerySource",
    "ClickHouseHook": "warehouses.ClickHouseSource",
}
#: Connection types whose usual hook is not their SQL hook: the hook's module, its class, and arguments it needs.
_SQL_HOOKS = {
    "databricks": ("databricks.hooks.databricks_sql", "DatabricksSqlHook", {"_disable_pandas": True}),
    "google_cloud_platform": ("google.cloud.hooks.bigquery", "BigQueryHook", {}),
}
_OWN_ENGINES = ("postgres", "mysql", "sqlite", "duckdb")


@dataclass(frozen=True)
class Database:
    #: Airflow's connection type, or the kind of file.
    engine: str
    source: type[Source]
    #: Each query gets its own hook, because some hooks keep one connection.
    new_hook: Callable[[], Any]


Resolver = Callable[[str, Mapping[str, Any] | None], Database]


def from_airflow(conn_id: str, hook_params: Mapping[str, Any] | None = None) -> Database:
    from airflow.providers.common.compat.sdk import AirflowNotFoundException, BaseHook

    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise CatTestError(
            f"The connection is not defined. Add it to Airflow, or set AIRFLOW_CONN_{conn_id.upper()}."
        ) from None
    return _database(connection, dict(hook_params or {}))


def from_connection(engine: str, fields: Mapping[str, Any], hook_params: Mapping[str, Any] | None) -> Database:
    """A connection that Airflow does not know."""
    from airflow.providers.common.compat.sdk import Connection, mask_secret

    mask_secret(fields.get("password", ""))
    connection = Connection(conn_id="inline", conn_type=engine, **{**fields, "extra": json.dumps(fields["extra"])})
    return _database(connection, {**(hook_params or {}), "connection": connection})


def _database(connection: Any, params: dict[str, Any]) -> Database:
    from airflow.providers.common.compat.sdk import AirflowException
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    engine = str(connection.conn_type)
    if engine == "mysql" and "database" in params:  # Its hook would ignore the name that the others take.
        params["schema"] = params.pop("database")

    def new_hook() -> Any:
        if engine not in _SQL_HOOKS:
            return connection.get_hook(hook_params=dict(params))
        module, name, needed = _SQL_HOOKS[engine]
        hook_class = getattr(import_module(f"airflow.providers.{module}"), name)
        return hook_class(**{hook_class.conn_name_attr: connection.conn_id, **needed, **params})

    try:
        hook = new_hook()
    except (AirflowException, ImportError) as error:
        wanted = f"the extra cat-airflow[{engine}]" if engine in _OWN_ENGINES else "its Airflow provider, if it has one"
        raise CatTestError(f"Its type {engine!r} has no SQL hook here ({error}). Install {wanted}.") from None
    if not isinstance(hook, DbApiHook):
        raise CatTestError(f"It is not a SQL connection: its type is {engine!r}.")
    if engine in _OWN_ENGINES:
        _refuse_unknown(params, type(hook), DbApiHook)
    path = next((_SOURCES[cls.__name__] for cls in type(hook).__mro__ if cls.__name__ in _SOURCES), "")
    if hasattr(hook, "get_database") and path.startswith("duckdb"):
        params["read_only"] = not hook.get_database().startswith(":memory:")
    if not path:
        return Database(engine, Source, new_hook)
    module, _, name = path.partition(".")
    return Database(engine, getattr(import_module(f"{__package__}.{module}"), name), new_hook)


def _refuse_unknown(params: Mapping[str, Any], hook_class: type, base: type) -> None:
    """Hooks swallow arguments that they do not know, and the test would then read the wrong database."""
    own = [cls for cls in hook_class.__mro__ if issubclass(cls, base) and cls is not base and "__init__" in vars(cls)]
    codes = [unwrap(vars(cls)["__init__"]).__code__ for cls in own]
    # An argument is either declared, or taken from kwargs by a name that is a constant in the code.
    known = {name for code in codes for name in (*code.co_varnames, *code.co_consts) if isinstance(name, str)}
    for name in params.keys() - known - {"connection", "log_sql"}:
        raise CatTestError(
            f"{hook_class.__name__} has no use for the hook parameter {name!r}.{did_you_mean(name, known)}"
        )
