"""dbt's manifest as a suite. Real dbt runs the project beside this file, and each status must be ours too.

The packages dbt-utils and dbt-expectations are on no registry that CI reaches. So there, dbt only parses their tests,
and the statuses in the tests' names stand in. With CAT_TEST_DBT_PACKAGES, a folder that holds both, it runs them too.
"""

import json
import shutil
from pathlib import Path

import pytest

from cat_airflow import run_suite
from cat_airflow.loaders.formats.dbt.generic_tests import KNOWN
from tests.support.dbt import PACKAGES, Project, converted, statuses
from tests.support.manifests import manifest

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


@pytest.mark.slow
def test_each_status_is_dbt_s(dbt_database, tmp_path, cli):
    project = Project(shutil.copytree(Path(__file__).parent / "dbt_project", tmp_path / "shop"), dbt_database)
    path, stand_in = project.manifest, "{{% test {}(model) %}} select 1 where {{{{ not kwargs }}}} {{% endtest %}}\n"
    for package in ("dbt_utils", "dbt_expectations"):
        project.install(package, "".join(stand_in.format(name) for of, name in KNOWN if of == package))
    dbt_database.execute(CLEAN)
    project.dbt("run")
    uncompiled = {result.labels.name: result for result in run_suite(path)}
    assert "Run dbt compile" in uncompiled["fail_singular"].message
    assert (uncompiled["fail_unique"].verdict, uncompiled["fail_generic"].verdict) == ("Passed", "Error")

    for is_broken in (False, True):
        dbt_database.execute(BROKEN if is_broken else "select")
        theirs, ours = project.statuses(), statuses(path)
        assert ours.keys() == theirs.keys()
        named = {name: STALE.get(name, name[:4]).replace("sour", "pass") if is_broken else "pass" for name in theirs}
        real = [name for name in theirs if PACKAGES or "_package_" not in name]
        assert {name: theirs[name] for name in real} == {name: named[name] for name in real}
        known = [name for name in theirs if PACKAGES or "_compiled_" not in name]
        assert {name: ours[name] for name in known} == {name: named[name] for name in known}

    assert cli("validate", path)[1].endswith(f"tests: {len(ours)}.\n")
    assert statuses(converted(path)) == ours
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
            node["relation_name"] = node.get("relation_name") and "'m0'"
            node["compiled_code"] = "select 1 from 'm0'"

    assert set(statuses(written(as_a_file), connections={"dbt": "sqlite"}).values()) == {"pass"}


def test_a_manifest_without_tests_is_told_what_dbt_needs(written, cli):
    status, output = cli("run", written(lambda content: content["nodes"].clear()), "--connection", "dbt=sqlite")
    assert (status, "run dbt compile again" in output, "under 'Tests'" in output) == (2, True, False)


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
