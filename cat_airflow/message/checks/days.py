"""The words for the findings of the checks that compare one day of a table with the days before it."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from math import ceil, floor

from cat_airflow.message.checks.base import Context, describe, group_cells
from cat_airflow.message.words import Wording, percent, plural, some_rows
from cat_airflow.reading.values import Value
from cat_airflow.spec.check_findings.days import (
    FEWEST_DAYS,
    DailyVolume,
    DayFinding,
    EarlierDays,
    EmptyDay,
    Holiday,
    NothingTrusted,
    NoVolume,
    Period,
    ShortBaseline,
)
from cat_airflow.spec.limits import Band, Step

LASTING_CHANGE = "A change that lasts becomes usual once it is accepted or, with no history, after about 11 days."
_WEEKDAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")
_MOST_DAYS_LISTED = 7
#: A pass says so if it would have missed a greater loss of rows than this.
_BLIND = 0.35


def too_few_days(days: int) -> str:
    """Say that a table or a history goes back too few days for a baseline."""
    return f"There is too little past to judge by: {plural(days, 'day')}, and it needs {FEWEST_DAYS}."


def from_to(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def whole(number: float) -> str:
    return f"{number:,.0f}"


def step_sentence(what: str, step: Step, shown: Callable[[float], str] | None, *, is_dated: bool) -> str:
    """Name a change that has lasted. ``shown`` words its values, unless they are withheld."""
    move = "rose" if step.after > step.before else "fell"
    values = f" from about {shown(step.before)} to about {shown(step.after)}" if shown else ""
    return f"{what} {move}{values}{f' around {step.since}' if is_dated else ''}, which is now taken as usual."


def what_rows_hide(finding: DayFinding, band: Band | None) -> str:
    """Return the sentences that end a pass: the step in the rows that it takes as usual, and what it cannot see."""
    ending, loss = "", finding.unnoticed_loss or 0
    if band and band.step:
        ending += " " + step_sentence("The rows", band.step, whole, is_dated=bool(finding.day))
    if band and loss > _BLIND:
        ending += f" A loss of up to {loss:.0%} of the rows would go unnoticed."
    return ending


def day_name(finding: DayFinding) -> str:
    return str(finding.day) if finding.day else "The day"


def weekdays(finding: DayFinding) -> str:
    return _WEEKDAYS[finding.day.weekday()] if finding.day else "such days"


def has_rows(finding: DayFinding) -> str:
    return f"{day_name(finding)} has {some_rows(finding.rows or 0)}"


@describe.register
def _holiday(finding: Holiday, context: Context) -> Wording:
    return Wording(f"{has_rows(finding)}. It is a holiday, so that is all that is checked.")


@describe.register
def _short_baseline(finding: ShortBaseline, context: Context) -> Wording:
    return Wording(f"{has_rows(finding)}. {too_few_days(finding.days)}")


@describe.register
def _nothing_trusted(finding: NothingTrusted, context: Context) -> Wording:
    reason = "Nearly all of the ten weeks before it offended, and none was accepted, so nothing says what is usual."
    return Wording(f"{has_rows(finding)}. {reason}", ["If the data is right now, accept this day."])


@describe.register
def _empty_day(finding: EmptyDay, context: Context) -> Wording:
    endings = {
        EarlierDays.EMPTY_WEEK: ", and nor has the week before it.",
        EarlierDays.ONE_DAY_IN_THE_WEEK: ", and only one day of the week before it has some.",
        EarlierDays.HOLIDAYS_HAD_ROWS: ". It is a holiday, but earlier holidays had some.",
        EarlierDays.MOST_DAYS_HAD_ROWS: ". Earlier weeks had some on most days.",
        EarlierDays.WEEKDAY_HAS_ROWS: f", and {weekdays(finding)} usually have some.",
        EarlierDays.WEEKDAY_IS_EMPTY: f", which is usual for {weekdays(finding)}.",
        EarlierDays.LOAD_IS_DUE: ". The table is loaded every few weeks, and a load was due by this day.",
        EarlierDays.BETWEEN_LOADS: ", which is usual between two of the table's loads.",
    }
    return Wording(f"{day_name(finding)} has no rows{endings[finding.earlier]}")


@describe.register
def _daily_volume(finding: DailyVolume, context: Context) -> Wording:
    period = {
        Period.DAYS: f"over the {plural(len(finding.compared), 'day')} before",
        Period.WEEKS: f"on the same weekday over the {plural(len(finding.compared), 'week')} before",
        Period.LOADS: f"over the {plural(len(finding.compared), 'load')} before",
    }[finding.period]
    baseline = f"the median of {finding.median:,.1f}".removesuffix(".0")
    distance = _distance(finding.rows or 0, finding.median)
    summary = f"{has_rows(finding)}, {distance} {baseline} {period}. {_allowed(finding)}"
    if not finding.offending:
        return Wording(summary + what_rows_hide(finding, finding.band))
    if not finding.day:
        return Wording(summary)
    details = [f"Rows of the days before, in {finding.zone}:"]
    for day, rows in reversed(finding.compared[:_MOST_DAYS_LISTED]):
        details.append(f"  {day}: {rows:,}")
    return Wording(summary, details)


def _allowed(finding: DailyVolume) -> str:
    """Say how far the rows may lie from the median, on the side that they lie on."""
    band, median = finding.band, finding.median
    by_the_past = 0.0
    if band and median:
        by_the_past = floor(band.high) - median if (finding.rows or 0) > median else median - ceil(band.low)
    if band and (by_the_past * 100 > float(finding.within) * median or not (finding.is_within or finding.offending)):
        return f"Its days vary, so {from_to(whole(ceil(band.low)), whole(floor(band.high)))} rows are allowed."
    return f"Up to {finding.within:f}% allowed."


def _distance(rows: int, median: float) -> str:
    if rows == median:
        return "which is"
    side = "above" if rows > median else "below"
    return f"{percent(abs(rows - median), median)} {side}" if median else side


@describe.register
def _no_volume(finding: NoVolume, context: Context) -> Wording:
    also = f" Nor had the {plural(finding.empty_days, 'day')} before it." if finding.empty_days else ""
    return Wording(f"{day_name(finding)} has no rows.{also} There is no usual volume to go by.")


@group_cells.register
def _cells(finding: DailyVolume) -> Mapping[str, Value]:
    return {"median": Decimal(finding.median)}
