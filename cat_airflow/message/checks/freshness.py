"""The words for the findings of the check that a column's newest value is recent."""

from collections.abc import Mapping

from cat_airflow.message.checks.base import Context, describe, group_cells
from cat_airflow.message.words import Wording, plural, rough_duration
from cat_airflow.reading.values import Value, text_of
from cat_airflow.spec.check_findings.freshness import Freshness, FutureValues, NewestValue, NoNewestValue


@describe.register
def _no_newest_value(finding: NoNewestValue, context: Context) -> Wording:
    if finding.is_from_query and finding.later:
        return Wording(f"The newest {finding.column} lies in the future, and does not count.")
    if finding.is_from_query:
        reason = "The query returned NULL."
    elif finding.later:
        reason = _passed_over(finding)
    else:
        reason = "It is NULL in every row." if finding.rows else context.no_rows
    return Wording(f"There is no newest {finding.column}. {reason}")


@describe.register
def _future_values(finding: FutureValues, context: Context) -> Wording:
    values = f"{plural(finding.later, 'value')} of {finding.column}"
    when = f"after {text_of(finding.as_of)}" if finding.as_of else "in the future when the check began"
    return Wording(f"{values} lay {when}, and that counts as fresh.")


@describe.register
def _newest_value(finding: NewestValue, context: Context) -> Wording:
    opening = f"The newest {finding.column} is"
    if finding.as_of:
        opening = f"As of {text_of(finding.as_of)}, the newest {finding.column} is"
    limit = rough_duration(finding.limit.total_seconds())
    if finding.shows_age:
        sentences = [f"{opening} {rough_duration(finding.age)} old: {finding.newest}. Up to {limit} allowed."]
    else:
        sentences = [f"{opening} {'more' if finding.offending else 'no more'} than {limit} old."]
    if finding.warn_after is not None and finding.is_past_warning_limit:
        sentences.append(f"More than {rough_duration(finding.warn_after.total_seconds())} is a warning.")
    if finding.later:
        sentences.append(_passed_over(finding))
    return Wording(" ".join(sentences), _about_the_clock(finding) if finding.offending else [])


@group_cells.register
def _cells(finding: NewestValue) -> Mapping[str, Value]:
    return {"newest": finding.newest, "age": rough_duration(finding.age)} if finding.shows_age else {}


def _about_the_clock(finding: NewestValue) -> list[str]:
    """Say by which clock a value was found to be too old, where the reader may have had another in mind."""
    if finding.cutoff:
        return [f"The database's clock puts the cutoff at {finding.cutoff.moment}."]
    zone = finding.assumed_zone
    if not zone:
        return []
    if zone.is_of_dates:
        sentence = f"A date counts as {'the end of its day' if zone.is_end_of_day else 'its midnight'} in {zone.name}."
    else:
        sentence = f"A timestamp without a zone counts as {zone.name}."
    return [sentence if finding.is_from_query else f"{sentence} Time zone (time_zone) names another zone."]


def _passed_over(finding: Freshness) -> str:
    when = "later than As of" if finding.as_of else "in the future"
    if finding.later == 1:
        return f"1 value lies {when}, and does not count."
    return f"{finding.later:,} values lie {when}, and do not count."
