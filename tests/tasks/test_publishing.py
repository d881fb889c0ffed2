"""CatPublishOperator as a task: its arguments, its message, the history, and what a real Airflow makes of it."""

import json
from datetime import UTC, date, datetime

import pytest
from airflow import DAG

from cat_airflow import CatPublishOperator
from cat_airflow.history.connection import require_history
from cat_airflow.history.records import Acceptance, sizes_to_accept
from cat_airflow.spec.errors import CatTestError
from cat_airflow.tasks.compat import AirflowFailException
from tests.support import eventually
from tests.support.nights import task_of_night

COLUMNS = "id int primary key, total int, email text"


@pytest.fixture
def tables(sqlite):
    staged = sqlite.table(COLUMNS, ["1, 5, 'a@example.com'", "2, null, 'b@example.com'"])
    return {"staged": staged, "table": sqlite.table(COLUMNS, ["1, 4, 'a@example.com'", "3, 1, 'c@example.com'"])}


def run(night=0, **arguments):
    """Return the task, and what it raised."""
    task, context = task_of_night(night, CatPublishOperator, **arguments)
    try:
        task.execute(context)
    except (AirflowFailException, CatTestError) as error:
        return task, error
    return task, None


def accept(result):
    sizes, now = sizes_to_accept(result, result.differences), datetime.now(UTC)
    acceptance = Acceptance(
        result.test_id, result.test_id, date.max, result.differences, "me", "known", now, sizes=sizes
    )
    require_history().accept(result.test_id, acceptance._replace(faults="\n".join(result.faults)))


@pytest.fixture
def history(connect, tmp_path):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))


def test_a_failure_is_final_says_so_first_and_is_published_once_it_is_accepted(sqlite, tables, history):
    arguments = {**tables, "checks": [{"not_null": "total"}], "mask_columns": "email"}
    task, error = run(**arguments)
    table = tables["table"]
    assert type(error) is AirflowFailException and "example.com" not in str(error) and "│NULL " in str(error)
    assert str(error).startswith(f"Nothing was published to {table}. 1 check did not pass: {table}: total is not null.")
    assert "It would have left 1 row added, 1 changed, 1 removed and 0 rejected." in str(error)

    accept(task.results[0])  # That of the publish itself is not enough.
    assert type(run(**arguments)[1]) is AirflowFailException
    accept(task.results[1])
    task, error = run(**arguments)
    assert error is None and [result.status for result in task.results] == ["Passed", "Accepted"]
    assert task.result.message.startswith(f"Published to {table}: 1 row added, 1 changed, 1 removed and 0 rejected.")
    assert sqlite.execute(f"select id from {table} order by id") == [(1,), (2,)]
    assert {each.name for each in require_history().tests(["changes"])} == {each.name for each in task.results}


def test_an_empty_load_is_published_only_once_that_is_accepted(sqlite, tables, history):
    arguments = {**tables, "staged": sqlite.table(COLUMNS, []), "checks": [{"unique": "id"}]}
    task, error = run(**arguments)
    assert "It would lose its 2 rows" in str(error)
    accept(task.results[0])
    assert run(**arguments)[1] is None and sqlite.execute(f"select * from {tables['table']}") == []


def test_a_missing_table_is_an_error_that_shows_how_to_make_it(sqlite, tables):
    arguments = {**tables, "table": "not_yet", "checks": [{"unique": "id"}]}
    _, error = run(**arguments)
    assert type(error) is CatTestError and str(error).startswith("Nothing was published to not_yet. There is no such")
    sqlite.execute(next(line for line in str(error).splitlines() if line.startswith("create table")))
    assert run(**arguments)[1] is None
    sqlite.execute("drop table not_yet")


SUITE = """
Tables:
  - {{Table: {table}, Data source: dwh, Mask columns: email, Checks: [Not null: total]}}
  - {{Table: another, Data source: dwh, Checks: [Not null: id]}}
"""
CONTRACT = """
apiVersion: v3.0.2
kind: DataContract
id: c
version: 1.0.0
status: active
schema:
  - name: {table}
    properties: [{{name: total, required: true}}, {{name: email, classification: pii}}]
"""
PATTERN = "Tables: [{{Table: 't_*', Data source: sqlite, Mask columns: email, Checks: [Not null: total]}}]"


@pytest.mark.parametrize(("name", "text"), [("s.cat.yaml", SUITE), ("c.odcs.yaml", CONTRACT), ("p.cat.yaml", PATTERN)])
def test_a_file_gives_its_table_s_checks_and_masks(sqlite, tables, suite, name, text):
    arguments = {**tables, "path": suite(text.format(**tables), name), "checks": [{"holds": "id < 2"}]}
    task, error = run(**arguments)
    assert [result.verdict for result in task.results].count("Failed") == 3, error
    assert "has no total" in str(error) and "example.com" not in str(error)
    sqlite.execute(f"delete from {tables['staged']} where id = 2")
    assert run(**arguments)[1] is None


def test_a_file_without_the_table_publishes_nothing(tables, suite):
    _, error = run(**tables, path=suite(SUITE.format(table="other")))
    assert str(error).startswith("Nothing was published.") and "has no checks for a table" in str(error)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"checks": []}, "give checks, or a path"),
        ({"mode": "append"}, "mode: "),
        ({"where": " "}, "where: must be a condition"),
        ({"allowed_rejects": "1%"}, "has no use without rejects_table"),
        ({"rejects_table": "r", "allowed_rejects": "many"}, "allowed_rejects: 'many' is not a count"),
        ({"table": "sales.*"}, "it publishes one table"),
        ({"dry_run": "false"}, "dry_run: must be True or False"),
        ({"checks": [{"changes": {}}]}, "Changes: "),
    ],
)
def test_a_mistake_is_refused_when_the_dag_is_parsed(arguments, words):
    given = {"conn_id": "c", "staged": "s", "table": "t", "checks": [{"unique": "id"}]} | arguments
    with DAG("d", schedule=None), pytest.raises(ValueError, match=words):
        CatPublishOperator(task_id="t", **given)


def test_a_where_that_renders_to_nothing_does_not_replace_all_rows(sqlite, tables):
    task, context = task_of_night(0, CatPublishOperator, **tables, checks=[{"unique": "id"}], where="{{ '' }}")
    task.render_template_fields(context)
    with pytest.raises(CatTestError, match="where: must be a condition"):
        task.execute(context)
    task, context = task_of_night(0, CatPublishOperator, **tables, checks=[{"unique": "id"}], where="{{ none }}")
    task.where = None  # As a DAG that renders native objects, or an XCom that is missing, leaves it
    with pytest.raises(CatTestError, match="where: must be a condition"):
        task.execute(context)


@pytest.mark.airflow3
def test_only_a_publish_that_wrote_sends_an_event_and_has_an_output(airflow, postgres):
    postgres.execute(
        *(f"create table {name}_mart (day date, n int)" for name in ("good", "bad", "dry", "slow")),
        "create view good_load as select date '2025-01-14' as day, 1 as n",
        "create view bad_load as select day, null::int as n from good_load",
        "create view slow_load as select day, n from good_load, pg_sleep(600)",
    )
    airflow.run("publishes")
    assert airflow.states("publishes") == {"good": "success", "dry": "success", "bad": "failed", "slow": "failed"}
    assert airflow.tries("publishes", "bad") == [1]
    assert airflow.query("select source_task_id from asset_event where source_dag_id = 'publishes'") == [("good",)]
    counts = [postgres.execute(f"select count(*) from {name}_mart")[0][0] for name in ("good", "bad", "dry", "slow")]
    assert counts == [1, 0, 0, 0] and not postgres.running("slow_load")
    assert "Published to good_mart: 1 row added" in airflow.log("publishes", "good")

    def tables(task_id):
        events = map(json.loads, (airflow.home / "lineage.jsonl").read_text().splitlines())
        ends = [
            each for each in events if (each["job"]["name"], each["eventType"]) == (f"publishes.{task_id}", "COMPLETE")
        ]
        return [
            [{table["name"].rpartition(".")[2] for table in each[side]} for side in ("inputs", "outputs")]
            for each in ends
        ]

    assert eventually(lambda: tables("good")) == [[{"good_mart", "good_load"}, {"good_mart"}]]
    assert eventually(lambda: tables("dry")) == [[{"dry_mart", "good_load"}, set()]]
    postgres.execute("drop view good_load cascade", "drop table good_mart, bad_mart, dry_mart, slow_mart")
