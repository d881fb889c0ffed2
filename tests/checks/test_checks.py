"""Table checks as a user writes them. The conformance suite holds each engine to the same verdicts."""

import csv
import json
import random
import re
from datetime import UTC, datetime, timedelta

import jsonschema
import pyarrow.parquet
import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cat_airflow import run_suite
from cat_airflow.compare.rows import spill
from cat_airflow.spec.regex import portable
from tests.support import eventually
from tests.support.checks import check
from tests.support.running import load
from tools.schema import schema

EVERY_CHECK = """
Tables:
  - Table: TABLE
    Data source: postgres
    Where: day = '{{ ds }}'
    Key: id
    Tags: nightly
    Checks:
      - Row count: 1..
      - Not null: [id, day]
      - {Not null: email, Allowed differences: 50%, Warn above: 10%}
      - Unique: status
      - Accepted values: {status: [open, paid]}
      - {Between: {total: [0, 10000], day: [2020-01-01, null]}, Tags: money}
      - {Pattern: {email: '[^@]+@[^@]+'}, Severity: warn}
      - {Holds: total > id, Name: Nothing is free}
      - References: {Columns: id, Table: TABLE, To where: id > 0}
      - Fresh: {day: 26h}
      - Volume: {By: day, Day: '{{ ds }}', Days: 1, Within: 30%}
      - Columns: {id: integer, day: date, total: decimal, Exact: false}
"""
DAY = {"ds": "2021-03-14"}


@pytest.fixture(scope="module")
def orders(postgres):
    rows = [
        "1, '2021-03-14', 'paid', 19.99, 'ada@example.com'",
        "2, '2021-03-14', 'Paid', -4, 'SECRET'",
        "3, '2021-03-14', 'paid', 7, null",
        "4, '2021-03-13', 'lost', null, null",
    ]
    return postgres.table("id integer primary key, day date, status text, total numeric, email text", rows)


def verdicts(results):
    return [result.verdict for result in results]


def test_every_check_of_a_suite(suite, orders):
    path = suite(EVERY_CHECK.replace("TABLE", orders))
    jsonschema.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str)), schema())
    results = {result.name.removeprefix(f"{orders}: "): result for result in run_suite(path, variables=DAY)}
    assert {name: (result.verdict, result.blocks) for name, result in results.items()} == {
        "row count is as expected": ("Passed", False),
        "id is not null": ("Passed", False),
        "day is not null": ("Passed", False),
        "email is not null": ("Failed", False),
        "status is unique": ("Failed", True),
        "status has an accepted value": ("Failed", True),
        "total is in range": ("Failed", True),
        "day is in range": ("Passed", False),
        "email matches its pattern": ("Failed", False),
        "Nothing is free": ("Failed", True),
        f"id references {orders}": ("Passed", False),
        "day is fresh": ("Failed", True),
        "volume by day is usual": ("Failed", True),
        "columns are as listed": ("Passed", False),
    }
    total = results["total is in range"]
    assert total.summary == "1 of 3 rows (33.3%) has total out of range."
    assert total.sample.first_columns == ["id", "total", "day", "status"]
    assert (total.measurements, total.origins) == ({"rows": 3, "offending_rows": 1}, ["postgres"])
    assert (total.labels.suite, total.labels.tags, total.expectation) == (orders, ["money"], "between")
    assert [row.cells for row in results["status is unique"].sample.rows] == [["1", "paid"], ["3", "paid"]]
    assert results["volume by day is usual"].summary.startswith("2021-03-14 has 3 rows, 200% above the median of 1 ")
    assert len(run_suite(path, variables=DAY, include_tags="money")) == 2
    assert len(run_suite(path, variables=DAY, exclude_tags="money", name_pattern="not null")) == 3
    assert set(verdicts(run_suite(path))) == {"Error"}


def test_row_checks_share_one_scan(postgres):
    table = postgres.table("a integer, b text", ["1, 'x'"])

    def scans():
        return postgres.execute(f"select seq_scan from pg_stat_user_tables where relname = '{table}'")[0][0]

    listed = [{"not_null": ["a", "b"]}, {"between": {"a": [0, 1]}}, {"pattern": {"b": "x"}}, {"row_count": 1}]
    assert set(verdicts(check([*listed, {"holds": "a > 0"}], conn_id="postgres", table=table))) == {"Passed"}
    eventually(lambda: not postgres.sessions())  # A session reports its counts as it ends.
    assert eventually(scans) == 1


def test_a_broken_check_spoils_no_other(orders):
    listed = [
        {"not_null": ["ID", "emial"]},
        {"holds": "1 / (id - 2) > 0"},
        {"between": {"total": ["cheap", None], "status": [1, 2]}},
        {"references": {"columns": "id", "table": f"{orders}x"}},
        {"holds": "id > 0; select 1"},
        {"not_null": "total"},
    ]
    results = check(listed, conn_id="postgres", table=orders.upper())
    assert verdicts(results) == ["Passed", *["Error"] * 6, "Failed"]
    says = ["Did you mean 'email'?", "division by zero", "does not suit total", "status is text", f"mean '{orders}'?"]
    assert [text for text, result in zip(says, results[1:], strict=False) if text not in result.message] == []
    mistyped = [{"not_null": "total", "mask_columns": "emial"}, {"not_null": "total"}]
    assert verdicts(check(mistyped, conn_id="postgres", table=orders)) == ["Error", "Failed"]
    for table in ({"table": "no_such_table"}, {"table": orders, "where": "nonsense"}):
        assert verdicts(check([{"not_null": ["id", "day"]}], conn_id="postgres", **table)) == ["Error"] * 2


@pytest.mark.parametrize("hiding", [{"maximum_errors_logged": 0}, {"mask_columns": ["email", "day"]}])
def test_withheld_values_show_nowhere(orders, hiding, caplog):
    caplog.set_level("INFO")
    listed = [
        {"accepted_values": {"email": ["ada@example.com"]}},
        {"pattern": {"email": "ada.*"}},
        {"holds": "email <> 'SECRET'"},
        {"holds": "email::integer > 0"},
        {"unique": "day"},
        {"references": {"columns": "email", "table": orders, "to": "status", "conn_id": "postgres"}},
        {"between": {"total": [0, None]}},
        {"fresh": {"day": "1d"}},
    ]
    results = check(listed, conn_id="postgres", table=orders, **hiding)
    assert verdicts(results) == [*["Failed"] * 3, "Error", *["Failed"] * 4]
    everything = json.dumps([result.to_json() for result in results]) + caplog.text
    assert re.findall("SECRET|ada|2021-03|age_seconds", everything) == []


def test_a_mask_among_the_defaults_is_for_the_tables_that_have_the_column(suite, orders):
    text = f"""
        Defaults: {{Mask columns: MASK, Key: code, Data source: postgres}}
        Tables: [{{Table: {orders}, Checks: [Not null: total]}}]
    """
    assert verdicts(run_suite(suite(text.replace("MASK", "salary")))) == ["Failed"]
    assert verdicts(run_suite(suite(text.replace("MASK", "emial")))) == ["Error"]


def test_masks_add_up_and_take_patterns(suite, postgres):
    table = postgres.table("id integer, ssn text, card text, pin text", ["1, 'MARKER', 'MARKER', 'MARKER'"])
    text = f"""
        Defaults: {{Mask columns: ['ss*', salary], Data source: postgres}}
        Tables: [{{Table: {table}, Mask columns: card, Checks: [{{Between: {{id: [2, 3]}}, Mask columns: OWN}}]}}]
    """
    (result,) = run_suite(suite(text.replace("OWN", "pin")))
    assert (result.verdict, result.sample.rows[0].cells) == ("Failed", ["1", "***", "***", "***"])
    assert verdicts(run_suite(suite(text.replace("OWN", "wage")))) == ["Error"]


def test_text_is_what_a_type_prints(postgres):
    table = postgres.table("ip inet", ["'10.0.0.1'", "null"])
    checks = [{"accepted_values": {"ip": [each]}} for each in ("10.0.0.1", "10.0.0.2")] + [
        {"pattern": {"ip": "[0-9.]+"}}
    ]
    assert [result.differences for result in check(checks, conn_id="postgres", table=table)] == [0, 1, 0]


def test_tests_under_a_key_of_no_meaning_earn_a_warning(suite, cli):
    text = """
        Tests: [{Name: a, Data source: d, Query: select 1, Expectation: set is empty}]
        Table checks: [{Table: t, Data source: d, Checks: [Unique: id]}]
    """
    assert "Nothing under 'Table checks' runs." in cli("validate", suite(text))[1]


def test_names_and_values_stay_text(engine):
    quote = "`{}`".format if engine.name == "mysql" else lambda name: '"' + name.replace('"', '""') + '"'
    table, column, value = 'Order.s "; drop table x --', "select' {0} %s", "') or 1=1 --"
    engine.execute(f"create table {quote(table)} ({quote(column)} varchar(20))")
    engine.execute(f"insert into {quote(table)} values ('a'), ('a'), (''') or 1=1 --')")
    name = '"' + table.replace('"', '""') + '"'
    listed = [{"accepted_values": {column: [value]}}, {"unique": [column]}, {"pattern": {column: re.escape(value)}}]
    listed += [{"references": {"columns": [column], "table": name, "to_where": "1 = 1"}}, {"columns": {column: "text"}}]
    results = check(listed, conn_id=engine.name, table=name)
    engine.execute(f"drop table {quote(table)}")
    assert [(result.verdict, result.differences) for result in results] == [("Failed", 2)] * 3 + [("Passed", 0)] * 2


def test_sqlite_s_dates_in_any_form(sqlite):
    forms = ["2031-03-14", "2031-03-14T02:00:00+02:00", "2031-03-13 23:00-01:00", "2031-03-14T00:00:00.000Z"]
    table = sqlite.table("at text, n integer", [f"'{text}', 1" for text in forms] + ["'soon', 'many'"])
    listed = [{"between": {"at": ["2031-03-14"] * 2, "n": [0, None]}}, {"fresh": {"at": "1d"}}]
    results = check([*listed, {"volume": {"by": "at"}}], conn_id="sqlite", table=table)
    assert [(result.verdict, result.differences) for result in results] == [("Failed", 1)] * 2 + [("Error", 0)] * 2


def test_a_match_that_the_engine_gives_up_is_no_verdict(mysql):
    table = mysql.table("word text", ["repeat('a', 40)"])
    (result,) = check([{"pattern": {"word": "(a+)+b|a*"}}], conn_id="mysql", table=table)
    assert result.verdict == "Error", result.message


def test_a_file_and_its_differences(suite, tmp_path, sqlite):
    (tmp_path / "day.csv").write_text("id,code\n1,a\n2,\n3,\n")
    parent = sqlite.table("id text", ["'1'", "'2.0'"])
    path = suite(f"""
        Tables:
          - File: day.csv
            Maximum errors logged: 1
            Checks:
              - {{Not null: code, Differences path: out.csv}}
              - Columns: {{id: integer, code: text}}
              - References: {{Columns: id, Table: {parent}, Data source: sqlite}}
    """)
    nulls, columns, references = run_suite(path)
    assert (nulls.name, nulls.differences, len(nulls.sample.rows)) == ("day.csv: code is not null", 2, 1)
    assert [row["first.id"] for row in csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig"))] == ["2", "3"]
    assert (columns.verdict, references.differences, references.origins[1]) == ("Passed", 1, "sqlite")


@pytest.mark.slow
def test_references_across_databases_spill_and_share_parents(postgres, duckdb, monkeypatch):
    monkeypatch.setattr(spill, "BUDGET", 50_000)
    child, parent = f"children_{random.getrandbits(32)}", f"parents_{random.getrandbits(32)}"
    # As text, 7 and 7.0 are two values with one parent.
    postgres.execute(f"create table {child} as " + postgres.series(60_000, "i % 20000 || repeat('.0', i / 50000) as p"))
    duckdb.execute(f"create table {parent} as {duckdb.series(19_990, 'i as p')}")
    reference = {"columns": "p", "table": parent, "conn_id": "duckdb"}
    (result,) = check([{"references": reference}], conn_id="postgres", table=child)
    assert (result.differences, result.first_rows) == (30, 60_000), result.message


def test_validate_names_each_mistake_with_its_line(suite, cli):
    path = suite("""
        Tables:
          - Table: sales..orders
            Data source: dwh
            Wher: a = 1
            Checks:
              - Not nul: id
              - {Not null: id, Unique: id}
              - Between: {total: [5, 1]}
              - Pattern: {email: '(?=a)a'}
              - Fresh: {day: soon}
              - Volume: {By: day, Witin: 3%}
              - Columns: {id: integr}
              - {Row count: 1, Allowed differences: 2}
              - {Unique: id, Warn above: lots}
              - {Unique: id, Data source: other}
              - Holds: a = '{{ ds }'
              - References: {Columns: [a, b], Table: t, To: a}
              - Sparkles: id
              - {Unique: id, As of: 2031-03-14}
          - {Table: customers, Checks: [Unique: id]}
    """)
    status, output = cli("validate", path)
    said = dict(re.findall(r"^.*?yaml:(\d+): table '.*?': (.*)", output, re.MULTILINE))
    expected = {
        2: "Table: must be a name",
        4: "Did you mean 'Where'?",
        6: "Did you mean 'Not null'?",
        7: "exactly one of: Not null, Unique.",
        8: "Between: total: the range starts above",
        9: "look-arounds",
        10: "Write it like 90m",
        11: "Did you mean 'Within'?",
        12: "Did you mean 'integer'?",
        13: "has no use for Row count",
        14: "Warn above: 'lots' is not a count",
        15: "belongs to the table",
        16: "Holds: Jinja",
        17: "same number of columns",
        18: "'Sparkles' is not a known check. The checks: Accepted values, Between, ",
        19: "As of: belongs to Fresh, not to Unique.",
        20: "Data source: is missing",
    }
    assert (status, len(said)) == (2, len(expected)), output
    assert [text for line, text in expected.items() if text not in said[str(line)]] == [], output
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"Tables": [{"Table": "t", "Checks": [{"Not nul": "id"}]}]}, schema())


@pytest.mark.parametrize("data", ["[{Table: a, Name: b}]", "[a, b]", "[{Table: a, Checks: b}]"])
@pytest.mark.parametrize("query", ["/Tables", "/Other"])
def test_a_released_suite_keeps_its_own_tables(suite, data, query):
    path = suite(f"""
        Data sources: [{{Name: here, Provider: Yaml@1, Connection string: suite.cat.yaml}}]
        Tests: [{{Name: listed, Data source: here, Query: {query}, Expectation: set is not empty}}]
        Tables: {data}
        Other: [1]
    """)
    if query == "/Other":
        with pytest.raises(ValueError, match=r"must be a list of checks|needs a root key of another name"):
            load(path)
    else:
        assert verdicts(run_suite(path)) == ["Passed"]


@pytest.mark.parametrize("flags", [[], ["--profile"]])
@pytest.mark.slow
def test_init_prints_a_suite_that_passes(engine, cli, suite, flags):
    parent = engine.table("id integer primary key, code varchar(9) not null unique", ["1, 'a'", "2, 'b'"])
    recent = f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%d %H:%M:%S}"
    columns = "id integer primary key, parent integer, status varchar(9), total decimal(9, 2), loaded timestamp null"
    rows = [f"{at}, 1, '{('no', 'a: b')[at % 2]}', 1.5, '{recent}'" for at in range(30)]
    child = engine.table(f"{columns}, foreign key (parent) references {parent} (id)", rows)
    status, printed = cli("init", engine.name, parent, child.upper(), *flags)
    assert status == 0 and "Not so today" not in printed, printed
    wanted = ["Key: id", "- Not null: [id, code]", "- Unique: code", f"{{Columns: parent, Table: {parent}, To: id}}"]
    profiled = ["{status: ['a: b', 'no']}", "- Fresh: {loaded: 26h}", "- Between: {total: [0, null]}", "count: 1.."]
    assert [text for text in wanted + profiled if text in printed] == wanted + profiled * len(flags), printed
    status, output = cli("run", suite(re.sub(r"(?m)^\d{4}-.*", "", printed)))  # What Airflow logs to stderr
    assert status == 0, output


def test_init_comments_out_what_is_not_so(sqlite, cli, suite):
    parent = sqlite.table("id integer primary key", [])
    child = sqlite.table(f"""parent integer references {parent}, "{{{{ a, b }}}}" text not null""", ["7, 'x'"])
    status, printed = cli("init", "sqlite", child)
    assert (status, cli("run", suite(printed))[0]) == (0, 0)
    assert "# Not so today: 1 of 1 row (100%) has a value of parent that is not in" in printed
    assert printed.count("Not so today") == 1, printed
    assert cli("init", "sqlite", f"{child}x") == (1, f"There is no table '{child}x'. Did you mean '{child}'?\n")


PIECES = [*"ab.|*+?()^$-", "[^a]", r"[\Wb]", r"\d", r"\S", "{2}", "{,2}", r"\.", r"\]", "(?:", "[a-c]", r"[\s\S]", "\n"]


@settings(max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
@pytest.mark.slow
def test_a_rewritten_pattern_means_the_same(pattern):
    try:
        rewritten = portable(pattern)
    except ValueError:
        assume(False)
    letters = ["", *"abc1٣.]- \n"]
    for text in {one + two + three for one in letters for two in letters for three in letters[:3]}:
        assert bool(re.fullmatch(rewritten, text, re.DOTALL)) == bool(re.fullmatch(pattern, text, re.ASCII | re.DOTALL))


def test_nan_in_a_file_is_out_of_range_though_its_statistics_leave_it_out(tmp_path):
    path = tmp_path / "ratios.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"ratio": [0.5, float("nan")]}), path)
    (result,) = check([{"between": {"ratio": [0, 1]}}], file=str(path))
    assert (result.verdict, result.differences, len(result.sample.rows)) == ("Failed", 1, 1)
