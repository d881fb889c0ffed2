"""Any engine through pyodbc. Its SQL is taken to be the standard's."""

import struct
from collections.abc import Mapping
from typing import Any, ClassVar

from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.mssql import run_exactly
from cat_airflow.engines.settings import Fields, Settings
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Column
from cat_airflow.reading.source import Source
from cat_airflow.reading.values import Value
from cat_airflow.spec.spelling import squash

_SQL_DBMS_NAME, _SQL_SS_TIMESTAMPOFFSET = 17, -155


class OdbcSource(Source):
    def connect(self) -> None:
        super().connect()
        self.connection.add_output_converter(_SQL_SS_TIMESTAMPOFFSET, _datetimeoffset)  # pyodbc would refuse it.

    def execute(self) -> list[Column]:
        """pyodbc tells only the Python type of a column. SQL Server can be asked for the real one."""
        can_ask = not self.parameters and self.connection.getinfo(_SQL_DBMS_NAME) == "Microsoft SQL Server"
        return (can_ask and run_exactly(self, self.statement.sql)) or super().execute()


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
    dialect = Dialect(OdbcSource.syntax)
    can = frozenset({Can.CANCEL})
    settings = OdbcSettings()

    def inline_hook_params(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Airflow lets a DAG's author choose the driver, and by default not whoever edits a connection."""
        return {name.lower(): value for name, value in fields["extra"].items() if name.lower() == "driver"}
