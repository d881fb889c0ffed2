"""Twenty checks of one PostgreSQL table, run from the same file by cat-airflow and by Soda Core or GX.

Run: python -m benchmarks.other_tools [--rows N]
It makes and drops a database of its own on the local server. CAT_TEST_SODA and CAT_TEST_GX may name each tool's Python.
Each contender is timed inside its process, from reading the file to the verdicts, after a first run to warm up.
"""

import argparse
import json
import subprocess
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.checks import SERVER, orders, timed
from tests.support.other_tools import PYTHONS, without_usage_statistics

_FILLED = ["id", "customer", "day", "total", "status", "country"]
_RANGES = {"quantity": (1, 9), "total": (0, 1000), "discount": (0, 30), "rating": (1, 5)}
_LISTS = {"status": ["open", "paid", "sent"], "country": ["CZ", "FR", "NO", "SE"]}

_TIMING = """
import json, sys, time
database, path, repeats = sys.argv[1:]
{setup}
def once():
    started = time.perf_counter()
{run}
    return time.perf_counter() - started
print(json.dumps([once() for _ in range(int(repeats) + 1)][1:]))
"""
_RUNS = {
    "soda": _TIMING.format(
        setup="from soda.scan import Scan",
        run=f"""
    scan = Scan()
    source = dict(type="postgres", host="{SERVER["host"]}", username="{SERVER["user"]}", database=database)
    scan.set_data_source_name("bench")
    scan.add_configuration_yaml_str(json.dumps({{"data_source bench": dict(source, schema="public")}}))
    scan.add_sodacl_yaml_file(path)
    assert scan.execute() == 0 and len(scan.get_scan_results()["checks"]) == 20, scan.get_logs_text()""",
    ),
    "gx": _TIMING.format(
        setup="import great_expectations as gx",
        run=f"""
    url = "postgresql+psycopg2://{SERVER["user"]}@{SERVER["host"]}/" + database
    source = gx.get_context(mode="ephemeral").data_sources.add_postgres("bench", connection_string=url)
    batch = source.add_table_asset("orders", table_name="orders").add_batch_definition_whole_table("all").get_batch()
    result = batch.validate(gx.ExpectationSuite(**json.load(open(path))))
    assert result.success and len(result.results) == 20, result""",
    ),
}


def soda_checks() -> dict[str, Any]:
    checks: list[Any] = [
        "row_count > 0",
        "duplicate_count(id) = 0",
        *(f"missing_count({name}) = 0" for name in _FILLED),
    ]
    valid: list[tuple[str, Any]] = [
        (name, {"valid min": low, "valid max": high}) for name, (low, high) in _RANGES.items()
    ]
    valid += [(name, {"valid values": values}) for name, values in _LISTS.items()]
    valid += [("country", {"valid regex": "^[A-Z]{2}$"})]
    checks += [{f"invalid_count({name}) = 0": settings} for name, settings in valid]
    checks += [{"invalid_percent(status) < 1%": {"valid length": 4}}, "avg(total) between 1 and 900"]
    checks += ["max(weight) < 700", "min(customer) >= 0", {"failed rows": {"fail condition": "rating > id + 4"}}]
    return {"checks for orders": checks}


def gx_checks() -> dict[str, Any]:
    of_columns: list[tuple[str, str, Any]] = [("values_to_not_be_null", name, {}) for name in _FILLED]
    of_columns += [
        ("values_to_be_between", name, {"min_value": low, "max_value": high}) for name, (low, high) in _RANGES.items()
    ]
    of_columns += [("values_to_be_in_set", name, {"value_set": values}) for name, values in _LISTS.items()]
    of_columns += [
        ("values_to_be_unique", "id", {}),
        ("values_to_match_regex", "country", {"regex": "^[A-Z]{2}$"}),
        ("value_lengths_to_equal", "status", {"value": 4, "mostly": 0.99}),
        ("mean_to_be_between", "total", {"min_value": 1, "max_value": 900}),
        ("max_to_be_between", "weight", {"max_value": 700}),
        ("min_to_be_between", "customer", {"min_value": 0}),
    ]
    listed = [(f"column_{kind}", {"column": name, **given}) for kind, name, given in of_columns]
    listed += [("table_row_count_to_be_between", {"min_value": 1})]
    listed += [
        ("column_pair_values_a_to_be_greater_than_b", {"column_A": "id", "column_B": "weight", "or_equal": True})
    ]
    return {"name": "orders", "expectations": [{"type": f"expect_{kind}", "kwargs": given} for kind, given in listed]}


def cat_airflow(path: Path, tool: str) -> None:
    from cat_airflow import run_suite

    assert [result.verdict for result in run_suite(path, connections={tool: "bench"})] == ["Passed"] * 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    print(f"20 checks on {args.rows:,} rows\n\n| Tool | Median seconds | cat-airflow | Ratio |\n|---|---|---|---|")
    with orders(args.rows) as (database, folder):
        for tool, title, checks in (("soda", "Soda Core", soda_checks()), ("gx", "Great Expectations", gx_checks())):
            path = folder / ("orders.soda.yml" if tool == "soda" else "orders.json")
            path.write_text(json.dumps(checks))
            ours = median([timed(partial(cat_airflow, path, tool)) for _ in range(args.repeats + 1)][1:])
            command = [str(PYTHONS[tool]), "-c", _RUNS[tool], database, str(path), str(args.repeats)]
            done = subprocess.run(command, env=without_usage_statistics(folder), capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[-3000:]
            theirs = median(json.loads(done.stdout.splitlines()[-1]))
            print(f"| {title} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
