"""The docs' examples run, and print what the docs say."""

import re
import shlex
import shutil
from datetime import UTC, datetime
from functools import partial
from io import StringIO
from pathlib import Path

import pytest
from airflow import DAG

import cat_airflow
from demo import migration, nycflights, samples
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(python|yaml|sh|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def run_commands(script, cli):
    """Only our own. Each must pass, unless its comment says that it fails. A suite that one writes must be valid."""
    for line in (line for line in script.splitlines() if line.startswith("cat-airflow ")):
        command, _, target = line.partition("  #")[0].partition(" > ")
        status, output = cli(*shlex.split(command)[1:])
        is_meant_to_fail = "fails" in line.partition("  #")[2]
        assert (status, " 0 errors" in output or not status) == (int(is_meant_to_fail), True), (line, output)
        if target:
            Path(target.strip()).write_text(output, encoding="utf-8")
            assert cli("validate", target.strip())[0] == 0, output


def run_and_compare(session, cli):
    """A command and what it prints, where … stands for anything."""
    command, _, printed = session.partition("\n")
    _, output = cli(*shlex.split(command)[2:])
    assert re.search(".*".join(re.escape(part.strip()) for part in printed.split("…")), output, re.DOTALL), output


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name)
@pytest.mark.slow
def test_examples(page, request, tmp_path, connect, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "dags", "dags")
    for conn_id, fields in samples.create(tmp_path).items():
        connect(conn_id, **fields)
    if page.name == "migration.md":
        for conn_id, server in (("legacy", "mysql"), ("dwh", "postgres")):
            empty = type(request.getfixturevalue(server))()
            empty.create()
            request.addfinalizer(empty.drop)
            connect(conn_id, **empty.fields)
        migration.main()
    if page.name == "table-checks.md":
        connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    if page.name == "first-test.md":
        connect("flights", conn_type="duckdb", host="flights.duckdb")
        nycflights.load()

    names = {}
    for language, code, printed in EXAMPLE.findall(text_of(page)):
        if language == "yaml":
            (tmp_path / "suite.cat.yaml").write_text(code, encoding="utf-8")
            status, output = cli("run", "suite.cat.yaml", "--var", "tested_day=2025-01-15")
            assert status == 0, output
            continue
        if language in ("sh", "console"):
            {"sh": run_commands, "console": run_and_compare}[language](code, cli)
            continue
        output = StringIO()
        names["print"] = partial(print, file=output)  # Airflow logs to stdout.
        with DAG("docs", start_date=datetime(2025, 1, 15, tzinfo=UTC)) as dag:
            dag.fileloc = str(ROOT / "dags/docs.py")
            exec(code, names)
        assert output.getvalue() == printed
        tests = [names.pop(name) for name in list(names) if name.startswith("test_")]
        for test in tests:  # A pytest file
            for case in test.pytestmark[0].args[1]:
                test(case)
        assert printed or dag.tasks or tests


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text_of(page)):
        assert (page.parent / path).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in text_of(page.parent / path).lower()


def test_the_public_surface_is_listed():
    assert [name for name in cat_airflow.__all__ if f"`{name}`" not in text_of(ROOT / "README.md")] == []


def test_the_tutorial_s_suite_is_short():
    ((_, suite, _),) = [each for each in EXAMPLE.findall(text_of(ROOT / "docs/first-test.md")) if each[0] == "yaml"]
    assert suite.count("\n") < 60 and "select" not in suite.lower()
