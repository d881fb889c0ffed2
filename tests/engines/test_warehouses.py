"""The engines that have no server here, on their real hooks and drivers. Where one speaks HTTP, a stand-in answers."""

import base64
import inspect
import socket
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module
from unittest.mock import Mock, create_autospec, patch

import pyarrow
import pytest

from cat_airflow.engines.connections import from_airflow, from_connection
from cat_airflow.loaders.sources.connection_strings import connection_fields
from cat_airflow.reading.arrays import to_rows
from cat_airflow.reading.files.names import literal
from cat_airflow.reading.values import text_of
from cat_airflow.spec.errors import CatTestError
from tests.support import targets
from tests.support.answering import answering
from tests.support.engines import compare
from tests.support.servers import imported

pytestmark = pytest.mark.warehouses
TICK = "1970-01-01 00:00:01.000000001"


@pytest.fixture(autouse=True)
def stay_on_this_machine(monkeypatch):
    for driver in ("pymssql", "oracledb", "snowflake.connector", "databricks.sql", "google.cloud.bigquery"):
        imported(driver)
    connect, look_up = socket.socket.connect, socket.getaddrinfo

    def local(host):
        if host != "127.0.0.1":
            raise OSError(f"A test reached for {host}.")

    monkeypatch.setattr(socket.socket, "connect", lambda self, address: local(address[0]) or connect(self, address))
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **more: local(host) or look_up(host, *rest, **more))


@pytest.mark.parametrize(
    ("name", "text", "function", "expected"),
    [
        (
            "mssql",
            "Server=tcp:db,1444;Database=shop;User Id=ann;Password='a;b';Encrypt=yes;TrustServerCertificate=true",
            "pymssql",
            {"server": "db", "port": "1444", "database": "shop", "password": "a;b", "encryption": "require"},
        ),
        (
            "mssql",
            "Data Source=.;ApplicationIntent=ReadOnly",
            "pymssql",
            {"server": "localhost", "port": "1433", "read_only": True},
        ),
        (
            "oracle",
            "Data Source=tcps://db:2484/shop;User Id=ann;Password=b",
            "oracledb",
            {"dsn": "tcps://db:2484/shop", "user": "ann"},
        ),
        (
            "snowflake",
            "account=acme;user=ann;password=b;db=shop;schema=raw;role=reader",
            "snowflake.connector",
            {"account": "acme", "user": "ann", "password": "b", "database": "shop", "schema": "raw", "role": "reader"},
        ),
        (
            "databricks",
            "Host=db;Port=443;HTTPPath=/sql/1;SSL=1;AuthMech=3;UID=token;PWD=b;Catalog=shop",
            "databricks.sql",
            {0: "db", 1: "/sql/1", 2: "b", "catalog": "shop"},
        ),
        (
            "odbc",
            "Driver={ODBC Driver 18 for SQL Server};Server=db;Uid=ann;Pwd={a;b};Encrypt=yes",
            "airflow.providers.odbc.hooks.odbc",
            {0: "DRIVER={ODBC Driver 18 for SQL Server};UID=ann;PWD={a;b};Server=db;Encrypt=yes;"},
        ),
    ],
)
def test_a_connection_string_reaches_the_driver(monkeypatch, name, text, function, expected):
    imported(function)
    driver, given = import_module(function), {}
    monkeypatch.setattr(driver, "connect", lambda *values, **named: given.update(enumerate(values), **named) or Mock())
    database = from_connection(name, connection_fields(name, text), None)
    database.new_hook().get_conn()
    assert (database.engine.name, {key: given.get(key) for key in expected}) == (name, expected)


def test_bigquery(monkeypatch, connect, duckdb):
    fields = [
        {"name": "document", "type": "JSON", "mode": "REPEATED"},
        {"name": "moment", "type": "TIMESTAMP"},
        {"name": "wait", "type": "INTERVAL"},
        {"name": "item", "type": "RECORD", "fields": [{"name": "price", "type": "FLOAT"}]},
    ]
    cells = [[{"v": "null"}, {"v": "true"}], "1000001", "1-2 3 -4:5:6.7", {"f": [{"v": "19.99"}]}]
    jobs = []

    def answer(path, body):
        jobs.extend([body] if body else [])
        if "/queries/" not in path:
            return {**jobs[-1], "status": {"state": "DONE"}, "statistics": {"query": {"totalBytesProcessed": 70}}}
        rows = [{"f": [{"v": cell} for cell in cells]}]
        return {
            "jobReference": jobs[-1]["jobReference"],
            "jobComplete": True,
            "schema": {"fields": fields},
            "totalRows": "1",
            "rows": rows,
        }

    same = "select ['null'::json, 'true'::json], timestamp '1970-01-01 00:00:01.000001',"
    same += " interval '14 months 3 days -04:05:06.7', {'price': 19.99}"
    with answering(answer) as port:
        monkeypatch.setenv("AIRFLOW_CTX_TASK_ID", "Checks.orders")
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        extra = {"is_anonymous": True, "project": "shop", "location": "EU", "priority": "BATCH"}
        extra |= {"labels": '{"team": "a"}', "api_resource_configs": {"query": {"maximumBytesBilled": "9"}}}
        conn_id = connect("far", conn_type="google_cloud_platform", schema="raw", extra=extra)
        assert (result := compare(conn_id, "select '%%', '%'", duckdb, same)).passed, result.message
        for other in (same.replace("'null'::json", "null"), same.replace("'true'", "'1'")):
            assert compare(conn_id, "select %(n)s", duckdb, other, first_parameters={"n": 7}).verdict == "Failed"
    plain, bound, _ = (job["configuration"]["query"] for job in jobs)
    assert (plain["query"], plain["useLegacySql"]) == ("select '%%', '%'", False)
    assert (plain["priority"], plain["maximumBytesBilled"]) == ("BATCH", "9")
    assert plain["defaultDataset"] == {"projectId": "shop", "datasetId": "raw"}
    assert jobs[0]["configuration"]["labels"] == {
        "application": "cat-airflow",
        "cat_task": "checks_orders",
        "team": "a",
    }
    assert (result.cost.bytes_scanned, result.cost.rows_scanned) == (70, None)
    assert [each["parameterValue"] for each in bound["queryParameters"]] == [{"value": "7"}]


def test_snowflake(monkeypatch, connect, duckdb):
    from snowflake import connector

    moment = pyarrow.struct([("epoch", pyarrow.int64()), ("fraction", pyarrow.int32())])
    zoned = pyarrow.struct([("epoch", pyarrow.int64()), ("timezone", pyarrow.int32())])
    end = {"epoch": 253_402_300_799, "fraction": 999_999_900}
    # Each column's type, scale and cells, and the same as text
    columns = [
        ("FIXED", pyarrow.int64(), 2, [2**62 + 1, -5], [Decimal(2**62 + 1) / 100, "-0.05"]),
        ("TIMESTAMP_NTZ", moment, 9, [{"epoch": 1, "fraction": 1}, end], [TICK, "9999-12-31 23:59:59.9999999"]),
        ("TIMESTAMP_LTZ", moment, 9, [{**end, "fraction": 0}, None], ["9999-12-31 23:59:59", None]),
        ("TIMESTAMP_TZ", zoned, 3, [{"epoch": -1, "timezone": 1500}, None], ["1969-12-31 23:59:59.999", None]),
        ("TIME", pyarrow.int64(), 9, [3_600_000_000_001, 0], ["01:00:00.000000001", "00:00:00"]),
        ("VARIANT", pyarrow.string(), 0, ['{\n  "a": true\n}', "null"], ['{"a":true}', "null"]),
    ]
    described = [(f"C{at}", *column[:3]) for at, column in enumerate(columns)]
    schema = pyarrow.schema(
        pyarrow.field(name, kind, metadata={"logicalType": logical, "scale": str(scale), "precision": "38"})
        for name, logical, kind, scale in described
    )
    sink, queries = pyarrow.BufferOutputStream(), []
    with pyarrow.ipc.new_stream(sink, schema) as writer:
        writer.write(pyarrow.table([column[3] for column in columns], schema=schema))

    def answer(path, body):
        queries.extend([body] if "query-request" in path else [])
        blank = {"length": None, "byteLength": None, "precision": 38, "nullable": True}
        rowtype = [{**blank, "name": name, "type": logical, "scale": scale} for name, logical, _, scale in described]
        result = {"rowtype": rowtype, "total": 2, "returned": 2, "queryResultFormat": "arrow", "queryId": "1"}
        session = {
            "token": "a",
            "masterToken": "b",
            "sessionId": 1,
            "parameters": [{"name": "TIMEZONE", "value": "UTC"}],
        }
        return {
            "success": True,
            "data": {**session, **result, "rowsetBase64": base64.b64encode(sink.getvalue()).decode()},
        }

    real = connector.connect
    plain = {"protocol": "http", "platform_detection_timeout_seconds": 0.0}  # The hook passes on neither.
    monkeypatch.setattr(connector, "connect", lambda **given: real(**given, **plain))
    rows = zip(*(column[4] for column in columns), strict=True)
    same = "values " + ", ".join(f"({', '.join(literal(cell and str(cell)) for cell in row)})" for row in rows)
    with answering(answer) as port:
        extra = {"account": "acme", "host": "127.0.0.1", "port": port}
        conn_id = connect("far", conn_type="snowflake", login="ann", password="unused", extra=extra)
        assert (result := compare(conn_id, "select * from t order by 1", duckdb, same)).passed, result.message
        for exact, cut in ((TICK, TICK[:-3]), ("59.9999999", "59.999999"), ("01:00:00.000000001", "01:00:00")):
            assert compare(conn_id, "select 1", duckdb, same.replace(exact, cut)).verdict == "Failed"
    assert not any(query["asyncExec"] or "result_scan" in query["sqlText"] for query in queries)


def source_on(connect, conn_type, sql, cursor, parameters=None):
    """The engine's source, with its real hook, on a cursor that has the real one's methods."""
    database = from_airflow(connect("far", conn_type=conn_type, host="127.0.0.1"))
    source = database.source(database.new_hook(), sql, parameters)
    source.new_cursor = lambda: cursor
    return source


def test_sql_server(connect):
    import pymssql

    cursor = create_autospec(pymssql.Cursor, instance=True)
    cursor.fetchall.return_value = [(0, 1, "a", 1, 0, each) for each in ("char(4)", "real", "datetime2(7)")]
    row = ("ox  ", 19.989999771118164, "2031-01-01 00:00:00.1234567")
    cursor.fetchmany.side_effect = [[row] * 2, [row] * 5]
    cursor.nextset.return_value = None
    source = source_on(connect, "mssql", "select a, b, c from t where a = %s order by 1", cursor, ["it's"])
    assert [column.type_name for column in source.open()] == ["char(4)", "real", "datetime2(7)"]
    assert cursor.execute.call_args.args == (
        "/* cat-airflow */ "
        "exec sp_executesql N'select a, b, c from t where a = N''it''''s'' order by 1'"
        " with result sets ((c0 char(4), c1 real, c2 varchar(40)))",
    )
    assert [list(map(text_of, row)) for row in source.fetch(9)] == [["ox", "19.99", row[2]]] * 2
    assert source.fetch(9) == []

    cursor.nextset.return_value, cursor.description = 1, [("a", 1)]
    source = source_on(connect, "mssql", "exec report", cursor)
    source.open()
    with pytest.raises(CatTestError, match="more than one result set"):
        source.fetch(9)
    assert {"encryption", "read_only", "appname"} <= set(inspect.signature(pymssql.connect).parameters)


def test_sql_server_gets_all_of_a_timestamp(connect):
    import pymssql

    cursor, fine = create_autospec(pymssql.Cursor, instance=True), datetime(2031, 1, 1, 0, 0, 0, 123456)
    cursor.fetchall.return_value = [(0, 1, "a", 1, 0, "int")]
    given = {"a": [fine, fine.replace(microsecond=3000)], "b": fine.replace(microsecond=0, tzinfo=UTC)}
    source_on(connect, "mssql", "select a from t where a in %(a)s or a = %(b)s", cursor, given).open()
    assert cursor.execute.call_args.args == (
        "/* cat-airflow */ "
        "select a from t where a in (cast('2031-01-01T00:00:00.123456' as datetime2),'2031-01-01 00:00:00.003')"
        " or a = cast('2031-01-01T00:00:00+00:00' as datetimeoffset)",
    )


def test_redshift_keeps_what_its_binary_protocol_would_bend(postgres, request):
    """PostgreSQL's binary form of a decimal is not Redshift's, so the driver is made to choose its formats anew."""
    from redshift_connector.core import Connection

    values = "select 1234567890123456789012345678.1234567891, time '23:59:58.000003', date '1500-03-01',"
    values += " timestamp '12000-01-01', timetz '00:30:00+01'"
    choose = Connection._enable_protocol_based_conversion_funcs

    def as_binary(connection):
        with patch.object(connection, "_client_protocol_version", 2):
            choose(connection)

    with (
        patch.object(Connection, "_enable_protocol_based_conversion_funcs", as_binary),
        targets.open_target("redshift_driver", request) as redshift,
    ):
        assert (result := compare(redshift, values, postgres, values)).passed, result.message
        assert compare(redshift, values, postgres, values.replace("891,", "892,")).verdict == "Failed"


def test_oracle(connect):
    import oracledb

    source = source_on(connect, "oracle", "with t as (select 1 from dual) select * from t order by 1", None)
    types = (
        oracledb.DB_TYPE_CHAR,
        oracledb.DB_TYPE_BINARY_FLOAT,
        oracledb.DB_TYPE_TIMESTAMP_TZ,
        oracledb.DB_TYPE_INTERVAL_DS,
    )
    _, sql = source.plan([("v", each.name.removeprefix("DB_TYPE_")) for each in types])
    assert (sql.count("with"), "order by 1" in sql, "to_char(sys_extract_utc(c2)" in sql) == (1, True, True)
    cells = ("ox  ", 19.989999771118164, " 2031-01-01 00:00:00.123456789", "-01 02:00:00.000000001")
    text, single, moment, wait = (convert(cell) for convert, cell in zip(source.converters, cells, strict=True))
    assert (text, single, text_of(moment)) == ("ox", Decimal("19.99"), cells[2].strip())
    assert wait.seconds == Decimal("-93600.000000001")


def test_databricks(connect):
    from databricks.sql.client import Cursor

    cursor = create_autospec(Cursor, instance=True)
    cursor.description = [("m", "map", None, None, None, None, None), ("v", "variant", None, None, None, None, None)]
    prices = pyarrow.array([[("a", 19.99)]], pyarrow.map_(pyarrow.string(), pyarrow.float32()))
    cursor.fetchmany_arrow.return_value = pyarrow.table({"m": prices, "v": ["null"]})
    source = source_on(connect, "databricks", "select m, v from t", cursor)
    columns = source.open()
    ((prices, document),) = to_rows(source.fetch(9), columns)
    assert (prices.pairs, document.text) == ((("a", Decimal("19.99")),), "null")


def test_databricks_hands_the_driver_a_catalog_only_once(connect):
    """An older hook passes on its own catalog and the extra side by side."""
    conn_id = connect("far", conn_type="databricks", host="127.0.0.1", extra={"catalog": "shop", "http_path": "/a"})
    hook = from_airflow(conn_id).new_hook()
    assert (hook.catalog, hook._get_extra_config()) == ("shop", {})


@pytest.mark.parametrize("conn_type", ["bigquery", "databricks", "mssql", "oracle", "redshift", "snowflake"])
def test_a_hook_parameter_that_would_be_ignored_is_an_error(connect, conn_type):
    conn_id = connect("far", conn_type=conn_type.replace("bigquery", "gcpbigquery"), host="127.0.0.1")
    with pytest.raises((CatTestError, TypeError), match="databse"):
        from_airflow(conn_id, {"databse": "other"})
    known = {"bigquery": "location", "oracle": "thick_mode", "redshift": "aws_conn_id"}.get(conn_type, "schema")
    from_airflow(conn_id, {known: "other"})


def test_databricks_reads_a_query_of_which_it_makes_no_view(connect):
    from databricks.sql.client import Cursor
    from databricks.sql.exc import ServerOperationError

    cursor = create_autospec(Cursor, instance=True)
    cursor.description = [("v", "string", None, None, None, None, None)] * 2
    source = source_on(connect, "databricks", "select v, v from t", cursor)
    source.connection = Mock(**{"cursor.return_value.execute.side_effect": ServerOperationError("It has v twice.")})
    assert [column.type_name for column in source.open()] == ["string", "string"]
