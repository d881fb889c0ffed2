import inspect
import json

import pytest

from cat_airflow import Result, render, run_test
from cat_airflow.cli.functions import query_test
from cat_airflow.spec.all_options import arguments_of
from cat_airflow.spec.options import Block
from cat_airflow.tasks.operators import CatTableOperator, CatTestOperator
from tests.support import ROOT

GOOD = {"expectation": "sets match", "conn_id": "shop", "query": "select 1", "second_query": "select 1"}
ONE_SET = {"second_query": None}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"expectation": "set match"}, "expectation: 'set match' is not known. Did you mean 'sets match'?"),
        ({"expectation": None}, "expectation: is missing"),
        (ONE_SET, "second_query: is missing, and 'sets match' needs it"),
        ({"expectation": "set is empty"}, "second_query: 'set is empty' reads one set only"),
        ({"expectation": "set row count", **ONE_SET}, "expected_row_count: is missing"),
        ({"expectation": "set row count", "expected_row_count": "9..2", **ONE_SET}, "starts at 9, above its end 2"),
        ({"expectation": "set row count", "expected_row_count": 1.5, **ONE_SET}, "is not a count or a range"),
        ({"conn_id": None, "first_conn_id": "shop"}, "second_conn_id: is missing"),
        ({"sql": "select 2"}, "sql: is the same option as query"),
        ({"query": " "}, "query: is empty"),
        ({"maximum_errors_logged": -1}, "maximum_errors_logged: must be greater than or equal to 0"),
        ({"maximum_sample_column_length": 9}, "must be greater than or equal to 10"),
        ({"max_errors_logged": 5}, "Did you mean 'maximum_errors_logged'?"),
        ({"key": 0}, "positions count from 1"),
        ({"tolerance": -1}, "must be finite and 0 or more"),
        ({"tolerance": "nan"}, "must be finite and 0 or more"),
        ({"tolerance_mode": "procent"}, "Did you mean 'percent'?"),
        ({"allowed_differences": 0.5}, "is not a count or a share"),
        ({"differences_path": "out.txt"}, "must end in .parquet or .csv"),
        ({"differences_path": "out.csv", "maximum_errors_logged": 0}, "keeps hidden"),
    ],
)
def test_options_that_make_no_sense(options, says):
    with pytest.raises(ValueError) as raised:
        run_test(**{**GOOD, **options})
    assert says in str(raised.value)


def test_all_mistakes_come_at_once():
    with pytest.raises(ValueError) as raised:
        query_test({**GOOD, **ONE_SET, "tolerance": "x", "severity": "loud"})
    assert [mistake.option for mistake in raised.value.mistakes] == ["severity", "tolerance", "second_query"]


@pytest.mark.parametrize("spelling", ["First Contains Second", "CONTAINS", "first_contains_second"])
def test_spellings_of_an_expectation(spelling):
    assert query_test({**GOOD, "expectation": spelling}).expectation == "contains"


@pytest.mark.parametrize(("operator", "block"), [(CatTestOperator, Block.TEST), (CatTableOperator, Block.TABLE)])
def test_an_operator_names_every_option_that_a_suite_gives_its_block(operator, block):
    assert set(inspect.signature(operator.__init__).parameters) >= set(arguments_of(block))


def test_a_stored_result_of_format_1_opens_whole():
    stored = json.loads((ROOT / "tests/stored/3f8885a/result.json").read_text(encoding="utf-8"))
    opened = Result.from_json(stored)
    assert {name: opened.model_dump(mode="json", exclude_unset=True)[name] for name in stored} == stored
    assert stored["message"].endswith("\n".join(["┘", *opened.below_sample]))
    assert opened.below_sample[-1] in render(stored, "html")
    with pytest.raises(ValueError, match="newer cat-airflow"):
        Result.from_json({**stored, "format": 99})
