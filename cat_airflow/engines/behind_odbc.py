"""An ODBC connection speaks the SQL of the server behind it, whatever its driver."""

import re
from functools import cache

from cat_airflow.engines import registry
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.odbc import Odbc, OdbcSource


@cache
def engine_behind(server_name: str) -> Engine:
    """Give the engine that reads through ODBC, with the dialect, checks and catalog of a server that we know."""
    for known in registry.engines().values():
        if known.odbc_names and re.fullmatch(known.odbc_names, server_name, re.IGNORECASE):
            return _through_odbc(known)
    return registry.engines()[Odbc.name]


def _through_odbc(known: Engine) -> Engine:
    dialect = type("Dialect", (type(known.dialect),), {"placeholders": Odbc.dialect.placeholders})
    parts = {
        "title": f"{known.title} through ODBC",
        "source": type("Source", (OdbcSource,), {"syntax": known.source.syntax, "single": known.source.single}),
        "dialect": dialect(known.source.syntax),
        # pyodbc describes a column only by its Python type.
        "predicates": type("Predicates", (known.predicates,), {"needs_catalog": True}),
        "catalog": known.catalog,
        "changes": known.changes,
        "can": Odbc.can | (known.can & {Can.LIST_KEYS}),
        "schema_is_database": known.schema_is_database,
    }
    engine: Engine = type("Engine", (Odbc,), parts)()
    return engine
