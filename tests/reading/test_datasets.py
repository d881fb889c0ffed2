"""Several files as one set: folders, partitions, types that differ between files, gzip and JSON Lines."""

import gzip
import re
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cat_airflow import run_test


@pytest.fixture
def write(tmp_path):
    def write(name, content, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path, **options)
        else:
            path.write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())

    return write


@pytest.fixture
def against(tmp_path, duckdb):
    def against(pattern, rows, query="from data"):
        sets = {"first_file": f"{tmp_path}/{pattern}", "first_query": query, "second_query": f"values {rows}"}
        return run_test(expectation="sets match", second_conn_id="duckdb", **sets)

    return against


def assert_passed(result):
    assert result.verdict == "Passed", result.message


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        (
            pa.array([Decimal("1.23")], pa.decimal128(38, 2)),
            pa.array([Decimal("4.5678")], pa.decimal128(38, 4)),
            "(1.23), (4.5678)",
        ),
        (pa.array([19.99], pa.float32()), [0.1], "(19.99), (0.1)"),
        ([2**53], [0.5], f"({2**53}), (0.5)"),
        (pa.array([2**64 - 1], pa.uint64()), [-1], f"({2**64 - 1}), (-1)"),
        ([None], ["a"], "(null), ('a')"),
        ([date(1970, 1, 1)], pa.array([1001], pa.timestamp("ns")), "('1970-01-01'), ('1970-01-01 00:00:00.000001001')"),
        ([[1]], [[0.5]], "([1.0]), ([0.5])"),
    ],
)
def test_types_that_differ_between_files_lose_nothing(write, against, first, second, rows):
    write("1.parquet", {"v": first})
    write("2.parquet", {"V": second})
    assert_passed(against("*.parquet", rows))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([2**53 + 1], [0.5]),
        ([2**60], [0.5]),
        ([[2**53 + 1]], [[0.5]]),
        ([Decimal("0.12345678901234567890")], [0.5]),
        (pa.array([Decimal(10**36)], pa.decimal128(38, 0)), [Decimal("0.001")]),
        ([datetime(9999, 12, 31)], pa.array([1], pa.timestamp("ns"))),
    ],
)
def test_a_value_that_fits_no_common_type_is_an_error(write, tmp_path, first, second):
    write("1.parquet", {"v": first})
    write("2.parquet", {"v": second})
    result = run_test(expectation="set row count", expected_row_count=2, file=f"{tmp_path}/*.parquet")
    assert result.verdict == "Error"
    assert re.search("a value of it does not fit|Could not convert Timestamp", result.message)


@pytest.mark.parametrize(("int96", "zone"), [(True, None), (False, "Europe/Prague")])
def test_nanoseconds_are_kept(write, against, int96, zone):
    for day, nanoseconds in ((1, 1000), (2, 1001), (3, 1002)):
        cells = {"at": pa.array([nanoseconds], pa.timestamp("ns", zone))}
        write(f"day={day}/a.parquet", cells, use_deprecated_int96_timestamps=int96)
    rows = ", ".join(f"('1970-01-01 00:00:00.00000100{at}', {at + 1})" for at in range(3))
    assert_passed(against("", rows))
    assert against("", rows.replace("1002", "1000")).verdict == "Failed"


def test_int96_keeps_its_far_years(write, against):
    write("a.parquet", {"at": [datetime(9999, 12, 31), datetime(1, 1, 1)]}, use_deprecated_int96_timestamps=True)
    assert_passed(against("a.parquet", "(date '9999-12-31'), (date '0001-01-01')"))


@pytest.mark.parametrize("suffix", ["snappy.parquet", "csv", "csv.gz", "json", "jsonl.gz"])
@pytest.mark.parametrize("pattern", ["out", "out/", "out/**/*", "out/day=*", "out/*/*/part*"])
def test_a_folder_that_spark_wrote(write, against, suffix, pattern):
    folders = [
        "day=2031-03-04/shop=007",
        "day=2031-03-05/shop=__HIVE_DEFAULT_PARTITION__",
        "day=2031-03-06/shop=o'x%2Fy",
    ]
    for number, folder in enumerate([*folders, "_temporary/0"]):
        content = f"id\n{number}\n" if "csv" in suffix else f'{{"id": {number}}}\n'
        write(f"out/{folder}/part-0.{suffix}", {"id": [number]} if "parquet" in suffix else content)
        write(f"out/{folder}/.part-0.{suffix}.crc", "x")
    write("out/_SUCCESS", "")
    rows = "(0, '007', 4), (1, null, 5), (2, 'o''x/y', 6)"
    assert_passed(against(pattern, rows, "select id, shop, day(day) from data"))


def test_only_folders_below_the_fixed_start_are_partitions(write, against):
    write("run=7/day=1/a.parquet", {"id": [5], "n": [9]})
    write("run=8/id=5/a.parquet", {"id": [5]})
    assert_passed(against("run=7/day=1/*.parquet", "(5, 9)"))
    assert_passed(against("run=7/day=1/a.parquet", "(5, 9)"))
    assert_passed(against("run=8", "(5)"))


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"a.csv": "n\n1\n", "_delta_log/0.json": "{}"}, "a table in the Delta format"),
        ({"a.csv": "n\n1\n", "day=1/a.csv": "n\n1\n"}, "day=1/a.csv is not partitioned by the columns that a.csv is"),
        ({"a.csv": "n\n1\n", "b.txt": "n\n1\n"}, "b.txt does not fit"),
        ({"_SUCCESS": ""}, "The folder holds no file of data."),
        ({"a.jsonl": '{"n": 1}\n{"n": '}, "a.jsonl, line 2: this is not a whole JSON object"),
        ({"a.json": '[{"n": 1}]'}, "a.json, line 1: this is not a whole JSON object"),
        ({"a.jsonl": '{"n": 1, "n": 2}'}, "one key twice"),
        ({"a.jsonl": "\n"}, "a.jsonl has no key"),
    ],
)
def test_what_cannot_be_read_for_sure_is_an_error(write, against, files, says):
    for name, content in files.items():
        write(name, content)
    result = against("", "(1)")
    assert (result.verdict, says in result.message) == ("Error", True), result.message


def test_a_gzip_file_that_was_cut_short_is_an_error(write, against, tmp_path):
    write("a.csv.gz", "n\n1\n")
    assert_passed(against("a.csv.gz", "(1)"))
    (tmp_path / "a.csv.gz").write_bytes((tmp_path / "a.csv.gz").read_bytes()[:-4])
    assert "a.csv.gz is not a whole gzip file" in against("a.csv.gz", "(1)").message


def test_json_lines_keep_every_value(write, against):
    lines = [
        '\ufeff{"id": 9007199254740993, "price": 0.12345678901234567890, "code": "007", "any": "1", "ok": true}\r',
        "",
        '{"ok": null, "id": 2, "price": 1e2, "code": "", "any": {"a": [1.10]}, "late": NaN, "huge": 1e50}',
    ]
    write("a.jsonl", "\n".join(lines))
    rows = (
        """(9007199254740993, 0.12345678901234567890, '007', '"1"'::json, true, null, null),"""
        """ (2, 100, '', '{"a": [1.1]}', null, 'nan'::double, 1e50)"""
    )
    assert_passed(against("a.jsonl", rows))
    for value, near in [("993", "992"), ("567890", "567891"), ("''", "null"), ('"1"', "1")]:
        assert against("a.jsonl", rows.replace(value, near)).verdict == "Failed", near
