"""Any engine can be read through pyodbc, in the SQL of the server behind the connection.

A server that we do not know is taken to speak standard SQL.
"""

import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache
from typing import Any, ClassVar

from cat_airflow.engines import registry
from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.engine import CONNECT_SECONDS, Can, Engine
from cat_airflow.engines.mssql import run_exactly
from cat_airflow.engines.settings import Fields, Settings
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.source import Source
from cat_airflow.reading.values import Value
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import squash

_SQL_DBMS_NAME, _SQL_SS_TIMESTAMPOFFSET = 17, -155
#: A date, a time, a timestamp, and SQL Server's time
_SQL_MOMENTS = (91, 92, 93, -154)
_TIMESTAMP, _TIME, _DATE = struct.Struct("<6hI"), struct.Struct("<3H2xI"), struct.Struct("<3h")


class OdbcSource(Source):
    reuses_connections = True

    def begin(self) -> None:
        self.connection.clear_output_converters()
        self.connection.add_output_converter(_SQL_SS_TIMESTAMPOFFSET, _datetimeoffset)  # pyodbc would refuse it.

    def execute(self) -> list[Column]:
        """pyodbc tells only the Python type of a column. SQL Server can be asked for the real one."""
        can_ask = not self.parameters and self.connection.getinfo(_SQL_DBMS_NAME) == "Microsoft SQL Server"
        if can_ask and (columns := run_exactly(self, self.statement.sql)):
            return columns
        columns = super().execute()
        if self._may_lose_digits():
            for sql_type in _SQL_MOMENTS:
                self.connection.add_output_converter(sql_type, _whole_moment)
        return columns

    def _may_lose_digits(self) -> bool:
        """pyodbc stops at microseconds. SQLite's driver does not know what its text holds."""
        for _, python_type, _, _, _, digits, _ in self.cursor.description:
            if python_type in (datetime, time) and digits > 6:
                return True
        return bool(self.connection.getinfo(_SQL_DBMS_NAME) == "SQLite")


class ServerName(OdbcSource):
    """The driver is asked, since no one query serves every server."""

    def execute(self) -> list[Column]:
        self._rows = [(self.connection.getinfo(_SQL_DBMS_NAME),)]
        return [Column("name")]

    def fetch(self, size: int) -> Batch:
        rows, self._rows = self._rows, []
        return rows


def _whole_moment(packed: bytes | None) -> Value:
    """A driver gives a date or a time as its text, or in one of ODBC's structures, which always hold a zero byte."""
    if packed is None:
        return None
    if b"\0" not in packed:
        text = packed.decode()
        with suppress(ValueError):
            return parse.temporal(text)
        return text
    if len(packed) == _TIMESTAMP.size:
        return parse.moment("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:09}".format(*_TIMESTAMP.unpack(packed)))
    if len(packed) == _TIME.size:
        return parse.span("{:02}:{:02}:{:02}.{:09}".format(*_TIME.unpack(packed)))
    if len(packed) == _DATE.size:
        return date(*_DATE.unpack(packed))
    raise CatTestError("The ODBC driver does not give all the digits of a timestamp. Cast it to text.")


def _datetimeoffset(packed: bytes | None) -> Value:
    if packed is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = struct.unpack("<6hI2h", packed)
    zone = f"{'-' if min(hours, minutes) < 0 else '+'}{abs(hours):02}:{abs(minutes):02}"
    return parse.moment(f"{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{nanoseconds:09}{zone}")


class OdbcSettings(Settings):
    """Every setting goes to the driver, which is the judge of it."""

    fields: ClassVar[Mapping[str, str]] = {"uid": "login", "pwd": "password", "password": "password"}

    def knows(self, name: str) -> bool:
        return True

    def take(self, written: str, value: str, found: Fields) -> None:
        # The hook joins the values as they are.
        if ";" in value and not (value.startswith("{") and value.endswith("}")):
            value = "{" + value.replace("}", "}}") + "}"
        if field := self.fields.get(squash(written)):
            found[field] = value
        else:
            found["extra"][written] = value


class Odbc(Engine):
    name = "odbc"
    title = "ODBC"
    connection_types = ("odbc",)
    hook = "airflow.providers.odbc.hooks.odbc.OdbcHook"
    requirement = "apache-airflow-providers-odbc"
    source = OdbcSource
    server_name = ServerName
    dialect = Dialect(OdbcSource.syntax)
    can = frozenset({Can.CANCEL})
    settings = OdbcSettings()

    def default_extra(self) -> dict[str, Any]:
        return {"connect_kwargs": {"timeout": CONNECT_SECONDS}}

    def inline_hook_params(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Airflow lets a DAG's author choose the driver, and by default not whoever edits a connection."""
        return {name.lower(): value for name, value in fields["extra"].items() if name.lower() == "driver"}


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
