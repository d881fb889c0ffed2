"""The tests of 20 models, by ``dbt test`` and by ``cat-airflow run``, each as a whole command on a local PostgreSQL."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.tables import postgres

DATABASE = "cat_airflow_bench_dbt"
_MODEL = """
    select i as id, i % 1000 + 1 as parent_id, (array['open', 'paid', 'shipped'])[i % 3 + 1] as status,
        (array['EU', 'US'])[i % 2 + 1] as region, i % 977 / 10.0 as total, date '2020-01-01' + i % 2000 as day,
        md5(i::text) as note
    from generate_series(1, {rows}) i
"""
_TESTS = {
    "id": ["unique", "not_null"],
    "parent_id": ["not_null", {"relationships": {"arguments": {"to": "ref('m0')", "field": "id"}}}],
    "status": ["not_null", {"accepted_values": {"arguments": {"values": ["open", "paid", "shipped"]}}}],
    "region": [{"accepted_values": {"arguments": {"values": ["EU", "US"]}}}],
    **{name: ["not_null"] for name in ("total", "day", "note")},
}


def write_project(folder: Path, models: int, rows: int) -> None:
    output = {"type": "postgres", "host": "127.0.0.1", "port": 5432, "user": "postgres", "password": "", "threads": 4}
    profile = {"target": "t", "outputs": {"t": output | {"dbname": DATABASE, "schema": "public"}}}
    (folder / "profiles.yml").write_text(json.dumps({"bench": profile}))
    project = {"name": "bench", "profile": "bench", "models": {"+materialized": "table"}}
    (folder / "dbt_project.yml").write_text(json.dumps(project | {"flags": {"send_anonymous_usage_stats": False}}))
    (folder / "models").mkdir()
    columns = [{"name": name, "data_tests": tests} for name, tests in _TESTS.items()]
    for number in range(models):
        (folder / f"models/m{number}.sql").write_text(_MODEL.format(rows=rows))
    schema = {"models": [{"name": f"m{number}", "columns": columns} for number in range(models)]}
    (folder / "models/schema.yml").write_text(json.dumps(schema))


def timed(command: list[str | Path], folder: Path) -> float:
    connection = f"postgres://postgres@127.0.0.1:5432/{DATABASE}"
    started = time.perf_counter()
    subprocess.run(
        command, cwd=folder, env=os.environ | {"AIRFLOW_CONN_DBT": connection}, check=True, capture_output=True
    )
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dbt", type=Path, default=Path(".venv-dbt/bin/dbt").absolute())
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    commands: dict[str, list[str | Path]] = {
        "dbt test": [arguments.dbt, "test"],
        "cat-airflow run": [Path(sys.executable).with_name("cat-airflow"), "run", "target/manifest.json"],
    }
    subprocess.run(postgres("postgres", f"create database {DATABASE}"), check=True)
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_project(folder, 20, 200_000)
            timed([arguments.dbt, "run"], folder)
            subprocess.run(postgres(DATABASE, "vacuum (freeze, analyze)"), check=True)
            rounds = [[timed(command, folder) for command in commands.values()] for _ in range(arguments.runs)]
    finally:
        subprocess.run(postgres("postgres", f"drop database {DATABASE} (force)"), check=True)
    for title, seconds in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{title}: {median(seconds):.1f} s")


if __name__ == "__main__":
    main()
