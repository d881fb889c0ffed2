import pytest

from cat_airflow.engines.registry import built_in
from cat_airflow.reading.statement import Statement
from cat_airflow.spec.errors import CatTestError


def statement(engine, sql):
    return Statement(sql, built_in()[engine].source.syntax)


@pytest.mark.parametrize(
    ("sql", "order"),
    [
        ("select id, v from t order by id", {0: (0, False)}),
        ("select id, v from t ORDER BY 2 desc nulls last, 1 limit 5;", {1: (0, True), 0: (1, False)}),
        ("select t.no as id, v from t order by t.no", {0: (0, False)}),
        ('select * from t order by "id" -- by v', {0: (0, False)}),
        ("select id, v from t", {}),
        ("select id, v from (select * from t order by id) s", {}),
        ("select id, row_number() over (order by id) v from t", {}),
        ("select id, v from t order by -id", {}),
        ("select id, v from t order by abs(id), v", {}),
        ("select id, v from t order by id + v", {}),
        ("select a.id, a.v from a, b order by b.id", {}),
        ("select id, 'order by id' v from t /* order by id */", {}),
    ],
)
def test_only_a_plain_order_by_is_trusted(sql, order):
    assert Statement(sql).order(["id", "v"]) == order


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        ("postgres", "select ';drop', $x$;drop$x$, E'\\';drop' /* /* nested */ ;drop */ -- ;drop\n"),
        ("postgres", "select '\\', ';drop'"),
        ("mysql", "select '\\';drop', `;drop` # ;drop\n"),
        ("sqlite", "select 1 as [it's;drop] /* logs/*.csv */"),
        ("duckdb", "select {'a': ';drop'}, $$;drop$$"),
    ],
)
def test_a_semicolon_in_text_ends_nothing(engine, sql):
    alone = statement(engine, f"{sql};")
    alone.refuse_writing(single=True)
    assert (alone.sql, alone.is_select) == (sql, True)
    with pytest.raises(CatTestError, match="more than one statement"):
        statement(engine, f"{sql}; select 2").refuse_writing(single=True)


@pytest.mark.parametrize(
    ("engine", "sql", "verb"),
    [
        ("postgres", "with a as (select 1), b (c) as (values (1)) delete from t", "DELETE"),
        ("postgres", "select * into copy from t", "SELECT … INTO"),
        ("mysql", "select 1 into outfile 'rows.txt'", "SELECT … INTO"),
        ("mysql", "/*!50000 delete from t */", "DELETE"),
        ("mysql", "set statement tx_read_only = 0 for delete from t", "DELETE"),
        ("duckdb", "explain analyze copy t to 'rows.csv'", "COPY"),
        ("postgres", "explain delete from t", None),
        ("postgres", "explain analyze select * from t for update", None),
        ("postgres", "with update as (select replace(a, 'b', 'c') from t) select * from update", None),
        ("sqlite", "select 1 /* never closed", None),
    ],
)
def test_what_writes_is_refused(engine, sql, verb):
    try:
        statement(engine, sql).refuse_writing(single=True)
    except CatTestError as error:
        assert f"does not run {verb}." in str(error)
    else:
        assert verb is None


@pytest.mark.parametrize(
    ("engine", "sql", "rest"),
    [
        ("postgres", "select * from t order by 1", "select * from t "),
        ("postgres", "select * from t order by 1 limit 3", None),
        ("postgres", "select distinct on (a) * from t order by a, b", None),
        ("postgres", "select * from t order by a <-> %s", None),
        ("sqlite", "select * from t order by 1 /* logs/*.csv */ limit 5 /* five */", None),
        ("mysql", "select * from t order by 1 /*! limit 5 */", None),
    ],
)
def test_an_order_that_picks_rows_is_kept(engine, sql, rest):
    assert statement(engine, sql).unordered.sql == (rest or sql)


@pytest.mark.parametrize(
    ("sql", "varies"),
    [
        ("select * from t tablesample system (1)", True),
        ("select * from t where random() < 0.1", True),
        ("select * from t order by day limit 10", True),
        ("select * from (select * from t limit 10) s", True),
        ("select *, (select v from u order by id limit 1) from t", False),
        ("select sample, random, 'rand()' from t", False),
    ],
)
def test_a_query_that_shows_that_it_may_vary(sql, varies):
    assert statement("postgres", sql).may_vary == varies
