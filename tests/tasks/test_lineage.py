import json

import pytest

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
