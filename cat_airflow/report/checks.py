"""The verdict of a table's check, and its message."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from cat_airflow.engines.secrets import redact
from cat_airflow.report.cells import harmless
from cat_airflow.report.findings import plural
from cat_airflow.report.message import NO_DATA, worded
from cat_airflow.report.provenance import fit_to_show
from cat_airflow.spec.checks import ALL_ROWS, Fresh, Volume
from cat_airflow.spec.expectations import Evidence, Expectation, RowCount
from cat_airflow.spec.options import Spec
from cat_airflow.spec.result import Result

_DAYS_LISTED = 7


class Offence(NamedTuple):
    offending: int
    #: Of how many rows
    rows: int
    #: What such a row has, as in "no email".
    what: str
    #: Selects all of them, if one query can.
    sql: str
    remark: str = ""
    #: Whether a row of the sample is a value with its number of rows.
    by_value: bool = False


class Newest(NamedTuple):
    text: str
    age_seconds: float


def judge_rows(spec: Spec, found: Result, offence: Offence) -> Result:
    """``found`` holds the sample."""
    count, rows = offence.offending, offence.rows
    allowed = spec.allowed_differences.of(rows)
    quiet = min(spec.warn_above.of(rows), allowed) if spec.warn_above else allowed
    if count:
        summary = f"{count:,} of {_rows(rows)} ({_percent(count, rows)}) {'has' if count == 1 else 'have'}"
        summary += f" {offence.what}."
    else:
        summary = f"{_rows(rows)} checked, and none breaks the rule." if rows else f"{_no_rows(spec)} None was checked."
    if quiet < count <= allowed:
        summary += f" More than {quiet:,} is a warning, and up to {allowed:,} allowed."
    elif count and spec.allowed_differences.amount:
        summary += f" Up to {allowed:,} allowed."
    about = {
        "verdict": "Passed" if count <= quiet else "Failed",
        "only_warns": quiet < count <= allowed,
        "first_rows": rows,
        "differences": count,
        "complete": True,
        "measurements": {"rows": rows, "offending_rows": count},
    }
    details = list(_details(spec, found, offence)) if count else []
    return worded(spec, found.model_copy(update=about), fit_to_show(summary), details)


def _details(spec: Spec, found: Result, offence: Offence) -> Iterator[str]:
    if not spec.sample_size:
        yield from NO_DATA.split("\n")
    shown = len(found.sample.rows) if found.sample else 0
    if not offence.by_value and 0 < shown < offence.offending:
        yield f"The sample shows {shown} of {_rows(offence.offending)}."
    if offence.remark:
        yield fit_to_show(offence.remark)
    if spec.differences_path:
        yield f"All of them are in {fit_to_show(spec.differences_path)}"
    elif not offence.sql and spec.sample_size:
        yield "To get all of them, give this check a Differences path (differences_path)."
    if offence.sql and spec.private:
        yield "The SQL is withheld, because it may quote a value that this test keeps hidden."
    elif offence.sql:
        yield f"To see all of them{', in DuckDB with the file as data' * bool(spec.sets[0].file)}:"
        yield from harmless(redact(f"{offence.sql};"), keep_lines=True).split("\n")


def judge_count(spec: Spec, expected: RowCount, rows: int) -> Result:
    holds, summary = Expectation.ROW_COUNT.rule.judge(Evidence(rows, 0, 0, True, expected))
    return _judged(spec, holds, summary if rows else f"{summary} {_no_rows(spec)}", {"rows": rows})


def judge_age(spec: Spec, check: Fresh, newest: Newest | None, rows: int, *, hidden: bool) -> Result:
    """The age of a ``hidden`` value would give it away."""
    most, measurements = check.age.total_seconds(), {"rows": float(rows)}
    if newest is None:
        reason = "It is NULL in every row." if rows else _no_rows(spec)
        return _judged(spec, False, f"There is no newest {check.subject}. {reason}", measurements)
    age, holds = newest.age_seconds, newest.age_seconds <= most
    if hidden or not isfinite(age):
        summary = f"The newest {check.subject} is {'no more' if holds else 'more'} than {_duration(most)} old."
        return _judged(spec, holds, summary, measurements)
    when = f"{_duration(age)} old" if age >= 0 else f"{_duration(-age)} in the future"
    summary = f"The newest {check.subject} is {when}: {newest.text}. Up to {_duration(most)} allowed."
    details = [] if holds else ["A timestamp without a zone counts as UTC, and a date as its midnight."]
    warnings = ["A value that far ahead passes however old the rest is. Leave it out with Where."] * (-age > most)
    return _judged(spec, holds, summary, {**measurements, "age_seconds": round(age, 3)}, details, warnings=warnings)


def judge_volume(spec: Spec, check: Volume, counts: Mapping[date, int], median: float) -> Result:
    """The last of ``counts`` is the day that is judged."""
    *before, (day, rows) = counts.items()
    gap = abs(rows - Decimal(median))
    holds = gap * 100 <= check.percent * Decimal(median)
    usual = f"the median of {f'{median:,.1f}'.removesuffix('.0')} over the {plural(check.days, 'day')} before"
    side = "above" if rows > median else "below"
    distance = "which is" if not gap else f"{_percent(float(gap), median)} {side}" if median else side
    summary = f"{day} has {_rows(rows)}, {distance} {usual}. Up to {check.percent:f}% allowed."
    latest = [f"  {each}: {count:,}" for each, count in before[-_DAYS_LISTED:]]
    details = [] if holds else ["Rows of the days before, in UTC:", *latest]
    warnings = [] if median else ["Most of the days before have no rows, so there is no usual volume to go by."]
    return _judged(spec, holds, summary, {"rows": rows, "median_rows": median}, details, warnings=warnings)


def judge_columns(spec: Spec, faults: Sequence[str], listed: int) -> Result:
    measurements = {"columns": listed, "offending_columns": len(faults)}
    if not faults:
        return _judged(spec, True, f"The columns are as listed. {listed} checked.", measurements)
    summary = f"{plural(len(faults), 'column')} {'is' if len(faults) == 1 else 'are'} not as listed."
    if len(faults) == 1:
        return _judged(spec, False, f"{summary} {faults[0]}", measurements, differences=1)
    return _judged(spec, False, summary, measurements, [f"  {fault}" for fault in faults], differences=len(faults))


def _judged(
    spec: Spec,
    holds: bool,
    summary: str,
    measurements: Mapping[str, float],
    details: Sequence[str] = (),
    *,
    warnings: Sequence[str] = (),
    differences: int = 0,
) -> Result:
    result = Result(
        verdict="Passed" if holds else "Failed",
        first_rows=int(measurements["rows"]) if "rows" in measurements else None,
        differences=differences,
        complete=True,
        warnings=list(warnings),
        measurements=dict(measurements),
    )
    return worded(spec, result, fit_to_show(summary), list(map(fit_to_show, details)))


def _no_rows(spec: Spec) -> str:
    return "The table has no rows." if spec.sets[0].query == ALL_ROWS else "The table has no rows that Where selects."


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _percent(part: float, whole: float) -> str:
    """Never rounded to none or to all."""
    share = 100 * part / max(whole, 0.5)
    if share < 0.05 or 99.95 <= share < 100:
        return "under 0.1%" if share < 1 else "over 99.9%"
    return f"{f'{share:,.1f}'.removesuffix('.0')}%"


def _duration(seconds: float) -> str:
    """In its two largest units. Up to two days, that starts with hours."""
    units = [("day", 86400)] * (seconds >= 2 * 86400) + [("hour", 3600), ("minute", 60), ("second", 1)]
    left = int(seconds)
    parts: list[str] = []
    for unit, length in units:
        count, left = divmod(left, length)
        if count or parts:
            parts.append(plural(count, unit) if count else "")
    return " ".join(filter(None, parts[:2])) or "0 seconds"
