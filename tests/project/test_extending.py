"""The check, the loader and the sink of docs/extending.md, added to a copy of the package as that page says."""

import json
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest

from tests.support import ROOT


@pytest.fixture
def python(tmp_path):
    """Runs Python on a copy of the package that has the page's three files."""
    shutil.copytree(ROOT / "cat_airflow", tmp_path / "cat_airflow")
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    (tmp_path / "docs").mkdir()
    sources = re.findall(r"```py\n(.*?)```", (ROOT / "docs/extending.md").read_text(encoding="utf-8"), re.DOTALL)
    for folder, source in zip(["checks", "loaders/formats", "publish/sinks"], sources, strict=True):
        (tmp_path / "cat_airflow" / folder / "added.py").write_text(source)

    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + done.stderr

    return python


@pytest.mark.slow
def test_a_loader_and_a_sink_are_one_file_each(python, sqlite, suite):
    suite("select 1", "tests/red.empty.sql")
    path = suite("Output: {Tally: counts.txt}\nTests: [{Name: a, Data source: sqlite, Query: select 1, Wait: true}]")
    command = ["-c", "from cat_airflow.cli import main; main()", "run", "--connection", "default=sqlite"]
    assert "Failed: red: 1 row where none should be\nNo row was expected" in python(*command, "tests", path)
    assert path.with_name("counts.txt").read_text() == "1 test: 1 passed, 0 failed, 0 errors\n"


@pytest.mark.slow
def test_a_check_is_one_file(python, sqlite, suite, tmp_path):
    table = sqlite.table("code text", ["'ab'", "'abc'", "null"])

    def written(length):
        return {"Tables": [{"Table": table, "Data source": "sqlite", "Checks": [{"Shorter than": {"code": length}}]}]}

    def run(length):
        return python("-c", "from cat_airflow.cli import main; main()", "run", suite(json.dumps(written(length))))

    failure = run(3)
    assert f"{table}: 1 row has a long code\n1 of 3 rows (33.3%) has a long code." in failure
    assert "\nExpected: under 3 characters\n" in failure
    assert "Shorter than: code: must be greater than 0." in run(0)
    assert python("-m", "tools.generate") == ""
    assert "| `Shorter than` | Each value" in (tmp_path / "docs/reference.md").read_text(encoding="utf-8")
    schema = json.loads((tmp_path / "cat_airflow/suite.schema.json").read_text())
    jsonschema.validate(written(3), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(written(0), schema)


def test_the_checks_import_nothing_heavy():
    heavy = {"duckdb", "pyarrow", "numpy", "sqlglot", "psycopg", "MySQLdb"}
    script = f"import sys, cat_airflow.checks; print(sorted({heavy!r} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "[]"
