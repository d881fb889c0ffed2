"""Files and frames as sets."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cat_airflow import run_test
from tests.support.lists import marked

COLUMNS = {
    "id": [1, 2],
    "price": [Decimal("19.99"), None],
    "day": [date(2031, 3, 4), date(2031, 3, 15)],
    "code": ["007", "b"],
}
TABLE = pa.table(COLUMNS)
SAME = "values (1, 19.99, '2031-03-04', '007'), (2, null, '2031-03-15', 'b')"


def against_sqlite(expected=SAME, **first):
    return run_test(expectation="sets match", second_conn_id="sqlite", second_query=expected, **first)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TABLE,
        lambda: TABLE.to_reader(1),
        lambda: polars.DataFrame(COLUMNS),
        lambda: pandas.DataFrame(COLUMNS, index=[7, 3]),
        lambda: pandas.DataFrame(COLUMNS).set_index("id"),
    ],
)
def test_a_frame(make, sqlite):
    assert (result := against_sqlite(data=make())).verdict == "Passed", result.message
    assert marked(against_sqlite(SAME.replace("'007'", "7"), first_data=make(), key="id"))[0][-1] == "007"


def test_a_stream_can_be_read_twice():
    query = "select a.id from data a join data b using (id)"
    options = {"expectation": "set row count", "expected_row_count": 2}
    assert run_test(data=TABLE.to_reader(1), query=query, **options).verdict == "Passed"
    first, second = (pa.table({"v": values}).to_reader() for values in ([10, 11], [11, 13]))
    result = run_test(expectation="sets match", data=first, second_data=second, sort_data=True, tolerance=1)
    assert (result.verdict, result.first_rows, result.second_rows) == ("Failed", 2, 2)


@pytest.mark.parametrize("pushdown", [False, True])
def test_two_frames_are_two_sets(pushdown):
    result = run_test(expectation="sets match", data=TABLE, second_data=TABLE[:1], key="id", pushdown=pushdown)
    assert marked(result) == [(1, "!", "2", "NULL", "2031-03-15", "b")]


def test_what_is_no_frame():
    assert "It is a list, not a pandas" in run_test(expectation="set is empty", data=[1]).message


@pytest.mark.parametrize(
    "text",
    [
        "id,price,day,code\n1,19.99,2031-03-04,007\n2,,2031-03-15,b\n",
        "\ufeffPrices\r\n\r\nid;price;day;code\r\n1;19,99;4.3.2031;007\r\n2;;15.3.2031;b\r\n\r\n",
    ],
)
def test_a_csv_file(text, tmp_path, sqlite):
    (tmp_path / "a [1].csv").write_text(text, newline="")
    assert (result := against_sqlite(file=str(tmp_path / "a [1].csv"))).verdict == "Passed", result.message


@pytest.mark.parametrize(
    ("usual", "last", "sql_type"),
    [
        ("12", "0.125", "DECIMAL(38,3)"),
        ("12", "012", "VARCHAR"),
        ("2031-03-04", "2031-03-04T10:00:00", "TIMESTAMP"),
        ("2031-03-04", "2031-02-31", "VARCHAR"),
    ],
)
def test_the_last_row_has_a_say_in_a_column_s_type(usual, last, sql_type, tmp_path, sqlite):
    (tmp_path / "a.csv").write_text("n,v\n" + f"1,{usual}\n" * 300 + f"2,{last}\n")
    query = "select typeof(v), v from data where n = 2"
    result = against_sqlite(f"select '{sql_type}', '{last}'", file=str(tmp_path / "a.csv"), first_query=query)
    assert result.verdict == "Passed", result.message


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_wildcard_joins_files_by_their_column_names(suffix, tmp_path, sqlite):
    for at, part in enumerate([TABLE[:1], TABLE[1:].select([3, 2, 1, 0])]):
        path = tmp_path / f"part[{at}].{suffix}"
        pq.write_table(part, path) if suffix == "parquet" else part.to_pandas().to_csv(path, index=False)
    assert (result := against_sqlite(file=f"{tmp_path}/part*")).verdict == "Passed", result.message
    assert against_sqlite(file=f"{tmp_path.as_uri()}/*.{suffix}").verdict == "Passed"
    nothing = run_test(expectation="set is empty", file=f"{tmp_path}/other*.{suffix}")
    assert (nothing.verdict, nothing.message.endswith("No file matches it.")) == ("Error", True)


def test_nanoseconds_in_parquet(tmp_path):
    for name, nanoseconds in (("a", 1), ("b", 2)):
        pq.write_table(pa.table({"at": pa.array([nanoseconds], pa.timestamp("ns"))}), tmp_path / f"{name}.parquet")
    files = {"first_file": f"{tmp_path}/a.parquet", "second_file": f"{tmp_path}/b.parquet"}
    assert run_test(expectation="sets match", **files).verdict == "Failed"
    assert (
        run_test(
            expectation="sets match", file=files["first_file"], second_data=pa.table({"at": [datetime(1970, 1, 1)]})
        ).verdict
        == "Failed"
    )


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"file": "a.csv", "data": TABLE}, "data: the first set already comes from file"),
        (
            {"first_file": "a.csv", "first_conn_id": "shop"},
            "first_conn_id: the first set already comes from first_file",
        ),
    ],
)
def test_a_set_has_one_origin(options, says):
    with pytest.raises(ValueError, match=says):
        run_test(expectation="set is empty", **options)


def test_in_a_suite_a_file_lies_beside_it_and_takes_jinja(cli, suite, tmp_path, sqlite):
    pq.write_table(TABLE, tmp_path / "2031-03-04.parquet")
    test = f'First file: "{{{{ ds }}}}.parquet", Data source: sqlite, Second query: "{SAME}"'
    status, output = cli(
        "run", suite(f"Tests: [{{Name: a, Expectation: sets match, {test}}}]"), "--var", "ds=2031-03-04"
    )
    assert status == 0, output


def test_a_parquet_decimal_that_would_be_rounded_is_refused(tmp_path):
    pq.write_table(pa.table({"a": pa.array([Decimal(10**18 + 1)], pa.decimal256(76, 38))}), tmp_path / "a.parquet")
    result = run_test(expectation="set is not empty", file=tmp_path / "a.parquet")
    assert "Column 'a' is a decimal of over 38 digits" in result.message


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        (lambda n: [date(2020, 1, 1), datetime(2020, 1, 2, n)], "Error"),
        (lambda n: pandas.to_timedelta([1000 + n], unit="ns"), "Error"),
        (lambda n: pandas.to_timedelta([1000 * n], unit="ns"), "Failed"),
        (lambda n: pandas.Series([pandas.Timestamp(n)], dtype=object), "Error"),
        (lambda n: [pandas.Timestamp(n, tz="Europe/Prague")], "Failed"),
        (lambda n: [pandas.Period("1971-01", "M"), None] if n == 1 else [pandas.Period("1970-01-13"), None], "Failed"),
        (lambda n: [{"x": n}, {"y": 2}], "Error"),
        (lambda n: [{"x": n}, None], "Failed"),
    ],
)
def test_no_value_of_a_frame_is_cut_to_fit(cells, verdict):
    first, second = (pandas.DataFrame({"a": cells(n)}) for n in (1, 2))
    result = run_test(expectation="sets match", first_data=first, second_data=second)
    assert (result.verdict, "cannot be compared exactly" in result.message) == (verdict, verdict == "Error")


def test_a_series_is_no_frame():
    assert "It is a Series, not a pandas" in run_test(expectation="set is empty", data=pandas.Series([1])).message


def durations(path, unit, *cells):
    pq.write_table(pa.table({"Took {0}": pa.array(cells, pa.duration(unit))}), path)
    return str(path)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_duration_in_parquet_is_one_in_any_unit(unit, tmp_path, postgres):
    file = durations(tmp_path / "a.parquet", unit, timedelta(days=2, seconds=5), None, timedelta(seconds=-1))
    expected = "values (interval '48:00:05'), (null), (interval '-1 s')"
    result = run_test(expectation="sets match", first_file=file, second_conn_id="postgres", second_query=expected)
    assert result.verdict == "Passed", result.message


def test_one_number_in_two_units_is_two_durations(tmp_path):
    first, second = durations(tmp_path / "a.parquet", "s", 5), durations(tmp_path / "b.parquet", "ms", 5)
    assert run_test(expectation="sets match", first_file=first, second_file=second).verdict == "Failed"
    together = run_test(expectation="set is empty", first_file=str(tmp_path / "*.parquet"))
    assert "is a duration whose unit is not the same in every file" in together.message


def test_a_duration_in_parquet_is_not_cut_to_microseconds(tmp_path):
    first, second = durations(tmp_path / "a.parquet", "ns", 1001), durations(tmp_path / "b.parquet", "ns", 1002)
    result = run_test(expectation="sets match", first_file=first, second_file=second)
    assert (result.verdict, "parts of a microsecond" in result.message) == ("Error", True)


def test_a_duration_inside_a_parquet_column_is_refused(tmp_path):
    pq.write_table(pa.table({"laps": [[{"took": timedelta(seconds=5)}]]}), tmp_path / "a.parquet")
    result = run_test(expectation="set is not empty", first_file=str(tmp_path / "a.parquet"))
    assert "Column 'laps' has a duration inside it" in result.message
