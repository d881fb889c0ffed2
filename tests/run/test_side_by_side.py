import json
import subprocess
import sys

import pytest

from tests.support import ROOT

# By the rules of standard SQL, the first two would hold a second statement.
SETS = {
    "postgres": {"conn_id": "postgres", "query": "select $$;delete$$"},
    "mysql": {"conn_id": "mysql", "query": "select 1 # ;delete"},
    "sqlite": {"conn_id": "sqlite", "query": "select 1"},
    "duckdb": {"conn_id": "duckdb", "query": "select 1"},
    "file": {"first_file": "one.csv"},
}


@pytest.mark.slow
@pytest.mark.usefixtures("postgres", "mysql", "sqlite", "duckdb")
@pytest.mark.parametrize("names", [["postgres"], list(SETS)], ids=["one engine", "several"])
def test_a_test_can_start_while_another_loads_its_libraries(names, tmp_path, monkeypatch):
    (tmp_path / "one.csv").write_text("n\n1\n")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    tests = [{"expectation": "set is not empty", **SETS[name]} for name in names]

    command = [sys.executable, "-m", "tests.support.cold_start", json.dumps(tests)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == ["Passed"]
