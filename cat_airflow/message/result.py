"""The message of a result: its summary, its sample, and the lines below."""

from collections.abc import Sequence
from typing import NamedTuple

from cat_airflow.message.checks.outcome import word_check
from cat_airflow.message.comparison import word_comparison
from cat_airflow.message.table import table
from cat_airflow.message.words import Wording, plural, threshold_remark
from cat_airflow.spec.assessment import Acceptance, Assessment
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.findings import Findings, KnownRows
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import ERROR_OPENING


class Message(NamedTuple):
    """The parts of a result that are text."""

    text: str
    #: What failed the test whatever its thresholds allow, a sentence each.
    faults: list[str]
    #: The lines after the sample, if there is a sample.
    below_sample: list[str]


def error_message(error: str, faults: Sequence[str], warnings: Sequence[str]) -> Message:
    """Return the message of a test whose rows could not be looked at."""
    lines = [ERROR_OPENING + error, *faults, *_labelled("Warning", warnings)]
    return Message("\n".join(lines), list(faults), [])


def message_of(
    test: BaseTest,
    found: Findings,
    assessment: Assessment,
    acceptance: Acceptance | None,
    *,
    faults: Sequence[str],
    warnings: Sequence[str],
) -> Message:
    """Return the message of a test that was judged."""
    faults = list(faults)
    if found.check:
        summary, details = word_check(test, found.check, assessment)
        if found.check.is_breach_of_the_table or assessment.has_too_few_rows:
            faults.append(summary)
        if faults:
            summary = " ".join(faults)
        else:
            summary += threshold_remark(test.policy, assessment, ",")
    elif isinstance(test, QueryTest) and found.first_rows is not None:
        summary, details = _with_faults(word_comparison(test, found, assessment), faults)
    else:
        summary, details = " ".join(faults), found.details

    lines = list(details)
    if known := found.sifted.known:
        summary = _with_known_rows(summary, known)
        if known.with_null:
            lines.append(
                f"Known rows has {plural(known.with_null, 'line')} with a NULL in the key, which names no row."
            )
    if acceptance and acceptance.covers:
        summary += f" Accepted until {acceptance.last_day}."
    elif acceptance:
        lines.append(_why_not_accepted(test, acceptance))
        if acceptance.new_rows and found.sample:
            lines.append("The sample starts with what was not accepted.")
    lines += _labelled("Warning", warnings)
    lines += _labelled("Hint", found.hints)
    if found.sample:
        return Message("\n".join([summary, table(found.sample), *lines]), faults, lines)
    return Message("\n".join([summary, *lines]), faults, [])


def _with_faults(comparison: Wording, faults: Sequence[str]) -> Wording:
    """Put what is wrong with two tables' columns before what was found in the columns that they share."""
    if not faults:
        return comparison
    of_the_rows = comparison.summary[:1].lower() + comparison.summary[1:]
    summary = " ".join(["The tables do NOT match.", *faults, "In the shared columns:", of_the_rows])
    return Wording(summary, comparison.details)


def _with_known_rows(summary: str, known: KnownRows) -> str:
    """Add how many known rows remain, of which the summary says nothing, and how many were mended."""
    mended = known.listed - known.remaining
    remain = f"{plural(known.remaining, 'known row')} {'remains' if known.remaining == 1 else 'remain'}"
    opening = "Known rows aside: " if known.remaining else ""
    return f"{opening}{summary} {remain}, and {mended} {'was' if mended == 1 else 'were'} mended."


def _why_not_accepted(test: BaseTest, acceptance: Acceptance) -> str:
    if acceptance.has_ended:
        return f"A failure was accepted until {acceptance.last_day}. That day has passed."
    if acceptance.beyond:
        causes = "; ".join(cause.rstrip(".") for cause in acceptance.beyond[:5])
        return f"A failure is accepted until {acceptance.last_day}, but this is new or has grown since: {causes}."
    if acceptance.new_rows:
        return (
            f"A failure is accepted until {acceptance.last_day}, but not for {plural(acceptance.new_rows, 'new row')}."
        )
    most = plural(test.policy.accepted_up_to or 0, "difference")
    return f"A failure is accepted until {acceptance.last_day}, but only up to {most}."


def _labelled(label: str, lines: Sequence[str]) -> list[str]:
    return [f"{label}: {line}" for line in lines]
