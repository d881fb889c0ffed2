"""The judge, which alone gives verdicts: findings and a test's policy become a result."""

from collections.abc import Sequence
from datetime import UTC, datetime

from cat_airflow.message.cells import fit_to_show
from cat_airflow.message.comparison import word_comparison
from cat_airflow.message.facts import loosening
from cat_airflow.message.table import table
from cat_airflow.message.thresholds import Wording, apply_thresholds
from cat_airflow.message.traits import where_they_lie
from cat_airflow.message.words import plural
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.option_types import Severity
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import ERROR_OPENING, Result


def judge(test: BaseTest, found: Findings) -> Result:
    faults = [*map(fit_to_show, test.faults), *found.faults]
    result = _without_verdict(test, found)
    result.faults = faults
    warnings = [f"Warning: {warning}" for warning in result.warnings]
    if found.error:
        result.message = "\n".join([ERROR_OPENING + found.error, *faults, *warnings])
        return result

    wording = _word(test, found, faults)
    result.verdict = "Passed" if wording.passes else "Failed"
    result.only_warns = wording.only_warns
    summary, lines = wording.summary, list(wording.details)
    # A limit of differences says nothing of a lost column or table. A check's fault is only its own summary.
    is_limited = test.policy.accepted_up_to is not None and not found.summary
    new_faults = set(faults) - set(test.accepted_faults) if is_limited else set()
    if result.blocks:
        _soften(result, test.policy, is_covered=not new_faults)
    if result.accepted_until:
        summary += f" Accepted until {result.accepted_until}."
    elif result.blocks and test.policy.accepted_until:
        lines.append(_not_accepted(test.policy))
    lines += warnings
    lines += [f"Hint: {hint}" for hint in result.hints]
    if result.sample:
        result.below_sample = list(lines)
        lines.insert(0, table(result.sample))
    result.message = "\n".join([summary, *lines])
    return result


def _word(test: BaseTest, found: Findings, faults: Sequence[str]) -> Wording:
    """A fault fails a test whatever its rows show."""
    if found.only_warns and not faults:
        return Wording(found.summary, found.details, passes=False, only_warns=True)
    if faults and not (isinstance(test, QueryTest) and found.first_rows is not None):
        return Wording(" ".join(faults), found.details, passes=False)
    if not isinstance(test, QueryTest):  # A check has worded its own summary.
        standing = apply_thresholds(test.policy, found.differences, found.first_rows or 0)
        return Wording(found.summary + standing.remark(","), found.details, standing.passes, standing.only_warns)
    wanted = test.expectation.rule.wanted_rows(found.first_rows or 0, found.second_rows or 0)
    wording = word_comparison(test, found, apply_thresholds(test.policy, found.differences, wanted))
    if not faults:
        return wording
    of_the_rows = wording.summary[:1].lower() + wording.summary[1:]
    summary = " ".join(["The tables do NOT match.", *faults, "In the shared columns:", of_the_rows])
    return Wording(summary, wording.details, passes=False)


def _soften(result: Result, policy: Policy, *, is_covered: bool) -> None:
    """Make a failure a warning, if the policy says so."""
    if policy.severity is Severity.WARN:
        result.only_warns = True
    elif is_covered and policy.covers(datetime.now(UTC).date(), result.differences):
        result.only_warns, result.accepted_until = True, policy.accepted_until


def _not_accepted(policy: Policy) -> str:
    if policy.covers(datetime.now(UTC).date(), 0):
        most = plural(policy.accepted_up_to or 0, "difference")
        return f"A failure is accepted until {policy.accepted_until}, but only up to {most}."
    return f"A failure was accepted until {policy.accepted_until}. That day has passed."


def _without_verdict(test: BaseTest, found: Findings) -> Result:
    """Return a result that has all but its verdict and its message."""
    provenance = test.provenance
    return Result(
        name=test.name,
        test_id=test.test_id,
        tables=found.tables,
        labels=test.labels,
        expectation=provenance.expectation,
        origins=list(map(fit_to_show, provenance.sources)),
        loosened_by=list(map(fit_to_show, loosening(test))),
        left_out=list(map(fit_to_show, provenance.left_out)),
        started_at=found.started_at or datetime.now(UTC),
        seconds=found.seconds,
        first_rows=found.first_rows,
        second_rows=found.second_rows,
        differences=found.differences,
        complete=found.complete,
        sample=found.sample,
        totals=found.totals and found.totals.model_copy(update={"where": where_they_lie(found)}),
        measurements=found.measurements,
        warnings=[*map(fit_to_show, test.warnings), *found.warnings.values()],
        hints=found.hints,
    )
