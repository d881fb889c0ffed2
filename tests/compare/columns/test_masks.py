"""A mask follows its column through a query."""

import pytest

from cat_airflow import run_suite, run_test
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


def test_one_star_under_another_could_bring_it_under_any_name(postgres, people):
    others = postgres.table("id int, note text, ssn text", [])
    assert set(shown(people, f"select * from {others} union all select * from people")) == {"***"}
    same = "select * from people where id = 1 union all select * from people where id = 2"
    assert shown(people, same) == ["1", "***", "Oslo"]


@pytest.mark.parametrize(
    "cell",
    ["doc", "doc::text", "doc -> 'who'", "doc -> 'who' ->> 'ssn'", "doc #>> '{who,ssn}'", "upper(doc #>> '{who,ssn}')"],
)
def test_a_key_inside_json_is_masked_like_a_column(postgres, tmp_path, cell):
    table = postgres.table("ssn text, doc jsonb", ["""'', '{"who": {"ssn": "marker"}, "city": "Oslo"}'"""])
    query, path = f"select doc ->> 'city' as city, {cell} as x, ssn from people", tmp_path / "all.csv"
    assert shown(table, query, differences_path=str(path)) == ["Oslo", "***", "***"]
    assert "marker" not in path.read_text().lower()


def test_a_masked_value_of_the_metadata_is_masked_as_a_literal(sqlite, suite):
    path = suite("""
        Defaults: {Data source: sqlite, Expectation: set is empty, Mask columns: ssn}
        Queries: [{Name: who, Data source: sqlite, Query: "select 'marker' as ssn, 'Oslo' as city"}]
        Tests:
          - Name: t
            Metadata: who
            Query: select '%CITY%' as a, '%SSN%' as b, substr('%SSN%', 2) as c, :bound as d
            Parameters: {bound: '%SSN%'}
        """)
    (result,) = run_suite(path)
    assert result.sample.rows[0].cells == ["Oslo", "***", "***", "***"]


@pytest.mark.parametrize("hiding", [{"mask_columns": 2}, {"maximum_errors_logged": 0, "log_number_of_errors": True}])
def test_the_first_row_of_a_file_without_a_header_is_not_shown_as_names(tmp_path, hiding):
    for name, city in (("a", "Lyon"), ("b", "Nice")):
        (tmp_path / f"{name}.csv").write_text(f"Oslo,marker\n{city},x{name}\n")
    files = {"first_file": tmp_path / "a.csv", "second_file": tmp_path / "b.csv"}
    result = run_test(expectation="sets match", **files, **hiding)
    assert (result.verdict, "marker" in str(result)) == ("Failed", False)
