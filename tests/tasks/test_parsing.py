"""What happens when a DAG file is read. No Airflow needs to run."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from airflow import DAG

from cat_airflow import CatPartitionedTest, CatTaskGroup, CatTestOperator, CatTestSensor, Result
from cat_airflow.tasks.compat import Asset
from cat_airflow.tasks.suite_tasks import Reported
from cat_airflow.tasks.triggers import CatTestTrigger
from tests.support import ROOT
from tests.support.manifests import manifest

GOOD = {"task_id": "copied", "expectation": "sets match", "conn_id": "a", "query": "x", "second_query": "y"}


@pytest.fixture(autouse=True)
def dag():
    with DAG("parsing", start_date=datetime(2025, 1, 1, tzinfo=UTC), schedule=None) as dag:
        yield dag


@pytest.mark.parametrize("make", [CatTestOperator, CatTestSensor, CatTestOperator.partial])
@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        ({"expectation": "set matches"}, "expectation: 'set matches' is not known. Did you mean 'sets match'?"),
        ({"maximum_errors_logged": -1}, "maximum_errors_logged: must be greater than or equal to 0"),
        ({"sortdata": True}, "sortdata: there is no such option. Did you mean 'sort_data'?"),
    ],
)
def test_a_bad_option_fails_the_parse(make, mistake, says):
    with pytest.raises(ValueError) as raised:
        make(**{**GOOD, **mistake})
    assert str(raised.value).startswith(f"Task 'copied': {says}")


def test_a_missing_second_query_fails_the_parse():
    with pytest.raises(ValueError, match="Task 'copied': second_query: is missing"):
        CatTestOperator(**{**GOOD, "second_query": None})


def test_partitions_need_a_key():
    with pytest.raises(ValueError, match="Task group 'split': partitions: needs a test of two sets, with a key"):
        CatPartitionedTest("split", partitions=2, expectation="sets match", conn_id="a", query="x", second_query="y")


def test_queries_are_rendered_as_sql():
    task = CatTestOperator(**GOOD)
    assert {task.template_fields_renderers[name] for name in task.template_fields if "query" in name} == {"sql"}


def test_a_trigger_backs_off_up_to_max_wait():
    trigger = CatTestTrigger({}, None, 0, poke_interval=10, exponential_backoff=True, max_wait=100, silent_fail=False)
    assert 5 <= trigger.pause(1) <= 10 <= trigger.pause(2) <= 20 <= trigger.pause(3) <= 40
    assert trigger.pause(9999) == 100


@pytest.mark.slow
@pytest.mark.airflow3
def test_parsing_imports_no_driver():
    script = (
        "import runpy, sys, airflow.sdk; before = set(sys.modules)\n"
        "for path in sys.argv[1:]: runpy.run_path(path)\n"
        "print(*{name.partition('.')[0] for name in sys.modules.keys() - before})"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *(ROOT / "dags").glob("*.py")], text=True)
    imported = set(output.splitlines()[-1].split())
    assert "cat_airflow" in imported
    assert not imported & {"duckdb", "pyarrow", "psycopg", "psycopg2", "MySQLdb", "openpyxl", "pandas", "numpy"}
    assert "sqlglot" not in imported


@pytest.fixture
def group_of(tmp_path, dag):
    def group_of(tests, **arguments):
        defaults = {"Data source": "a", "Query": "select 1", "Expectation": "set is empty"}
        (tmp_path / "suite.cat.yaml").write_text(json.dumps({"Defaults": defaults, "Tests": tests}, ensure_ascii=False))
        group = CatTaskGroup(f"g{len(dag.task_group.children)}", path=tmp_path, **arguments)
        tasks = [task for task in dag.tasks if task.task_id.startswith(f"{group.group_id}.")]
        return {task.task_id.partition(".")[2]: task for task in tasks if hasattr(task, "test_name")}

    return group_of


def test_task_ids_are_valid_unique_and_stable(group_of):
    names = ["a b", "a_b", "A b", "Žluťoučký", "注文", "客", "🌳", "x" * 300, "x" * 301, "a b", "a b", "suite-report"]
    tests = [{"Name": name, "Suite": suite} for name in names for suite in ("", "Ünï", "注文", "a b")]
    before = group_of(tests)
    assert len(before) == len(tests)
    assert all(len(task_id) < 200 and task_id.isascii() for task_id in before)
    assert {task.task_display_name for task in before.values()} == set(names)

    after = group_of([{"Name": "a  b"}, {"Name": "new", "Suite": "a b"}, *tests, {"Name": "a b"}])
    assert {task_id: after[task_id].test_name for task_id in before} == {
        task_id: task.test_name for task_id, task in before.items()
    }


def test_properties_and_arguments_reach_the_task(group_of):
    test = {"Name": "one", "Description": "See notes.md", "Timeout": 90, "Maximum errors logged": 7}
    (task,) = group_of([test], pool="db", on_failure_callback=print, maximum_errors_logged=3, pushdown=True).values()
    assert (task.doc_md.strip(), task.execution_timeout, task.pool) == ("See notes.md", timedelta(seconds=90), "db")
    assert task.on_failure_callback in (print, [print])
    assert (int(task.maximum_errors_logged), task.pushdown) == (7, True)


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"include_tags": "NIGHTLY"}, ["orders", "refunds"]),
        ({"include_tags": ["nightly"], "exclude_tags": ["slow"]}, ["orders"]),
        ({"name_pattern": "re*ds"}, ["refunds"]),
    ],
)
def test_filters(group_of, filters, names):
    tests = [{"Name": "orders", "Tags": "nightly"}, {"Name": "refunds", "Tags": "nightly; slow"}, {"Name": "stock"}]
    assert [task.test_name for task in group_of(tests, **filters).values()] == names


def test_a_filter_that_selects_nothing_fails_the_parse(group_of):
    with pytest.raises(ValueError, match=r"selects no test\. No test has the tag 'nitely'\. Did you mean 'nightly'"):
        group_of([{"Name": "orders", "Tags": "nightly"}], include_tags="nitely")


def test_ordered_tests_make_dependencies_in_step_with_their_number(group_of, dag):
    tasks = group_of([{"Name": f"t{at}", "Suite": f"s{at % 3}", "Order": at % 2} for at in range(300)])
    assert sum(len(task.upstream_task_ids) for task in dag.tasks) < 4 * 300
    by_name = {task.task_display_name: task for task in tasks.values()}
    earlier = {task.task_display_name for task in by_name["t3"].get_flat_relatives(upstream=True)}
    assert {f"t{at}" for at in range(0, 300, 6)} == earlier & by_name.keys()


def test_an_option_without_effect_is_named_unless_it_is_a_default(caplog, capsys):
    empty = {"expectation": "set is empty", "conn_id": "a", "query": "x"}
    own = CatTestOperator(task_id="own", tolerance=2, **empty)
    inherited = CatTestOperator(task_id="inherited", default_args={"tolerance": 2, "key": "id"}, **empty)
    assert (own.tolerance, inherited.tolerance, inherited.key) == (2, None, "id")
    logged = caplog.text + "".join(capsys.readouterr())
    assert "Task 'own': Tolerance (tolerance) has no effect" in logged
    assert "'inherited'" not in logged


def test_only_the_verdict_of_partitions_has_the_outlets(dag):
    options = {name: value for name, value in GOOD.items() if name != "task_id"}
    CatPartitionedTest("split", partitions=2, key="id", default_args={"outlets": [Asset("checked")]}, **options)
    assert [task.task_id for task in dag.tasks if task.outlets] == ["split.verdict"]


@pytest.mark.parametrize("query", ["select '{{1,2},{3,4}}'", "{{" + "(" * 400])
def test_braces_as_data_are_told_about_raw(query):
    with pytest.raises(RuntimeError, match=r"between \{% raw %\} and"):
        CatTestOperator(**GOOD).render_template(query, {})


def test_a_manifest_has_a_task_for_each_model_and_a_contract_for_each_object(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest(models=2)))
    objects = [{"name": name, "properties": [{"name": "id", "required": True}]} for name in ("orders", "lines")]
    head = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "shop", "version": "1.0.0"}
    (tmp_path / "shop.odcs.yaml").write_text(json.dumps(head | {"schema": objects}))
    for file, names in (("manifest.json", ["m0", "m1"]), ("shop.odcs.yaml", ["orders", "lines"])):
        group = CatTaskGroup(names[0], path=tmp_path / file)
        assert [task.task_display_name for task in group.children.values()] == names


def test_a_group_s_output_is_one_report_of_all_its_files(tmp_path, dag, monkeypatch):
    for name in "ab":
        (tmp_path / f"{name}.cat.yaml").write_text(f"Tests: [{{Name: {name}, Data source: x, Query: q, Wait: true}}]")
    CatTaskGroup("g", path=tmp_path, output=tmp_path / "report.json")
    monkeypatch.setattr(Reported, "results", lambda test, _: [Result(verdict="Passed", name=test.title)])
    ti = SimpleNamespace(map_index=-1, try_number=1)
    context = {"run_id": "run", "ti": ti, "dag_run": SimpleNamespace(run_type="manual")}
    dag.get_task("g.suite-report").execute(context | {"logical_date": datetime(2025, 1, 1, tzinfo=UTC)})
    assert [each["name"] for each in json.loads((tmp_path / "report.json").read_bytes())["results"]] == ["a", "b"]
    with pytest.raises(ValueError, match="output: must end in"):
        CatTaskGroup("h", path=tmp_path, output="report.pdf")
