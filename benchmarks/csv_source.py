"""Three tests on a CSV data source of about 99 MB, in one run: the seconds of each."""

import tempfile
from pathlib import Path

import duckdb

from cat_airflow import run_suite

_ROWS = """
    select i as id, i * 7919 % 5000 as customer, (i * 31 % 1000000 / 100)::decimal(9, 2) as price, i / 7 as weight,
        'ref, ' || md5(i::text) as note, timestamp '2020-01-01' + to_microseconds(i * 1000137) as created,
        i % 3 = 0 as paid
    from range(1, 930001) numbers(i)
"""
_TEST = "  - {{Name: {}, Data source: files, Query: from orders where id < 0, Expectation: set is empty}}\n"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file, suite = Path(folder, "orders.csv"), Path(folder, "files.cat.yaml")
        duckdb.execute(f"copy ({_ROWS}) to '{file}'")
        source = "Data sources: [{Name: files, Provider: Csv@2, Connection string: orders.csv}]\n"
        suite.write_text(f"{source}Tests:\n{''.join(map(_TEST.format, 'abc'))}")
        results = run_suite(suite)
        assert all(result.passed for result in results), results[0].message
        print(f"{file.stat().st_size / 1e6:.0f} MB:", ", ".join(f"{result.seconds:.2f} s" for result in results))


if __name__ == "__main__":
    main()
