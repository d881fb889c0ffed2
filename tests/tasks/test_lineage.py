import json
from pathlib import Path

import pytest

from cat_airflow.loaders.entries.reconciliation import read_reconciliation
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.suite import Suite
from cat_airflow.run import steps
from cat_airflow.run.units import Request
from cat_airflow.tasks.test_task import Finished
from tests.support import eventually

pytestmark = pytest.mark.airflow3


def test_tables_and_assertions_are_reported(airflow, postgres, mysql, duckdb):
    def inputs(job, event_type):
        path = airflow.home / "lineage.jsonl"
        events = map(json.loads, path.read_text().splitlines() if path.exists() else [])
        return {
            (table["namespace"], table["name"]): [
                (assertion["assertion"], assertion["success"])
                for assertion in table["inputFacets"]["dataQualityAssertions"]["assertions"]
            ]
            for event in events
            if (event["job"]["name"], event["eventType"]) == (job, event_type)
            for table in event["inputs"]
        }

    airflow.run("lineage")
    assert eventually(lambda: inputs("lineage.failed", "FAIL")) == {
        ("postgres://127.0.0.1:5432", f"{postgres.database}.public.orders"): [("sets match", False)],
        ("mysql://127.0.0.1:3306", f"{mysql.database}.fact_orders"): [("sets match", False)],
    }
    passed = eventually(lambda: inputs("lineage.passed", "COMPLETE"))
    assert passed == {(f"duckdb://{duckdb.path}", "anchor"): [("set is empty", True)]}


def test_a_reconciled_table_is_reported_on_both_sides(postgres):
    from cat_airflow.tasks.lineage import lineage

    for schema, value in (("Lineage_old", 1), ("lineage_new", 2)):
        postgres.execute(f'create schema "{schema}"', f'create table "{schema}".orders as select {value} as id')
    own = {"name": "copy", "conn_id": "postgres", "first_schema": "Lineage_old", "second_schema": "lineage_new"}
    suite = OpenSuite(Suite(Path("reconcile")))
    test = suite.compile(read_reconciliation(Layer(own), [], suite.suite.path))
    (unit,) = steps.plan(test, suite.session, Request())
    found = lineage([Finished(unit.test, steps.run_and_judge(unit, suite.session), suite.session)])
    postgres.execute('drop schema "Lineage_old", lineage_new cascade')
    assert {each.name: each.inputFacets["dataQualityAssertions"].assertions[0].success for each in found.inputs} == {
        f"{postgres.database}.Lineage_old.orders": False,
        f"{postgres.database}.lineage_new.orders": False,
    }
