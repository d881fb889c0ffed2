"""The usual band of a value on one day.

Its middle is the median of the same weekday, carried forward by the growth. Its width comes from how much the value
changes from one week to the next, with outliers left out.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from math import log10, sqrt
from statistics import fmean, median

from cat_airflow.checks.baseline.scales import Reading, Scale
from cat_airflow.spec.limits import Band

WEEK = 7
#: How many days before the tested one are read for a baseline.
PAST_DAYS = 8 * WEEK
#: A level that most of so many last days have had is usual too.
_RECENT_DAYS = 3 * WEEK
#: A weekday with less than this part of the busiest one's rows says little about the others.
_QUIET = 0.25
_STEADY = 0.9
_OUTLIER_DEVIATIONS = 3.5
#: The median distance from the middle, in standard deviations.
_MEDIAN_DEVIATION = 0.6745


def deviations_for(values: int) -> float:
    """Return a band's half width, which is wider where more values are judged, so that alarms are no more frequent."""
    return 4.2 + log10(max(values, 1))


def usual_band(baseline: Mapping[date, Reading], day: date, rows: int, scale: Scale, deviations: float) -> Band:
    """Return the band for a day that has so many rows. ``baseline`` has at least one earlier day, and no holiday."""
    flat = {(day - each).days: scale.flattened(reading) for each, reading in baseline.items()}
    busy = _busy_days({(day - each).days: reading.rows for each, reading in baseline.items()})
    changes = {ago: flat[ago] - flat[ago + WEEK] for ago in flat if ago + WEEK in flat}
    ordinary = _without_outliers([change for ago, change in changes.items() if ago in busy])
    growth = fmean(ordinary) if ordinary else 0.0

    as_of_today = {ago: value + growth * ago / WEEK for ago, value in flat.items()}
    levels = _by_weekday(as_of_today)
    level = levels.get(0, median(as_of_today.values()))
    recent = [value - levels[ago % WEEK] for ago, value in as_of_today.items() if ago in busy and ago <= _RECENT_DAYS]
    lower, upper = sorted((level, level + median(recent or [0])))

    own = [change for ago, change in changes.items() if ago % WEEK == 0]
    deviation = _deviation(ordinary, growth)
    if not any(ago % WEEK == 0 for ago in busy):
        deviation = max(deviation, _deviation(_without_outliers(own), growth))
    reach = deviation * deviations * (1 + 3 / max(len(ordinary), 3))  # Few changes tell their size less surely.
    low = min(scale.restored(lower - reach), scale.leeway(scale.restored(lower), rows, deviations)[0])
    high = max(scale.restored(upper + reach), scale.leeway(scale.restored(upper), rows, deviations)[1])
    return Band(low, scale.restored(level), high)


def weeks_before(day: date, days: Iterable[date]) -> list[date]:
    """Return those of the days that are the same weekday as ``day`` in an earlier week, the latest first."""
    return [each for each in sorted(days, reverse=True) if each < day and (day - each).days % WEEK == 0]


def is_steady(baseline: Mapping[date, Reading], day: date) -> bool:
    """Tell whether nearly all days had just their weekday's rows, as in a table with a row for each day and shop."""
    rows = {
        (day - each).days: reading.rows for each, reading in baseline.items() if (day - each).days > _RECENT_DAYS // 2
    }
    usual = _by_weekday(rows)
    are_usual = [count == usual[ago % WEEK] for ago, count in rows.items() if usual[ago % WEEK]]
    return bool(usual.get(0)) and len(set(rows.values())) < len(are_usual) / 2 and fmean(are_usual) >= _STEADY


def _by_weekday(values: Mapping[int, float]) -> dict[int, float]:
    """Return the median of each weekday, where 0 is that of the tested day."""
    weekdays = defaultdict(list)
    for ago, value in values.items():
        weekdays[ago % WEEK].append(value)
    return {weekday: median(some) for weekday, some in weekdays.items()}


def _busy_days(rows: Mapping[int, int]) -> set[int]:
    usual = _by_weekday(rows)
    enough = _QUIET * max(usual.values())
    return {ago for ago in rows if usual[ago % WEEK] >= enough}


def _without_outliers(changes: Sequence[float]) -> list[float]:
    if not changes:
        return []
    middle = median(changes)
    limit = _OUTLIER_DEVIATIONS * median(abs(change - middle) for change in changes) / _MEDIAN_DEVIATION
    return [change for change in changes if abs(change - middle) <= limit]


def _deviation(changes: Sequence[float], growth: float) -> float:
    """Return one day's standard deviation. A change from week to week holds that of two days."""
    return sqrt(fmean([(change - growth) ** 2 for change in changes]) / 2) if changes else 0.0
