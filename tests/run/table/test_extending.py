"""The check of docs/extending.md, added to a copy of the package as that page says."""

import json
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_a_check_is_one_file(tmp_path, sqlite, suite):
    shutil.copytree(ROOT / "cat_airflow", tmp_path / "cat_airflow")
    source = re.search(r"```py\n(.*?)```", (ROOT / "docs/extending.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    (tmp_path / "cat_airflow/run/table/checks/shorter_than.py").write_text(source)
    table = sqlite.table("code text", ["'ab'", "'abc'", "null"])

    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + done.stderr

    def written(length):
        return {"Tables": [{"Table": table, "Data source": "sqlite", "Checks": [{"Shorter than": {"code": length}}]}]}

    def run(length):
        return python("-c", "from cat_airflow.cli import main; main()", "run", suite(json.dumps(written(length))))

    assert f"{table}: code is short\n1 of 3 rows (33.3%) has a long code." in run(3)
    assert "Shorter than: code: must be greater than 0." in run(0)
    schema = json.loads(python("-m", "cat_airflow.suite.schema"))
    jsonschema.validate(written(3), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(written(0), schema)


def test_the_checks_import_nothing_heavy():
    heavy = {"duckdb", "pyarrow", "numpy", "sqlglot", "psycopg", "MySQLdb"}
    script = f"import sys, cat_airflow.run.table.checks; print(sorted({heavy!r} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "[]"
