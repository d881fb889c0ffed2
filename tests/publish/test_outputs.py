import io
import json
from xml.etree import ElementTree

import openpyxl
import pytest
import yaml
from markupsafe import escape

from cat_airflow import Result, render
from cat_airflow.message.table import fitted
from cat_airflow.publish.formats.writers import WRITERS
from cat_airflow.publish.report import Report
from tests.support import ROOT
from tests.support.lists import check

SUITE = """
    Output: [junit, "{url}/stored/report.json"]
    Defaults: {{Data source: sqlite, Expectation: set is empty}}
    Tests:
      - {{Name: "=1+1", Query: select 1 where 0}}
      - Name: <script>
        Expectation: sets match
        Query: select 1 id, '<i>' || char(1) v
        Second query: select 1, 'b'
        Key: id
        Log number of errors: true
      - {{Name: hidden, Query: "select 'MAR' || 'KER'", Maximum errors logged: 0}}
      - {{Name: broken, Query: select * from nowhere}}
"""
VERDICTS = ["Passed", "Failed", "Failed", "Error"]


@pytest.fixture
def written(cli, suite, sqlite, tmp_path):
    outputs = [f"--output={tmp_path}/out.{suffix}" for suffix in ("json", "yaml", "xml", "trx", "xlsx", "html")]
    assert cli("run", suite(SUITE.format(url=tmp_path.as_uri())), *outputs)[0] == 1
    return tmp_path


def test_json_and_yaml_open_as_results(written):
    document = json.loads((written / "out.json").read_bytes())
    assert [Result.from_json(stored).verdict for stored in document["results"]] == VERDICTS
    assert yaml.safe_load((written / "out.yaml").read_bytes())["results"] == document["results"]
    assert json.loads((written / "stored/report.json").read_bytes())["results"] == document["results"]
    assert "MARKER" not in str(document)


def test_junit(written):
    (by_setting,) = (written / "TestResults").iterdir()
    for path in (written / "out.xml", by_setting):
        cases = ElementTree.parse(path).findall("testsuite/testcase")
        assert [[child.tag for child in case] for case in cases] == [
            ["system-out"],
            ["failure"],
            ["failure"],
            ["error"],
        ]


def test_in_a_spreadsheet_a_formula_stays_text(written):
    sheet = openpyxl.load_workbook(written / "out.xlsx").worksheets[0]
    assert (sheet["A2"].value, sheet["A2"].data_type) == ("=1+1", "s")
    assert [cell.value for cell in sheet["B"][1:]] == VERDICTS


def test_the_html_report_stands_alone(written):
    page = (written / "out.html").read_text(encoding="utf-8")
    for text in ("4 tests: 1 passed, 2 failed, 1 error", "Failed: &lt;script&gt;", "&lt;i&gt;", "0 equal, 1 changed"):
        assert text in page
    assert not any(text in page for text in ("<script", "<link", "src=", "MARKER"))


def test_an_output_that_cannot_be_written_fails_the_run_and_leaves_nothing(cli, suite, sqlite, tmp_path):
    (tmp_path / "taken.json").mkdir()
    path = suite("Tests: [{Name: a, Data source: sqlite, Query: select 1, Expectation: set is not empty}]")
    status, output = cli("run", path, "--output", tmp_path / "taken.json")
    assert status == 1
    assert "taken.json was not written" in output
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["suite.cat.yaml", "taken.json"]


def test_trx(written):
    run = ElementTree.parse(written / "out.trx").getroot()
    results = run.findall("{*}Results/{*}UnitTestResult")
    assert [result.get("outcome") for result in results] == ["Passed", "Failed", "Failed", "Failed"]
    assert [test.get("id") for test in run.findall(".//{*}UnitTest")] == [result.get("testId") for result in results]
    assert "no such table" in results[3].findtext("{*}Output/{*}ErrorInfo/{*}Message")


def test_every_format_says_how_many_rows_a_pass_compared():
    result = check([(1, "a"), (2, "b")], [(1, "a"), (2, "b")])
    written = {format_: write(Report([result])) for format_, write in WRITERS.items()}
    row = list(openpyxl.load_workbook(io.BytesIO(written.pop("xlsx"))).worksheets[0].values)[1]
    assert row[-3:] == ("The sets match. 2 rows compared.", 2, 2)
    assert all(b"2 rows compared" in content for content in written.values())


def test_a_report_of_release_0_1_0_opens_and_renders():
    for stored in json.loads((ROOT / "tests/stored/3f8885a/report.json").read_bytes())["results"]:
        result = Result.from_json(stored)
        assert stored.items() <= result.model_dump(mode="json", exclude_unset=True).items()
        prose = [line for line in stored["message"].split("\n") if line[0] not in "┌│╞└"]
        assert all(escape(line) in render(stored, "html") and line in fitted(result, 10) for line in prose)


FAILS = "Data source: sqlite, Query: select 1, Expectation: set is empty"


def test_suites_and_runs_of_one_second_get_files_of_their_own(sqlite, suite, cli, tmp_path):
    for name in ("shop.a.cat.yaml", "shop.b.cat.yaml"):
        suite(f"Output: json, 'all-{{timestamp}}.json'\nTests: [{{Name: {name}, {FAILS}}}]".replace("'", ""), name)
    for _ in range(3):
        cli("run", tmp_path)
    assert [len(list(tmp_path.glob(each))) for each in ("*/shop.a-*", "*/shop.b-*", "all-*.json")] == [3, 3, 6]


@pytest.mark.parametrize(
    ("one", "other", "says"),
    [
        ("Output: out/../r.xml", "Output: r.xml", "a.cat.yaml also writes r.xml"),
        ("Defaults: {Differences path: d.csv}", "Defaults: {Differences path: ./d.csv}", "would both write"),
    ],
)
def test_two_writers_of_one_path_are_refused(suite, cli, tmp_path, one, other, says):
    suite(f"{one}\nTests: [{{Name: a, {FAILS}}}]", "a.cat.yaml")
    suite(f"{other}\nTests: [{{Name: b, {FAILS}}}]", "b.cat.yaml")
    status, output = cli("validate", tmp_path)
    assert (status, says in output) == (2, True), output


@pytest.mark.parametrize(("path", "errors"), [("d.csv", "1 error"), ("d-%N%.csv", "0 errors")])
def test_the_tests_of_metadata_do_not_share_a_file_of_differences(sqlite, suite, cli, path, errors):
    output = cli(
        "run",
        suite(f"""
        Queries: [{{Name: two, Data source: sqlite, Query: select 1 n union select 2}}]
        Tests: [{{Name: "t%N%", Metadata: two, Differences path: "{path}", {FAILS}}}]
    """),
    )[1]
    assert errors in output


def test_markdown_keeps_a_value_as_text_and_fits_a_comment():
    nasty = Result(verdict="Failed", name="@all `x` <b>", message="one\n```\n# two")
    text = WRITERS["markdown"](Report([Result(verdict="Passed", name="fine"), nasty])).decode()
    assert "#### Failed: `` “@all `x` <b>” does not hold ``\n\n````text\none\n```\n# two\n````\n\n<details>" in text
    long = WRITERS["markdown"](Report([nasty.model_copy(update={"message": "x" * 999})] * 100)).decode()
    assert (len(long) < 65_536, long.endswith("more that did not pass.\n")) == (True, True)


def test_the_overview_names_what_was_lost_and_a_wide_sample_has_a_form_for_print():
    wide = check([tuple(range(30))], [tuple(range(1, 31))], names=" ".join(f"c{at}" for at in range(30)))
    lost = Result(verdict="Failed", name="copy / t", faults=["Only in the first table: column fax."])
    overview, _, details = WRITERS["html"](Report([wide, lost])).decode().partition("<h2>Details")
    assert "column fax" in overview
    assert details.count('<pre class="blocks">') == 1
