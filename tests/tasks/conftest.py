import json
import os
import shutil

import pytest

from demo.stack import free_port
from tests.support import ROOT, receivers, unavailable
from tests.support.airflow import running_airflow


@pytest.fixture(scope="package")
def airflow(tmp_path_factory, postgres, mysql, sqlite, duckdb):
    home = tmp_path_factory.mktemp("airflow")
    postgres.script(ROOT / "demo/shop.sql")
    mysql.script(ROOT / "demo/warehouse.sql")
    postgres.execute("create table private as select 'MARKER' as word", "create table arrivals (mode text)")
    lineage = {"type": "file", "log_file_path": str(home / "lineage.jsonl"), "append": True}
    settings = {"OPENLINEAGE__TRANSPORT": json.dumps(lineage), "OPENLINEAGE__SELECTIVE_ENABLE": "true"}
    with receivers.mail_server() as (smtp, mail), receivers.webhook() as (slack, posts):
        connections = {engine.name: engine.fields for engine in (postgres, mysql, sqlite, duckdb)}
        connections |= {"shop": postgres.fields, "warehouse": mysql.fields, "smtp_default": smtp, "slack": slack}
        connections["with_password"] = {**postgres.fields, "password": "a-password-that-is-longer-than-one-cell"}
        connections["dead_smtp"] = {**smtp, "port": free_port()}
        with running_airflow(home, connections, **settings) as airflow:
            airflow.mail, airflow.posts = mail, posts
            yield airflow


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        unavailable("Needs chromium on PATH, or its path in CHROMIUM.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
