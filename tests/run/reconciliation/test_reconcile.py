"""Whole databases, from the command line."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import openpyxl
import pytest
import yaml

from cat_airflow.engines.catalog import TableColumn
from cat_airflow.engines.registry import built_in
from cat_airflow.run.reconciliation.losses import holds_less
from tests.support import engines, eventually
from tools.schema import schema


@pytest.fixture
def sides(tmp_path, connect):
    """Makes two SQLite databases, known as old and new, from their statements."""

    def sides(first, second):
        for name, statements in (("old", first), ("new", second)):
            database = engines.Sqlite(tmp_path / f"{name}.db")
            database.execute(*statements)
            connect(name, **database.fields)

    return sides


@pytest.fixture
def reconcile(cli, suite, tmp_path):
    """Runs an entry of Reconcile, and returns each table's result."""

    def reconcile(*arguments, defaults=None, **entry):
        entry = {"Name": "copy", "First data source": "old", "Second data source": "new", **entry}
        path = suite(yaml.safe_dump({"Reconcile": [entry], "Defaults": defaults or {}}))
        status, output = cli("run", path, "--output", tmp_path / "out.json", *arguments)
        assert status < 2, output
        results = json.loads((tmp_path / "out.json").read_bytes())["results"]
        return {result["name"].removeprefix("copy / "): result for result in results}

    return reconcile


def verdicts(results):
    return {name: result["verdict"] for name, result in results.items()}


def table(name, columns="id integer primary key, v text", rows="(1, 'a'), (2, 'b')"):
    return [f"create table {name} ({columns})", f"insert into {name} values {rows}"]


def test_a_table_on_one_side_only_fails_and_an_error_stops_nothing(sides, reconcile):
    sides([*table("Same"), *table("lost"), *table("broken")], [*table("SAME"), *table("extra"), *table("broken")])
    results = reconcile(Overrides={"broken": {"Where": "nonsense > 1"}})
    assert verdicts(results) == {"Same": "Passed", "lost": "Failed", "extra": "Failed", "broken": "Error"}
    assert results["lost"]["message"].startswith("The table is only on the first side.")
    assert results["extra"]["message"].startswith("The table is only on the second side.")


def test_patterns_and_views(sides, reconcile):
    both = [*table("orders"), *table("tmp_1"), "create view v_orders as select * from orders"]
    sides(both, both)
    assert list(reconcile(Except="TMP_*")) == ["orders"]
    assert list(reconcile(Tables=["v_*", "tmp_?"])) == ["tmp_1", "v_orders"]
    results = reconcile(Tables="orders, ordrs", Overrides={"tmp_2": {"Key": "id"}})
    assert verdicts(results) == {"orders": "Passed", "ordrs": "Error", "Overrides: tmp_2": "Error"}
    assert "selects no table in the schema 'main' or 'main'. Did you mean 'orders'?" in results["ordrs"]["message"]


def test_a_lost_column_does_not_hide_a_wrong_value(sides, reconcile):
    first = table("t", "id integer primary key, v text, fax text", "(1, 'a', ''), (2, 'b', '')")
    sides(first, table("t", "_loaded text, V text, id integer primary key", "('', 'a', 1), ('', 'x', 2)"))
    result = reconcile(**{"Ignore columns": "_*, nowhere"})["t"]
    assert result["message"].splitlines()[0] == (
        "The tables do NOT match. Only in the first table: column fax. "
        "In the shared columns: the sets do NOT match. 1 difference found."
    )
    assert (result["totals"]["changed"], result["left_out"]) == (1, ["_loaded"])


def test_an_override(sides, reconcile):
    first = table("orders", "id integer, total real, day text", "(1, 5, '2030'), (2, 6, '2031')")
    sides(first, table("fact", "id integer, amount real, day text", "(1, 5.001, '2030'), (3, 9, '2031')"))
    override = {"Second table": "FACT", "Rename columns": {"total": "amount"}, "Where": "day < '{{ year }}'"}
    results = reconcile("--var=year=2031", Tolerance={"total": 0.01, "weight": 1}, Overrides={"ORDERS": override})
    assert verdicts(results) == {"orders": "Passed"}
    assert "First where: day < '2031'" in results["orders"]["loosened_by"]
    keyed = reconcile("--var=year=2031", Overrides={"orders": {**override, "Key": "id", "Second where": "id < 9"}})
    assert [keyed["orders"]["totals"][name] for name in ("changed", "only_in_second")] == [1, 1]


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ("a text, b text, v text, primary key (b, a)", [1, 0]),
        ("a text unique, b text not null unique, v text", [1]),
        ("a text unique, b text, v text", []),
    ],
)
def test_the_key_comes_from_the_catalog(sides, reconcile, columns, key):
    sides(
        table("t", columns, "('a', 'b', 'x'), ('c', 'd', 'y')"),
        table("t", "a, b, v", "('c', 'd', 'y'), ('a', 'b', 'z')"),
    )
    result = reconcile()["t"]
    assert (result["sample"]["key"], result["totals"]["equal"]) == (key, 1)


def test_any_text_can_be_a_name(sides, reconcile, monkeypatch):
    monkeypatch.setenv("ODD", "x")
    names = '"select" integer primary key, "a,b" text, "2" text, "{{ x }} %ODD%" text'
    sides(*(table('"o""dd; --"', names, f"(1, 'a', 'b', '{last}')") for last in "cd"))
    (result,) = reconcile().values()
    assert [column["name"] for column in result["totals"]["columns"]] == ["{{ x }} %ODD%"]


def test_masks(sides, reconcile):
    columns = "id integer primary key, card text, pin text"
    sides(*([*table("t", columns, f"(1, 'MARKER{n}', 'MARKER{n}')"), *table("plain")] for n in (1, 2)))
    results = reconcile(**{"Mask columns": "card", "Overrides": {"t": {"Mask columns": "p*"}}})
    assert verdicts(results) == {"plain": "Passed", "t": "Failed"}
    assert "MARKER" not in str(results)
    results = reconcile(defaults={"Mask columns": "card, salary"}, **{"Mask columns": "pin"})
    assert verdicts(results)["t"] == "Failed" and "MARKER" not in str(results)
    (slip,) = reconcile(**{"Mask columns": "crad"}).values()
    assert "Mask columns: 'crad' matches no column. Did you mean 'card'?" in slip["message"]


def test_names_that_differ_only_in_case(postgres, connect, reconcile):
    postgres.execute("create schema one", "create schema two")
    postgres.execute(*table('one."Ab"'), *table('one."AB"'), *table('two."Ab"'), *table("two.ab"))
    postgres.execute(*table('one."Cd"'), *table('one."CD"'), *table("two.cd"))
    postgres.execute("create table one.parts (id int) partition by list (id)", "create table two.parts (id int)")
    postgres.execute("create table one.part_1 partition of one.parts for values in (1)")
    for name in ("old", "new"):
        connect(name, **postgres.fields)
    assert verdicts(reconcile(**{"First schema": "one", "Second schema": "two"})) == {
        **dict.fromkeys(["Ab", "AB", "parts"], "Passed"),
        **dict.fromkeys(["Cd", "CD"], "Error"),
    }


@pytest.mark.parametrize(
    ("old", "new", "is_less"),
    [
        (("postgres", "bigint"), ("mysql", "int(11)"), True),
        (("mysql", "int(10) unsigned"), ("postgres", "integer"), True),
        (("mysql", "int(10) unsigned"), ("postgres", "bigint"), False),
        (("mysql", "tinyint(1)"), ("postgres", "boolean"), False),
        (("mysql", "decimal", None, 12, 4), ("postgres", "numeric", None, 12, 2), True),
        (("mysql", "decimal", None, 12, 2), ("postgres", "numeric", None, 12, 4), True),
        (("mysql", "decimal", None, 12, 2), ("postgres", "numeric"), False),
        (("postgres", "numeric", None, 10, 2), ("mysql", "double"), False),
        (("postgres", "numeric", None, 10, 2), ("mysql", "float"), True),
        (("postgres", "double precision"), ("duckdb", "FLOAT"), True),
        (("postgres", "text"), ("mysql", "text", 65535), False),
        (("postgres", "text"), ("mysql", "varchar(255)", 255), True),
        (("postgres", "timestamp"), ("mysql", "datetime", None, None, 0), True),
        (("mysql", "datetime", None, None, 0), ("postgres", "date"), True),
        (("postgres", "bigint"), ("sqlite", "int"), False),
        (("sqlite", "INTEGER"), ("postgres", "integer"), True),
        (("sqlite", "INTEGER"), ("postgres", "bigint"), False),
        (("postgres", "bigint"), ("snowflake", "NUMBER(38, 0)"), False),
        (("postgres", "bigint"), ("oracle", "NUMBER(18, 0)"), True),
        (("snowflake", "NUMBER(38, 0)"), ("postgres", "bigint"), True),
        (("mysql", "year(4)"), ("postgres", "smallint"), False),
        (("mysql", "tinyint(4)"), ("mssql", "tinyint"), True),
        (("postgres", "bigint"), ("clickhouse", "Nullable(Int64)"), False),
        (("postgres", "integer"), ("clickhouse", "Nullable(UInt64)"), True),
        (("postgres", "bigint"), ("duckdb", "BIGNUM"), False),
        (("postgres", "double precision"), ("databricks", "float"), True),
    ],
)
def test_which_types_hold_less(old, new, is_less):
    def column(engine, type_name, *sizes):
        dialect = built_in()[engine].dialect
        return TableColumn("t", "c", type_name, dialect.type_kind(type_name), True, *sizes), dialect

    assert holds_less(*column(*old), *column(*new)) == is_less


def test_a_report_says_what_it_covers(sides, reconcile, tmp_path):
    sides([*table("orders"), *table("stock")], [*table("orders", rows="(1, 'A'), (3, '=1+1')"), *table("stock")])
    files = [f"--output={tmp_path}/out.{suffix}" for suffix in ("html", "xlsx")]
    assert list(reconcile("-f", "orders", *files, **{"Ignore case": True})) == ["orders"]
    caveat = "This run was filtered, so it does not cover every test: tests named like orders."
    run = json.loads((tmp_path / "out.json").read_bytes())["run"]
    assert (run["sources"], run["loosened_by"]) == (["old (main) → new (main)"], {"Ignore case": ["copy / orders"]})
    assert (
        (tmp_path / "out.html")
        .read_text(encoding="utf-8")
        .partition("<body>\n")[2]
        .startswith(f'<p class="caveat">{caveat}')
    )
    overview = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert (overview[0][0], overview[-1][:8]) == (caveat, ("copy / orders", "Failed", 2, 2, 1, 0, 1, 1))


@pytest.mark.slow
def test_an_interrupted_run_says_so(postgres, suite, tmp_path):
    tests = [{"Name": name, "Query": f"select pg_sleep({seconds})"} for name, seconds in (("quick", 0), ("slow", 701))]
    path = suite(
        json.dumps({"Defaults": {"Data source": "postgres", "Expectation": "set is not empty"}, "Tests": tests})
    )
    with subprocess.Popen(
        [Path(sys.executable).with_name("cat-airflow"), "run", path, "--output", tmp_path / "out.json"]
    ) as process:
        eventually(lambda: postgres.running("pg_sleep(701)"))
        process.send_signal(signal.SIGTERM)
    report = json.loads((tmp_path / "out.json").read_bytes())
    assert (report["run"]["interrupted"], [result["name"] for result in report["results"]]) == (True, ["quick"])


def test_the_command_needs_no_file(sides, cli):
    sides(
        [*table("a"), *table("b"), *table("tmp")],
        [*table("a"), *table("b", "id integer primary key, v text, _at text", "(1, 'a', ''), (2, 'b', '')")],
    )
    status, output = cli("reconcile", "old", "new", "--except", "tmp", "--ignore-columns", "_*")
    assert (status, "[2/2] Passed" in output, "2 tests: 2 passed" in output) == (0, True, True), output
    assert cli("reconcile", "old", "new")[0] == 1
    assert "AIRFLOW_CONN_NOWHERE" in cli("reconcile", "old", "nowhere")[1]


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("Exept: tmp", ":5: test 'copy': 'Exept' is not a known key. Did you mean 'Except'?"),
        ("Query: select 1", ":5: test 'copy': Query: has no place in a reconciliation"),
        (
            "Overrides: {t: {Second tabel: x}}",
            "Overrides: t: 'Second tabel' is not a known key. Did you mean 'Second table'?",
        ),
        ("Overrides: {t: {Tolerance: x}}", "Overrides: t: Tolerance: 'x' is not a number"),
    ],
)
def test_a_mistake_is_named(cli, suite, entry, says):
    status, output = cli(
        "validate", suite(f"Reconcile:\n- Name: copy\n  First data source: a\n  Second data source: b\n  {entry}")
    )
    assert (status, says in output) == (2, True), output


def test_the_schema_knows_the_keys():
    jsonschema.validate(
        {"Reconcile": [{"Name": "a", "Except": ["x"], "Overrides": {"t": {"Second table": "u"}}}]}, schema()
    )
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"Reconcile": [{"Name": "a", "Overrides": {"t": {"Second tabel": "u"}}}]}, schema())


def test_a_suite_s_own_data_under_that_key_stays_data(cli, suite):
    path = suite("""
        Data sources: [{Name: here, Provider: Yaml@1, Connection string: suite.cat.yaml}]
        Tests: [{Name: a, Data source: here, Query: /Reconcile, Expectation: set row count, Expected row count: 1}]
        Reconcile: [{Name: orders, Key: id}]
    """)
    status, output = cli("run", path)
    assert (status, "1 test: 1 passed" in output) == (0, True), output


def test_a_path_in_a_query_switches_nothing_off(sides, cli, suite):
    sides(table("a"), table("a", rows="(1, 'a')"))
    path = suite("""
        Data sources: [{Name: here, Provider: Yaml@1, Connection string: suite.cat.yaml}]
        Tests:
          - {Name: text, Data source: old, Query: "select '/reconcile/x', '/tables'", Expectation: set is not empty}
          - {Name: read, Data source: here, Query: /Tables/0/Checks, Expectation: set is not empty, Severity: warn}
        Reconcile: [{Name: copy, First data source: old, Second data source: new}]
        Tables: [{Table: a, Data source: new, Checks: [{Row count: 2}]}]
    """)
    output = cli("run", path)[1]
    assert ("Failed: copy / a" in output, "Failed: a: " in output) == (True, True), output


def test_names_pair_in_snake_case_unless_that_is_ambiguous(sides, reconcile):
    first = [*table("OrderLine", "LineId integer primary key, UnitPrice text"), *table("aB"), *table("a_b")]
    sides(first, [*table("order_line", "line_id integer primary key, unit_price text"), *table("a__b")])
    assert verdicts(reconcile()) == {"OrderLine": "Passed", "aB": "Error", "a_b": "Error"}


@pytest.mark.parametrize(
    ("defaults", "entry"),
    [
        ({"Mask columns": "email"}, {"Mask columns": "note"}),
        ({}, {"Mask columns": 3}),
        ({"Mask columns": "note"}, {"Overrides": {"t": {"Mask columns": "e*"}}}),
    ],
)
def test_masks_add_up_and_stay_on_their_column_when_another_is_lost(sides, reconcile, defaults, entry):
    first = table("t", "id integer primary key, lost text, email text, note text", "(1, '', 'MARKER', '')")
    sides(first, table("t", "id integer primary key, email text, note text", "(1, 'x', '')"))
    (result,) = reconcile(defaults=defaults, **entry).values()
    assert (result["differences"], "MARKER" in str(result)) == (1, False)


@pytest.mark.parametrize(("mask", "verdict"), [("emial", "Error"), ("ssn", "Failed")])
def test_a_default_mask_that_misses_by_a_slip_is_an_error(sides, reconcile, mask, verdict):
    sides(table("t", "id integer, email text"), table("t", "id integer, email text", "(1, 'x')"))
    assert list(verdicts(reconcile(defaults={"Mask columns": mask})).values()) == [verdict]


@pytest.fixture
def schemas(postgres, reconcile):
    """Reconciles two schemas of PostgreSQL, given the statements that fill them."""

    def schemas(statements, **entry):
        postgres.execute("create schema here; create schema there", statements)
        sides = {"First data source": "postgres", "Second data source": "postgres"}
        return reconcile(**sides | {"First schema": "here", "Second schema": "there"} | entry)

    yield schemas
    postgres.execute("drop schema here, there cascade")


def test_materialized_views_are_taken_and_plain_ones_counted(schemas, tmp_path, cli):
    results = schemas("""
        create materialized view here.m as select 1 n; create materialized view there.m as select 2 n;
        create view here.v as select 1 n; create view there.v as select 2 n; create view there.w as select 1 n
    """)
    assert verdicts(results) == {"m": "Failed"}
    assert "\nLeft out: 2 plain views of copy.\n" in cli("run", tmp_path / "suite.cat.yaml")[1]


def test_an_inherited_row_is_compared_once(schemas):
    results = schemas("""
        create table here.t as select 1 n; create table here.paired () inherits (here.t);
        create table here.folded () inherits (here.t); create table here.grandchild () inherits (here.paired);
        insert into here.paired values (2); insert into here.folded values (3); insert into here.grandchild values (4);
        create table there.t (n) as values (1), (3); create table there.paired (n) as values (2), (4)
    """)
    assert {name: (each["verdict"], each["first_rows"]) for name, each in results.items()} == {
        "t": ("Passed", 2),
        "paired": ("Passed", 2),
    }


@pytest.mark.parametrize(("entry", "verdict"), [({}, "Error"), ({"Row level security": "intended"}, "Passed")])
def test_rows_that_a_policy_hides(schemas, postgres, connect, entry, verdict):
    connect("reader", **postgres.fields, extra={"options": "-c role=pg_read_all_data"})
    tables = (
        "create table here.t as select 1 n; create table there.t (n int); alter table here.t enable row level security"
    )
    (result,) = schemas(tables, **{"First data source": "reader"} | entry).values()
    assert (result["verdict"], "row-level security" in result["message"]) == (verdict, not entry)


def test_a_database_is_not_reconciled_with_itself(sides, cli):
    sides(["create table t (id integer primary key)"], [])
    status, output = cli("reconcile", "old", "old")
    assert (status, "It could never fail. Both sides are one table" in output) == (1, True)
