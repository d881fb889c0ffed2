"""Given rows in a task."""

from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatTestOperator


def test_a_cell_is_a_template_and_never_the_name_of_one(tmp_path):
    (tmp_path / "rows.sql").write_text("select 1 as n")
    with DAG("given", start_date=datetime(2025, 1, 1, tzinfo=UTC), schedule=None, template_searchpath=str(tmp_path)):
        rows = [{"file": "a.sql", "day": "{{ ds }}"}]
        task = CatTestOperator(
            task_id="t", conn_id="any", query="select 1", given={"a": rows, "b": "rows.sql"}, expected_rows=rows
        )
    task.render_template_fields({"ds": "2031-03-04"})
    assert task.expected_rows == [{"file": "a.sql", "day": "2031-03-04"}]
    assert task.given == {"a": task.expected_rows, "b": "select 1 as n"}
