"""What real dbt cannot judge for us: what we refuse, what stands for Elementary's tests, and what is withheld."""

import json

import pytest

from cat_airflow.message.upstream import origins_of
from tests.support.dbt import OURS, converted, results, statuses


class Written:
    """A manifest that is cut down to the keys which matter."""

    def __init__(self, folder, database):
        self.path, self.database, self.execute = folder / "manifest.json", database.database, database.execute
        metadata = {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "postgres"}
        self.content = {"metadata": metadata, "nodes": {}, "macros": {}, "unit_tests": {}}

    def _add(self, kind, name, parents, **keys):
        node = {"unique_id": name, "resource_type": kind, "package_name": "shop", "name": name}
        self.content["nodes"][name] = node | {"depends_on": {"nodes": list(parents)}} | keys

    def model(self, name, select, parents=(), **keys):
        if select:
            self.execute(f"create table {name} as {select}")
        self._add("model", name, parents, **{"relation_name": f'"{self.database}"."public"."{name}"'} | keys)

    def generic(self, name, kind, model="m", keys=(), **arguments):
        package, _, kind = kind.rpartition(".")
        arguments["model"] = f"{{{{ get_where_subquery(ref('{model}')) }}}}"
        metadata = {"namespace": package or None, "name": kind, "kwargs": arguments}
        parents = [model, *(other for other in self.content["nodes"] if f"ref('{other}')" in str(arguments))]
        self._add("test", name, parents, attached_node=model, test_metadata=metadata, **dict(keys))

    def singular(self, name, sql, parents=("m",), **keys):
        self._add("test", name, parents, compiled_code=sql, **keys)

    def macro(self, name, sql):
        self.content["macros"][name] = {"name": name, "package_name": "shop", "macro_sql": sql}

    def results(self, **options):
        """The converted suite must give the same."""
        self.path.write_text(json.dumps(self.content))
        found = results(self.path, **options)
        assert statuses(converted(self.path), **options) == {name: OURS[each.status] for name, each in found.items()}
        return found

    def result(self):
        (result,) = self.results().values()
        return result


@pytest.fixture
def project(tmp_path, dbt_database):
    return Written(tmp_path, dbt_database)


WINDOW = "at >= '2025-01-01 00:00:00+00:00' and at < '2025-01-04 00:00:00+00:00'"
FROZEN = "what dbt saw while compiling"


@pytest.mark.parametrize(
    ("sql", "source", "says"),
    [
        ("select 1 where false", "", "never reads"),
        ("select 'from public.m' as m where false -- from public.m", "", "never reads"),
        ("select 1 from other.m", "", "never reads"),
        ("select 1 from (select * from public.m where false limit 0) e", "", "--empty"),
        ("select 1 from (select * from public.m limit 0) _dbt_limit_subq_m", "", "--empty"),
        (f"select 1 from (select * from public.m where {WINDOW}) s", "", "--sample"),
        ("select 1 from m where false", "{{ run_query('select 1') }}", FROZEN),
        ("select 1 from m where false", "{{ helper(model) }}", FROZEN),
        ("select 1 from m where false", "{{ adapter.dispatch('other')(model) }}", FROZEN),
        ("select 1 from m where false", "{{ dbt_utils.get_column_values(model, 'n') }}", FROZEN),
        ("select 1 from m where false", "'{{ run_started_at }}'", FROZEN),
        ("select 1 from m where false", "'{{ modules.datetime.date.today() }}'", FROZEN),
        ("select 1 from m where n < 0", "{# run_query('x') #} star(n) {{ model }} {{ test_own(model) }}", "no row"),
        ("select 1 from (select 1) one, public.m where n < 0", "", "no row"),
        ("select 1 from information_schema.columns where table_name = 'm' and column_name = 'x'", "", "no row"),
    ],
)
def test_compiled_sql_runs_only_if_it_is_the_test(project, sql, source, says):
    project.model("m", "select 1 n")
    project.macro("test_own", f"{{% test own(model) %}} {source} {{% endtest %}}")
    project.macro("helper", "{% macro helper(model) %}{{ adapter.get_columns_in_relation(model) }}{% endmacro %}")
    project.macro("postgres__other", "{% call statement('x') %}select 1{% endcall %}")
    project.generic("blocks", "own", keys={"compiled_code": sql})
    project.generic("warns", "own", keys={"compiled_code": sql, "config": {"severity": "warn"}})
    blocks, warns = project.results().values()
    assert says in blocks.message and says in warns.message
    assert (blocks.status, warns.status) == (("Passed", "Passed") if says == "no row" else ("Error", "Warned"))
    assert says == "no row" or "exclude_tags" in blocks.message


def test_a_singular_test_is_held_to_the_same(project):
    project.model("m", "select now() as at")
    project.model(
        "e", "", ["m"], relation_name=None, config={"materialized": "ephemeral"}, raw_code="{{ run_started_at }}"
    )
    own_window = f"select * from (select * from public.m where {WINDOW}) s"
    project.singular("own_window", own_window, raw_code=own_window)
    project.singular("answered", "select 1 where 5 < 0")
    project.singular("looked_up", "select 1 from m where false", raw_code="{% set rows = run_query('x') %}")
    project.singular("ephemeral", "with __dbt__cte__e as (table m) select 1 from __dbt__cte__e where false", ["e"])
    found = {name: result.status for name, result in project.results().items()}
    assert found == {"own_window": "Passed", "answered": "Error", "looked_up": "Error", "ephemeral": "Error"}


def test_a_name_does_not_find_its_twin_once_it_is_gone(project):
    project.model("m", 'select 1 as "Zip", 1 as city')
    project.model("twin", "", relation_name='public."M"')
    project.generic("table", "not_null", "twin", column_name="city")
    project.generic("parent", "relationships", column_name="city", to="ref('twin')", field="city")
    project.generic("bare", "not_null", column_name="Zip")
    project.generic("quoted", "not_null", column_name='"CITY"')
    assert {result.status for result in project.results().values()} == {"Error"}


def test_an_engine_that_ignores_letter_case_finds_any_spelling(project, sqlite):
    name = sqlite.table("Zip text", ["null"])
    project.content["metadata"]["adapter_type"] = "sqlite"
    project.model("m", "", relation_name=f"main.{name.upper()}")
    project.generic("t", "not_null", column_name="ZIP")
    project.path.write_text(json.dumps(project.content))
    assert statuses(project.path, connections={"dbt": "sqlite"}) == {"t": "fail"}


def test_a_package_s_test_goes_by_today_s_table(project, dbt_database):
    """Without the packages, the oracle does not reach these."""
    dbt_database.execute(f"alter database {dbt_database.database} set timezone = 'Asia/Tokyo'")
    columns = "localtimestamp - interval '5 hours' as seen, date '2025-01-01' + 2 * i as day"
    project.model("m", f"select 0.1::real as weight, {columns} from generate_series(1, 2) i")
    project.model("wide", "select day, 0.1::float8 as weight from m")
    utils, expect = "dbt_utils.", "dbt_expectations.expect_"
    project.generic("fail_recency", f"{utils}recency", field="seen", datepart="hour", interval=4)
    project.generic("pass_recency", f"{utils}recency", field="seen", datepart="hour", interval=6)
    wide = {"compare_model": "ref('wide')", "exclude_columns": ["SEEN"]}
    project.generic("fail_real", f"{utils}equality", **wide)
    project.generic("pass_rounded", f"{utils}equality", precision=3, **wide)
    project.generic("error_columns", f"{utils}equality", compare_model="ref('wide')")
    project.generic("pass_days", f"{utils}equality", compare_model="ref('wide')", compare_columns=["DAY"])
    some = "(select * from {{ ref('wide') }} order by day limit 1) s"
    project.generic("fail_subquery", f"{utils}equality", compare_model=some, compare_columns=["day"])
    project.generic("fail_gap", f"{expect}row_values_to_have_data_for_every_n_datepart", date_col="day")
    project.generic("pass_exists", f"{expect}column_to_exist", column_name="SEEN", column_index=2)
    project.generic("fail_place", f"{expect}column_to_exist", column_name="seen", column_index=1)
    project.generic("fail_set", f"{expect}table_columns_to_match_set", column_list=["day", "seen"])
    project.generic("fail_order", f"{expect}table_columns_to_match_ordered_list", column_list=["weight", "day", "seen"])
    project.generic("fail_lacks", f"{expect}table_columns_to_not_contain_set", column_list=["Day"])
    project.generic("pass_count", f"{expect}table_column_count_to_be_between", min_value=3)
    project.generic("fail_count", f"{expect}table_column_count_to_equal_other_table", compare_model="ref('wide')")
    typed = f"{expect}column_values_to_be_of_type"
    project.generic("pass_type", typed, column_name="seen", column_type="timestamp without time zone")
    project.generic("fail_type", typed, column_name="weight", column_type="double precision")
    found = project.results()
    assert {name: OURS[each.status] for name, each in found.items()} == {name: name.split("_")[0] for name in found}
    assert "The newest seen is 5 hours old" in found["fail_recency"].message
    assert "4 distinct rows are in only one of the table and" in found["fail_real"].message


ORDERS = """
    select (now() at time zone 'UTC')::date - ago + interval '1 hour' as at, 10.0 + i % 7 as price, i % 5 + 1 as size,
        (array['DE', 'FR'])[i % 2 + 1] as country
    from generate_series(1, 42) ago, generate_series(1, 200) i
"""
YESTERDAY = "at > (now() at time zone 'UTC')::date - 1"


@pytest.mark.parametrize(
    ("kind", "arguments", "harm"),
    [
        ("volume_anomalies", {}, f"insert into m select m.* from m, generate_series(1, 20) where {YESTERDAY}"),
        ("table_anomalies", {}, f"delete from m where {YESTERDAY}"),
        ("volume_threshold", {}, f"delete from m where {YESTERDAY} and size = 1"),
        ("freshness_anomalies", {}, "update m set at = at - interval '3 days'"),
        ("event_freshness_anomalies", {"event_timestamp_column": "at"}, "update m set at = at - interval '3 days'"),
        ("column_anomalies", {"column_name": "PRICE"}, f"update m set price = price * 100 where {YESTERDAY}"),
        (
            "column_anomalies",
            {"column_name": "price", "column_anomalies": ["max"]},
            f"update m set price = 99 where {YESTERDAY} and price = 10",
        ),
        ("all_columns_anomalies", {"exclude_prefix": "si"}, f"update m set price = null where {YESTERDAY}"),
        ("dimension_anomalies", {"dimensions": ["country"]}, f"update m set country = 'DE' where {YESTERDAY}"),
        ("schema_changes_from_baseline", {}, "alter table m alter price type text"),
    ],
)
def test_our_own_check_stands_for_a_test_of_elementary(project, kind, arguments, harm):
    columns = {"price": {"name": "price", "data_type": "float"}}
    project.model("m", ORDERS, config={"elementary": {"timestamp_column": "at"}}, columns=columns)
    project.generic(
        "t", f"elementary.{kind}", keys={"compiled_code": "select 1 where false"}, sensitivity=2, **arguments
    )
    if "column" in kind:  # It is a column that the test is not about.
        project.execute(f"update m set size = null where {YESTERDAY}")
    assert project.result().status == "Passed"
    project.execute(harm)
    result = project.result()
    assert result.status == "Failed"
    assert "The rule is ours" in result.message and "Not used: sensitivity." in result.message


def test_schema_changes_go_by_the_history(project, connect, tmp_path, cli):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    project.model("m", "select 1 a, 2 b")
    project.generic("t", "elementary.schema_changes")
    project.path.write_text(json.dumps(project.content))
    assert "0 passed" in cli("run", project.path)[1]
    assert "1 passed" in cli("run", project.path)[1]
    project.execute("alter table m drop column b")
    status, output = cli("run", project.path)
    assert (status, "b was dropped" in output) == (1, True)


@pytest.mark.parametrize("kind", ["json_schema", "column_anomalies", "dimension_anomalies", "new_in_a_later_version"])
def test_any_other_test_of_elementary_is_an_error(project, kind):
    project.model("m", "select 1 n")
    project.generic("t", f"elementary.{kind}", keys={"compiled_code": "select 1 from m where false"}, column_name="n")
    assert project.result().status == "Error"


def test_freshness_of_models_and_by_a_query(project):
    limits = {"warn_after": {"count": 1, "period": "hour"}, "error_after": {"count": 1, "period": "day"}}
    query = "select max(at) from {{ this }}"
    for name, hours, config in [
        ("pass", 0, {"freshness": limits, "loaded_at_query": query}),
        ("warn", 2, {"freshness": limits, "loaded_at_query": query}),
        ("fail", 25, {"freshness": limits, "loaded_at_field": "at"}),
        ("error", 0, {"freshness": limits}),
        ("error_jinja", 0, {"freshness": limits, "loaded_at_query": "{{ newest(this) }}"}),
        ("built", 25, {"freshness": {"build_after": {"count": 1, "period": "hour"}}}),
    ]:
        project.model(name, f"select now() - interval '{hours} hours' as at", config=config)
    found = {name.removeprefix("model_freshness_"): OURS[each.status] for name, each in project.results().items()}
    assert found == {"pass": "pass", "warn": "warn", "fail": "fail", "error": "error", "error_jinja": "error"}


def test_what_is_not_checked_or_not_stored_is_said_under_a_tag_filter_too(project):
    project.model("first", "select 1 n")
    project.model("m", "select 1 n", tags=["nightly"])
    project.generic("left_out", "not_null", "first", column_name="n")
    project.generic("stored", "not_null", keys={"config": {"store_failures": True}}, column_name="n")
    project.content["unit_tests"] = {
        "a": {"name": "adds", "model": "m"},
        "b": {"name": "tagged", "depends_on": {"nodes": ["first"]}, "config": {"tags": "nightly"}},
        "c": {"name": "disabled", "model": "m", "config": {"enabled": False}},
    }
    found = project.results(include_tags="nightly")
    assert {name: each.status for name, each in found.items()} == {
        "stored": "Passed",
        "adds": "Warned",
        "tagged": "Warned",
    }
    assert "store_failures is not followed" in found["stored"].message
    assert "Not checked: The manifest has no compiled SQL for its model" in found["adds"].message
    assert project.results(exclude_tags="unit_test").keys() == {"stored", "left_out"}


@pytest.mark.parametrize(
    "mark",
    [
        {"columns": {"word": {"name": "word", "tags": ["PII:do-not-share"]}}},
        {"columns": {"WORD": {"name": "WORD", "config": {"meta": {"governance": {"containsPII": True}}}}}},
        {"columns": {"word": {"name": "word", "policy_tags": ["projects/p/taxonomies/1/policyTags/2"]}}},
        {"columns": {"word.inner": {"name": "word.inner", "meta": {"sensitive": "yes"}}}},
        {"meta": {"pii_columns": ["word"]}},
    ],
)
def test_a_marked_column_is_masked_in_all_later_models(project, mark):
    row = "select null::int id, 'plumtree' word, 'Lyon' city"
    project.model("first", row, **mark)
    project.model("e", "", ["first"], relation_name=None, config={"materialized": "ephemeral"})
    project.model("m", row, ["e"])
    project.model("alike", "select null::int id, 'Lyon' ward", ["m"])
    project.model("apart", "select 2 id, 'pear' word, 'Lyon' city, 'plumtree2' refers")
    project.generic("later", "not_null", column_name="id")
    project.generic("own", "accepted_values", column_name="word", values=["a"])
    project.generic("lacks_it", "not_null", "alike", column_name="id")
    project.generic("compared", "dbt_utils.equality", "apart", compare_model="ref('m')", exclude_columns=["refers"])
    project.generic("refers", "relationships", "apart", column_name="refers", to="ref('m')", field="word")
    project.singular("joined", "select upper(m.word) as other, m.city from apart, m", ["apart", "m"])
    project.singular("no_table", "with __dbt__cte__e as (table first) select * from __dbt__cte__e", ["e"])
    found = project.results()
    for each in (*found.values(), *results(converted(project.path)).values()):
        assert each.status == "Failed" and "plumtree" not in each.model_dump_json().lower(), each.message
    assert all("Lyon" in found[name].message for name in ("later", "lacks_it", "compared", "joined", "no_table"))


def test_a_model_that_is_marked_as_a_whole_shows_no_rows(project):
    project.model("m", "select null::int id, 'plumtree' word", meta={"contains_pii": True})
    project.model("open", "select null::int id, 'pear' word", meta={"contains_pii": False})
    project.generic("marked", "not_null", column_name="id")
    project.generic("open_one", "not_null", "open", column_name="id")
    marked, open_one = project.results().values()
    assert (marked.status, "plumtree" in marked.message, "pear" in open_one.message) == ("Failed", False, True)


def test_text_is_no_placeholder_in_the_converted_suite(project, monkeypatch):
    monkeypatch.setenv("my_var", "x")
    project.model("m", "select '%my_var%' s")
    project.singular("t", "select * from m where s = '%my_var%'", description="About %my_var%")
    project.generic("listed", "accepted_values", column_name="s", values=["%my_var%"])
    assert [each.status for each in project.results().values()] == ["Failed", "Passed"]


def test_a_failure_knows_the_tested_tables_before_it_and_the_exposures_after_it(project):
    for name, price, parents in [("raw", 1, []), ("staged", "null", ["raw"]), ("mart", "null", ["untested"])]:
        project.model(name, f"select {price}::int as price", parents)
        project.generic(f"not_null_{name}", "not_null", name, column_name="price")
    project.model("untested", "", ["staged"])
    project.content["exposures"] = {"e": {"name": "board", "label": "Board, pack", "depends_on": {"nodes": ["mart"]}}}
    (origin,) = origins_of(list(project.results().values()))
    names = [origin.table, *origin.downstream, *origin.passing_sources]
    assert [name.rpartition(".")[2] for name in names] == ["staged", "mart", "raw"]
    assert origin.exposures == ["Board, pack"]
