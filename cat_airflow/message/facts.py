"""What a reader needs beside a result's message: which test it is, where it ran, and what its marks mean."""

from collections.abc import Iterator
from datetime import UTC

from cat_airflow.message.cells import harmless
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.option_types import Severity
from cat_airflow.spec.result import Result

_ROW_MARKS = {
    "<": "< and > are one row, as (1) and as (2) has it.",
    "!": "! under (1) or (2) is a row that only this set has.",
    "?": "? is a row with no partner nearby.",
}


def about_the_test(result: Result) -> dict[str, str]:
    facts = {"Description": result.labels.description, "Owner": result.labels.owner} if result.labels else {}
    return name_of(result) | _on_one_line(facts) | sides(result)


def name_of(result: Result) -> dict[str, str]:
    """Return the test's name, if the headline has given what was found in its place."""
    return _on_one_line({"Test": result.name}) if result.finding and result.claim else {}


def about_the_run(result: Result) -> dict[str, str]:
    facts = {"DAG": result.dag_id, "Run": result.run_id}
    for label, moment in (("Date tested", result.tested_at), ("Ran", result.started_at)):
        if moment and result.run_id:
            facts[label] = f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return _on_one_line(facts)


def sides(result: Result) -> dict[str, str]:
    """Return the source of each of a result's sets, under its label.

    Older results do not name their connections, but their tables still say (1) and (2).
    """
    has_marks = result.sample and result.sample.second_columns is not None
    origins = result.origins or (["the first query", "the second query"] if has_marks else [])
    names = ["Source"] if len(origins) == 1 else ["(1) First set", "(2) Second set"]
    return _on_one_line(dict(zip(names, origins, strict=False)))


def why_only_a_warning(result: Result) -> str:
    """Say why a failure fails no task, or nothing for a result that passes or blocks."""
    if result.status == "Accepted":
        return f"A known failure. It fails no task through {result.accepted_until}."
    return "Only a warning. It fails no task." if result.status == "Warned" else ""


def loosening(test: BaseTest) -> Iterator[str]:
    """Yield each option that lets the test pass, or only warn, where it otherwise would not."""
    yield from test.provenance.loosened_by
    policy = test.policy
    if policy.allowed_differences.amount:
        unit = "%" if policy.allowed_differences.percent else ""
        yield f"Allowed differences: {policy.allowed_differences.amount:f}{unit}"
    if policy.severity is Severity.WARN:
        yield "Severity: warn"
    if policy.accepted_until:
        yield f"Accepted until: {policy.accepted_until}"
    if policy.accepted_until and policy.accepted_up_to is not None:
        yield f"Accepted up to: {policy.accepted_up_to}"


def marks(result: Result, text: str) -> list[str]:
    """Explain the marks in a result's message, which is ``text``. A sample in blocks names its rows in words."""
    rows = result.sample.rows if result.sample and result.sample.second_columns is not None else []
    used = {row.mark for row in rows} if "\n┌" in text else set()
    meanings = [meaning for mark, meaning in _ROW_MARKS.items() if mark in used]
    if any(row.differing for row in rows):
        meanings.append("! before a value means that it differs.")
    return meanings


def as_lines(facts: dict[str, str]) -> list[str]:
    return [f"{name}: {value}" for name, value in facts.items()]


def _on_one_line(facts: dict[str, str]) -> dict[str, str]:
    return {name: harmless(" ".join(value.split())) for name, value in facts.items() if value.strip()}
