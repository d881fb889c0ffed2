"""The whole wording of a check's result: its finding, the rows that it lacked, and the way to all offending rows."""

from collections.abc import Iterator

from cat_airflow.engines.airflow_api import redact
from cat_airflow.message.cells import fit_to_show, harmless
from cat_airflow.message.checks.base import Context, describe
from cat_airflow.message.comparison import NO_DATA
from cat_airflow.message.words import Wording, plural, some_rows
from cat_airflow.spec.assessment import Assessment
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.check_findings.base import CheckOutcome, DaysRead, Finding, Groups, OffenderSample
from cat_airflow.spec.check_findings.closed_days import ClosedDays
from cat_airflow.spec.check_findings.days import WatchedDay
from cat_airflow.spec.check_findings.freshness import NewestValue
from cat_airflow.spec.check_findings.rows import Gaps


def word_check(test: BaseTest, outcome: CheckOutcome, assessment: Assessment) -> Wording:
    """Return the words for what a check found, with every text in them made fit to show."""
    finding = outcome.finding
    context = Context(outcome.has_where, test.privacy.maximum_sample_column_length, outcome.has_among)
    summary, details = describe(finding, context)
    if assessment.has_too_few_rows:
        summary += f" Minimum rows asks for at least {some_rows(test.policy.minimum_rows)}."
    lines = list(details)
    if outcome.days_read and finding.offending:
        lines.append(_how_much_was_read(outcome.days_read))
    elif outcome.days_read:
        summary += f" {_how_much_was_read(outcome.days_read)}"
    summary = f"{summary} {outcome.remark}".strip()
    if column := outcome.unfiltered_column:
        lines.append(f"The parts of Where that name {column} were not applied, since it counts other days too.")
    if assessment.saw_no_rows:
        lines.append("If it may have none, give the table Minimum rows: 0 (minimum_rows=0).")
    lines = list(map(fit_to_show, lines))
    if outcome.counts_rows and finding.offending:
        lines = [*_about_the_sample(test, outcome), *lines, *_how_to_see_all(test, outcome)]
    elif finding.offending or finding.is_past_warning_limit:
        lines += _the_sql(outcome, _what_the_sql_selects(finding))
    return Wording(fit_to_show(summary), lines)


def _how_much_was_read(read: DaysRead) -> str:
    if read.obstacle:
        return f"All rows were read, since {read.obstacle}."
    others = " The other days had passed before." if read.days < read.of_days else ""
    return f"This run read {read.days:,} of {plural(read.of_days, 'day')}, and {some_rows(read.rows)}.{others}"


def sample_warnings(offenders: OffenderSample) -> dict[str, str]:
    """Return the warning about a sample that could not be read, by its topic, or nothing."""
    if not offenders.error:
        return {}
    return {"sample": f"The rows were counted, but no sample could be read: {fit_to_show(offenders.error)}"}


def _about_the_sample(test: BaseTest, outcome: CheckOutcome) -> Iterator[str]:
    offending, (sample, by_value, _) = outcome.finding.offending, outcome.finding.offenders
    if not test.privacy.sample_size:
        yield from NO_DATA.split("\n")
    elif sample and not by_value and len(sample.rows) < offending:
        yield f"The sample shows {len(sample.rows)} of {some_rows(offending)}."


def _how_to_see_all(test: BaseTest, outcome: CheckOutcome) -> Iterator[str]:
    sql = outcome.finding.sql
    if outcome.differences_path:
        yield f"All of them are in {fit_to_show(outcome.differences_path)}"
    elif not sql and test.privacy.sample_size:
        yield "To get all of them, give this check a Differences path (differences_path)."
    yield from _the_sql(outcome, "all of them")


def _what_the_sql_selects(finding: Finding) -> str:
    """Name the rows that the SQL of a check of the whole table selects."""
    if isinstance(finding, Gaps):
        return "the rows on either side of the first gap"
    if isinstance(finding, NewestValue):
        return "the newest rows"
    if isinstance(finding, ClosedDays):
        return "the rows of the first changed day that has any"
    if isinstance(finding, Groups):
        return "the rows of the groups above"
    return "the day's rows" if isinstance(finding, WatchedDay) and finding.selects_the_whole_day else "those rows"


def _the_sql(outcome: CheckOutcome, what: str) -> Iterator[str]:
    sql = outcome.finding.sql
    if not sql:
        return
    if outcome.withholds_sql:
        yield "The SQL is withheld, because it may quote a value that this test keeps hidden."
        return
    written = redact(f"{sql};")
    escaped = harmless(written, keep_lines=True)
    place = f", in DuckDB with the {outcome.stands_for_data} as data" if outcome.stands_for_data else ""
    escapes = " (characters that cannot be shown are written as escapes)" if escaped != written else ""
    yield f"To see {what}{place}{escapes}:"
    yield from escaped.split("\n")
