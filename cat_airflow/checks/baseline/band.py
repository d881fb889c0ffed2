"""The usual band of a value on one day, calibrated on that value's own past.

Its middle is the median of the same weekday, carried forward by the growth. Its width comes from how much the value
changes from one week to the next, with outliers left out. It then widens to what the value has done more than once, and
to what it does on the same day of each month or fortnight.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property
from itertools import dropwhile, groupby, pairwise, takewhile
from math import log10, sqrt
from statistics import fmean, median
from typing import NamedTuple

from cat_airflow.checks.baseline.cycles import twins_of
from cat_airflow.checks.baseline.scales import Reading, Scale
from cat_airflow.spec.limits import Band, Step

WEEK = 7
#: How many days before the tested one are read for a baseline. They hold each day of the month twice.
PAST_DAYS = 10 * WEEK
#: A baseline needs so many days.
FEWEST_READINGS = 3
#: A level that most of so many last days have had is usual too.
_RECENT_DAYS = 3 * WEEK
#: A weekday with less than this part of the busiest one's rows says little about the others.
_QUIET = 0.25
_STEADY = 0.9
_OUTLIER_DEVIATIONS = 3.5
#: The median distance from the middle, in standard deviations.
_MEDIAN_DEVIATION = 0.6745
#: A day stands out if it lies further from the middle than this part of the band's half width.
_STANDS_OUT = 0.4
#: An average of fewer rows than usual varies more, by this factor at most.
_MOST_FOR_FEW_ROWS = 2
_BEYOND_THE_FURTHEST = 1.3
_HABITUAL_OUTAGES = 5
#: On these days of a month, one earlier month is evidence enough of a cycle in a table that has no more.
_TURN_OF_A_MONTH = (1, 2, 3, *range(26, 32))
_ROUNDING = 1e-9


class Occasion(NamedTuple):
    """The day that is judged, and what is known of the days before it besides their values."""

    day: date
    #: The days that offended and were not accepted. Their values count only once they are like the others.
    doubted: frozenset[date] = frozenset()
    #: The first day of the latest offence that somebody accepted.
    accepted_since: date | None = None
    #: By how much a check's sensitivity stretches each band.
    width: float = 1.0


def deviations_for(values: int) -> float:
    """Return a band's half width, which is wider where more values are judged, so that alarms are no more frequent."""
    return 4.2 + log10(max(values, 1))


def is_plainly_usual(earlier: Mapping[date, Reading], occasion: Occasion, today: Reading, scale: Scale) -> bool:
    """Tell whether a value is too close to its weekday's median to matter. Most are, and then need no band."""
    weekday = occasion.day.weekday()
    values = [each.value for day, each in earlier.items() if day.weekday() == weekday and day not in occasion.doubted]
    if len(values) < FEWEST_READINGS:
        return False
    low, high = scale.leeway(median(values), today.rows, 0, occasion.width)
    return low <= today.value <= high


def usual_band(
    earlier: Mapping[date, Reading], occasion: Occasion, today: Reading, scale: Scale, deviations: float
) -> Band:
    """Return the band for the day whose reading is ``today``. ``earlier`` has at least one day, and no holiday."""
    trusted = {day: reading for day, reading in earlier.items() if day not in occasion.doubted} or dict(earlier)
    baseline = _Baseline(trusted, occasion, scale, deviations)
    mended = {}
    for day in earlier.keys() - trusted.keys():
        if baseline.band(day, earlier[day].rows, baseline.shifts).holds(earlier[day].value):
            mended[day] = earlier[day]
    if mended:
        baseline = _Baseline(trusted | mended, occasion, scale, deviations)
    return baseline.judged(today)


class _Baseline:
    """A value's earlier days, as a level for each weekday and each day's distance from that, on the flat scale."""

    def __init__(self, readings: Mapping[date, Reading], occasion: Occasion, scale: Scale, deviations: float) -> None:
        self._readings = dict(sorted(readings.items()))
        self._occasion, self._scale, self._deviations = occasion, scale, deviations * occasion.width
        flat = {day: scale.flattened(reading) for day, reading in self._readings.items()}
        week = timedelta(WEEK)
        self._busy = _busy_weekdays({day: reading.rows for day, reading in readings.items()})
        self._changes = {day: value - flat[day - week] for day, value in flat.items() if day - week in flat}
        self._ordinary = _without_outliers([each for day, each in self._changes.items() if day.weekday() in self._busy])
        self._growth = _growth(self._ordinary)
        if len(self._ordinary) < len(flat) / 4:  # Too few days have one a week before them.
            self._ordinary = _without_outliers([later - earlier for earlier, later in pairwise(flat.values())])
        self._deviation = _deviation(self._ordinary, self._growth)
        self._as_of_today = {day: value - self._grown_by(day) for day, value in flat.items()}
        self._levels = _levels(self._as_of_today, self._busy, self._deviation)
        self._distances = {day: value - self._levels[day.weekday()] for day, value in self._as_of_today.items()}

    def _grown_by(self, day: date) -> float:
        return self._growth * (day - self._occasion.day).days / WEEK

    def _level(self, day: date) -> float:
        return self._levels[day.weekday()] + self._grown_by(day)

    @cached_property
    def shifts(self) -> list[float]:
        """How far the usual levels lie from that of all days: that of the last weeks, and any that was accepted."""
        day, accepted_since = self._occasion.day, self._occasion.accepted_since
        shifts = [0.0]
        for since in filter(None, [day - timedelta(_RECENT_DAYS), accepted_since]):
            recent = {each: distance for each, distance in self._distances.items() if each >= since}
            busy = [distance for each, distance in recent.items() if each.weekday() in self._busy]
            shifts.append(median(busy or list(recent.values()) or [0]))
        return shifts

    def judged(self, today: Reading) -> Band:
        """Return the tested day's band, with the values that were seen in it, and the step that it takes as usual."""
        day = self._occasion.day
        band = self.band(day, today.rows, self.shifts)
        inside = {each: reading.value for each, reading in self._readings.items() if band.holds(reading.value)}
        values = [inside[each] for each in weeks_before(day, inside)] or list(inside.values())
        values = values or [list(self._readings.values())[-1].value]
        band = band._replace(seen=(min(values), max(values)))
        if band.holds(today.value) and not self.band(day, today.rows, [0.0], of_episodes=False).holds(today.value):
            return band._replace(step=self._step(self._scale.flattened(today) - self._level(day)))
        return band

    def _step(self, distance: float) -> Step | None:
        """Return the change of level that brought the value so far from its old one, if it was a change of level."""
        shift = max(self.shifts, key=lambda each: each * distance)
        if shift * distance <= 0 or abs(shift) < abs(distance) / 2:
            return None
        gain, best, since = 0.0, 0.0, self._occasion.day
        for day in reversed(self._distances):
            gain += abs(self._distances[day]) - abs(self._distances[day] - shift)
            if gain > best:
                best, since = gain, day
        level = self._level(self._occasion.day)
        return Step(since, self._scale.restored(level), self._scale.restored(level + shift))

    def band(self, day: date, rows: int, shifts: Sequence[float], *, of_episodes: bool = True) -> Band:
        """Return the band of a day that has so many rows."""
        scale, level, reach = self._scale, self._level(day), self._reach(day, rows)
        ends = []
        for side in (-1, 1):
            outermost = side * max(side * shift for shift in [*shifts, *self._on_twins(day, side, reach)])
            by_its_past = side * outermost + reach * (scale.downwards if side < 0 else 1)
            if of_episodes:
                by_its_past = max(by_its_past, self._seen_twice(day, side, reach))
            by_chance = scale.leeway(scale.restored(level + outermost), rows, self._deviations, self._occasion.width)
            end = scale.restored(level + side * (by_its_past + _ROUNDING))
            furthest = side * max(side * each for each in (by_chance[side > 0], *self._settled_values(side, reach)))
            ends += [side * min(side * end, side * scale.far_beyond(furthest, side)), by_chance[side > 0]]
        return Band(min(ends), scale.restored(level), max(ends))

    def _reach(self, day: date, rows: int) -> float:
        """Return how far from its level a day may lie by the ordinary changes from week to week."""
        deviation = self._deviation
        if self._scale.is_an_average:
            usual_rows = median(each.rows for other, each in self._readings.items() if other.weekday() in self._busy)
            deviation *= min(max(sqrt(usual_rows / max(rows, 1)), 1), _MOST_FOR_FEW_ROWS)
        deviation = _widened(deviation, self._ordinary)
        if day.weekday() not in self._busy:
            quiet = [change for each, change in self._changes.items() if each.weekday() not in self._busy]
            deviation = max(deviation, _widened(_deviation(_without_outliers(quiet), self._growth), quiet))
        return deviation * self._deviations

    def _settled_values(self, side: int, reach: float) -> list[float]:
        """Return the earlier values, less those of the last days that all stand out, which may be of a fault."""
        days = dropwhile(lambda day: self._stands_out(day, side, reach), reversed(self._readings))
        return [self._readings[day].value for day in days]

    def _stands_out(self, day: date, side: int, reach: float) -> bool:
        return side * self._distances[day] > _STANDS_OUT * reach + _ROUNDING

    def _cycle_of(self, day: date, side: int, reach: float) -> list[date]:
        """Return the days with the same place as this one in a month or a fortnight, if all of them stand out."""
        has_two_months = (self._occasion.day - next(iter(self._readings))).days > 62
        needs_two = has_two_months or day.day not in _TURN_OF_A_MONTH
        for twins in twins_of(day, self._readings):
            if len(twins) > needs_two - (day in self._readings) and all(
                self._stands_out(twin, side, reach) for twin in twins
            ):
                return twins
        return []

    def _on_twins(self, day: date, side: int, reach: float) -> list[float]:
        """Return the shifts of a day's cycle. One may add to its weekday's level, or take the place of that."""
        shifts = []
        for twin in self._cycle_of(day, side, reach):
            shifts += [self._distances[twin], self._as_of_today[twin] + self._grown_by(day) - self._level(day)]
        return shifts

    def _seen_twice(self, day: date, side: int, reach: float) -> float:
        """Return how far the value may go to one side because it went there on two separate occasions.

        Days in a row are one occasion. One that still lasts does not count, and nor does one that a cycle explains.
        Outages count only if they are a habit.
        """
        alike = [each for each in self._readings if each.weekday() in self._busy or day.weekday() not in self._busy]
        peaks = []
        for stands_out, run in groupby(alike, lambda each: self._stands_out(each, side, reach)):
            days = list(run)
            if stands_out and days[-1] != alike[-1]:
                peaks.append(max(days, key=lambda each: side * self._distances[each]))
        outages = [peak for peak in peaks if self._scale.is_an_outage(self._readings[peak])]
        if len(outages) < _HABITUAL_OUTAGES:
            peaks = [peak for peak in peaks if peak not in outages]
        peaks.sort(key=lambda each: -side * self._distances[each])
        beyond = self._scale.beyond_the_seen
        wide = takewhile(lambda peak: 2 * beyond * side * self._distances[peak] > reach, peaks)
        irregular = (side * self._distances[peak] for peak in wide if not self._cycle_of(peak, side, reach))
        first, second = next(irregular, 0.0), next(irregular, 0.0)
        # The furthest one counts as far as the second bears it out. It may have been a fault.
        furthest = min(_BEYOND_THE_FURTHEST * first, 2 * beyond * second) if self._scale.is_an_average else 0
        return max(beyond * second, furthest) * self._occasion.width


def weeks_before(day: date, days: Iterable[date]) -> list[date]:
    """Return those of the days that are the same weekday as ``day`` in an earlier week, the latest first."""
    return [each for each in sorted(days, reverse=True) if each < day and each.weekday() == day.weekday()]


def is_steady(counts: Mapping[date, int], day: date) -> bool:
    """Tell whether nearly all days had just their weekday's rows, as in a table with a row for each day and shop."""
    rows = {each: count for each, count in counts.items() if (day - each).days > _RECENT_DAYS // 2}
    usual = _by_weekday(rows)
    are_usual = [count == usual[each.weekday()] for each, count in rows.items() if usual[each.weekday()]]
    has_few_counts = len(set(rows.values())) < len(are_usual) / 2
    return bool(usual.get(day.weekday())) and has_few_counts and fmean(are_usual) >= _STEADY


def _by_weekday(values: Mapping[date, float]) -> dict[int, float]:
    """Return the median of each weekday."""
    weekdays = defaultdict(list)
    for day, value in values.items():
        weekdays[day.weekday()].append(value)
    return {weekday: median(some) for weekday, some in weekdays.items()}


def _growth(changes: Sequence[float]) -> float:
    """Return the growth in a week, or 0 if the changes from week to week do not bear one out."""
    if len(changes) < WEEK:
        return 0.0
    mean = fmean(changes)
    return mean if abs(mean) > _deviation(changes, mean) / sqrt(len(changes)) else 0.0


def _levels(values: Mapping[date, float], busy: Collection[int], deviation: float) -> list[float]:
    """Return each weekday's level. One that chance could have moved so far from that of all busy days has theirs."""
    common = median(value for day, value in values.items() if day.weekday() in busy)
    own, days = _by_weekday(values), Counter(day.weekday() for day in values)
    levels = [common] * WEEK
    for weekday, level in own.items():
        by_chance = 2 * deviation**2 / days[weekday]
        if square := (level - common) ** 2:
            levels[weekday] += (level - common) * max(1 - by_chance / square, 0)
    return levels


def _busy_weekdays(rows: Mapping[date, int]) -> set[int]:
    usual = _by_weekday(rows)
    return {weekday for weekday, count in usual.items() if count >= _QUIET * max(usual.values())}


def _without_outliers(changes: Sequence[float]) -> list[float]:
    if not changes:
        return []
    middle = median(changes)
    limit = _OUTLIER_DEVIATIONS * median(abs(change - middle) for change in changes) / _MEDIAN_DEVIATION
    return [change for change in changes if abs(change - middle) <= limit]


def _deviation(changes: Sequence[float], growth: float) -> float:
    """Return one day's standard deviation. A change from week to week holds that of two days."""
    return sqrt(fmean([(change - growth) ** 2 for change in changes]) / 2) if changes else 0.0


def _widened(deviation: float, changes: Sequence[float]) -> float:
    """Allow for how unsurely a few changes tell their deviation."""
    return deviation * (1 + 3 / max(len(changes), 3))
