"""CAT's keys and habits, and tests from rows, on the command line."""

import openpyxl
import pytest

from cat_airflow.runtime.storage import remove_numbered

FILES = {
    "in/north.csv": "Unit Price,Größe (cm)\n1.10,7\n",
    "in/south.csv": "n\n2\n",
    "one, two.csv": "n\n3\n",
    "bare.txt": "a;1\nb;2\n",
    "other/south.csv": "n\n9\n",
}


@pytest.fixture
def rows_of(cli, suite, tmp_path):
    """What ``exec`` prints for a query on a source ``files``: its cells, or its error."""
    for name, text in FILES.items():
        suite(text, name)
    (tmp_path / "czech.csv").write_text("město\nPlzeň\n", encoding="cp1250")
    book = openpyxl.Workbook()
    book.active.append(["n"])
    book.create_sheet("Rates 2031").append(["rate"])
    book["Rates 2031"].append([5])
    book.save(tmp_path / "book.xlsx")

    def rows_of(source, query):
        other = "{Name: other, Provider: Csv@2, Folder: other}"
        path = suite(f"Data sources: [{{Name: files, {source}}}, {other}]")
        status, output = cli("exec", path, "-d", "files", "-c", query, "--var", "side=south")
        lines = [line for line in output.splitlines() if line.startswith("│")]
        return output if status else " ".join(" ".join(lines).replace("│", " ").split())

    return rows_of


@pytest.mark.parametrize(
    ("source", "query", "shown"),
    [
        (
            "Provider: Csv@1, Folder: in",
            "select [Unit Price] as [a b], '[x]' as t from [files].[north]",
            "a b t 1.10 [x]",
        ),
        ("Provider: Csv@1, Folder: in", "select [4, 5][2] + n as n from south.csv", "n 7"),
        (r"Provider: Csv@2, File path: 'in\s*.csv, bare.txt'", "select n from files.south", "n 2"),
        ("Provider: Csv@2, File path: 'one, two.csv'", 'from "one, two"', "n 3"),
        ("Provider: Csv@2, File path: 'in/{{ side }}.csv'", "from south", "n 2"),
        ("Provider: Csv@2, Folder: in, Technology: any", "select 1 as n", "n 1"),
        ("Provider: Csv@2, Folder: in", "select a.n + b.n as n from south a, other.south b", "n 11"),
        (
            "Provider: Csv@2, Folder: in, Settings: {Normalize column names: true, All varchar: true}",
            "select unit_price || '!' as p, große_cm from north",
            "p große_cm 1.10! 7",
        ),
        ("Provider: Csv@2, File path: czech.csv, Charset: windows-1250", "from czech", "město Plzeň"),
        (
            "Provider: CsvOleDB@1, File path: bare.txt, ExtendedProperties: 'text;HDR=No;FMT=Delimited(;)'",
            "select sum(column2) as n from [bare.txt]",
            "n 3",
        ),
        (
            """Provider: CsvOleDB@1, Connection string: 'Data Source=.;Extended Properties="text;CharacterSet=1250"'""",
            "from [czech#csv]",
            "město Plzeň",
        ),
        ("Provider: Excel@1, File path: '*.xlsx', Sheets: rates 2031", "from [Rates 2031$]", "rate 5"),
    ],
)
def test_file_sources(rows_of, source, query, shown):
    assert rows_of(source, query) == shown


@pytest.mark.parametrize(
    ("source", "query", "says"),
    [
        ("Provider: Csv@2, Folder: 'in, other'", "from south", "both hold a table 'south'"),
        ("Provider: Csv@2, Folder: 'in/x*.csv'", "select 1", "No file matches"),
        ("Provider: Csv@2, Folder: in", "select nothing(n) from south", "nothing does not exist"),
        (r"Provider: Csv@2, Folder: 'Z:\in'", "from south", r"Z:\in is a Windows path"),
        ("Provider: Excel@2, File path: book.xlsx, Sheets: [Rates 2031]", "from Sheet", "names an unknown table"),
        ("Provider: Excel@2, File path: book.xlsx, Sheets: [Shete]", "from Sheet", "Did you mean 'Sheet'?"),
    ],
)
def test_what_a_file_source_refuses(rows_of, source, query, says):
    assert says in rows_of(source, query)


def test_a_source_that_cannot_be_served_spoils_only_its_own_tests(cli, suite, sqlite):
    path = suite("""
        Data sources: [{Name: model, Provider: PowerBI@1, Connection string: x, Settings: {Any: 1}, Workspace: w}]
        Defaults: {Expectation: set is not empty, Query: select 1}
        Tests: [{Name: a, Data source: model}, {Name: b, Data source: sqlite}]
    """)
    assert cli("validate", path)[0] == 0
    output = cli("run", path)[1]
    assert "'PowerBI@1' is not supported" in output
    assert "2 tests: 1 passed, 0 failed, 1 error" in output


def test_a_metadata_column_wins_and_its_null_sets_nothing(cli, suite, sqlite, monkeypatch):
    for name in ("LANG", "PK"):
        monkeypatch.setenv(name, "from-the-shell")
    path = suite("""
        Queries: [{Name: rows, Data source: sqlite, Query: "select 'cs' as lang, null as pk"}]
        Tests:
          - {Name: "in %LANG%", Metadata: rows, Data source: sqlite, Expectation: sets match, Tags: "%LANG%",
             Query: "select '%LANG%%PK%'", Second query: "select 'cs'", Key: "%PK%", Tolerance: "%PK%"}
    """)
    status, output = cli("run", path, "--includeTags", "cs")
    assert status == 0, output
    assert "Passed  in cs" in output


@pytest.mark.parametrize(("column", "status"), [("Reviewed on", 0), ("Data source id", 0), ("Mask colums", 1)])
def test_a_list_may_have_spare_columns_but_no_misspelt_one(cli, suite, sqlite, column, status):
    row = "any,sqlite,select 1,,set is not empty,nightly,x\n"
    suite(f"Name,Data source,Query,Second query,Expectation,Categories,{column}\n{row},,,,,,\n{row}", "tests.csv")
    path = suite("Get list of tests from: [{Provider: Csv@2, File path: tests.csv, Query: from tests}]")
    outcome = cli("run", path, "-i", "nightly")
    assert outcome[0] == status
    assert ("Did you mean 'Mask columns'?" if status else "2 tests: 2 passed") in outcome[1]


def test_an_option_without_effect_is_named_unless_it_is_a_default(cli, suite, sqlite):
    path = suite("""
        Defaults: {Ignore case: true, Data source: sqlite, Query: select 1, Expectation: set is not empty}
        Tests: [{Name: a, Tolerance: 2}]
    """)
    for command in ("validate", "run"):
        status, output = cli(command, path)
        assert (status, "Tolerance (tolerance) has no effect" in output, "Ignore case" in output) == (0, True, False)


@pytest.mark.parametrize("query", ["'{{1,2},{3,4}}'", "'{{1,2}}'", "{{" + "(" * 400])
def test_jinja_mistakes_come_with_the_others(cli, suite, query):
    path = suite(f'Tests: [{{Name: a, Data source: s, Query: "select {query}", Expectation: set is emtpy}}]')
    status, output = cli("validate", path)
    assert (status, "{% raw %}" in output, "Did you mean 'set is empty'?" in output) == (2, True, True)


def test_only_numbered_part_files_are_removed(tmp_path):
    for root in (str(tmp_path), tmp_path.as_uri()):
        for name in ("d.part-0007.csv", "d.part-mine.csv", "d.part-0007.parquet"):
            (tmp_path / name).touch()
        remove_numbered(f"{root}/d.part-", ".csv")
        remove_numbered(f"{root}/nowhere/d.part-", ".csv")
        assert sorted(file.name for file in tmp_path.iterdir()) == ["d.part-0007.parquet", "d.part-mine.csv"]
