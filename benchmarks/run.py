"""Build the tables, run every contender on every case, and print the table of docs/performance.md."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks import tables
from benchmarks.contenders import Table
from benchmarks.tables import SOURCE, TARGET

ROOT = Path(__file__).parent.parent
PEERS_PYTHON = ROOT / ".venv-peers/bin/python"
CONTENDERS = ("floor", "ours", "reladiff", "datacompy", "except_all")
PEERS = CONTENDERS[2:]
PARSING = ("one_task", "task_group", "dbt_manifest", "contract", "empty_operators")
#: A peer that takes longer is stopped, and not run again.
PATIENCE = 40


class Case(NamedTuple):
    name: str
    second: Table
    options: dict[str, Any]
    differences: int = 0
    contenders: tuple[str, ...] = ("ours",)
    first: Table = Table("postgres", SOURCE, "orders")


def cases(rows: int) -> list[Case]:
    def target(name: str) -> Table:
        return Table("postgres", TARGET, name)

    key, all_tools = {"key": "id"}, ("ours", *PEERS)
    totals, near = key | {"log_number_of_errors": True}, key | {"tolerance": {"price": 0.01}}
    duckdb, shuffled = Table("duckdb", TARGET, "orders"), Table("duckdb", TARGET, "shuffled", order="")
    same_server, fifty = Table("postgres", SOURCE, "copy_of_orders"), key | {"maximum_errors_logged": 50}
    repair = totals | {"repair_path": str(tables.FOLDER / "repair.sql"), "repair_table": "half_changed"}
    embedded = Table("clickhouse", SOURCE, "orders")
    listed = [
        Case("PostgreSQL pair, same text", target("orders"), key, 0, CONTENDERS),
        Case("PostgreSQL to DuckDB", duckdb, key, 0, all_tools),
        Case("DuckDB pair", duckdb, key, 0, all_tools, Table("duckdb", SOURCE, "orders")),
        Case("Embedded ClickHouse pair", embedded._replace(name="copy_of_orders"), key, first=embedded),
        Case("One numeric of another scale", target("rescaled"), key, 0, all_tools),
        Case("The same, within a tolerance", target("near"), near, 0, ("ours", "datacompy")),
        Case("PostgreSQL to DuckDB, shuffled", shuffled, key, 0, all_tools),
        Case("Every row differs, with totals", target("all_changed"), totals, rows, all_tools),
        Case("PostgreSQL to MariaDB", Table("mysql", TARGET, "orders"), key, 0, CONTENDERS),
        Case("Pushdown, one server", same_server, key | {"pushdown": True}, 0, ("ours", "reladiff")),
        Case("Shuffled, with sort_data", shuffled, {"sort_data": True}),
        Case("50 differences", target("fifty_changed"), fifty, 50),
        Case("1% differ, with totals", target("percent_changed"), totals, rows // 100),
        Case("The same, at limit 0", target("percent_changed"), totals | {"maximum_errors_logged": 0}, rows // 100),
        Case("Half differ, with a repair script", target("half_changed"), repair, rows // 2),
        Case("First row differs", target("first_changed"), key, 1),
        Case("PostgreSQL to a Parquet file", Table("file", "", "orders.parquet"), key),
        Case("PostgreSQL to a CSV file", Table("file", "", "orders.csv"), key),
    ]
    for title, name in (("unique keys", "unique_keys"), ("one key", "one_key")):
        first, second = (Table("postgres", SOURCE, each, order="") for each in (name, f"{name}_reversed"))
        listed.append(Case(f"A tenth as many, 10 differ, {title}", second, totals, 10, first=first))
    for size, name in (("Twice", "twofold"), ("Twenty times", "large")):
        table = Table("postgres", SOURCE, name)
        listed.append(Case(f"{size} the rows", table, key, first=table))
        listed.append(Case(f"{size} the rows, in opposite orders", table._replace(order="id desc"), key, first=table))
    return listed


def _last_line(python: str | Path, module: str, argument: str, timeout: float | None = None) -> Any:
    command = [python, "-m", f"benchmarks.{module}", argument]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def measure(case: Case, contender: str) -> dict[str, float] | str:
    """The figures, or why a peer has none."""
    is_peer, arguments = contender in PEERS, json.dumps([contender, [case.first, case.second], case.options])
    started = time.perf_counter()
    try:
        figures = _last_line(
            PEERS_PYTHON if is_peer else sys.executable, "contenders", arguments, is_peer * PATIENCE or None
        )
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE} s"
    except RuntimeError as error:
        if not is_peer:
            raise
        print(f"{case.name}, {contender}: {str(error).splitlines()[-1]}", file=sys.stderr)
        return "fails"
    figures["process_seconds"] = time.perf_counter() - started
    if (answer := figures.pop("answer")) != case.differences and contender != "floor":
        if not is_peer:
            sys.exit(f"{case.name}: {answer} differences were found, not {case.differences}.")
        return "wrong answer"
    cost = "{seconds:.2f} s, {cpu_seconds:.2f} s of CPU, {megabytes:.0f} MB".format(**figures)
    print(f"{case.name}, {contender}: {cost}", file=sys.stderr)
    return figures


def report(results: dict[str, dict[str, Any]], parsing: dict[str, float]) -> None:
    def cell(contender: str, figures: dict[str, float] | str | None) -> str:
        if isinstance(figures, str):
            return figures
        memory = f", {figures['megabytes']:,.0f} MB" if figures and contender != "floor" else ""
        return f"{figures['seconds']:.{2 if figures['seconds'] < 1 else 1}f} s{memory}" if figures else ""

    def whole_process(row: dict[str, Any]) -> str:
        """Ours, and that of the quickest peer."""
        seconds = {each: figures["process_seconds"] for each, figures in row.items() if not isinstance(figures, str)}
        of_peers = sorted(seconds[each] for each in PEERS if each in seconds)
        return ", ".join(f"{each:.1f} s" for each in [seconds.get("ours"), *of_peers[:1]] if each)

    print(f"| Work | {' | '.join(CONTENDERS)} | Whole process |\n|{'---|' * (len(CONTENDERS) + 2)}")
    for name, row in results.items():
        print(f"| {name} | {' | '.join(cell(each, row.get(each)) for each in CONTENDERS)} | {whole_process(row)} |")
    imports = {
        each: {"seconds": figures["import_seconds"], "megabytes": figures["import_megabytes"]}
        for each, figures in next(iter(results.values())).items()
        if each != "floor" and not isinstance(figures, str)
    }
    print(f"| Imports, not counted above | {' | '.join(cell(each, imports.get(each)) for each in CONTENDERS)} |")
    print("\nParsing: " + ", ".join(f"{name} {1000 * seconds:.0f} ms" for name, seconds in parsing.items()))


def _medians(runs: list[Any]) -> Any:
    return runs[-1] if isinstance(runs[-1], str) else {name: median(run[name] for run in runs) for name in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="only the cases whose name matches this regular expression")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--keep", action="store_true", help="keep the tables, and use those that are there")
    arguments = parser.parse_args()
    chosen = [case for case in cases(arguments.rows) if re.search(arguments.only, case.name)]
    runs: Any = defaultdict(lambda: defaultdict(list))
    parsing = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AIRFLOW_HOME=home, AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")
        try:
            if not (arguments.keep and any(tables.FOLDER.glob("*.duckdb"))):
                print("Building the tables…", file=sys.stderr)
                tables.build(arguments.rows, 20 * arguments.rows * any("the rows" in case.name for case in chosen))
            for round_ in range(arguments.runs):  # In rounds, so that a busy minute does not fall on one contender.
                for case in (case for case in chosen if not round_ or case.first.name != "large"):
                    for contender in (each for each in case.contenders if each in arguments.contenders):
                        so_far = runs[case.name][contender]
                        if not any(isinstance(run, str) for run in so_far):
                            so_far.append(measure(case, contender))
                for name in () if arguments.only else PARSING:
                    parsing[name].append(_last_line(sys.executable, "parsing", name))
        finally:
            if not arguments.keep:
                tables.drop()
    results = {name: {who: _medians(all_) for who, all_ in row.items()} for name, row in runs.items()}
    report(results, {name: median(seconds) for name, seconds in parsing.items()})
    if arguments.contenders == CONTENDERS and any(len(row) > 1 for row in results.values()):
        subprocess.run([PEERS_PYTHON, "-m", "benchmarks.chart", json.dumps(results)], cwd=ROOT, check=True)


if __name__ == "__main__":
    main()
