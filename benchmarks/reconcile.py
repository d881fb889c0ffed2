"""``cat-airflow reconcile`` on many small tables, from PostgreSQL to MariaDB, as a whole command."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.tables import MARIADB, postgres

DATABASE = "cat_airflow_bench_tables"
TABLES, ROWS, RUNS = 200, 1000, 3
_COLUMNS = "(id integer primary key, name varchar(40) not null, price decimal(9, 2), day date)"
_CELLS = "i, md5(concat(i)), i * 0.25, date '2031-01-01'"


def _statements(numbers: str) -> str:
    return ";".join(
        f"create table t{at} {_COLUMNS}; insert into t{at} select {_CELLS} from {numbers}" for at in range(TABLES)
    )


def _drop() -> None:
    subprocess.run(postgres("postgres", f"drop database if exists {DATABASE} (force)"), check=True, capture_output=True)
    subprocess.run([*MARIADB, f"--execute=drop database if exists {DATABASE}"], check=True)


def _build() -> None:
    subprocess.run(postgres("postgres", f"create database {DATABASE}"), check=True)
    subprocess.run(postgres(DATABASE, _statements(f"generate_series(1, {ROWS}) i")), check=True)
    tables = _statements(f"(select seq as i from seq_1_to_{ROWS}) numbers")
    subprocess.run([*MARIADB, f"--execute=create database {DATABASE}; use {DATABASE}; {tables}"], check=True)


def _seconds(home: str) -> float:
    env = {
        **os.environ,
        "AIRFLOW_HOME": home,
        "AIRFLOW_CONN_OLD": f"postgres://postgres@127.0.0.1/{DATABASE}",
        "AIRFLOW_CONN_NEW": f"mysql://root@127.0.0.1/{DATABASE}",
    }
    command = [
        str(Path(sys.executable).with_name("cat-airflow")),
        "reconcile",
        "old",
        "new",
        f"--output={home}/report.html",
    ]
    started = time.perf_counter()
    output = subprocess.check_output(command, env=env, text=True)
    if f"{TABLES} passed" not in output:
        sys.exit(output)
    return time.perf_counter() - started


def main() -> None:
    _drop()
    try:
        _build()
        with tempfile.TemporaryDirectory() as home:
            print(f"{TABLES} tables of {ROWS:,} rows: {median(_seconds(home) for _ in range(RUNS)):.1f} s")
    finally:
        _drop()


if __name__ == "__main__":
    main()
