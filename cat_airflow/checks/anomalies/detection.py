"""Find the anomalies of a day, and rank them so that the greatest comes first and its symptoms are left out."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import pairwise, takewhile
from math import log2
from statistics import StatisticsError, correlation, median
from typing import Any, NamedTuple

from cat_airflow.checks.anomalies.profiles import ColumnProfile, DayProfile
from cat_airflow.checks.anomalies.signals import Signal, columns_by_day, is_of_the_calendar
from cat_airflow.checks.anomalies.traits import SHAPES
from cat_airflow.checks.baseline.band import WEEK, Occasion, deviations_for, is_plainly_usual, usual_band
from cat_airflow.checks.baseline.scales import Reading, Share
from cat_airflow.engines.predicates import INSTANTS, Field
from cat_airflow.spec.check_findings.days import FEWEST_DAYS, Copy, Metric
from cat_airflow.spec.limits import Band

#: What no row has ever been is not usual for all rows of a day, however few they are.
_NOT_ALL = 0.99
_NEARLY_ALL, _MANY_ROWS = 0.9, 30
#: A likelier cause in the same column accounts for an anomaly if it has this part of its size.
_ACCOUNTS_FOR = 0.8
_STATUS_NAME, _STATE_NAME = re.compile(r"(?i)status|stage"), re.compile(r"(?i)state$")
_LONG_WEEKEND = 3
#: Days with fewer different values than these, or with fewer columns, may be the same by chance.
_MANY_VALUES, _FEW_COLUMNS = 10, 3
_IN_STEP = 0.999


class ScoredSignal(NamedTuple):
    """A signal on the tested day, with its usual band."""

    signal: Signal
    today: Reading
    band: Band

    @property
    def side(self) -> int:
        """1 if the tested day lies above the band, -1 if below it, and 0 if that is no fault."""
        side = self._side_of(self.today.value)
        return side if self.signal.side in (0, side) else 0

    def _side_of(self, value: float) -> int:
        return (value > self.band.high) - (value < self.band.low)

    @property
    def name(self) -> str:
        return self.signal.column.name if self.signal.column else ""

    @property
    def size(self) -> float:
        """How much of the day is amiss, from 0 to 1. A size that has doubled or halved is wholly so."""
        if isinstance(self.signal.scale, Share):
            return abs(self.today.value - self.band.usual)
        return min(abs(log2(self.ratio)), 1)

    @property
    def ratio(self) -> float:
        return min(max(self.today.value / max(self.band.usual, 1e-300), 1e-300), 1e300)

    @property
    def is_a_shift(self) -> bool:
        """Whether it is a value's share that has only moved, as all do when another value comes or goes."""
        return self.signal.metric is Metric.VALUE and bool(self.today.value)

    def days_like_today(self, tested: date) -> list[date]:
        """Return the days in a row before the tested one that lie outside of the band on its side, the latest first."""
        readings = self.signal.readings
        earlier = sorted((day for day in readings if day < tested), reverse=True)
        return list(takewhile(lambda day: self._side_of(readings[day].value) == self.side, earlier))


def score(signals: Sequence[Signal], occasion: Occasion, fewest: int) -> list[ScoredSignal]:
    """Find the usual band of each signal that the tested day has, and at least so many earlier ones."""
    signals = [each for each in signals if occasion.day in each.readings and len(each.readings) > fewest]
    moving = sum(len({reading.value for reading in each.readings.values()}) > 1 for each in signals)
    scored = []
    for signal in signals:
        earlier = dict(signal.readings)
        today = earlier.pop(occasion.day)
        deviations = deviations_for(1 if signal.metric is Metric.ROWS_PER_VALUE else moving)
        is_in_doubt = signal.metric is Metric.LEVEL or today.value == 1 > min(each.value for each in earlier.values())
        if not is_in_doubt and is_plainly_usual(earlier, occasion, today, signal.scale):
            band = Band(today.value, today.value, today.value)
        else:
            band = _short_of_all(usual_band(earlier, occasion, today, signal.scale, deviations), signal, earlier, today)
        scored.append(ScoredSignal(signal, today, band))
    return scored


def _short_of_all(band: Band, signal: Signal, earlier: Mapping[date, Reading], today: Reading) -> Band:
    """Keep a trait of all of a day's rows out of the band, if no row ever had it or if no day came near to that."""
    if not signal.metric.is_a_share or len(earlier) < FEWEST_DAYS // 2:
        return band
    most = max(reading.value for reading in earlier.values())
    is_of_form = signal.metric in (Metric.NULL, Metric.EMPTY, Metric.WHOLE, *SHAPES)
    if not most or (is_of_form and most < _NEARLY_ALL and today.rows >= _MANY_ROWS):
        return band._replace(high=min(band.high, _NOT_ALL))
    return band


def fills_in_later(scored: ScoredSignal, days: Mapping[date, DayProfile], occasion: Occasion) -> bool:
    """Tell whether a share is unusual only because the day is young, as that of a status or of a later timestamp is."""
    column, metric = scored.signal.column, scored.signal.metric
    if not column or metric not in (Metric.NULL, Metric.EMPTY, Metric.ZERO, Metric.VALUE, Metric.RARE_VALUE):
        return False
    young = scored.days_like_today(occasion.day)
    if len(young) > 2 * WEEK or occasion.doubted.intersection(young):
        return False
    profiles = list(columns_by_day(column, days).values())
    if scored.side > 0 and (timed := [each for each in profiles if Metric.LATER.name in each.readings]):
        # A due date lies after its day too, but yesterday's rows have it long before it comes.
        unfilled = (occasion.day - min(young, default=occasion.day)).days
        has_to_come = median(each.days_later for each in timed) <= unfilled + _LONG_WEEKEND
        if has_to_come and median(each.readings[Metric.LATER.name][0] for each in timed) > scored.size / 2:
            return True
    if young and _is_a_status(column, profiles):
        return True
    values = [scored.today.value, *(scored.signal.readings[day].value for day in young)]
    falls = [scored.side * (newer - older) / scored.size for newer, older in pairwise(values)]
    return min(falls, default=0) > -0.1 and sum(fall > 0.1 for fall in falls) >= 2


def _is_a_status(column: Field, profiles: Sequence[ColumnProfile]) -> bool:
    """Tell a status by its name. A ``state`` may be a place, so it is one only if most rows end in the same."""
    if not _STATE_NAME.search(column.name):
        return bool(_STATUS_NAME.search(column.name))
    lists = [each.values.values() for each in profiles if each.values]
    return median([max(counts) / sum(counts) for counts in lists] or [0]) > 0.5


def is_of_a_young_day(scored: ScoredSignal, days: Mapping[date, DayProfile], occasion: Occasion) -> bool:
    """Tell whether an anomaly is to be expected in a column that fills in later. A level or a new gap is not."""
    if scored.signal.metric in (Metric.NULL, Metric.EMPTY) and not scored.days_like_today(occasion.day):
        return scored.side < 0 or fills_in_later(scored, days, occasion)
    return scored.signal.metric is not Metric.LEVEL


def causes_among(anomalies: Sequence[ScoredSignal]) -> list[ScoredSignal]:
    """Return the anomalies, the greatest first, less those that follow from another which is about as great."""
    causes = []
    for each in anomalies:
        if not any(_accounts_for(other, each) for other in anomalies if other is not each):
            causes.append(each)
    return sorted(causes, key=_greatest_first)


def _greatest_first(scored: ScoredSignal) -> tuple[Any, ...]:
    return scored.signal.metric is Metric.ROWS_PER_VALUE, -round(scored.size, 1), _rank(scored)


def _rank(scored: ScoredSignal) -> tuple[bool, Metric, float, str]:
    """Return a key that sorts likely causes before symptoms."""
    return scored.is_a_shift, scored.signal.metric, -scored.size, scored.signal.value or ""


def _accounts_for(cause: ScoredSignal, symptom: ScoredSignal) -> bool:
    metrics = cause.signal.metric, symptom.signal.metric
    if metrics == (Metric.REPEATS, Metric.REPEATED_ROWS):
        return cause.size >= _ACCOUNTS_FOR * symptom.size
    if cause.name != symptom.name or _rank(cause) > _rank(symptom):
        return False
    if metrics == (Metric.RARE_VALUE, Metric.VALUE) or metrics == (Metric.VALUE, Metric.RARE_VALUE):
        return symptom.is_a_shift  # One value may have become the other.
    if symptom.is_a_shift or symptom.signal.metric is Metric.ROWS_PER_VALUE:
        return True
    return metrics != (Metric.VALUE, Metric.VALUE) and cause.size >= _ACCOUNTS_FOR * symptom.size


def copy_among(days: Mapping[date, DayProfile], tested: date, fields: Collection[Field]) -> Copy | None:
    """Find an earlier day of which the tested one is a copy: most columns that never repeat a day repeat that one."""
    today, earlier = days[tested], {day: each for day, each in days.items() if day < tested and each.rows}
    twins = [day for day, each in earlier.items() if each.rows == today.rows]
    if not twins:
        return None
    calendar = {each.name for each in fields if is_of_the_calendar(each, columns_by_day(each, days), tested)}
    telling = []
    for name in (each.name for each in fields if each.kind not in INSTANTS and each.name not in calendar):
        checksums = Counter((each.rows, each.columns[name].checksum) for each in earlier.values())
        hardly_repeats = len(earlier) - len(checksums) <= len(earlier) // 20
        if hardly_repeats and today.columns[name].checksum and not _follows_the_count(name, earlier.values()):
            telling.append(name)
    for day in reversed(twins):
        same = [name for name in telling if earlier[day].columns[name].checksum == today.columns[name].checksum]
        values = sum(today.columns[name].readings[Metric.VARIETY.name][0] for name in same)
        is_most_of_many = 2 * len(same) >= len(telling) and values >= _MANY_VALUES
        if is_most_of_many or (same == telling and len(same) >= _FEW_COLUMNS):
            return Copy(day, same)
    return None


def _follows_the_count(name: str, days: Collection[DayProfile]) -> bool:
    """Tell whether a column is the same on any two days with as many rows, as a constant or a line's number is."""
    lists = {tuple(each.columns[name].values or ()) for each in days}
    if [len(values) for values in lists] == [1]:
        return True
    levels = {each.rows: level[0] for each in days if (level := each.columns[name].readings.get(Metric.LEVEL.name))}
    with suppress(StatisticsError, OverflowError):
        is_in_step = len(levels) >= _MANY_VALUES and correlation(list(levels), list(levels.values())) > _IN_STEP
        return is_in_step and all(level <= rows for rows, level in levels.items())
    return False
