import pytest

from cat_airflow.reading.statement import MYSQL, Statement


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


def test_a_semicolon_in_text_ends_nothing():
    Statement("select ';drop', $x$;drop$x$, E'\\';drop' -- ;drop").refuse_writing(single=True)
    Statement("select '\\';drop' # ;drop", MYSQL).refuse_writing(single=True)


@pytest.mark.parametrize(
    ("sql", "kept"),
    [("select * from t order by 1", False), ("select * from t order by 1 limit 3", True)],
)
def test_an_order_that_picks_rows_is_kept(sql, kept):
    assert ("order by" in Statement(sql).unordered) == kept
