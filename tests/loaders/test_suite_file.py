import json
from decimal import Decimal

import jsonschema
import pytest
import yaml

from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.sources.connection_strings import connection_fields
from cat_airflow.loaders.text.document import SuiteError
from cat_airflow.run.units import Step, waits
from tests.support import ROOT
from tests.support.running import load
from tools.generate import generated
from tools.schema import schema

EMPTY = "Data source: shop, Query: select 1, Expectation: set is empty"
MATCH = "Data source: shop, Query: select 1, Second query: select 1, Expectation: sets match"


def problems(path):
    with pytest.raises(SuiteError) as raised:
        load(path)
    return str(raised.value).replace(str(path), "FILE").splitlines()


def only_test(path):
    (suite,) = load(path)
    (test,) = OpenSuite(suite).tests(Selection())
    return test


def test_every_mistake_comes_at_once_with_its_line(suite):
    path = suite("""
        Tests:
          - Name: one
            Data source: shop
            Querry: select 1
            Expectation: set is emtpy
          - Name: two
            Data source: shop
            Query: select 1
            Query: select 2
            Expectation: sets match
            maximum_errors_logged: many
        Treads: 2
    """)
    assert [line.partition(" Valid:")[0] for line in problems(path)] == [
        "FILE:4: test 'one': 'Querry' is not a known key. Did you mean 'Query'?",
        "FILE:5: test 'one': Expectation: 'set is emtpy' is not known. Did you mean 'set is empty'?",
        "FILE:6: test 'two': Second query: is missing, and 'sets match' needs it.",
        "FILE:9: The key 'Query' is repeated.",
        "FILE:11: test 'two': Maximum errors logged: must be a valid integer, unable to parse string as an integer, "
        "not 'many'.",
        "FILE:12: 'Treads' is not a known key. Did you mean 'Threads'?",
    ]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "The file defines no test"),
        ("- a list", "A suite is a mapping"),
        ("Tests:\n\t- Name: a", "Indent with spaces"),
        ("Tests:\n  - Name: %X% is full", "Put quotes around a value"),
        ("```yaml\nTests: []\n```", "Remove the ``` lines"),
        ("Tests:\n  - Name:\xa0a\n    Query: b", "a no-break space"),
        (f"Tests: [{{Name: a, test_name: b, {EMPTY}}}]", "'test_name' repeats the key 'Name'"),
        (f"Tests: [{{{EMPTY}}}]", "Name: is missing"),
        (f"Tests: [{{Name: a, Xylophone: 1, {EMPTY}}}]", "If CAT has it, cat-airflow does not"),
        (f"Tests: [{{Name: a, Metadata: tabels, {EMPTY}}}]", "no query is named 'tabels'"),
        (f"Tests: [{{Name: a, Partitions: 4, {EMPTY}}}]", "needs a test of two sets, with a key"),
        (f"Defaults: {{Tolerance: x}}\nTests: [{{Name: a, {EMPTY}}}]", "FILE:1: Defaults: Tolerance:"),
        (f"Tests: [{{Name: a, {EMPTY}}}]\n---\nTests: []", "A second YAML document"),
        ("Tests: [{Name: a, Data source: s, Query: gone.sql, Expectation: set is empty}]", "gone.sql cannot be read"),
        ("Data sources: [{Name: a, Provider: Postgress@1, Connection string: x}]", "Did you mean 'Postgres'?"),
        ("Data sources: [{Name: a, Provider: Csv@2, Folder: x, Settings: {Charst: x}}]", "Did you mean 'Charset'?"),
        ("Data sources: [{Name: a, Provider: Csv@2, Folder: x, Charset: latin-99}]", "is not a known encoding"),
        (r"Output: [{Format: xlsx, File: 'Z:\reports\out.xlsx'}]", "is a Windows path"),
        ("Output: [{Database: a, Table: 't; drop table t'}]", "is not a name"),
        ("Output: [{Database: a}]", "needs either a Table or a Procedure"),
        ("Data sources: [{Name: a}, {Name: A}]", "The name 'A' is defined twice"),
    ],
)
def test_a_mistake_is_named(suite, text, says):
    assert says in "\n".join(problems(suite(text)))


def test_no_mistake_repeats_a_password(suite):
    for value in ("Host=h;Password=SECRET;SECRET=1", "Password=a;SECRET", "Password=SECRET: b: c"):
        path = suite(f"Data sources:\n  - Name: a\n    Provider: Postgres@1\n    Connection string: {value}")
        assert "SECRET" not in str(problems(path))


def test_limits(suite):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}]\n" for at in range(40))
    assert "past the limit of 1,000,000 values" in problems(suite(bomb))[0]
    assert "larger than the limit of 5 MB" in problems(suite("#" * (6 << 20)))[0]
    assert "deeper than the limit of 50" in problems(suite("[" * 60))[0]


def test_names_stay_text_and_numbers_are_numbers(suite):
    test = only_test(suite(f"Tests: [{{Name: no, Suite: 010, Test case: 1.10, Tolerance: 1e-6, {EMPTY}}}]"))
    assert test.name == "010 / 1.10 / no"
    assert test.tolerance == Decimal("0.000001")


def test_a_file_from_windows_with_older_spellings(suite, tmp_path):
    suite("select 7", "sql/count.sql")
    text = (
        "TESTS:\n- TestName: Žluť\n  test_suite: S\n  FirstDataSource: shop\n  first query: sql\\count.sql\n"
        "  Expectation: SetRowCount\n  Second query: 5\n  Maximum error count: 3\n  First is Key: true\n"
    )
    (tmp_path / "suite.cat.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    test = only_test(tmp_path)
    assert (test.name, test.sets[0].query.strip(), test.expected_row_count) == ("S / Žluť", "select 7", (5, 5))
    assert (test.privacy.maximum_errors_logged, test.key) == (3, ("1",))


def test_defaults_yield_to_the_test(suite):
    path = suite(f"Defaults: {{Ignore case: true, Key: id}}\nTests: [{{Name: a, Key: no, {MATCH}}}]")
    test = only_test(path)
    assert (test.ignore_case, test.key) == (True, ("no",))


def test_an_unsupported_output_is_a_warning_by_name(suite):
    warnings = []
    (sinks,) = load(suite(f"Output: pdf, json\nTests: [{{Name: a, {EMPTY}}}]"), warnings.append).values()
    assert [sink.format for sink in sinks] == ["json"]
    assert "The output 'pdf' is not supported" in warnings[0].text


def test_connection_strings(monkeypatch):
    monkeypatch.setenv("PASSWORD", "a;b='c")
    text = "Server=db:6543; Database='my;db';User ID=etl;Password=%PASSWORD%;SSL Mode=VerifyFull;Pooling=false;"
    assert connection_fields("postgres", text) == {
        "host": "db",
        "port": 6543,
        "schema": "my;db",
        "login": "etl",
        "password": "a;b='c",
        "extra": {"sslmode": "verify-full"},
    }


def test_threads_make_lanes_and_order_makes_levels():
    assert waits([Step("", None, False, "file", 2, False)] * 5) == [([0], [2]), ([1], [3]), ([2], [4])]
    assert waits([Step("", order, False, "file", None, False) for order in (2, 1, 1, None)]) == [([1, 2], [0])]


def test_the_files_that_follow_from_the_declarations_are_current():
    assert [path.name for path, text in generated().items() if path.read_text(encoding="utf-8") != text] == []


@pytest.mark.slow
def test_the_schema_takes_our_suites_and_refuses_a_typo():
    files = [*ROOT.glob("dags/**/*.cat.yaml"), *ROOT.glob("tests/**/*.cat.yaml")]
    assert files
    for file in files:
        # An editor gives the schema JSON, in which a date is text.
        as_json = json.dumps(yaml.safe_load(file.read_text(encoding="utf-8")), default=str)
        jsonschema.validate(json.loads(as_json), schema())
    for test in ({"Querry": "x"}, {"Expectation": "set is emtpy"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"Tests": [test]}, schema())
