"""The judge, which alone gives verdicts: findings and a test's policy become a result.

Each kind of test states its ``Criteria``. From there on, all kinds take the same path.
"""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from itertools import compress
from typing import NamedTuple

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.message.cells import fit_to_show
from cat_airflow.message.facts import loosening
from cat_airflow.message.offences import offences_of
from cat_airflow.message.result import error_message, message_of
from cat_airflow.message.traits import where_they_lie
from cat_airflow.spec.assessment import Acceptance, Assessment, Grade
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.check_findings.base import SkippedRule
from cat_airflow.spec.expectations import RowCount
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.option_types import Severity
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import NO_LONGER_RUNS, Offence, Result, Totals, Verdict


class Criteria(NamedTuple):
    """What a test asks of the rows that it reads, apart from having few differences."""

    #: For each set, whether a threshold that is a share may be one of its rows. The largest such set counts.
    shares_are_of: tuple[bool, bool] = (True, False)
    #: The range in which the number of rows must lie.
    row_count: RowCount | None = None
    #: The fewest rows that each set must have.
    minimum_rows: int = 0
    #: Whether it proves nothing if it had no rows to look at.
    needs_rows: bool = False


def criteria_of(test: BaseTest) -> Criteria:
    """Return what a test of any kind asks of its rows."""
    minimum_rows = test.policy.minimum_rows
    if isinstance(test, QueryTest):
        rule = test.expectation.rule
        row_count = (rule.row_count or test.expected_row_count) if rule.only_counts else None
        return Criteria(rule.needs_partner, row_count, minimum_rows if test.expectation.two_sets else 0)
    if isinstance(test, CheckTest) and test.check.needs_rows:
        may_be_empty = "minimum_rows" in test.policy.model_fields_set and not minimum_rows
        if "minimum_rows" in test.inherited:  # A number from the defaults, other than 0, is meant for comparisons.
            minimum_rows = 0
        return Criteria(minimum_rows=minimum_rows, needs_rows=not may_be_empty)
    return Criteria()


def assess(test: BaseTest, found: Findings) -> Assessment:
    """Hold a test's findings against its criteria and its thresholds, and grade them."""
    criteria, policy = criteria_of(test), test.policy
    whole = max(compress((found.first_rows or 0, found.second_rows or 0), criteria.shares_are_of))
    most_allowed = most_that_pass = policy.allowed_differences.of(whole)
    if policy.warn_above:
        most_that_pass = min(policy.warn_above.of(whole), most_allowed)

    counts = [count for count in (found.first_rows, found.second_rows) if count is not None]
    has_too_few_rows = any(count < criteria.minimum_rows for count in counts)
    has_wrong_count = criteria.row_count is not None and not criteria.row_count.holds(found.first_rows or 0)
    is_wrong_as_a_whole = bool(test.faults) or found.is_wrong_as_a_whole or has_wrong_count or has_too_few_rows
    is_empty = criteria.needs_rows and found.first_rows == 0 and not found.differences
    saw_no_rows = is_empty and not is_wrong_as_a_whole

    if is_wrong_as_a_whole or found.differences > most_allowed:
        grade = Grade.FAIL
    elif found.differences > most_that_pass or found.is_past_warning_limit or found.is_inconclusive or saw_no_rows:
        grade = Grade.WARN
    else:
        grade = Grade.PASS
    return Assessment(
        grade=grade,
        differences=found.differences,
        most_that_pass=most_that_pass,
        most_allowed=most_allowed,
        has_too_few_rows=has_too_few_rows,
        saw_no_rows=saw_no_rows,
    )


def judge(test: BaseTest, found: Findings) -> Result:
    """Return the result of a test: its verdict, the message that explains it, and the numbers behind both."""
    faults = [*map(fit_to_show, test.faults), *found.faults]
    warnings = [*map(fit_to_show, test.warnings), *found.warnings.values()]
    verdict: Verdict = "Error"
    only_warns, warns_by_default, accepted_until = False, False, None
    offences, finding = [Offence(cause=NO_LONGER_RUNS, size=1)], ""
    awaits_acceptance = bool(found.check and found.check.finding.awaits_acceptance)
    if found.error:
        message = error_message(found.error, faults, warnings)
    else:
        assessment = assess(test, found)
        verdict = "Passed" if assessment.grade is Grade.PASS else "Failed"
        blocks = assessment.grade is Grade.FAIL and test.policy.severity is not Severity.WARN
        offences, finding = ([], "") if verdict == "Passed" else offences_of(test, found, assessment)
        may_be_accepted = blocks or (awaits_acceptance and verdict == "Failed")
        acceptance = _acceptance(test, found, faults, offences) if may_be_accepted else None
        if acceptance and acceptance.new_rows and not acceptance.beyond:  # No size tells an alert of these rows.
            offences.append(Offence(cause="rows that were not accepted", size=acceptance.new_rows))
        if acceptance and acceptance.covers:
            blocks, accepted_until = False, acceptance.last_day
        only_warns = verdict == "Failed" and not blocks
        has_nothing_to_judge = assessment.grade is Grade.WARN and (found.is_inconclusive or assessment.saw_no_rows)
        is_asked_for = test.policy.severity is Severity.WARN and not test.warns_by_default
        warns_by_default = only_warns and not is_asked_for and (test.warns_by_default or has_nothing_to_judge)
        message = message_of(test, found, assessment, acceptance, faults=faults, warnings=warnings)

    provenance = test.provenance
    return Result(
        verdict=verdict,
        only_warns=only_warns,
        accepted_until=accepted_until,
        message=message.text,
        below_sample=message.below_sample,
        faults=message.faults,
        warnings=warnings,
        hints=found.hints,
        name=test.name,
        test_id=test.test_id,
        tables=found.tables,
        resolved_tables=found.resolved_tables,
        labels=test.labels,
        expectation=provenance.expectation,
        origins=list(map(fit_to_show, provenance.sources)),
        loosened_by=list(map(fit_to_show, loosening(test))),
        left_out=list(map(fit_to_show, provenance.left_out)),
        started_at=found.started_at or datetime.now(UTC),
        seconds=found.seconds,
        cost=found.cost,
        first_rows=found.first_rows,
        second_rows=found.second_rows,
        differences=found.differences,
        complete=found.complete,
        sample=found.sample,
        totals=_totals(found),
        measurements=found.measurements,
        offences=offences,
        row_hashes=found.sifted.hashes if offences else "",
        finding=finding,
        claim=_claim_in_its_name(test),
        warns_by_default=warns_by_default,
        awaits_acceptance=awaits_acceptance,
        day=_day_judged(found),
        depends_on=list(map(fit_to_show, provenance.depends_on)),
        exposures=list(map(fit_to_show, provenance.exposures)),
        was_not_checked=verdict == "Failed" and bool(found.check and isinstance(found.check.finding, SkippedRule)),
        lost_key=fit_to_show(provenance.lost_key),
    )


def _claim_in_its_name(test: BaseTest) -> str:
    """Return the part of a test's name that we made of its check, such as ``id is unique``."""
    claims = (test.check.open_claim, test.check.claim) if isinstance(test, CheckTest) else ()
    return next((claim for claim in claims if f": {claim}" in test.name), "")


def _day_judged(found: Findings) -> date | None:
    finding = found.check.finding if found.check else None
    return finding.judged_day if finding and not finding.is_inconclusive else None


def _acceptance(
    test: BaseTest, found: Findings, faults: Sequence[str], offences: Sequence[Offence]
) -> Acceptance | None:
    """Return what ``Accepted until`` does for this failure, if the test has that option."""
    policy, today = test.policy, datetime.now(UTC).date()
    if policy.accepted_until is None:
        return None
    # A limit on the differences says nothing of a lost column or table, which must have been accepted by itself.
    has_new_faults = policy.accepted_up_to is not None and not set(faults) <= set(test.accepted_faults)
    beyond = test.beyond_acceptance(offences)
    new_rows = found.sifted.not_accepted
    covers = policy.covers(today, found.differences) and not (has_new_faults or beyond or new_rows)
    return Acceptance(policy.accepted_until, covers, today > policy.accepted_until, beyond, new_rows)


def _totals(found: Findings) -> Totals | None:
    """Return the totals of a comparison, with what its differences share once all key ranges are merged."""
    if found.totals is None or found.stopped_counting:
        return None
    return Totals(**dict(found.totals) | {"where": where_they_lie(found)})
