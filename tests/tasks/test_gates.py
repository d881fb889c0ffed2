"""Where ``gates`` puts the tests of a manifest. No Airflow needs to run: a run is played on the DAG's graph."""

import json
import os
from datetime import UTC, datetime
from graphlib import TopologicalSorter
from random import Random
from types import SimpleNamespace

import pytest
from airflow import DAG

from cat_airflow import CatNotifier, CatTaskGroup, Result
from cat_airflow.spec.errors import HELD_BACK
from cat_airflow.tasks.compat import Asset, BaseOperator, TaskGroup
from cat_airflow.tasks.table_task import SuiteTable
from cat_airflow.tasks.upstream import Upstream
from tests.support import ROOT

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", 1))
FRESH = {"loaded_at_field": "at", "freshness": {"error_after": {"count": 1, "period": "day"}}}


def new_dag():
    return DAG("gated", start_date=datetime(2025, 1, 1, tzinfo=UTC), schedule=None)


@pytest.fixture
def dag():
    with new_dag() as dag:
        yield dag


class Project:
    """A manifest in which a node's id is its name."""

    def __init__(self, folder):
        self.path, self.nodes, self.unit_tests = folder / "manifest.json", {}, {}

    def node(self, name, *parents, kind="model", **keys):
        node = {"unique_id": name, "resource_type": kind, "name": name, "package_name": "shop"}
        self.nodes[name] = node | {"relation_name": f"public.{name}", "depends_on": {"nodes": parents}} | keys

    def test(self, name, *parents, **keys):
        sql = f"select 1 from {', '.join(f'public.{parent}' for parent in parents) or 'elsewhere'}"
        self.node(name, *parents, kind="test", compiled_code=sql, **keys)

    def group(self, gates, **arguments):
        metadata = {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "postgres"}
        self.path.write_text(json.dumps({"metadata": metadata, "nodes": self.nodes, "unit_tests": self.unit_tests}))
        return CatTaskGroup("tests", path=self.path, gates=gates, **arguments)

    def parents(self, name):
        return set(self.nodes[name]["depends_on"]["nodes"])

    def ancestors(self, name):
        return self.parents(name).union(*map(self.ancestors, self.parents(name)))


@pytest.fixture
def shop(tmp_path):
    project = Project(tmp_path)
    project.node("raw", kind="source", **FRESH)
    project.node("orders", "raw")
    project.node("customers")
    project.node("mart", "orders", "customers")
    project.test("of_raw", "raw")
    project.test("of_orders", "orders")
    project.test("of_both", "orders", "customers", tags=["slow"])
    project.test("of_orders_and_raw", "orders", "raw")
    project.test("of_mart", "mart")
    return project


def tasks_for(*names, **arguments):
    return {name: BaseOperator(task_id=name, **arguments) for name in names}


@pytest.mark.parametrize(("built", "held"), [(["raw", "orders", "mart"], "orders"), (["raw", "mart"], "mart")])
def test_unit_tests_come_before_their_model(dag, shop, built, held):
    shop.nodes["orders"]["compiled_code"] = "select 1 as n"
    shop.unit_tests["u"] = {"name": "adds", "model": "orders", "given": [], "expect": {"rows": [{"n": 1}]}}
    shop.group(tasks_for(*built))
    unit_test = by_name(dag)["adds"]
    assert unit_test.upstream_task_ids == {"raw"} and unit_test.downstream_task_ids & set(built) == {held}


def test_a_unit_test_does_not_take_its_model_s_task_id(dag, shop):
    shop.nodes["orders"]["compiled_code"] = "select 1 as n"
    shop.unit_tests["u"] = {"name": "orders", "model": "orders", "given": [], "expect": {"rows": [{"n": 1}]}}
    shop.group(None)
    assert isinstance(dag.get_task(min(each for each in dag.task_ids if each.startswith("tests.orders"))), SuiteTable)


def checks_of(task):
    if isinstance(task, SuiteTable):
        return [check.profile.name for check in task.draft.parts]
    return [task.origin["name"]] if getattr(task, "origin", None) else []


def by_name(dag):
    return {task.task_display_name: task for task in dag.tasks}


def tasks_in(member):
    return list(member) if isinstance(member, TaskGroup) else [member]


def assert_no_group_waits_for_itself(dag):
    """With each group taken as one task, as Airflow 3.4 takes it."""
    for group in [dag.task_group, *dag.task_group_dict.values()]:
        members = {key: tasks_in(each) for key, each in group.children.items()}
        member_of = {task.task_id: key for key, tasks in members.items() for task in tasks}
        before = {
            key: {member_of.get(task_id, key) for task in tasks for task_id in task.upstream_task_ids} - {key}
            for key, tasks in members.items()
        }
        TopologicalSorter(before).prepare()


def random_project(random, folder):
    project, names = Project(folder), []
    for number in range(random.randint(2, 12)):
        kind = random.choice(["source", "seed", "snapshot", "model", "model", "model"])
        keys = dict(FRESH) if kind == "source" and random.random() < 0.5 else {}
        if kind == "model" and random.random() < 0.25:
            keys["relation_name"] = None  # It is ephemeral.
        count = 0 if kind in ("source", "seed") else min(len(names), random.randint(1, 3))
        project.node(f"n{number}", *random.sample(names, count), kind=kind, **keys)
        names.append(f"n{number}")
    for number in range(random.randint(1, 12)):
        project.test(f"t{number}", *random.sample(names, min(len(names), random.choice([0, 1, 1, 1, 2, 2, 3]))))
    project.nodes = dict(random.sample(list(project.nodes.items()), len(project.nodes)))
    return project, names


def random_builders(random, names, build):
    """Some of the nodes get a task or a group, within folders that follow one another."""
    folders, gates = [build], {}
    for name in names:
        if random.random() < 0.3:
            folders = folders[: random.randint(1, len(folders))]
            folders.append(TaskGroup(f"from_{name}", parent_group=folders[-1]))
        if random.random() < 0.75 or (name == names[-1] and not gates):
            with folders[-1]:
                gates[name] = random_builder(random, name)
    return dict(random.sample(list(gates.items()), len(gates)))


def random_builder(random, name):
    if random.random() < 0.7:
        return BaseOperator(task_id=name)
    with TaskGroup(name) as group:
        BaseOperator(task_id="first") >> BaseOperator(task_id="last")
    return group


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_a_model_waits_for_exactly_the_tests_and_models_that_dbt_build_has_before_it(seed, tmp_path):
    """In dbt, a node waits for each test that reads some of its ancestors, and nothing but those."""
    random = Random(seed)
    for _ in range(15):
        project, names = random_project(random, tmp_path)
        tests = {name for name, node in project.nodes.items() if node["resource_type"] == "test"}
        fresh = {f"source_freshness_{name}": name for name, node in project.nodes.items() if "freshness" in node}
        with new_dag() as ungated:
            project.group(None)
        with new_dag() as dag:
            build = TaskGroup("build")
            gates = random_builders(random, names, build)
            group = project.group(gates)
            build >> group
        last_of = {gates[name].leaves[0].task_id: name for name in gates}

        def before(task, last_of=last_of):
            earlier = task.get_flat_relatives(upstream=True)
            models = {last_of[each.task_id] for each in earlier if each.task_id in last_of}
            return models, {check for each in earlier for check in checks_of(each)}

        for name, builder in gates.items():
            ancestors = project.ancestors(name)
            holding = {test for test in tests if project.parents(test) and project.parents(test) <= ancestors}
            assert before(builder.roots[0]) == (ancestors & gates.keys(), holding)
        placed = [(check, task) for task in dag.tasks for check in checks_of(task)]
        assert sorted(check for check, _ in placed) == sorted([*tests, *fresh])
        for check, task in placed:
            read = {fresh[check]} if check in fresh else project.ancestors(check)
            assert before(task)[0] == read & gates.keys()
        assert before(*group.leaves) == (gates.keys(), {*tests, *fresh})
        assert set(ungated.task_ids) <= set(dag.task_ids)
        assert_no_group_waits_for_itself(dag)


def test_a_table_s_tests_share_a_task_unless_they_run_at_another_time(shop, dag):
    shop.group(tasks_for("orders", "customers", "mart"))
    assert {name: checks_of(task) for name, task in by_name(dag).items() if checks_of(task)} == {
        "raw": ["of_raw"],
        "raw (freshness)": ["source_freshness_raw"],
        "orders": ["of_orders", "of_orders_and_raw"],
        "orders (with customers)": ["of_both"],
        "mart": ["of_mart"],
    }
    assert by_name(dag)["orders (with customers)"].task_id == "tests.orders_123e6b0f-with_customers_51a8fabb"


def test_a_mask_of_a_test_that_runs_at_another_time_still_holds_for_its_table(shop, dag):
    shop.nodes["customers"]["columns"] = {"email": {"name": "email", "tags": ["pii"]}}
    shop.group(tasks_for("orders", "customers", "mart"), exclude_tags="none")
    for check in by_name(dag)["orders"].draft.parts:
        assert "email" in str(check.check.shared_masks)


def test_a_filter_changes_no_id_and_what_it_leaves_out_holds_nothing_back(shop):
    ids = {}
    for name, arguments in {"all": {}, "slow": {"include_tags": "slow"}, "quick": {"exclude_tags": "slow"}}.items():
        with new_dag() as dag:
            shop.group(tasks_for("orders", "customers", "mart"), **arguments)
        ids[name] = {task.task_id: checks_of(task) for task in dag.tasks if checks_of(task)}
    assert list(ids["slow"].values()) == [["of_both"]]
    assert ids["slow"] | ids["quick"] == ids["all"]
    assert dag.get_task("mart").upstream_task_ids == {
        "orders",
        "customers",
        *(task_id for task_id, checks in ids["quick"].items() if "of_orders" in checks),
    }


@pytest.mark.parametrize("is_tied_first", [True, False])
@pytest.mark.parametrize("is_a_group", [True, False])
def test_a_source_is_tested_after_what_the_models_group_waits_for(shop, dag, is_tied_first, is_a_group):
    with TaskGroup("loading") as loading:
        load = BaseOperator(task_id="load")
    with TaskGroup("build") as build:
        gates = tasks_for("orders", "customers", "mart")
    first = loading if is_a_group else load
    if is_tied_first:
        first >> build
    shop.group(gates)
    if not is_tied_first:
        first >> build
    for name in ("raw", "raw (freshness)"):
        assert by_name(dag)[name].upstream_task_ids == {load.task_id}


def test_models_in_a_group_for_each_folder_get_their_tests_there(shop, dag):
    with TaskGroup("staging") as staging:
        gates = tasks_for("orders", "customers")
    with TaskGroup("marts"):
        gates |= tasks_for("mart")
    shop.group(gates, digest=CatNotifier(to="a@example.com"), outlets=[Asset("shop")])
    assert by_name(dag)["orders (with customers)"] in staging.children.values()
    assert_no_group_waits_for_itself(dag)
    tests = {task.task_id for task in dag.tasks if checks_of(task)}
    for ending in ("tests.suite-report", "tests.suite-outlets"):
        assert tests < dag.get_task(ending).get_flat_relative_ids(upstream=True)


def test_one_task_may_build_several_models_with_no_test_between_them(shop, dag):
    shop.node("report", "top")
    shop.node("top", "mart")
    staging, mart, rest = tasks_for("staging", "mart_run", "rest").values()
    shop.group({"orders": staging, "customers": staging, "mart": mart, "top": rest, "report": rest})
    assert rest.upstream_task_ids == {"mart_run", *(task.task_id for task in dag.tasks if "of_mart" in checks_of(task))}


@pytest.mark.parametrize(
    ("gates", "says"),
    [
        (lambda: tasks_for("model.order"), "gates: the manifest has no model, seed, snapshot or source 'model.order'"),
        (lambda: tasks_for("of_orders"), "has no model, seed, snapshot or source 'of_orders'"),
        (lambda: tasks_for("dbt_producer_watcher"), "'dbt_producer_watcher'. With Cosmos, choose TestBehavior.NONE"),
        (lambda: {"orders": "orders_run"}, "'orders' needs a task of this DAG"),
        (lambda: {"orders": TaskGroup("empty")}, "a group that already has its tasks"),
        (dict, "must map the ids of dbt's nodes to their tasks"),
        (lambda: dict.fromkeys(["orders", "mart"], BaseOperator(task_id="all")), "wait for itself: .*all >> tests"),
        (lambda: tasks_for("mart", trigger_rule="all_done"), "rule of 'mart' would build 'mart' after a failed test"),
    ],
)
def test_gates_that_could_not_hold_are_refused(shop, dag, gates, says):
    with pytest.raises(ValueError, match=says):
        shop.group(gates())


def test_a_misspelt_key_gets_advice(shop, dag):
    shop.node("model.shop.lines")
    with pytest.raises(ValueError, match=r"Did you mean 'model\.shop\.lines'"):
        shop.group(tasks_for("model.shop.line"))


def test_only_a_manifest_has_gates(dag):
    with pytest.raises(ValueError, match="gates: needs dbt's manifest"):
        CatTaskGroup("tests", path=ROOT / "tests/tasks/dags/suites/tables.cat.yaml", gates=tasks_for("orders"))


@pytest.mark.parametrize(("verdict", "others"), [("Failed", "Warned"), ("Passed", "Error")])
def test_tests_that_were_held_back_are_an_error_unless_a_test_tells_why(shop, dag, monkeypatch, verdict, others):
    shop.group(tasks_for("orders", "customers", "mart"), digest=CatNotifier(to="a@example.com"))
    raw = by_name(dag)["raw"].task_id
    monkeypatch.setattr(Upstream, "state", lambda _, task_id: "failed" if task_id == raw else "upstream_failed")
    monkeypatch.setattr(Upstream, "returned", lambda *_: None)
    monkeypatch.setattr(Upstream, "results", lambda _, task_id, key: [Result(verdict=verdict)] * (task_id == raw))
    results = dag.get_task("tests.suite-report").results({"ti": SimpleNamespace(map_index=-1)})
    assert sorted(result.status for result in results) == sorted([verdict, *[others] * 4])
    assert any(result.message == HELD_BACK for result in results) == (verdict == "Failed")
