"""The recipe of docs/dbt.md, once a test has put a compiled project beside the DAGs' folder."""

import json
from datetime import UTC, datetime
from pathlib import Path

from airflow import DAG

from cat_airflow import CatNotifier, CatTaskGroup

PROJECT = Path(__file__).parents[1] / "dbt_shop"
MANIFEST = PROJECT / "manifest.json"

if MANIFEST.exists():
    from cosmos import DbtTaskGroup, ExecutionConfig, ProfileConfig, ProjectConfig, RenderConfig, TestBehavior

    given = json.loads((PROJECT / "given.json").read_text())
    with DAG("cosmos_gates", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once"):
        build = DbtTaskGroup(
            group_id="build",
            project_config=ProjectConfig(PROJECT, manifest_path=MANIFEST, install_dbt_deps=False),
            profile_config=ProfileConfig("shop", "t", profiles_yml_filepath=PROJECT / "profiles.yml"),
            execution_config=ExecutionConfig(dbt_executable_path=given["dbt"]),
            render_config=RenderConfig(test_behavior=TestBehavior.NONE, emit_datasets=False),
        )
        build >> CatTaskGroup(
            group_id="tests",
            path=MANIFEST,
            connections={"dbt": "postgres"},
            gates=build.tasks_map,
            digest=CatNotifier(to="cosmos@example.com"),
            output=PROJECT / "report.json",
        )
