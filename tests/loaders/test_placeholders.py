"""What becomes of %NAME%, by where it stands."""

import json

import pytest

from cat_airflow import run_suite, run_test
from cat_airflow.loaders.text.placeholders import Placeholders, names_in
from cat_airflow.loaders.text.sql_placeholders import SqlText
from cat_airflow.reading.tokens import Syntax
from cat_airflow.spec.errors import CatTestError

NASTY = "O'Hara \\d \"x\" `y` ]\\' -- 100% $$"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("WHO", "it's")
    monkeypatch.setenv("NASTY", NASTY)
    monkeypatch.delenv("UNSET", raising=False)


def sql(text, dialect="postgres", row=None, parameters=None):
    return SqlText(text, Placeholders(names_in([text, parameters]), row or {}), lambda: Syntax(dialect))


@pytest.mark.parametrize(
    "text",
    [
        "x like '%WHO%' or x not ilike '%UNSET%' or x ~~* E'%WHO%'",
        "x like any (array['%WHO%', '%UNSET%']) and x similar to '%WHO%'",
        "x like lower('%WHO%') || '%UNSET%' escape '!'",
        "x like any (select unnest(array['%WHO%'])) and x like case when a then '%WHO%' else '%UNSET%' end",
        "patindex('%WHO%', x) > 0",
        "x = 1 -- %WHO% and %UNSET%\n/* %WHO% */",
        "to_char(x, '%Y%m%d') = 'a%UNSET%' and x %unset% 2",
    ],
)
def test_what_stays_as_typed(text):
    assert sql(text).filled() == text


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("x like 'a%' and y = '%WHO%'", "x like 'a%' and y = 'it''s'"),
        ("iif(x like 'a', '%WHO%', 1)", "iif(x like 'a', 'it''s', 1)"),
        ("x like (select p from t where r = '%WHO%')", "x like (select p from t where r = 'it''s')"),
        ("x like case r when '%WHO%' then p end or '%WHO%'", "x like case r when 'it''s' then p end or 'it''s'"),
        ("x like '%%COLUMN%%'", "x like '%a''b%'"),
        ("select %TABLE%.a, $$%WHO%$$", "select t.a, $$it's$$"),
        ("select '%VALUE%'", "select '%WHO%'"),
    ],
)
def test_what_is_filled_in(text, filled):
    assert sql(text, row={"column": "a'b", "table": "t", "value": "%WHO%"}).filled() == filled


@pytest.mark.parametrize(
    ("dialect", "text", "filled"),
    [
        ("bigquery", "'%WHO%'", "'it\\'s'"),
        ("tsql", "[%ODD%], N'%WHO%'", "[a]]\"b], N'it''s'"),
        ("", '"%ODD%"', '"a]""b"'),
    ],
)
def test_each_engine_s_quotes(dialect, text, filled):
    assert sql(text, dialect, {"odd": 'a]"b'}).filled() == filled


@pytest.mark.parametrize(
    "text", ["x = '%UNSET%'", "select * from %UNSET%", 'select "%UNSET%"', "x in ('a', '%UNSET%')"]
)
def test_no_value_is_an_error_that_names_it(text):
    with pytest.raises(CatTestError, match="%UNSET% has no value"):
        sql(text).filled()


def test_a_value_that_no_escape_keeps_inside_its_quotes():
    with pytest.raises(CatTestError, match=r"cannot stand between \$\$ and \$\$"):
        sql("select $$%NASTY%$$").filled()


@pytest.mark.parametrize(
    ("text", "parameters", "filled"),
    [
        ("a = %(a)s and b like %(b)s", {"a": "%WHO%", "b": "%WHO%"}, {"a": "it's", "b": "%WHO%"}),
        ("a like ? and b = ?", ["%UNSET%", "%WHO%"], ["%UNSET%", "it's"]),
        ("a = %s and b like %s", ["%WHO%", "%WHO%"], ["it's", "%WHO%"]),
        ("a like :a", {"a": "%WHO%"}, {"a": "%WHO%"}),
    ],
)
def test_a_parameter_counts_as_a_literal_in_its_place(text, parameters, filled):
    assert sql(text, parameters=parameters).filled_parameters(parameters) == filled


def test_a_parameter_with_no_value():
    with pytest.raises(CatTestError, match="%UNSET% has no value"):
        sql("a = ?", parameters=["%UNSET%"]).filled_parameters(["%UNSET%"])


def test_a_value_reaches_each_server_whole(engine, suite):
    test = {"Name": "t", "Data source": engine.name, "Query": "select '%NASTY%' as v", "Expectation": "set is empty"}
    (result,) = run_suite(suite(json.dumps({"Tests": [test | {"Maximum sample column length": 99}]})))
    assert result.sample.rows[0].cells == [NASTY], result.message


def test_conditions_of_tables_and_reconciliations_follow_the_same_rules(sqlite, suite):
    table = sqlite.table("v text", ["'WHO'", "'it''s'"])
    path = suite(f"""
        Defaults: {{Data source: sqlite}}
        Tables:
          - Table: {table}
            Checks:
              - {{Holds: "v not like '%WHO%'"}}
              - {{Holds: "v <> '%WHO%'"}}
              - {{Row count: 1, Where: "v = '%WHO%'"}}
              - {{Not null: v, Where: "v = '%UNSET%'"}}
        Reconcile:
          - Name: like
            Tables: {table}
            Overrides: {{{table}: {{First where: "v like '%WHO%'", Second where: "v = 'WHO'"}}}}
          - {{Name: unset, Tables: {table}, Where: "v = '%UNSET%'"}}
    """)
    results = run_suite(path)
    assert [result.verdict for result in results] == ["Passed", "Error", "Failed", "Failed", "Passed", "Error"]
    assert [result.sample.rows[0].cells for result in results[2:4]] == [["WHO"], ["it's"]]


def test_python_s_arguments_have_no_placeholders(sqlite):
    query = "select 1 where length('%WHO%' || '%UNSET%') = 12"
    assert run_test(expectation="set is not empty", conn_id="sqlite", query=query).passed


def test_a_masked_column_of_metadata_is_in_no_label(sqlite, suite):
    (result,) = run_suite(
        suite("""
        Queries: [{Name: people, Data source: sqlite, Query: "select 'MARKER' as ssn, 'ann' as who"}]
        Tests:
          - {Name: "%WHO% %SSN%", Metadata: people, Data source: sqlite, Query: "select '%SSN%' as ssn",
             Expectation: set is empty, Mask columns: ssn}
    """)
    )
    assert (result.name, result.verdict, "MARKER" in str(result)) == ("ann ***", "Failed", False)


def test_a_timeout_reaches_a_metadata_query(postgres, suite):
    (result,) = run_suite(
        suite("""
        Queries: [{Name: slow, Data source: postgres, Query: "select pg_sleep(600) as a"}]
        Defaults: {Data source: postgres, Timeout: 1}
        Tests: [{Name: t, Metadata: slow, Query: select 1, Expectation: set is empty}]
    """)
    )
    assert result.message.endswith("The test ran past its timeout.")


def test_a_check_s_value_that_is_one_placeholder_needs_a_value(suite, sqlite):
    table, checks = sqlite.table("a text", ["'x'"]), "[Forbidden values: {a: ['%UNSET%']}]"
    (result,) = run_suite(suite(f"Tables: [{{Table: {table}, Data source: sqlite, Checks: {checks}}}]"))
    assert (result.verdict, "%UNSET% has no value" in result.message) == ("Error", True)


def test_a_mask_follows_a_column_through_the_query_of_the_metadata(suite, sqlite):
    table = sqlite.table("ssn text, city text", ["'marker', 'Oslo'"])
    (result,) = run_suite(
        suite(f"""
            Defaults: {{Mask columns: ssn, Data source: sqlite}}
            Queries: [{{Name: q, Data source: sqlite, Query: 'select upper(ssn) as social, city from {table}'}}]
            Tests: [{{Name: '%SOCIAL% of %CITY%', Metadata: q, Query: select 1, Expectation: set is not empty}}]
        """)
    )
    assert (result.name, result.verdict) == ("*** of Oslo", "Passed")
