"""One comparison, in a process of its own. Prints its answer, time and memory as JSON.

Each contender does its imports, and returns the work to be timed. The work returns how many rows differ.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from benchmarks.tables import CLICKHOUSE, FOLDER, MARIADB, NAMES, SIX_NAMES, postgres

Work = Callable[[], int | None]
PORTS = {"postgres": 5432, "mysql": 3306}


class Table(NamedTuple):
    engine: str
    database: str
    name: str
    order: str = "id"
    #: If its server is reached through a proxy.
    port: int = 0

    @property
    def query(self) -> str:
        return f"select * from {self.name}{f' order by {self.order}' if self.order else ''}"

    @property
    def path(self) -> str:
        return str(FOLDER / f"{self.database}.duckdb")

    @property
    def uri(self) -> str:
        logins = {"postgres": "postgresql://postgres", "mysql": "mysql://root"}
        return f"{logins[self.engine]}@127.0.0.1:{self.port or PORTS[self.engine]}/{self.database}"

    def connection(self) -> str:
        """Defines an Airflow connection, and returns its id."""
        conn_id = f"{self.engine}_{self.database}"
        embedded = json.dumps({"conn_type": "duckdb", "host": self.path})
        if self.engine == "clickhouse":
            client = {"interface": "chdb", "path": str(CLICKHOUSE)}
            embedded = json.dumps({"conn_type": "clickhouse", "extra": {"client_kwargs": client}})
        os.environ[f"AIRFLOW_CONN_{conn_id.upper()}"] = self.uri if self.engine in ("postgres", "mysql") else embedded
        return conn_id

    def to_arrow(self) -> Any:
        """All of it, by the quickest way that the peers have."""
        import connectorx
        import duckdb

        query = f"select * from {self.name}"
        if self.engine == "duckdb":
            return duckdb.connect(self.path, read_only=True).execute(query).to_arrow_table()
        return connectorx.read_sql(self.uri, query, return_type="arrow")


def floor(tables: list[Table], options: dict[str, Any]) -> Work:
    def command(table: Table) -> list[str]:
        if table.engine == "postgres":
            return postgres(table.database, f"copy ({table.query}) to stdout")
        return [*MARIADB, f"--execute={table.query}", table.database]

    def work() -> None:
        clients = [subprocess.Popen(command(table), stdout=subprocess.DEVNULL) for table in tables]
        if any([client.wait() for client in clients]):  # noqa: C419 (wait for both)
            raise RuntimeError("A client failed.")

    return work


def ours(tables: list[Table], options: dict[str, Any]) -> Work:
    from cat_airflow.reading.process import use_system_allocator

    use_system_allocator()  # As a task and the command line do
    from cat_airflow import run_test

    sets: dict[str, Any] = {"expectation": "sets match"}
    for side, table in zip(("first", "second"), tables, strict=True):
        if table.engine == "file":
            sets |= {f"{side}_file": str(FOLDER / table.name)}
        else:
            sets |= {f"{side}_conn_id": table.connection(), f"{side}_query": table.query}
    # Hooks and drivers are imported on first use.
    connections = [name for key, name in sets.items() if key.endswith("conn_id")]
    for conn_id in connections:
        run_test(expectation="sets match", conn_id=conn_id, query="select 1", second_query="select 1")

    def work() -> int:
        result = run_test(**sets, **options)
        if result.verdict == "Error":
            raise RuntimeError(result.message)
        return result.differences

    return work


def except_all(tables: list[Table], options: dict[str, Any]) -> Work:
    import connectorx  # noqa: F401
    import duckdb
    import pyarrow  # noqa: F401

    def work() -> int:
        database = duckdb.connect()
        with ThreadPoolExecutor(2) as pool:
            for name, table in zip("ab", pool.map(Table.to_arrow, tables), strict=True):
                database.register(name, table)
        left_over = "(select count(*) from (from {} except all from {}))"
        return database.sql(f"select greatest({left_over.format(*'ab')}, {left_over.format(*'ba')})").fetchall()[0][0]

    return work


def reladiff(tables: list[Table], options: dict[str, Any]) -> Work:
    from itertools import islice

    import mysql.connector  # noqa: F401
    import psycopg2  # noqa: F401
    from reladiff import connect_to_table, diff_tables

    threads, limit = os.cpu_count() or 1, options.get("maximum_errors_logged", 1)
    # Finer segments pay only when rows differ.
    settings = {"max_threadpool_size": 2 * threads, "bisection_factor": 256 if limit > 1 else 32}

    def connect(table: Table) -> Any:
        if table.engine == "duckdb":
            return connect_to_table({"driver": "duckdb", "filepath": table.path}, table.name, "id")
        return connect_to_table(table.uri, table.name, "id", thread_count=threads)

    def work() -> int:
        segments = [connect(table) for table in tables]
        names = SIX_NAMES if tables[0].name == "six" else NAMES
        found = diff_tables(*segments, extra_columns=names[1:], validate_unique_key=False, **settings)
        return len({row[0] for _, row in islice(found, None if options.get("log_number_of_errors") else 2 * limit)})

    return work


def datacompy(tables: list[Table], options: dict[str, Any]) -> Work:
    import connectorx  # noqa: F401
    import duckdb  # noqa: F401
    import polars
    import pyarrow  # noqa: F401
    from datacompy import PolarsCompare

    def read(table: Table) -> Any:
        return polars.from_arrow(table.to_arrow())

    def work() -> int:
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(read, tables)
        tolerance = options.get("tolerance", {}).get("price", 0)
        compared = PolarsCompare(first, second.cast(first.schema), join_columns="id", abs_tol=tolerance)
        return max(len(first), len(second)) - compared.count_matching_rows()

    return work


def _peak_megabytes() -> float:
    # Unlike getrusage, this does not start from the peak of the parent.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def main(name: str, tables: list[list[Any]], options: dict[str, Any]) -> None:
    started = time.perf_counter()
    work = globals()[name]([Table(*table) for table in tables], options)
    imported, base = time.perf_counter(), _peak_megabytes()
    cpu_before = time.process_time()
    answer = work()
    figures = {"seconds": time.perf_counter() - imported, "megabytes": _peak_megabytes() - base}
    figures["cpu_seconds"] = time.process_time() - cpu_before  # An embedded engine's own work is part of it.
    print(json.dumps({"answer": answer, **figures, "import_seconds": imported - started, "import_megabytes": base}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
