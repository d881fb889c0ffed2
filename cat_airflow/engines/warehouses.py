"""Where another engine's driver departs from what ``Source`` assumes.

Only ODBC has been run. The rest follows the drivers' source code: see docs/engines.md.
"""

import struct
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from itertools import islice
from typing import Any, ClassVar

from cat_airflow.engines.engine import Engine
from cat_airflow.reading.rowset import Batch, Column, Kind
from cat_airflow.reading.source import NO_RESULT, Source, to_rows
from cat_airflow.reading.values import from_python
from cat_airflow.spec.errors import CatTestError


class OdbcSource(Source):
    def connect(self) -> None:
        super().connect()
        self.connection.add_output_converter(-155, _datetimeoffset)  # SQL Server's type, which pyodbc refuses


def _datetimeoffset(packed: bytes | None) -> datetime | None:
    if packed is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = struct.unpack("<6hI2h", packed)
    zone = timezone(timedelta(hours=hours, minutes=minutes))
    return datetime(year, month, day, hour, minute, second, nanoseconds // 1000, zone)


class SqlServerSource(Source):
    type_codes: ClassVar[Mapping[Any, Kind]] = {1: Kind.TEXT}  # The other codes each cover several types.


class OracleSource(Source):
    """By default the driver gives floats for decimals, and handles for large objects."""

    def new_cursor(self) -> Any:
        import oracledb

        exact = {
            oracledb.DB_TYPE_NUMBER: Decimal,
            oracledb.DB_TYPE_CLOB: oracledb.DB_TYPE_LONG,
            oracledb.DB_TYPE_NCLOB: oracledb.DB_TYPE_LONG_NVARCHAR,
            oracledb.DB_TYPE_BLOB: oracledb.DB_TYPE_LONG_RAW,
        }
        cursor = self.connection.cursor()
        cursor.outputtypehandler = lambda cursor, column: (
            cursor.var(exact[column.type_code], arraysize=cursor.arraysize) if column.type_code in exact else None
        )
        return cursor

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Any]:
        type_name = entry[1].name
        if type_name in ("DB_TYPE_TIMESTAMP_TZ", "DB_TYPE_TIMESTAMP_LTZ"):
            raise CatTestError(f"Oracle's driver drops the time zone of {entry[0]}. Select SYS_EXTRACT_UTC of it.")
        kinds = {"DB_TYPE_NUMBER": Kind.NUMBER, "DB_TYPE_DATE": Kind.INSTANT, "DB_TYPE_TIMESTAMP": Kind.INSTANT}
        return Column(entry[0], kinds.get(type_name, Kind.ANY), type_name), from_python


class SnowflakeSource(Source):
    """A blocking ``execute`` reveals no query id, and cancelling needs one."""

    type_codes: ClassVar[Mapping[Any, Kind]] = {
        **dict.fromkeys((0, 1, 13), Kind.NUMBER),
        **dict.fromkeys((3, 6, 7, 8), Kind.INSTANT),
        2: Kind.TEXT,
    }

    def run(self, sql: str) -> None:
        self.cursor.execute_async(sql, self.parameters)
        self._query_id = self.cursor.sfqid
        self.cursor.get_results_from_sfqid(self._query_id)
        self._early = self.fetch(1)  # This waits for the query, and sets the description.

    def cancel(self) -> None:
        self.connection.cursor().abort_query(self._query_id)


class BigQuerySource(Source):
    """The hook's own cursor speaks legacy SQL and returns timestamps as floats, so use Google's."""

    def connect(self) -> None:
        from google.cloud.bigquery import dbapi

        self._client = self.hook.get_client(project_id=self.hook.project_id, location=self.hook.location)
        self._job_id = f"cat_airflow_{uuid.uuid4().hex}"
        self.connection = dbapi.Connection(self._client, prefer_bqstorage_client=False)

    def run(self, sql: str) -> None:
        self.cursor.arraysize = 10_000  # The page size
        self.cursor.execute(sql, self.parameters, job_id=self._job_id)

    def cancel(self) -> None:
        self._client.cancel_job(self._job_id, location=self.hook.location)

    def close(self) -> None:
        self.connection.close()


class ClickHouseSource(Source):
    """The hook's cursor holds the whole result, so read the client's stream."""

    def connect(self) -> None:
        self.connection = self.hook.get_client()
        self._query_id = str(uuid.uuid4())

    def execute(self) -> list[Column]:
        sql, settings = self.statement.sql, {"query_id": self._query_id}
        self.cursor = self.connection.query_rows_stream(sql, self.parameters, settings=settings).__enter__()
        entries = list(zip(self.cursor.source.column_names, self.cursor.source.column_types, strict=True))
        if not entries:  # A result without rows comes without columns.
            entries = self.connection.query(f"describe {self.statement.nested}", self.parameters).result_rows
        if not entries:
            raise CatTestError(NO_RESULT)
        return [self.typed_column((name, getattr(sql_type, "name", sql_type)))[0] for name, sql_type, *_ in entries]

    def fetch(self, size: int) -> Batch:
        return to_rows(list(islice(self.cursor, size)))

    def cancel(self) -> None:
        self.hook.get_client().command("kill query where query_id = %(id)s", {"id": self._query_id})

    def close(self) -> None:
        self.connection.close()


class BigQuery(Engine):
    name = "bigquery"
    connection_types = ("gcpbigquery", "google_cloud_platform")
    hook = "airflow.providers.google.cloud.hooks.bigquery.BigQueryHook"
    source = BigQuerySource


class ClickHouse(Engine):
    name = "clickhouse"
    connection_types = ("clickhouse",)
    hook = "airflow.providers.clickhousedb.hooks.clickhouse.ClickHouseHook"
    source = ClickHouseSource


class Databricks(Engine):
    name = "databricks"
    connection_types = ("databricks",)
    hook = "airflow.providers.databricks.hooks.databricks_sql.DatabricksSqlHook"
    source = Source


class Odbc(Engine):
    name = "odbc"
    connection_types = ("odbc",)
    hook = "airflow.providers.odbc.hooks.odbc.OdbcHook"
    source = OdbcSource


class Oracle(Engine):
    name = "oracle"
    connection_types = ("oracle",)
    hook = "airflow.providers.oracle.hooks.oracle.OracleHook"
    source = OracleSource


class Snowflake(Engine):
    name = "snowflake"
    connection_types = ("snowflake",)
    hook = "airflow.providers.snowflake.hooks.snowflake.SnowflakeHook"
    source = SnowflakeSource
