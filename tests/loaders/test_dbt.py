"""dbt's manifest as a suite. Real dbt runs the project beside this file, and each status must be ours too.

The packages dbt-utils and dbt-expectations are on no registry that CI reaches. So there, dbt only parses their tests,
and the statuses in the tests' names stand in. With CAT_TEST_DBT_PACKAGES, a folder that holds both, it runs them too.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from cat_airflow import run_suite
from cat_airflow.loaders.dbt.generic_tests import KNOWN
from tests.support import ROOT, engines, unavailable
from tests.support.manifests import manifest

DBT = Path(os.environ.get("CAT_TEST_DBT", ROOT / ".venv-dbt/bin/dbt"))
PACKAGES = os.environ.get("CAT_TEST_DBT_PACKAGES")
OURS = {"Passed": "pass", "Warned": "warn", "Failed": "fail", "Error": "error"}
CLEAN = """
    create schema raw;
    create collation raw.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    create table raw.customers (id int, email text collate raw.blind, "Full Name" text, seen text);
    insert into raw.customers values (1, 'a@x', 'A', now()::text), (2, 'b@x', 'B', now()::text);
    create table raw.orders (
        id int, customer_id int, email text collate raw.blind, status text, total numeric, coupon text, note text,
        loaded_at timestamptz
    );
    insert into raw.orders values (1, 1, 'A@X', 'open', 10, null, 'ok', now()),
        (2, 2, 'b@x', 'paid', 20, 'c', 'o''clock', now());
    create table raw.copied as table raw.orders
"""
BROKEN = """
    insert into raw.orders (id, customer_id, email, status, total, note) values
        (3, 9, 'b@x', null, -5, ' '), (3, 9, 'b@x', null, 1, 'ok'), (3, 1, 'b@x', 'lost', 2, 'ok'),
        (4, 1, 'b@x', 'lost', 3, 'ok'), (5, 1, 'b@x', 'open', 3, 'ok'), (6, 1, 'b@x', 'open', 3, 'ok');
    update raw.orders set loaded_at = now() - interval '2 hours';
    update raw.copied set loaded_at = now() + interval '2 years';
    update raw.customers set seen = (now() - interval '2 hours')::text, "Full Name" = nullif("Full Name", 'B');
    insert into raw.customers values (3, 'A@x', 'C', now()::text)
"""
STALE = {"source_freshness_raw_orders": "warn", "source_freshness_raw_customers": "fail"}


class Project:
    def __init__(self, folder, database):
        self.folder = shutil.copytree(Path(__file__).parent / "dbt_project", folder / "shop")
        output = {"type": "postgres", "host": "127.0.0.1", "port": database.port, "user": database.login}
        output |= {"password": "", "dbname": database.database, "schema": "public", "threads": 2}
        (self.folder / "profiles.yml").write_text(json.dumps({"shop": {"target": "t", "outputs": {"t": output}}}))
        for package in ("dbt_utils", "dbt_expectations"):
            self._install(package, self.folder / "dbt_packages" / package)

    def _install(self, package, folder):
        if PACKAGES:
            shutil.copytree(Path(PACKAGES, package, "macros"), folder / "macros")
        else:
            (folder / "macros").mkdir(parents=True)
            macro = "{{% test {}(model) %}} select 1 where {{{{ not kwargs }}}} {{% endtest %}}\n"
            (folder / "macros/tests.sql").write_text("".join(macro.format(name) for of, name in KNOWN if of == package))
        (folder / "dbt_project.yml").write_text(f"name: {package}\n")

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
            found[name] = result["status"].replace("error", "fail")
        for result in json.loads((self.folder / "target/run_results.json").read_text())["results"]:
            found[result["unique_id"].split(".")[2]] = result["status"]
        return found


@pytest.fixture
def database(connect):
    server = engines.Postgres()
    server.create()
    connect("dbt", **server.fields)
    yield server
    server.drop()


def statuses(path, **options):
    return {result.labels.name: OURS[result.status] for result in run_suite(path, **options)}


@pytest.mark.slow
def test_each_status_is_dbt_s(database, tmp_path, cli):
    if not DBT.exists():
        unavailable("Needs dbt. Run `make .venv-dbt/installed`.")
    project, path = Project(tmp_path, database), tmp_path / "shop/target/manifest.json"
    database.execute(CLEAN)
    project.dbt("run")
    uncompiled = {result.labels.name: result for result in run_suite(path)}
    assert "Run dbt compile" in uncompiled["fail_singular"].message
    assert (uncompiled["fail_unique"].verdict, uncompiled["fail_generic"].verdict) == ("Passed", "Error")

    for is_broken in (False, True):
        database.execute(BROKEN if is_broken else "select")
        theirs, ours = project.statuses(), statuses(path)
        assert ours.keys() == theirs.keys()
        named = {name: STALE.get(name, name[:4]).replace("sour", "pass") if is_broken else "pass" for name in theirs}
        real = [name for name in theirs if PACKAGES or "_package_" not in name]
        assert {name: theirs[name] for name in real} == {name: named[name] for name in real}
        known = [name for name in theirs if PACKAGES or "_compiled_" not in name]
        assert {name: ours[name] for name in known} == {name: named[name] for name in known}

    assert cli("validate", path)[1].endswith(f"tests: {len(ours)}.\n")
    status, suite = cli("convert", path)
    (tmp_path / "shop.cat.yaml").write_text(suite)
    assert (status, statuses(tmp_path / "shop.cat.yaml")) == (0, ours)
    (quick,) = run_suite(path, include_tags="quick")
    assert (quick.labels.owner, quick.labels.tags, len(quick.sample.rows)) == ("Sales", ["quick", "nightly"], 2)


@pytest.fixture
def written(tmp_path, sqlite):
    def written(change=lambda content: None, **options):
        content = manifest(models=1, schema="main")
        sqlite.execute("drop table if exists m0", "create table m0 (id, c1, c2, c3, c4, c5, c6, c7)")
        change(content)
        (tmp_path / "manifest.json").write_text(json.dumps(content))
        return tmp_path / "manifest.json"

    return written


def test_a_built_in_test_that_the_project_redefines_runs_as_its_sql(written):
    def redefine(content):
        content["macros"]["macro.shop.default__test_unique"] = {"package_name": "shop", "name": "default__test_unique"}

    found = statuses(written(redefine), connections={"dbt": "sqlite"})
    assert [name for name, status in found.items() if status != "pass"] == ["unique_m0_id"]


def test_a_relation_that_is_no_table_runs_as_dbt_s_sql(written):
    def as_a_file(content):
        content["sources"] = None
        for node in content["nodes"].values():
            node["relation_name"] = node.get("relation_name") and "'/data/m0.parquet'"
            node["compiled_code"] = "select 1 where 1 = 0"

    assert set(statuses(written(as_a_file), connections={"dbt": "sqlite"}).values()) == {"pass"}


def test_what_only_dbt_can_run_is_listed(written, cli):
    def add(content):
        content["unit_tests"] = {"unit_test.shop.m0.adds": {}}
        freshness = {"error_after": {"count": 1, "period": "day"}}
        content["sources"]["s"] = {"resource_type": "source", "source_name": "raw", "name": "t", "freshness": freshness}

    status, output = cli("run", written(add), "--connection", "dbt=sqlite")
    assert status == 0
    assert "Not checked: 1 unit test, which only dbt can run." in output
    assert "Not checked: the freshness of raw.t, which is no table with a loaded_at_field." in output


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (
            lambda content: content["metadata"].update(dbt_schema_version="dbt/manifest/v13.json"),
            "manifest v13, which is not",
        ),
        (lambda content: content["metadata"].update(dbt_schema_version="dbt/run-results/v12.json"), "run-results v12"),
        (lambda content: content.clear(), "It is no manifest of dbt's"),
        (
            lambda content: content["nodes"]["test.shop.unique_m0_id"].pop("name"),
            "test.shop.unique_m0_id, in models/schema.yml",
        ),
    ],
)
def test_a_mistake_names_its_place(written, cli, change, says):
    status, output = cli("validate", written(change))
    assert (status, "manifest.json" in output, says in output) == (2, True, True), output
