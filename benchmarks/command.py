"""``cat-airflow run`` on one small table of PostgreSQL as a whole command, beside a process that only imports Airflow.

Run: python -m benchmarks.command
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.checks import timed
from tests.support import engines

CHECKS = [{"Not null": "id"}, {"Unique": "id"}, {"Row count": "1.."}]
RUNS = 7


def main() -> None:
    server = engines.Postgres()
    server.create()
    try:
        server.execute(f"create table small as {server.series(100, 'i as id')}")
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"AIRFLOW_CONN_BENCH": json.dumps(server.fields), "AIRFLOW_HOME": folder}
            suite = Path(folder, "small.cat.yaml")
            suite.write_text(json.dumps({"Tables": [{"Table": "small", "Data source": "bench", "Checks": CHECKS}]}))
            script = Path(sys.executable).with_name("cat-airflow")
            commands = [script, "run", suite], [sys.executable, "-c", "import airflow"]
            runs = [partial(subprocess.run, command, check=True, capture_output=True) for command in commands]
            ours, airflow = map(median, zip(*[list(map(timed, runs)) for _ in range(RUNS)], strict=True))
    finally:
        server.drop()
    print(f"The command takes {ours:.2f} s. Importing Airflow and nothing else takes {airflow:.2f} s.")


if __name__ == "__main__":
    main()
