"""With a history, a failing test counts past its sample."""

import pytest

from tests.support.nights import night


def numbers(count, cells="id", where="1"):
    series = f"with recursive n(id) as (select 1 union all select id + 1 from n where id < {count})"
    return f"{series} select {cells} from n where {where} order by id"


def result_of(**arguments):
    return night(1, **arguments, on_failure_callback=lambda context: None).result


@pytest.fixture
def history(connect, tmp_path, sqlite):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))


@pytest.mark.parametrize(
    ("rows", "words"), [(80, "exactly 80"), (100_000, "exactly 100000"), (100_001, "at least 100000")]
)
def test_rows_that_should_not_exist_are_counted_to_the_limit(history, rows, words):
    result = result_of(expectation="set is empty", query=numbers(rows))
    assert result.summary == f"No row was expected, but {words} rows exist."
    assert len(result.sample.rows) == 1


def test_rows_that_a_containing_set_has_besides_are_no_offence(history):
    result = result_of(
        expectation="contains", key="id", first_query=numbers(9, where="id > 2"), second_query=numbers(5)
    )
    assert result.sizes == {"rows only in the second set": 2}


def test_a_comparison_keeps_its_causes_at_the_limit(history, monkeypatch):
    monkeypatch.setattr("cat_airflow.spec.query_test.MOST_COUNTED", 100)
    sets = {"first_query": numbers(150_000, "id, 0 as a"), "second_query": numbers(150_000, "id, 1 as a", "id <> 3")}
    result = result_of(expectation="sets match", key="id", **sets)
    changed = result.differences - 1
    assert 100 <= result.differences < 150_000
    assert result.sizes == {"rows changed in a": changed, "rows only in the first set": 1}
    assert (result.complete, result.totals) == (False, None)
    assert f"Of the differences found: {changed} changed, 1 only in the first, 0 only in the second." in result.message
    assert "The scan was not complete." in result.message
