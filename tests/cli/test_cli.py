import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, engines, eventually

PROGRAM = Path(sys.executable).with_name("cat-airflow")
THREE = """
    Defaults: {Data source: sqlite, Expectation: set is empty}
    Tests:
      - {Name: green, Query: select 1 where 0, Tags: "fast; nightly"}
      - {Name: red, Query: "select '{{ ds }}' as day", Tags: nightly}
      - {Name: broken, Query: select * from nowhere, Suite: Other}
"""


def test_progress_then_failures_then_a_summary(cli, suite, sqlite):
    status, output = cli("run", suite(THREE), "--var", "ds=2031-03-04")
    parts = ["Passed  green", "Failed  red", "Error   Other / broken", "│2031-03-04 │", "no such table"]
    places = [output.index(part) for part in [*parts, "3 tests: 1 passed, 1 failed, 1 error"]]
    assert (status, places) == (1, sorted(places))


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        (["-f", "GR*N"], 0, "1 test: 1 passed"),
        (["-f", "[Other]"], 1, "1 test: 0 passed"),
        (["-i", "nightly", "-e", "fast"], 1, "'ds' is undefined. Give it with --var"),
        (["-i", "weekly"], 2, "The filter selects no test"),
    ],
)
def test_filters(cli, suite, sqlite, arguments, status, says):
    outcome = cli("run", suite(THREE), *arguments)
    assert outcome[0] == status
    assert says in outcome[1]


def test_a_misspelt_replacement_does_not_test_the_original(cli, suite):
    status, output = cli("run", suite(THREE), "--connection", "sqllite=staging")
    assert status == 2
    assert "No test uses a data source 'sqllite'. Did you mean 'sqlite'?" in output


def test_a_warning_passes_the_run(cli, suite, sqlite):
    path = suite("Tests: [{Name: a, Data source: sqlite, Query: select 1, Expectation: set is empty, Severity: warn}]")
    status, output = cli("run", path)
    assert status == 0
    assert "0 failed, 1 warning" in output


def test_every_reconciling_option_works_in_yaml(cli, suite, sqlite, tmp_path):
    path = suite("""
        Tests:
          - Name: all options
            Data source: sqlite
            First query: select 1 id, 'a' name, 1.0 price, 'x' card, 9 audit union all select :two, 'b', 2, 'y', 9
            First parameters: {two: 2}
            Second query: select 'z' card, 2 id, 2.0 price, 'b' name union all select 'x', 1, 1.004, 'A'
            Expectation: sets match
            Key: id
            Match columns: by name
            Ignore columns: audit
            Mask columns: [card]
            Ignore case: true
            Tolerance: {price: 0.5}
            Tolerance mode: percent
            Sort data: true
            Pushdown: true
            Allowed differences: 50%
            Differences path: differences.csv
    """)
    status, output = cli("run", path)
    assert status == 0, output
    assert "Strategy: " in output
    assert "The sets are close enough. 1 difference found. Up to 1 allowed." in output
    assert f"Every difference is in {tmp_path}/differences.csv" in output
    assert '"changed","card","2","b","2","***"' in (tmp_path / "differences.csv").read_text()


def test_connection_strings_and_variables(cli, suite, postgres, mysql, monkeypatch):
    monkeypatch.setenv("DATABASE", postgres.database)
    monkeypatch.setenv("WORD", "oak")
    path = suite(f"""
        Data sources:
          - Name: left
            Provider: Postgres@1
            Connection string: Host=127.0.0.1;Port=5432;Database=%DATABASE%;Username=postgres
          - Name: right
            Provider: MySql@1
            Connection string: Server=127.0.0.1;Database={mysql.database};Uid=root;Pwd=
          - {{Name: by id, Connection id: postgres}}
        Defaults: {{Expectation: sets match, Query: "select '%WORD%' where 'a_word_' like '%word%'"}}
        Tests:
          - {{Name: a, First data source: LEFT, Second data source: right, Second query: select 'oak'}}
          - {{Name: b, First data source: by id, Second data source: mapped, Second query: select 'oak'}}
    """)
    status, output = cli("run", path, "--connection", "mapped=mysql")
    assert status == 0, output


def test_metadata_and_lists_from_a_database_and_a_file(cli, suite, sqlite):
    suite(
        "More: [{Name: from a file, Data source: listed, Query: select 1, Expectation: set is not empty}]", "more.yaml"
    )
    path = suite("""
        Get list of data sources from:
          - {Data source: sqlite, Query: "select 'listed' as Name, 'sqlite' as ConnectionId"}
        Get list of queries from:
          - Data source: sqlite
            Query: select 'sizes' name, 'sqlite' data_source, 'select 1 set_size union select 2' query
        Get list of tests from:
          - {Provider: Yaml@1, Connection string: more.yaml, Query: /More}
          - Data source: sqlite
            Query: select 'from a row' Name, 'listed' DataSource, 'select 1' Query, 'set is not empty' Expectation
        Tests:
          - Name: has %SET_SIZE% rows
            Metadata: sizes
            Data source: sqlite
            Query: select 1
            Expectation: set row count
            Expected row count: "%set_size%"
    """)
    output = cli("run", path)[1]
    for line in ("Passed  has 1 rows", "Failed  has 2 rows", "Passed  from a file", "Passed  from a row", "4 tests"):
        assert line in output


def test_metadata_without_rows_is_no_pass(cli, suite, sqlite):
    path = suite("""
        Queries: [{Name: none, Data source: sqlite, Query: select 1 where 0}]
        Tests: [{Name: a, Metadata: none, Data source: sqlite, Query: select 1, Expectation: set is not empty}]
    """)
    status, output = cli("run", path)
    assert status == 1
    assert "returned no rows, so there was nothing to test" in output


SLOW = "Tests: [{Name: a, Data source: postgres, Query: select pg_sleep(700), Expectation: set is empty, Timeout: %d}]"


def test_a_timeout(cli, suite, postgres):
    assert "The test ran past its timeout." in cli("run", suite(SLOW % 1))[1]
    eventually(lambda: not postgres.sessions(), 5)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_an_interrupt_cancels_the_query_and_replaces_the_last_report(suite, postgres, how, tmp_path):
    def listen():  # A shell's background job ignores SIGINT, and so would its children.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    later = suite(f"    Output: later.xml{THREE}", "later.cat.yaml")
    reports = [tmp_path / "all.xml", tmp_path / "later.xml"]
    command = [PROGRAM, "run", suite(SLOW % 0, "first.cat.yaml"), later, "--output", reports[0]]
    with subprocess.Popen(command, preexec_fn=listen) as process:
        eventually(lambda: postgres.running("pg_sleep(700)"))
        process.send_signal(how)
    assert process.returncode == 130
    assert all("<error" in report.read_text() for report in reports)
    eventually(lambda: not postgres.sessions(), 5)


@pytest.mark.slow
def test_it_needs_no_airflow_home_or_database(suite, sqlite, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    env = {"HOME": str(home), "AIRFLOW_CONN_SQLITE": os.environ["AIRFLOW_CONN_SQLITE"]}
    env["PYTHONPATH"] = str(ROOT)
    done = subprocess.run([PROGRAM, "run", suite(THREE), "-f", "green"], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 3), done.stdout
    assert list(home.iterdir()) == []


def test_validate_imports_no_airflow(suite):
    script = "import sys, cat_airflow.cli as cli; print(cli.main(sys.argv[1:]), 'airflow' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, "validate", suite(THREE)], text=True)
    assert output == "No mistakes. Files: 1, tests: 3.\n0 False\n"


@pytest.mark.parametrize("command", ["run", "validate"])
def test_an_invalid_project(cli, suite, command):
    status, output = cli(command, suite(THREE.replace("{{ ds }}", "{{ ds }")))
    assert status == 2
    assert "suite.cat.yaml:4: test 'red': Query: Jinja:" in output


def test_coverage_lists_the_tables_that_no_test_reads(cli, suite, connect, tmp_path):
    names = ["checked", "parent", "Joined", "listed", "copied", "named_like_a_cte", "elsewhere", "unread"]
    database = engines.Sqlite(tmp_path / "shop.db")
    database.execute(*(f"create table {name} (id int)" for name in names))
    for conn_id in ("shop", "other"):
        connect(conn_id, **database.fields)
    path = suite("""
        Data sources: [{Name: here, Connection id: shop}]
        Defaults: {Data source: here}
        Queries: [{Name: names, Data source: here, Query: "select 'listed' as t"}]
        Tables: [{Table: checked, Checks: [{References: {Columns: id, Table: parent}}]}]
        Reconcile: [{Name: copy, Tables: copied, Second data source: other}]
        Tests:
          - {Name: a, Expectation: set is empty, Query: "with named_like_a_cte as (select 1) select * from main.joined"}
          - {Name: b, Expectation: set is empty, Metadata: names, Query: "select * from %T%"}
          - {Name: c, Expectation: set is empty, Data source: other, Query: select * from elsewhere}
    """)
    expected = "elsewhere\nnamed_like_a_cte\nunread\nTables that no test reads: 3 of 8.\n"
    assert cli("coverage", "shop", path) == (0, expected)


@pytest.mark.slow
def test_the_command_loads_no_pandas_for_a_table_and_collects_garbage_while_it_runs(postgres, suite):
    table = {"Table": postgres.table("id int", ["1"]), "Data source": "postgres", "Checks": [{"Not null": "id"}]}
    code = "import gc, sys; from cat_airflow.cli import main; print(main(), gc.isenabled(), 'pandas' in sys.modules)"
    command = [sys.executable, "-c", code, "run", suite(json.dumps({"Tables": [table]}))]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("0 True False\n")


def test_a_template_has_airflows_macros(cli, suite, sqlite):
    query = "select 1 where '{{ macros.ds_add('2031-03-04', 1) }}' <> '2031-03-05'"
    text = f'Tests: [{{Name: a, Data source: sqlite, Expectation: set is empty, Query: "{query}"}}]'
    assert cli("run", suite(text))[0] == 0
