"""The signals of a table: the values that are watched from day to day."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import sqrt
from statistics import median

from cat_airflow.checks.anomalies.profiles import ColumnProfile, DayProfile
from cat_airflow.checks.anomalies.traits import SHAPES
from cat_airflow.checks.baseline.scales import Count, Reading, RowsPerValue, Scale, Share, Size
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, Field
from cat_airflow.spec.check_findings.days import Metric

#: A column whose rows repeat less than this is meant not to.
_HARDLY = 0.002
#: A list is short if a day usually has no more values than this, and each has some rows.
_SHORT_LIST, _ROWS_PER_VALUE = 30, 3
#: The least changes that matter: of a level or a length, and as an angle of a share that moves with the mix of rows.
_OF_A_LEVEL, _OF_A_MIX = 0.2, 0.25
_KEY_NAME = re.compile(r"(?i:(^|_)(id|key))$|[a-z]I[dD]$")
_CALENDAR_NAME = re.compile(r"(?i)(year|quarter|qtr|month|week|day|date|dow|doy|period)_?(no|num|number|name|key|id)?$")
#: From the first hour to before the second.
_TIMES_OF_DAY = ((0, 12), (12, 24), (0, 6), (6, 12), (12, 18), (18, 24), (21, 24))
#: For the metrics that are a fault in one direction only: 1 for too high, and -1 for too low.
_SIDES = {Metric.REPEATED_ROWS: 1, Metric.REPEATS: 1, Metric.COMMONEST: 1, Metric.WHOLE: 1, Metric.HOURS: -1}

Profiles = Mapping[date, ColumnProfile]
Readings = Mapping[date, Reading]
Series = dict[Metric, dict[date, Reading]]
#: A day with its value, and the next day with another.
Change = tuple[tuple[date, str], tuple[date, str]]


@dataclass(frozen=True)
class Signal:
    """One value of one column, or of whole rows, on each day that has it."""

    column: Field | None
    metric: Metric
    scale: Scale
    readings: Mapping[date, Reading]
    #: The value, or the hours, whose share it is on the tested day.
    value: str | None = None
    #: 1 if only a rise is a fault, and -1 if only a fall is.
    side: int = 0


def _share(column: Field | None, metric: Metric, readings: Mapping[date, Reading], value: str | None = None) -> Signal:
    is_most = median([reading.value for reading in readings.values()] or [0]) > 0.5
    is_a_mix = metric in (*SHAPES, Metric.WHOLE, Metric.COMMONEST, Metric.HOURS, Metric.REPEATED_ROWS)
    scale = Share(is_most, _OF_A_MIX if is_a_mix else Share.least_change)
    return Signal(column, metric, scale, readings, value, _SIDES.get(metric, 0))


def signals_of_rows(days: Mapping[date, DayProfile], by: Field) -> Iterator[Signal]:
    """Yield what is watched of whole rows: their repeats, and their times of day."""
    filled = {day: each for day, each in days.items() if each.sampled}
    repeats = {day: Reading(each.repeated / each.sampled, each.sampled) for day, each in filled.items()}
    yield _share(None, Metric.REPEATED_ROWS, repeats)
    timed = {day: each for day, each in filled.items() if each.hours}
    for start, end in _TIMES_OF_DAY if timed else ():
        shares = {day: Reading(sum(each.hours[start:end]) / each.sampled, each.sampled) for day, each in timed.items()}
        yield _share(by, Metric.HOURS, shares, f"{start:02}:00 to {end}:00")


def signals_of(column: Field, days: Mapping[date, DayProfile], tested: date, *, is_key: bool) -> Iterator[Signal]:
    """Yield what is watched of a column, given the profiles of the tested day and of its baseline."""
    profiles = columns_by_day(column, days)
    if tested not in profiles:
        return
    series = _by_metric(profiles)
    yield _share(column, Metric.NULL, series[Metric.NULL])
    if is_of_the_calendar(column, profiles, tested):
        return
    metrics = [Metric.EPOCH, Metric.NO_NUMBER, Metric.ZERO, Metric.NEGATIVE]
    is_an_amount = bool(series[Metric.LEVEL]) and not (is_key or _KEY_NAME.search(column.name))
    if _CALENDAR_NAME.search(column.name) and _is_constant(profiles, tested):  # A year is no amount.
        is_an_amount = False
    values = [] if is_an_amount else list(_of_values(column, profiles, series[Metric.VARIETY], tested))
    yield from values
    if not values:
        metrics += [Metric.COMMONEST, Metric.EMPTY, *SHAPES, *[Metric.WHOLE] * is_an_amount]
        yield from _of_repeats(column, series, tested, is_an_amount=is_an_amount)
        for metric in (Metric.LEVEL, Metric.LENGTH) if is_an_amount else (Metric.LENGTH,):
            if tested in series[metric]:
                yield _size(column, metric, series[metric], profiles, tested)
    for metric in metrics:
        if tested in series[metric]:
            commonest = profiles[tested].commonest if metric is Metric.COMMONEST else None
            yield _share(column, metric, series[metric], commonest)


def columns_by_day(column: Field, days: Mapping[date, DayProfile]) -> Profiles:
    return {day: each.columns[column.name] for day, each in days.items() if each.columns}


def _by_metric(profiles: Profiles) -> Series:
    series: Series = defaultdict(dict)
    for day, profile in profiles.items():
        for metric, reading in profile.by_metric:
            series[metric][day] = reading
    return series


def _of_repeats(column: Field, series: Series, tested: date, *, is_an_amount: bool) -> Iterator[Signal]:
    """Yield the repeats of a column that has none, or the rows for each value of one that has many."""
    repeats = [reading.value for day, reading in series[Metric.REPEATS].items() if day < tested]
    if column.kind in (TypeKind.DECIMAL, TypeKind.FLOAT, *INSTANTS) or not repeats:
        return
    if median(repeats) < _HARDLY:
        yield _share(column, Metric.REPEATS, series[Metric.REPEATS])
    elif median(repeats) > 0.5 and not is_an_amount:
        scale = RowsPerValue(0.5 / sqrt(1 - median(repeats)), 2 * _OF_A_LEVEL)  # Chance goes by the values.
        yield Signal(column, Metric.ROWS_PER_VALUE, scale, series[Metric.ROWS_PER_VALUE], side=-1)


def _size(column: Field, metric: Metric, readings: Readings, profiles: Profiles, tested: date) -> Signal:
    spreads = [profiles[day].spreads[metric.name] for day, each in readings.items() if day < tested and each.rows > 1]
    least_change = _OF_A_LEVEL
    if metric is Metric.LENGTH:  # A serial number gains a digit now and then.
        least_change = max(least_change, 1.5 / median(each.value for each in readings.values()))
    return Signal(column, metric, Size(median(spreads or [0]), least_change), readings)


def _is_constant(profiles: Profiles, tested: date) -> bool:
    earlier = [tuple(each.values or ()) for day, each in profiles.items() if day < tested]
    return len(set(earlier)) == 1 and len(earlier[0]) == 1


def _is_a_short_list(variety: Readings, tested: date) -> bool:
    earlier = [each for day, each in variety.items() if day < tested] or [Reading(1, 0)]
    rows = median(each.rows for each in earlier)
    return median(each.value for each in earlier) <= min(_SHORT_LIST, rows / _ROWS_PER_VALUE)


def _of_values(column: Field, profiles: Profiles, variety: Readings, tested: date) -> Iterator[Signal]:
    """Yield the share of each value that most days have, and that of the commonest other one.

    It yields nothing if the values are many, or come and go as those of a batch do.
    """
    if not _is_a_short_list(variety, tested):
        return
    lists = {day: each.values for day, each in profiles.items() if each.values}
    earlier = [values for day, values in lists.items() if day < tested]
    days_with = Counter(value for values in earlier for value in values)
    steady = {value for value, days in days_with.items() if 2 * days > len(earlier)}
    if not steady:
        return
    if tested not in lists:
        yield Signal(column, Metric.VARIETY, Count(), variety)
        return
    totals = {day: sum(values.values()) for day, values in lists.items()}
    for value in sorted(steady):
        readings = {day: Reading(values.get(value, 0) / totals[day], totals[day]) for day, values in lists.items()}
        yield _share(column, Metric.VALUE, readings, value)
    others = {
        day: max(((rows, value) for value, rows in values.items() if value not in steady), default=(0, ""))
        for day, values in lists.items()
    }
    readings = {day: Reading(rows / totals[day], totals[day]) for day, (rows, _) in others.items()}
    yield Signal(column, Metric.RARE_VALUE, Share(), readings, others[tested][1], side=1)


def is_of_the_calendar(column: Field, profiles: Profiles, tested: date) -> bool:
    """Tell whether a column only says when its rows are, as a quarter, a month's name or a day's key does."""
    lists = {day: each.values for day, each in sorted(profiles.items()) if each.values}
    if tested not in lists or sum(len(values) <= 2 for values in lists.values()) < 0.9 * len(profiles):
        return False
    tops = {day: max(values, key=values.__getitem__) for day, values in lists.items()}
    changes = [(old, new) for old, new in pairwise(tops.items()) if old[1] != new[1]]
    if not changes or len(lists[tested]) > 2:
        return False
    is_whole = all(re.fullmatch("[0-9]+", value) for value in tops.values())
    is_text = all(Metric.EMPTY.name in profiles[day].readings for day in tops)
    if (is_whole or is_text) and _CALENDAR_NAME.search(column.name):
        return _is_timely(changes)
    are_monthly = all(old[0].month != new[0].month for old, new in changes)
    if is_whole:
        counts_up = all(_counts_up(*old, *new) for old, new in changes)
        return counts_up and (are_monthly or len(changes) > 1)
    if not is_text or max(map(len, lists.values())) > 1:
        return False
    is_numbered = all(re.search("[0-9]", value) for value in tops.values())
    return are_monthly and (len(changes) > 1 or is_numbered)


def _is_timely(changes: Sequence[Change]) -> bool:
    """Tell whether the latest change of a column's value is one that a calendar could make, given the earlier ones."""
    *earlier, ((old_day, old), (new_day, new)) = changes
    old_number, new_number = (int(re.sub("[^0-9]", "", value) or 0) for value in (old, new))
    if 0 < new_number - old_number <= (new_day - old_day).days:
        return True
    if not new.strip() or (not earlier and new.isdigit() and 1 < new_number < old_number):
        return False
    return old_day.month != new_day.month or any(before[0].month == after[0].month for before, after in earlier)


def _counts_up(old_day: date, old: str, new_day: date, new: str) -> bool:
    """Tell whether a number goes up by one a day at most, or starts again, or is a date written as a number."""
    days = (new_day - old_day).days
    is_a_date = new in (f"{new_day:%Y%m}", f"{new_day:%Y%m%d}")
    return 0 < int(new) - int(old) <= days or int(new) <= days < int(old) or is_a_date
