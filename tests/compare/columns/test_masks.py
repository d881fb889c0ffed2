"""A mask follows its column through a query."""

import pytest

from cat_airflow import run_test
from cat_airflow.compare.columns.masks import UnmatchedMaskError, require_matches
from cat_airflow.spec.privacy import Privacy


@pytest.fixture(scope="module")
def people(postgres):
    return postgres.table("id int, ssn text, city text", ["1, 'marker', 'Oslo'"])


def shown(people, query, masks="ssn", **options):
    options = {"conn_id": "postgres", "mask_columns": masks, "maximum_errors_logged": 9} | options
    result = run_test(expectation="set is empty", query=query.replace("people", people), **options)
    assert result.verdict == "Failed", result.message
    assert "marker" not in str(result).lower()
    return result.sample.rows[0].cells


@pytest.mark.parametrize(
    "query",
    [
        "select city, ssn as social from people",
        "select city, upper(ssn) from people",
        "select city, 'x' || p.\"ssn\" as label from people p where id = %(id)s",
        "with a as (select city, ssn as b from people), c as (select city, lower(b) as d from a) select * from c",
        "with a (x, y) as (select city, ssn from people) select x, y from a",
        "select * from (select city, ssn from people) t (a, b)",
        "select city, city as x from people union all select city, ssn from people",
        "select * from (select city, city as x from people union all select city, ssn from people) t",
        "select city, (select max(ssn) from people) as highest from people",
        "select city, to_json(p) as whole from people p where ssn <> ''",
        "select city, concat(p.*) as whole from people p where ssn <> ''",
        "select city, part from people, unnest(array[ssn]) as u(part)",
        "select city, lag(ssn, 0) over (order by id) as before from people",
    ],
)
def test_what_is_made_of_a_masked_column_is_masked(people, query):
    parameters = {"parameters": {"id": 1}} if "%(" in query else {}
    assert shown(people, query, **parameters) == ["Oslo", "***"]


def test_a_copy_hides_its_source_and_a_position_is_followed_too(people):
    assert shown(people, "select ssn, ssn as social, city from people", "social") == ["***", "***", "Oslo"]
    assert shown(people, "select *, upper(ssn) from people", 2) == ["1", "***", "Oslo", "***"]
    assert shown(people, "select upper(ssn) as a, * from people", "s*") == ["***", "1", "***", "Oslo"]


def test_counting_filtering_and_sorting_by_it_hide_nothing(people):
    query = "select count(ssn) over (), rank() over (order by ssn), city from people where ssn <> '' order by ssn"
    assert shown(people, query) == ["1", "1", "Oslo"]


def test_a_query_that_cannot_be_followed_shows_nothing(people, monkeypatch):
    monkeypatch.setattr("cat_airflow.compare.columns.lineage.parse", lambda statement: None)
    assert shown(people, "select city, upper(ssn) as u from people") == ["***", "***"]
    assert shown(people, "select * from people") == ["1", "***", "Oslo"]


def test_a_mask_that_matches_nothing_is_an_error(people):
    result = run_test(expectation="set is empty", conn_id="postgres", query=f"table {people}", mask_columns="snn")
    assert "mask_columns 'snn' matches no column. Did you mean 'ssn'?" in result.message


@pytest.mark.parametrize(
    "query",
    [
        "with t as (select id, max(ssn) from people group by 1) select * from t",
        "select * from (select id, upper(ssn) from people) t",
        "select t.lower from (select id, lower(city) from people union select id, ssn from people) t",
        "select p.id, v.* from people p cross join lateral (select lower(p.ssn)) v",
        "select * from people, unnest(array[ssn])",
        "select e.* from people p, jsonb_each_text(to_jsonb(p)) e where ssn <> ''",
    ],
)
def test_a_name_that_the_engine_makes_up_inside_the_query_could_be_any(people, query):
    assert set(shown(people, query)) == {"***"}


def test_other_values_without_a_name_hide_nothing(people):
    query = "select * from (select ssn, count(*), max(city) from people group by 1) t, generate_series(1, 1)"
    assert shown(people, query) == ["***", "1", "Oslo", "1"]


@pytest.mark.parametrize("cell", ["#2", "columns('ss.*')"])
def test_a_column_that_is_not_named_stays_masked(duckdb, cell):
    people = duckdb.table("id int, ssn text", ["1, 'marker'"])
    assert shown(people, f"select {cell} as x, ssn from people", conn_id="duckdb") == ["***", "***"]


@pytest.mark.parametrize("mask", ["snn", "sns", "people.ssn", "ssn; dob", "cty"])
def test_a_slip_in_an_inherited_mask_is_an_error(mask):
    with pytest.raises(UnmatchedMaskError):
        require_matches(Privacy(inherited_masks=[mask]), ["ssn", "city", "job"], 3)
    require_matches(Privacy(inherited_masks=["dob"]), ["ssn", "city", "job"], 3)
