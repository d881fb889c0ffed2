"""CSV, Excel and YAML sources, as people really save them."""

import gzip
from datetime import date

import openpyxl
import pytest

from cat_airflow.reading.files import sheets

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


def test_a_source_reads_gzip_up_to_its_limit(run, tmp_path, monkeypatch):
    (tmp_path / "prices.csv.gz").write_bytes(gzip.compress((CLEAN + "\n" * 2000).encode()))
    assert run("Csv@2", ".", "from prices")[0] == 0
    monkeypatch.setattr(sheets, "MOST_BYTES", 1000)
    assert "prices.csv.gz holds more than the limit" in run("Csv@2", ".", "from prices")[1]
