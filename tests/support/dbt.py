"""Real dbt on a project of the tests' own.

dbt's packages are on no registry that CI reaches. CAT_TEST_DBT_PACKAGES names a folder that holds checkouts of them.
"""

import json
import os
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

from cat_airflow import run_suite
from cat_airflow.cli.commands import main
from tests.support import ROOT, unavailable

DBT = Path(os.environ.get("CAT_TEST_DBT", ROOT / ".venv-dbt/bin/dbt"))
PACKAGES = os.environ.get("CAT_TEST_DBT_PACKAGES")
OURS = {"Passed": "pass", "Warned": "warn", "Failed": "fail", "Error": "error"}


class Project:
    """A project called shop, in a folder, on a PostgreSQL database."""

    def __init__(self, folder, database, schema="public"):
        if not DBT.exists():
            unavailable("Needs dbt. Run `make .venv-dbt/installed`.")
        self.folder, self.manifest = folder, folder / "target/manifest.json"
        output = {"type": "postgres", "host": "127.0.0.1", "port": database.port, "user": database.login}
        output |= {"password": "", "dbname": database.database, "schema": schema, "threads": 2}
        self.write("profiles.yml", {"shop": {"target": "t", "outputs": {"t": output}}})

    def write(self, path, content):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(content if isinstance(content, str) else json.dumps(content))

    def install(self, package, macros=""):
        """Give it a package's macros: the real ones if they are at hand, or else these."""
        self.write(f"dbt_packages/{package}/dbt_project.yml", {"name": package})
        if PACKAGES:
            shutil.copytree(Path(PACKAGES, package, "macros"), self.folder / "dbt_packages" / package / "macros")
        else:
            self.write(f"dbt_packages/{package}/macros/tests.sql", macros)

    def dbt(self, *command):
        environment = {"PATH": os.environ["PATH"], "DO_NOT_TRACK": "1", "HOME": str(self.folder)}
        done = subprocess.run([DBT, *command], cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode < 2, done.stdout + done.stderr

    def statuses(self):
        """dbt's own. Its last command leaves the manifest that it compiled."""
        self.dbt("source", "freshness")
        self.dbt("test")
        found = {}
        for result in json.loads((self.folder / "target/sources.json").read_text())["results"]:
            name = f"source_freshness_raw_{result['unique_id'].rpartition('.')[2]}"
            found[name] = {"error": "fail", "runtime error": "error"}.get(result["status"], result["status"])
        for result in json.loads((self.folder / "target/run_results.json").read_text())["results"]:
            found[result["unique_id"].split(".")[2]] = result["status"]
        return found


def converted(path):
    """Write what ``convert`` prints beside the file, and return its path."""
    suite = path.with_name("converted.cat.yaml")
    with suite.open("w", encoding="utf-8") as printed, redirect_stdout(printed):
        assert main(["convert", str(path)]) == 0
    return suite


def results(path, **options):
    return {result.labels.name: result for result in run_suite(path, **options)}


def statuses(path, **options):
    return {name: OURS[result.status] for name, result in results(path, **options).items()}
