import subprocess
import sys

import pytest
import sqlglot

from cat_airflow.engines import registry
from cat_airflow.engines.dialect import Subquery
from cat_airflow.loaders.sources.connection_strings import connection_fields
from cat_airflow.reading.columns import Column
from cat_airflow.reading.statement import Statement
from tests.support import ROOT
from tests.support.engines import compare

ENGINES = pytest.mark.parametrize("known", registry.built_in().values(), ids=registry.built_in())


def statement(name, sql):
    return Statement(sql, registry.built_in()[name].source.syntax)


def test_engines_and_connection_strings_import_nothing_heavy():
    code = (
        "import sys; from cat_airflow.loaders.sources.connection_strings import connection_fields;"
        "connection_fields('mssql', 'Server=a', check_only=True); print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=ROOT).stdout
    heavy = {"airflow", "duckdb", "numpy", "psycopg", "pyarrow", "sqlglot", "sqlite3", "trino", "clickhouse_connect"}
    assert heavy & set(loaded.split()) == set()


@ENGINES
def test_a_source_leads_back_to_its_engine(known):
    assert registry.for_source(type("Extended", (known.source,), {})) is known


def test_another_package_adds_an_engine(tmp_path, monkeypatch, sqlite, connect):
    (tmp_path / "shouting.py").write_text(
        "from cat_airflow.engines.sqlite import Sqlite, SqliteSource\n"
        "class Source(SqliteSource):\n"
        "    def run(self, sql): return super().run(sql.upper())\n"
        "class Shouting(Sqlite):\n"
        "    name, source = 'shouting', Source\n"
    )
    (about := tmp_path / "shouting-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: shouting\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[cat_airflow.engines]\nshouting = shouting:Shouting\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "engines", registry.engines.__wrapped__)
    assert compare(sqlite, "select 'a'", sqlite, "select 'A'").passed


@ENGINES
def test_our_sql_is_well_formed_and_keeps_names_and_values_as_text(known):
    """As far as sqlglot can tell. It is all the check that some engines have here."""
    dialect, odd = known.dialect, 'it\'s "a" `b` [c] ; -- d'
    query = Statement("with t as (select 1 as a) select a from t order by a", dialect.syntax).unordered
    select = dialect.limited(f"select {dialect.literal(odd)} as {dialect.quote(odd)} from cat_set", 3)
    (parsed,) = sqlglot.parse(dialect.select([Subquery("cat_set", query, [Column("a")])], select), dialect.name)
    assert [(cell.alias, cell.this.name) for cell in parsed.selects] == [(odd, odd)]
    assert len(list(parsed.find_all(sqlglot.exp.With))) == (1 if known.name in ("mssql", "oracle") else 2)
    assert bool(parsed.ctes[-1].alias_column_names) == (known.name not in ("bigquery", "clickhouse"))

    asked = []
    catalog = known.catalog(dialect, lambda sql: asked.append(sql) or [])
    assert catalog.tables("s") == catalog.columns("s", odd) == catalog.keys("s", odd) == []
    assert catalog.restrictions("s", odd) == []
    assert all(len(sqlglot.parse(sql, dialect.name)) == 1 for sql in asked)


@pytest.mark.parametrize(
    ("name", "sql"),
    [
        ("snowflake", "select a from t // order by a\nwhere b = 1"),
        ("clickhouse", "select a from t order by a union all select a from u"),
        ("clickhouse", "select a from t order by a with fill"),
        ("mssql", "select top (5) a from t order by a"),
        ("bigquery", "from t |> order by a |> where b = 1"),
    ],
)
def test_no_rows_are_lost_with_an_order_by(name, sql):
    assert statement(name, sql).unordered.sql == sql


def test_clickhouse_orders_only_the_last_part_of_a_union():
    sql = "select a from t union all select a from u order by a"
    assert [statement(name, sql).order(["a"]) for name in ("clickhouse", "trino")] == [{}, {0: (0, False)}]


def test_sql_server_needs_no_semicolon_between_statements():
    assert [statement("mssql", f"select 1 {word} select 2").is_select for word in ("", "union")] == [False, True]


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("mssql", "Server=a;Encrypt=True", "pymssql does not check it"),
        ("mssql", "Server=a;Encrypt=Strict;TrustServerCertificate=True", "pymssql does not check it"),
        ("mssql", "Server=a;Integrated Security=SSPI", "Only a user name and a password"),
        ("mssql", "Server=a;Column Encryption Setting=Enabled", "is not supported"),
        ("databricks", "Host=a;SSL=0", "can only have ssl=1"),
        ("clickhouse", "Host=a;Protocol=ftp", "must be http or https"),
        ("oracle", "Data Source=a;Password=b;Proxy User Id=c", "A setting after the password"),
        ("snowflake", "account=a;crlcheck=on", "is not supported"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(name, text, says):
    with pytest.raises(ValueError, match=says):
        connection_fields(name, text)


def test_clickhouse_s_protocol_is_honoured():
    fields = connection_fields("clickhouse", "Host=a;Protocol=https;Username=b;Compression=true")
    assert fields == {"host": "a", "port": 8443, "login": "b", "extra": {"secure": True}}


def test_a_missing_provider_is_named(monkeypatch, sqlite, connect):
    monkeypatch.setitem(sys.modules, "airflow.providers.oracle.hooks.oracle", None)
    result = compare(connect("far", conn_type="oracle"), "select 1", sqlite, "select 1")
    assert result.message.endswith("Run: pip install 'apache-airflow-providers-oracle'")


@pytest.mark.parametrize(("name", "stored"), [("snowflake", "SHOP"), ("oracle", "SHOP"), ("postgres", "shop")])
def test_how_a_name_without_quotes_is_stored(name, stored):
    assert registry.engines()[name].dialect.as_stored("Shop") == stored
