"""Real Cosmos and real dbt on a project that breaks in the middle. They must build what ``dbt build`` does."""

import json
import shutil
from importlib.util import find_spec

import httpx
import pytest

from cat_airflow import Result
from cat_airflow.spec.errors import HELD_BACK
from tests.support import unavailable
from tests.support.dbt import DBT, OURS, Project

pytestmark = pytest.mark.airflow3

MODELS = {
    "orders": "select * from {{ source('raw', 'orders') }}",
    "only_orders": "select * from {{ ref('orders') }}",
    "joined": "{{ config(materialized='ephemeral') }} select id from {{ ref('orders') }}, {{ ref('customers') }}",
    "revenue": "select * from {{ ref('joined') }}",
    "after_a_failure": "select * from {{ ref('only_orders') }}",
    "miscounted": "select 1 + count(*) as n from {{ ref('customers') }}",
    "refunds": "select * from {{ source('raw', 'refunds') }}",
}
SNAPSHOT = """{% snapshot past %}
{{ config(target_schema=target.schema, unique_key='id', strategy='check', check_cols='all') }}
select * from {{ ref('only_orders') }}
{% endsnapshot %}"""


def column(name, *tests):
    return {"name": name, "data_tests": list(tests)}


def table(name, *columns, **keys):
    return {"name": name, "columns": list(columns), **keys}


STALE = {"loaded_at_field": "loaded", "freshness": {"error_after": {"count": 1, "period": "day"}}}
ORPHANS = {"relationships": {"arguments": {"to": "ref('customers')", "field": "customer"}}}
SCHEMA = {
    "sources": [
        {
            "name": "raw",
            "schema": "cosmos_raw",
            "tables": [
                table("orders", column("id", "not_null"), config=STALE),
                table("refunds", column("id", "not_null")),
            ],
        }
    ],
    "seeds": [table("customers", column("customer", "unique"))],
    "models": [
        table("orders", column("id", {"unique": {"config": {"severity": "warn"}}}), column("buyer", ORPHANS)),
        table("only_orders", column("id", "unique")),
        table("revenue", column("id", "not_null")),
    ],
    "unit_tests": [
        {
            "name": "counts_customers",
            "model": "miscounted",
            "given": [{"input": "ref('customers')", "rows": [{"customer": 7}]}],
            "expect": {"rows": [{"n": 1}]},
        }
    ],
}


@pytest.fixture
def project(airflow, postgres):
    if not find_spec("cosmos"):
        unavailable("Needs astronomer-cosmos.")
    project = Project(airflow.home / "dbt_shop", postgres, schema="cosmos")
    project.write(
        "dbt_project.yml", {"name": "shop", "profile": "shop", "flags": {"send_anonymous_usage_stats": False}}
    )
    for name, sql in MODELS.items():
        project.write(f"models/{name}.sql", sql)
    project.write("models/schema.yml", SCHEMA)
    project.write("seeds/customers.csv", "customer\n1\n")
    project.write("snapshots/past.sql", SNAPSHOT)
    project.write("given.json", {"dbt": str(DBT)})
    postgres.execute(
        "create schema cosmos_raw",
        "create table cosmos_raw.orders (id, buyer, loaded) as values (1, 1, date '2020-01-01'), (1, 2, null)",
        "create table cosmos_raw.refunds (id) as values (null::int)",
    )
    yield project
    postgres.execute("drop schema if exists cosmos, cosmos_raw cascade")


def test_cosmos_with_gates_builds_and_skips_what_dbt_build_does(project, airflow, postgres):
    def built():
        return {
            name
            for (name,) in postgres.execute(
                "select table_name from information_schema.tables where table_schema = 'cosmos'"
            )
        }

    project.dbt("build")
    results = json.loads((project.folder / "target/run_results.json").read_text())["results"]
    theirs = {
        result["unique_id"].split(".")[2 + result["unique_id"].startswith("unit")]: result["status"]
        for result in results
    }
    built_by_dbt = built()
    assert built_by_dbt == {"customers", "orders", "only_orders"}
    postgres.execute("drop schema cosmos cascade")

    project.dbt("compile")
    shutil.copy(project.manifest, project.folder / "manifest.json")
    with (airflow.home / "dags/cosmos_dags.py").open("a") as dags:
        dags.write("\n")  # A file that has changed is parsed again.
    assert airflow.run("cosmos_gates") == "failed"

    assert built() == built_by_dbt
    words = {"success": "success", "upstream_failed": "skipped"}
    ours = {
        task_id.removeprefix("build.").rpartition("_")[0]: words.get(state, state)
        for task_id, state in airflow.states("cosmos_gates").items()
        if task_id.startswith("build.")
    }
    assert ours.pop("joined") == "skipped"
    reported = json.loads((project.folder / "report.json").read_text())["results"]
    for result in map(Result.from_json, reported):
        if result.message == HELD_BACK:
            ours[f"not_null_{result.name}_id"] = "skipped"
        else:
            ours[result.labels.name] = OURS[result.status]
    assert ours.pop("source_freshness_raw_orders") == "fail"
    assert ours == theirs

    (mail,) = [mail for mail in airflow.mail if mail["To"] == "cosmos@example.com"]
    assert mail["Subject"].endswith("0 errors")
    assert f"revenue: {HELD_BACK}" in mail.get_body(["plain"]).get_content()
    token = httpx.get(f"{airflow.url}/auth/token", timeout=60).json()["access_token"]
    for view in ("grid/structure/cosmos_gates", "structure/structure_data?dag_id=cosmos_gates"):
        answer = httpx.get(f"{airflow.url}/ui/{view}", headers={"Authorization": f"Bearer {token}"}, timeout=60)
        assert "orders (with customers)" in answer.text
