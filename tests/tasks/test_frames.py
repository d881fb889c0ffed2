"""``run_checks`` and ``require``."""

import tempfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import pyarrow as pa
import pytest
from airflow import DAG

from cat_airflow import CatNotifier, require, run_checks, run_test
from cat_airflow.tasks import functions
from cat_airflow.tasks.compat import AirflowFailException, BaseOperator
from tests.support import eventually
from tests.support.site import serving, signed_in

COLUMNS = {
    "id": [1, 2, 2],
    "total": [Decimal("1.50"), None, Decimal("-2.00")],
    "status": ["paid", "open", "Paid"],
    "day": [date(2031, 3, 1), date(2031, 3, 2), date(2031, 3, 4)],
}
CHECKS = [
    {"unique": "id"},
    {"not_null": ["id", "t*"]},
    {"between": {"total": [0, None]}},
    {"accepted_values": {"status": ["paid", "open"]}},
    {"pattern": {"status": "[A-Za-z]+"}},
    {"no_gaps": "day"},
    {"measure": {"of": "sum(total)", "equals": -0.5}},
    {"row_count": 3},
]
VERDICTS = ["Failed", "Passed", "Failed", "Failed", "Failed", "Passed", "Failed", "Passed", "Passed"]


def frame_of(library):
    if library in ("table", "stream"):
        return pa.table(COLUMNS) if library == "table" else pa.table(COLUMNS).to_reader(1)
    return pytest.importorskip(library).DataFrame(COLUMNS)


@pytest.mark.parametrize("library", ["pandas", "polars", "table", "stream"])
def test_a_frame_has_the_results_of_a_table_with_its_rows(library, duckdb, monkeypatch):
    rows = ["1, 1.5, 'paid', '2031-03-01'", "2, null, 'open', '2031-03-02'", "2, -2, 'Paid', '2031-03-04'"]
    table = duckdb.table("id bigint, total decimal(3, 2), status text, day date", rows)
    of_the_table = run_checks(CHECKS, conn_id="duckdb", table=table, name="data")
    if library != "stream":  # That gives its rows only once, so they are kept.
        monkeypatch.setattr(tempfile, "tempdir", "/nowhere")
    results = run_checks(CHECKS, data=frame_of(library))
    assert [each.verdict for each in results] == VERDICTS
    assert [(each.name, each.summary) for each in results] == [(each.name, each.summary) for each in of_the_table]


def test_a_file_and_the_options_of_a_table(tmp_path):
    (tmp_path / "a.csv").write_text("id,email\n1,a@example.com\n1,b@example.com\n2,\n")
    checks = [{"unique": "id"}, {"not_null": "email"}]
    unique, filled = run_checks(checks, file=tmp_path / "a.csv", where="id = 1", key="email", mask_columns="email")
    assert (unique.verdict, filled.verdict) == ("Failed", "Passed") and "example.com" not in unique.message


@pytest.mark.parametrize(("name", "content"), [("a.csv", "id,ID\n1,1\n2,\n"), ("a.jsonl", '{"id": 1, "ID": null}\n')])
def test_a_file_s_column_is_not_taken_for_its_namesake(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    results = run_checks([{"not_null": ["id", "ID", "ID_1"]}], file=tmp_path / name)
    assert [each.verdict for each in results] == ["Passed", "Error", "Failed"]


def test_a_frame_refers_to_a_table(sqlite):
    check = {"references": {"columns": "id", "table": sqlite.table("id integer", ["1"]), "conn_id": "sqlite"}}
    (result,) = run_checks([check], data=frame_of("table"))
    assert (result.verdict, result.differences) == ("Failed", 2)


def test_a_column_is_not_taken_for_its_twin_in_another_case():
    (result,) = run_checks([{"not_null": "ID"}], data=pa.table({"id": [1], "ID": pa.array([None], pa.int8())}))
    assert result.verdict == "Error" and "'id' and 'ID' are one name in SQL" in result.message


def test_an_index_that_is_also_a_column_and_half_floats():
    frame = pytest.importorskip("pandas").DataFrame({"id": [1, 1], "share": [0.5, 2]}).astype({"share": "float16"})
    results = run_checks([{"unique": "id"}, {"between": {"share": [0, 1]}}], data=frame.set_index("id", drop=False))
    assert [each.differences for each in results] == [2, 1]


def test_a_lazy_frame_says_what_to_do():
    (result,) = run_checks([{"unique": "id"}], data=pytest.importorskip("polars").LazyFrame({"id": [1]}))
    assert result.verdict == "Error" and "Call its collect() first." in result.message


def test_periods_are_their_text():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"month": pandas.PeriodIndex(["2031-01", None, "2031-03"], freq="M")})
    results = run_checks([{"not_null": "month"}, {"accepted_values": {"month": ["2031-01", "2031-03"]}}], data=frame)
    assert [each.differences for each in results] == [1, 0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "needs one of"),
        ({"data": pa.table(COLUMNS), "file": "a.csv"}, "needs one of"),
        ({"data": pa.table(COLUMNS), "conn_id": "sqlite"}, "needs a Table"),
        ({"data": pa.table(COLUMNS), "wher": "a"}, "Did you mean"),
    ],
)
def test_mistakes(options, words):
    with pytest.raises(ValueError, match=words):
        run_checks([{"unique": "id"}], **options)


def test_require_with_no_task():
    frame = frame_of("table")
    require(run_checks([{"not_null": "id"}, {"unique": "id", "severity": "warn"}], data=frame))
    require(run_test(expectation="set is not empty", data=frame))
    with pytest.raises(AirflowFailException, match="1 of 3 rows"):
        require(run_checks([{"not_null": ["id", "total"]}], data=frame))
    with pytest.raises(AirflowFailException, match="not a pandas"):
        require(run_checks([{"not_null": "id"}], data=[1]))
    with pytest.raises(ValueError, match="nothing was tested"):
        require([])


def test_with_a_history_a_task_alerts_of_changes_alone(connect, tmp_path, monkeypatch):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    subjects = []
    notifier = CatNotifier(also=[lambda context: subjects.append(context["cat_subject"])])
    for night, totals in enumerate([[1], [None], [None], [1]]):
        with DAG("nights", start_date=datetime(2025, 1, 1, tzinfo=UTC), schedule=None):
            task = BaseOperator(task_id="load", on_failure_callback=notifier)
        ti = SimpleNamespace(dag_id="nights", task_id="load", run_id=f"r{night}", map_index=-1, try_number=1)
        ti.xcom_push = lambda key, value: None
        context = {"task": task, "ti": ti, "logical_date": datetime(2025, 1, 1, tzinfo=UTC) + timedelta(night)}
        monkeypatch.setattr(functions, "get_current_context", lambda context=context: context)
        try:
            require(run_checks([{"not_null": "total"}], data=pa.table({"total": pa.array(totals, pa.int8())})))
        except AirflowFailException as error:
            notifier.notify(context | {"exception": error})
    assert [subject.split(":")[0] for subject in subjects] == ["Failed (new)", "Recovered"], subjects


@pytest.fixture(scope="module")
def ran(airflow):
    assert airflow.run("frames") == "failed"
    return airflow


def test_inside_of_a_real_task(ran):
    assert ran.states("frames") == {"good": "success", "bad": "failed"} and ran.tries("frames", "bad") == [1]
    assert "1 of 2 rows (50%) has no total" in ran.log("frames", "bad")
    (mail,) = eventually(lambda: [mail for mail in ran.mail if mail["To"] == "frames@example.com"])
    assert "2 passed, 1 failed" in mail["Subject"]
    assert "1 of 2 rows (50%) has no total" in mail.get_body(["plain"]).get_content()


@pytest.mark.airflow3
def test_on_the_page(ran, tmp_path):
    with serving(ran, tmp_path) as site, signed_in(site, "analyst") as client:
        tests = eventually(lambda: client.get("api/tests", params={"dag": "frames"}).json()["tests"])
    assert sorted((test["task_id"], test["name"], test["verdict"]) for test in tests) == [
        (task_id, name, "Failed" if (task_id, name[0]) == ("bad", "p") else "Passed")
        for task_id in ("bad", "good")
        for name in ("dated", "loaded: id is unique", "priced: total is not null")
    ]
