"""What a check measured is data, which has words elsewhere and is never stored."""

from dataclasses import is_dataclass
from decimal import Decimal

import pytest

from cat_airflow.message.checks.base import describe
from cat_airflow.run.judge import judge
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.check_findings.base import CheckOutcome, Finding
from cat_airflow.spec.check_findings.measures import AgainstRange, Measured
from cat_airflow.spec.findings import Findings, KeyRange


def descendants(kind):
    for child in kind.__subclasses__():
        yield child
        yield from descendants(child)


@pytest.mark.parametrize("kind", [kind for kind in descendants(Finding) if not kind.__subclasses__()])
def test_each_finding_is_frozen_and_has_words_of_its_own(kind):
    assert is_dataclass(kind) and kind.__dataclass_params__.frozen
    assert kind in describe.registry


def test_a_withheld_value_reaches_neither_the_stored_findings_nor_the_result():
    finding = AgainstRange(Measured("sum(salary)", Decimal(987654), is_withheld=True), None, Decimal(1))
    outcome = CheckOutcome(finding=finding, counts_rows=False, is_of_the_table=True)
    found = Findings(check=outcome, measurements=finding.measurements)
    result = judge(BaseTest(), found)
    assert (result.verdict, result.message) == ("Failed", "sum(salary) is not as expected.")
    assert "987654" not in f"{found!r} {found.model_dump_json()} {result.model_dump_json()}"


def test_the_findings_of_a_key_range_open_with_the_keys_that_a_release_stored():
    stored = {"covered": [None, 5], "first_rows": 4, "second_rows": 3, "differences": 1, "complete": True}
    found = Findings.model_validate({**stored, "only_warns": False, "summary": "", "details": [], "faults": []})
    assert (found.covered, found.differences, found.check) == (KeyRange(None, 5), 1, None)
