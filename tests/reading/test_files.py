"""CSV, Excel and YAML sources, as people really save them."""

import csv
import gzip
import io
import random
import tempfile
from datetime import date

import openpyxl
import pyarrow as pa
import pytest

from cat_airflow import run_test
from cat_airflow.reading.files import csv_file, sheets, typed_table
from cat_airflow.spec.file_settings import FileSettings

CLEAN = 'code,name,price,day\n007,Šárka,1234.5,2031-03-14\n010,"Ek, B",0.25,2031-04-03\n'
EXPECTED = "values ('007', 'Šárka', 1234.5, date '2031-03-14'), ('010', 'Ek, B', 0.25, date '2031-04-03')"


@pytest.fixture
def run(cli, suite, duckdb):
    def run(provider, file, query, extra="", expected=EXPECTED):
        path = suite(f"""
            Data sources:
              - Name: files
                Provider: {provider}
                Connection string: {file}
                {extra}
            Tests:
              - Name: as expected
                First data source: files
                First query: {query}
                Second data source: duckdb
                Second query: {expected}
                Expectation: sets match
        """)
        return cli("run", path)

    return run


@pytest.fixture
def run_csv(run, tmp_path):
    def run_csv(text, encoding="utf-8", **arguments):
        (tmp_path / "prices.csv").write_bytes(text.encode(encoding))
        return run("Csv@2", ".", 'select code, name, price, day from "files"."prices"', **arguments)

    return run_csv


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ", ").replace(",  ", ", "),
        "Prices for March\n\n" + CLEAN.replace("\n0", "\n\n0") + ",,,\n",
        "CODE;Name;Price;Day\n007;Šárka;1.234,50;14.03.2031\n010;Ek, B;0,25;3.4.2031",
        "code\tname\tprice\tday\n007\tŠárka\t1,234.50\t3/14/2031\n010\tEk, B\t.25\t4/3/2031\n",
        "sep=|\ncode|name|price|day\n007|Šárka|1234.5|14 Mar 2031\n010|Ek, B|0.25|April 3, 2031\n",
    ],
)
def test_one_table_in_many_spellings(run_csv, text):
    status, output = run_csv(text)
    assert status == 0, output


@pytest.mark.parametrize(("cell", "sql"), [(" a ", "' a '"), ('"a\nb"', r"e'a\nb'"), ('"a\r\nb\r"', r"e'a\r\nb\r'")])
def test_text_is_kept_as_it_is(run_csv, cell, sql):
    status, output = run_csv(CLEAN.replace("Šárka", cell), expected=EXPECTED.replace("'Šárka'", sql))
    assert status == 0, output


def test_a_lost_leading_zero_fails(run_csv):
    assert "! 007" in run_csv(CLEAN, expected=EXPECTED.replace("'007'", "7").replace("'010'", "10"))[1]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("code,name,price,day\n1,a,1,03/04/2031\n", "column day, row 2: a value of the form ##/##/#### can be read"),
        ("code;name;price;day\n1;a;1,234;\n", "Give the data source a Decimal separator"),
        (CLEAN.replace('"', ""), "a value has no column in the header"),
        (CLEAN.replace('B"', "B"), "Check its quotes"),
        ("\n", "prices.csv is empty"),
        (CLEAN.replace("\n010", "\n,,,\n010"), "row 3 is empty, and may be a spacer or a row of NULLs"),
        ("code\nA\n\nB\n", "row 3 is empty"),
        (CLEAN + "Total,,1234.75,\n", "row 4 looks like a total or a footer"),
        (CLEAN.replace("day\n", "day\n,,EUR,\n"), "row 2 looks like units"),
        (CLEAN.partition("\n")[2], "row 1 may be the header or data"),
        ("name\nEk, B\nRoux, C\n", "row 2 may be the header or data"),
    ],
)
def test_what_is_ambiguous_is_not_guessed(run_csv, text, says):
    status, output = run_csv(text)
    assert status == 1
    assert says in output


def test_settings_settle_it(run_csv):
    text, expected = "code,name,price,day\n1,a,1,03/04/2031\n", "values (1, 'a', 1, date '2031-04-03')"
    assert run_csv(text, extra="Date format: DMY", expected=expected)[0] == 0
    assert run_csv(text, extra="Date format: MDY", expected=expected)[0] == 1
    with_total = f"{EXPECTED}, ('Total', null, 9, null)"
    assert run_csv(CLEAN + "Total,,9,\n", extra="Header row: 1", expected=with_total)[0] == 0
    assert "is not in the encoding utf-8" in run_csv(CLEAN, "cp1252")[1]
    assert run_csv(CLEAN, "cp1252", extra="Encoding: cp1252")[0] == 0


@pytest.mark.parametrize(
    ("text", "extra"),
    [(",total\n0,-5\n1,6\n", ""), ("0,-5\n1,6\n", "Header row: 0"), ("Sums\n2030,2031\n0,-5\n1,6\n", "Header row: 2")],
)
def test_unusual_headers_lose_no_row(run, tmp_path, text, extra):
    (tmp_path / "sums.csv").write_text(text)
    status, output = run("Csv@2", "sums.csv", "from sums", extra, "values (0, -5), (1, 6)")
    assert status == 0, output
    assert 'The source has: "files"."sums"' in run("Csv@2", "sums.csv", "from source.sums", extra)[1]


def test_excel(run, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("March 2031")
    for row in (["Prices"], [], [None, "code", "name", "price", "day"]):
        sheet.append(row)
    sheet.append([None, "007", "Šárka", 1234.5, date(2031, 3, 14)])
    sheet.append([None, 10, "Ek, B", 0.35 - 0.1, date(2031, 4, 3)])
    sheet["B5"].number_format = "000"
    book.save(tmp_path / "prices.xlsx")
    status, output = run("Excel@2", "prices.xlsx", 'select * from "files"."March 2031"')
    assert status == 0, output
    assert '"files"."March 2031"' in run("Excel@2", "prices.xlsx", "select * from april")[1]

    sheet["D5"] = "=1/4"
    book.save(tmp_path / "prices.xlsx")
    assert "the formula in D5 has no stored result" in run("Excel@2", "prices.xlsx", 'from "March 2031"')[1]


def test_yaml(run, suite):
    suite(
        """
        Prices:
          March:
            - {code: 007, name: Šárka, price: 1234.50, day: 2031-03-14}
            - {Name: "Ek, B", code: 010, price: 0.25, day: 2031-04-03}
        """,
        "rows.yaml",
    )
    assert run("Yaml@1", "rows.yaml", "/Prices/March")[0] == 0
    assert "Did you mean 'March'?" in run("Yaml@1", "rows.yaml", "/Prices/Marhc")[1]


@pytest.mark.parametrize(
    ("text", "extra", "expected"),
    [
        ("item,kg\nbolt,1.250\n", "", "values ('bolt', 1.25)"),
        ("kg;m\n1.250;0,5\n", "", "values (1250, 0.5)"),
        ("a,b\n03/04/2031,13/04/2031\n", "", "values (date '2031-04-03', date '2031-04-13')"),
        ("country,2029,2030\nChile,19,20\n", "", "values ('Chile', 19, 20)"),
        (",people\nBrno,4\nOslo,\n", "", "values ('Brno', 4), ('Oslo', null)"),
        ('code\nA\n""\nB\n""\n', "", "values ('A'), (null), ('B'), (null)"),
        ("a,b\nx,1\n,\ny,2\n,\n", "Empty rows: keep", "values ('x', 1), (null, null), ('y', 2), (null, null)"),
        ("a,b\nx,1\n,\ny,2\n", "Empty rows: skip", "values ('x', 1), ('y', 2)"),
        pytest.param(f"a,b\n{'é' * 3_000_000},1\n", "", "values (repeat('é', 3000000), 1)", id="a long cell"),
    ],
)
def test_ordinary_files_are_read(run, tmp_path, text, extra, expected):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    status, output = run("Csv@2", "t.csv", "from t", extra, expected)
    assert status == 0, output


def test_a_workbook_is_as_large_as_it_is_unzipped(run, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    for number in range(100):
        book.active.append([f"{number} {'x' * 30_000}"])
    book.save(tmp_path / "long.xlsx")
    monkeypatch.setattr(sheets, "MOST_BYTES", 1 << 20)
    assert (tmp_path / "long.xlsx").stat().st_size < sheets.MOST_BYTES
    assert "long.xlsx holds 2 MB once it is unzipped" in run("Excel@2", "long.xlsx", "from Sheet")[1]


def test_a_source_reads_gzip(run, tmp_path):
    (tmp_path / "prices.csv.gz").write_bytes(gzip.compress((CLEAN + "\n" * 2000).encode()))
    assert run("Csv@2", ".", "from prices")[0] == 0


CELLS = ["", " ", "a", '"a,b"', '"a\nb"', '"a""b"', '5" pipe', '""', "\ufeffa", '"a\r\n\r\nb"']


@pytest.mark.parametrize("seed", range(20))
def test_stretches_are_read_as_python_reads_the_whole(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    widths = [3] * chance.choice([9, 200]) + [0, 2, 4]
    rows = [",".join(chance.choices(CELLS, k=chance.choice(widths))) for _ in range(300)]
    text = chance.choice(["\n", "\r\n", "\r"]).join(["a,b,c", *rows]) + chance.choice(["", "\n"])
    (tmp_path / "t.csv").write_bytes(text.encode())
    monkeypatch.setattr(csv_file, "_STRETCH_CHARACTERS", chance.choice([10, 100]))
    blocks = csv_file.csv_blocks(tmp_path / "t.csv", FileSettings(separator=","))
    read = [(block.numbers[at], block.row(at)) for block in blocks for at in range(len(block))]
    assert read == list(enumerate(csv.reader(io.StringIO(text, newline="")), start=1))


@pytest.mark.parametrize(
    ("usual", "last", "sql_type", "value"),
    [
        ("1", "007", "VARCHAR", "007"),
        ("1", "-0.25", "DECIMAL(38,2)", "-0.25"),
        ('"1.234,5"', '"1.234.567,25"', "DECIMAL(38,2)", "1234567.25"),
        ("1", "1e+03", "BIGINT", "1000"),
        ("2031-03-04", "2031-02-31", "VARCHAR", "2031-02-31"),
        ("13.01.2031", "31.02.2031", "VARCHAR", "31.02.2031"),
        ("2031-03-04", "2031-03-04T10:00:00+02:00", "TIMESTAMP WITH TIME ZONE", "2031-03-04 08:00:00+00"),
        ("TRUE", " false", "BOOLEAN", "false"),
    ],
)
def test_the_last_cell_of_a_long_file_counts_for_its_type(run, tmp_path, usual, last, sql_type, value):
    (tmp_path / "t.csv").write_text("id,v\n" + f"1,{usual}\n" * 500 + f"2,{last}\n")
    query = "select typeof(v), v::varchar from t where id = 2"
    status, output = run("Csv@2", "t.csv", query, expected=f"values ('{sql_type}', '{value}')")
    assert status == 0, output


def test_a_run_loads_a_file_once_and_leaves_no_copy(cli, suite, tmp_path, monkeypatch):
    def load_table(*arguments, sound=typed_table.load_table):
        loaded.append(sound(*arguments))
        assert list(scratch.rglob("*.*")) == [each for each in scratch.rglob("*") if each.is_file()] == []
        return loaded[-1]

    loaded, scratch = [], tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(typed_table, "load_table", load_table)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    (tmp_path / "prices.csv").write_text(CLEAN, encoding="utf-8")
    path = suite("""
        Data sources: [{Name: files, Provider: Csv@2, Connection string: .}]
        Defaults: {Data source: files}
        Tests:
          - {Name: a, Query: from prices, Expectation: set is not empty}
          - {Name: b, Query: from prices, Second query: from prices, Expectation: sets match}
    """)
    assert (cli("run", path)[0], len(loaded)) == (0, 1)


def test_a_query_may_read_a_file_or_a_stream_twice(tmp_path):
    (tmp_path / "n.csv").write_text("n\n1\n2\n3\n")
    for rows in ({"file": str(tmp_path / "n.csv")}, {"data": pa.table({"n": [1, 2, 3]}).to_reader()}):
        result = run_test(expectation="set row count", expected_row_count=9, query="from data a, data b", **rows)
        assert result.passed, result.message


def test_a_file_that_ends_within_a_row_is_not_taken_for_whole(tmp_path):
    (tmp_path / "cut.csv").write_text("id,amount,note\n1,100,a\n2,250,b\n3,1")
    result = run_test(expectation="set is not empty", file=str(tmp_path / "cut.csv"))
    assert "row 4 looks like a footer, or the end of a file that was cut off" in result.message
