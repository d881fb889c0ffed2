"""Soda's and GX's files on every engine, and what the oracles cannot see: variables, refusals and samples."""

import json

import pytest
from airflow.sdk import DAG

from cat_airflow import CatTaskGroup, run_suite
from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.selection import Selection
from cat_airflow.run.steps import run_and_judge
from cat_airflow.run.units import Unit
from tests.support.dbt import OURS, converted
from tests.support.other_checks import PARAMETERS, VARIABLES, RandomGx, RandomSoda
from tests.support.running import load

ROWS = ["1, 'a', 10", "2, 'it''s', 20", "3, null, 30", "3, 'secret', null"]


@pytest.fixture
def orders(postgres):
    return postgres.table("id int, code varchar(9), total int", ROWS)


@pytest.fixture
def soda(suite, orders):
    def soda(checks, before="", **options):
        text = "".join(f"  {line}\n" for line in checks.split("\n"))
        path = suite(f"{before}\nchecks for T:\n{text}".replace(" T", f" {orders}"), "checks.yml")
        return run_suite(path, connections={"soda": "postgres"}, **options)

    return soda


@pytest.fixture
def gx(suite, orders):
    def gx(kind, given, beside=(), whole=(), **variables):
        expectation = {"expectation_type": f"expect_{kind}", "kwargs": given, **dict(beside)}
        path = suite(
            json.dumps({"expectation_suite_name": "s", "expectations": [expectation], **dict(whole)}), "s.json"
        )
        (result,) = run_suite(path, connections={"gx": "postgres"}, variables={"table": orders, **variables})
        return result

    return gx


@pytest.mark.parametrize("other", ["mysql", "sqlite", "duckdb"])
def test_other_engines_give_the_statuses_of_postgres(other, postgres, request, tmp_path):
    engine, of_soda, of_gx = request.getfixturevalue(other), RandomSoda(1), RandomGx(1)
    # Types, collations and regular expressions are each engine's own.
    own = ("type", "code", "note", "flag", "twin") if other == "mysql" else ("type", "twin", "like")
    sections = [of_soda.file(f"check{at}") for at in range(80)]
    checks = [each for file in sections for each in file.get("checks for many", ())]
    expectations = [of_gx.expectation(f"check{at}") for at in range(70)]
    expectations = [each for each in expectations if not any(word in str(each["kwargs"].values()) for word in own)]
    expectations = [each for each in expectations if "type" not in each["type"]]
    checks = [each for each in checks if not any(word in str(each) for word in own)]
    (tmp_path / "a.soda.yml").write_text(json.dumps({"checks for many": checks}))
    (tmp_path / "many.json").write_text(json.dumps({"name": "many", "expectations": expectations}))
    found = []
    for each in (postgres, engine):
        RandomSoda(1).fill(each)
        connections = {"soda": each.name, "gx": each.name}
        found.append(run_suite(tmp_path, connections=connections, variables=VARIABLES | PARAMETERS))
    assert {"Passed", "Failed"} <= {result.status for result in found[0]} and len(found[0]) > 40
    assert [(a.name, a.message, b.message) for a, b in zip(*found, strict=True) if a.status != b.status] == []


def test_a_failure_says_the_rule_and_shows_the_rows(soda):
    (result,) = soda("- invalid_percent(code):\n    valid values: [a]\n    warn: when > 10\n    fail: when > 60")
    assert result.status == "Warned"
    assert result.message.startswith(
        "2 of 4 rows (50%) have a value of code that breaks the rule. Expected: at most 10%."
    )
    assert "secret" in result.message and "Expected: code is one of 'a'" in result.message


@pytest.mark.parametrize("setting", ["samples limit: 0", "samples columns: [id]", "collect failed rows: false"])
def test_what_soda_withholds_is_not_shown(setting, soda):
    check = "- invalid_count(code) < 2:\n    valid values: [a]"
    for (result,) in (soda(f"{check}\n    {setting}"), soda(check, f"configurations for T:\n  {setting}")):
        assert result.status == "Failed" and "secret" not in result.model_dump_json()


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ("- missing_count(code) = 1:\n    sparkles: 1", "Error"),
        ("- missing_count(code):\n    sparkles: 1\n    warn: when > 9", "Warned"),
        ("- invalid_count(code) = 0:\n  valid values: [a]", "Error"),
        ("- invalid_count(code) = 0", "Error"),
        ("- invalid_count(code) = 0:\n    valid values: [a, null]", "Error"),
        ("- row_count", "Error"),
        ("- row_count between 9 and 1", "Error"),
        ("- freshness(id) > 1d", "Error"),
        ("- distribution_difference(id) < 1", "Error"),
        ("- schema:\n    fail:\n      when required columns missing: [id]", "Error"),
        ("- row_count > 0:\n    filter: id > ${ 1 + 1 }", "Error"),
        ("-", "Error"),
    ],
)
def test_what_is_not_understood_does_not_pass_and_spoils_nothing(check, status, soda):
    odd, plain = soda(f"{check}\n- row_count = 4")
    assert (odd.status, plain.status) == (status, "Passed")
    assert ("exclude_tags" if status == "Error" else "Not checked") in odd.message
    assert len(soda(f"{check}\n- row_count = 4", exclude_tags=["untranslated"])) == 1


def test_sodas_variables_stay_values(soda, monkeypatch):
    checks = "- invalid_count(code) = ${most}:\n    valid values: [a, '${code}']"
    assert soda(checks, variables={"most": "1", "code": "it's"})[0].status == "Passed"
    assert soda(checks, variables={"params.most": "1", "params.code": "it's"})[0].status == "Passed"
    assert soda(checks, "variables: {most: '1'}", variables={"code": "b"})[0].status == "Failed"
    assert soda(checks, variables={"most": "1 or > 0", "code": "b"})[0].status == "Error"
    assert "'code' is undefined" in soda(checks, variables={"most": "1"})[0].message
    monkeypatch.setenv("code", "it's")
    assert soda(checks, variables={"most": "1"})[0].status == "Passed"


def test_freshness_goes_by_the_clock_without_now(suite, postgres):
    table = postgres.table("seen timestamptz", ["now() - interval '2 hours'"])
    path = suite(f"checks for {table}:\n- freshness(seen) < 1h\n- freshness(seen) < 3h", "a.soda.yml")
    assert [each.status for each in run_suite(path, connections={"soda": "postgres"})] == ["Failed", "Passed"]


def test_checks_of_no_dataset_and_of_a_pattern(suite, orders):
    text = f"""
        checks:
          - failed rows: {{fail query: select * from {orders} where id = 3}}
          - top: {{top query: select max(id) from {orders}, warn: when > 1, fail: when > 5}}
        for each dataset D:
          datasets: [{orders[:-1]}%]
          checks:
            - failed rows: {{fail query: 'select * from ${{D}} where id = 3', warn: when > 1}}
    """
    path = suite(text, "a.soda.yml")
    for each in (path, converted(path)):
        results = run_suite(each, connections={"soda": "postgres"})
        assert [OURS[result.status] for result in results] == ["fail", "pass", "warn", "warn"]


def test_anomalies_become_usual_and_say_so(suite):
    path = suite("checks for t:\n- anomaly detection for row_count\n- change percent for avg(a) < 5", "a.soda.yml")
    text = converted(path).read_text()
    assert text.count("Usual: true") == text.count("The rule is ours") == 2


def test_the_parameters_of_gx_stay_values(gx):
    given = {"column": "code", "value_set": {"$PARAMETER": "codes"}}
    assert gx("column_values_to_be_in_set", given, codes='["a", "it\'s", "secret"]').status == "Passed"
    assert gx("column_values_to_be_in_set", given, whole={"evaluation_parameters": {"codes": ["a"]}}).differences == 2
    assert "'codes' is undefined" in gx("column_values_to_be_in_set", given).message
    given = {"column": "total", "max_value": {"$PARAMETER": "top"}}
    assert [gx("column_values_to_be_between", given, top=top).status for top in (30, "29", "30 or true")] == [
        "Passed",
        "Failed",
        "Error",
    ]


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("column_values_to_be_unique", {"column": "total", "row_condition": "id > 1", "condition_parser": "pandas"}),
        ("column_values_to_be_between", {"column": "id", "max_value": 9, "parse_strings_as_datetimes": True}),
        ("column_values_to_be_between", {"column": "id", "max_value": {"$PARAMETER": "a * 2"}}),
        ("column_values_to_be_of_type", {"column": "id", "type_": "int64"}),
        ("column_values_to_be_increasing", {"column": "id"}),
        ("column_values_to_not_be_null", {"column": "id", "mostly": 95}),
        ("column_values_to_not_be_null", None),
    ],
)
def test_an_expectation_that_is_not_understood_does_not_pass(kind, given, gx):
    result = gx(kind, given)
    assert result.status == "Error" and "exclude_tags" in result.message
    assert gx(kind, given, {"severity": "warning"}).was_not_checked


def test_a_folder_runs_their_files_unless_it_has_suites_of_ours(suite, cli, tmp_path):
    suite("for each dataset D:\n  datasets: [a]\n  checks: [row_count > 0]", "each.yml")
    suite("data_source own:\n  type: postgres", "configuration.yml")
    suite('{"name": "b", "expectations": [{"type": "expect_column_to_exist", "kwargs": {"column": "a"}}]}', "b.json")
    with DAG("theirs") as dag:
        CatTaskGroup(group_id="checks", path=tmp_path)
    assert {"checks.a", "checks.b"} <= {task_id.rpartition("_")[0] for task_id in dag.task_ids}
    converted(tmp_path / "b.json")
    status, printed = cli("validate", tmp_path)
    assert status == 0 and printed.count("It is not run") == 2


def test_in_a_dag_the_params_name_the_table(suite, orders, postgres):
    expectation = {"type": "expect_table_row_count_to_equal", "kwargs": {"value": {"$PARAMETER": "rows"}}}
    path = suite(json.dumps({"name": "s", "expectations": [expectation]}), "s.json")
    with DAG("theirs", params={"rows": 4}) as dag:
        CatTaskGroup(group_id="checks", path=path, params={"table": orders})
    (task,) = (task for task in dag.tasks if task.task_id.startswith("checks.s"))
    (loaded,) = load(path, connections={"gx": "postgres"})
    opened = OpenSuite(loaded, lambda value, zone=None: task._rendered(value, {"params": task.params.dump()}))
    (test,) = opened.tests(Selection())
    assert [each.status for each in run_and_judge(Unit(test), opened.session)] == ["Passed"]


def test_a_suite_of_ours_with_any_name_is_not_taken_for_sodas(suite, orders):
    text = f"checks for me: [1]\nTables: [{{Table: {orders}, Data source: postgres, Checks: [Row count: 4]}}]"
    assert [result.status for result in run_suite(suite(text, "mine.yml"))] == ["Passed"]


def test_configurations_of_another_file_are_not_lost_unawares(suite, orders, tmp_path):
    check = f"checks for {orders}:\n- missing_count(code) < 2\n"
    suite(f"{check}configurations for {orders}:\n  missing values for code: [a]", "a.yml")
    suite(check, "b.yml")
    results = run_suite(tmp_path, connections={"soda": "postgres"})
    assert [result.status for result in results] == ["Failed", "Passed", "Error"]
    assert "Those in a.yml hold only there" in results[2].message


def test_coverage_counts_their_tables(suite, cli, postgres, orders):
    other = postgres.table("id int", [])
    path = suite(f"checks for {orders}:\n- row_count > 0", "a.soda.yml")
    status, printed = cli("coverage", "postgres", path, "--connection", "soda=postgres")
    assert status == 0 and other in printed and orders not in printed


@pytest.mark.parametrize(
    ("sampler", "is_shown"),
    [
        ("{exclude_columns: {t_%: [CO%]}}", False),
        ("{disable_samples: true}", False),
        ("{exclude_columns: {customers: [code]}}", True),
    ],
)
def test_what_soda_s_configuration_keeps_out_of_samples(soda, suite, sampler, is_shown):
    suite(f"data_source shop:\n  password: ${{PASSWORD}}\n  sampler: {sampler}\n", "configuration.yml")
    (result,) = soda("- missing_count(total) = 0:\n    samples limit: 5")
    assert result.verdict == "Failed" and ("secret" in result.message) == is_shown


@pytest.mark.parametrize("text", ["checks:\n- top < 5: {top sql_file: top.sql}", "reconciliation nightly:\n  label: a"])
def test_no_file_of_sodas_is_lost_in_a_folder(text, suite, soda, tmp_path):
    soda("- row_count = 4")
    suite("select 9", "top.sql")
    suite(text, "other.yml")
    assert [result.blocks for result in run_suite(tmp_path, connections={"soda": "postgres"})] == [False, True]


@pytest.mark.parametrize(
    ("ends", "status"),
    [
        ({"max_value": "2030-01-03"}, "Passed"),
        ({"max_value": "2030-01-03", "strict_max": True}, "Failed"),
        ({"max_value": "2030-01-03T00:00:00"}, "Failed"),
        ({"min_value": "2030-01-03"}, "Passed"),
        ({"min_value": "2030-01-03", "strict_min": True}, "Failed"),
        ({"min_value": "2030-01-02", "strict_min": True, "max_value": "9999-12-31"}, "Passed"),
    ],
)
@pytest.mark.parametrize("statistic", ["min", "max"])
def test_a_day_is_a_whole_day_to_the_first_and_the_last_moment(statistic, ends, status, suite, postgres):
    table = postgres.table("seen timestamp", ["'2030-01-03 06:00'"])
    expectation = {"type": f"expect_column_{statistic}_to_be_between", "kwargs": {"column": "seen", **ends}}
    path = suite(json.dumps({"name": table, "expectations": [expectation]}), "s.json")
    assert min(result.status for result in run_suite(path, connections={"gx": "postgres"})) == status


def test_a_query_shows_no_excluded_column_of_another_dataset(soda, suite):
    suite("data_source shop:\n  sampler: {exclude_columns: {customers: [code]}}\n", "configuration.yml")
    (result,) = soda("- failed rows:\n    fail query: select id, code from T")
    assert result.verdict == "Failed" and "secret" not in result.message
