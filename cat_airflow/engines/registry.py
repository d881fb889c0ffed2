"""The engines that there are: ours, and those that other packages add."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from cat_airflow.engines.engine import Engine
from cat_airflow.reading.source import Source

ENTRY_POINTS = "cat_airflow.engines"
GENERIC = Engine()

_BUILT_IN = [
    "bigquery.BigQuery",
    "clickhouse.ClickHouse",
    "databricks.Databricks",
    "duckdb.DuckDb",
    "mssql.SqlServer",
    "mysql.MySql",
    "odbc.Odbc",
    "oracle.Oracle",
    "postgres.Postgres",
    "redshift.Redshift",
    "snowflake.Snowflake",
    "sqlite.Sqlite",
    "trino.Trino",
]


@cache
def built_in() -> dict[str, Engine]:
    places = [path.split(".") for path in _BUILT_IN]
    classes = [getattr(import_module(f"{__package__}.{module}"), name) for module, name in places]
    return {each.name: each() for each in classes}


@cache
def engines() -> dict[str, Engine]:
    """By name. Another package's engine takes the place of ours of the same name."""
    added = [point.load()() for point in entry_points(group=ENTRY_POINTS)]
    return built_in() | {engine.name: engine for engine in added}


def for_connection_type(connection_type: str) -> Engine:
    return next((each for each in reversed(engines().values()) if connection_type in each.connection_types), GENERIC)


def for_hook(hook_class: type) -> Engine:
    by_hook = {engine.hook: engine for engine in engines().values()}
    paths = (f"{cls.__module__}.{cls.__name__}" for cls in hook_class.__mro__)
    return next((by_hook[path] for path in paths if path in by_hook), GENERIC)


def for_source(source: type[Source]) -> Engine:
    """The engine that reads with this source, or with one that it extends. So a file is DuckDB's."""
    by_source: dict[type, Engine] = {each.source: each for each in [*built_in().values(), *engines().values(), GENERIC]}
    return next(by_source[cls] for cls in source.__mro__ if cls in by_source)
