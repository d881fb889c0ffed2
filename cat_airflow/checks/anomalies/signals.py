"""The values of a table's columns that are watched from day to day."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from math import exp, sqrt
from statistics import median

from cat_airflow.checks.anomalies.profiles import DayProfile
from cat_airflow.checks.baseline.band import WEEK
from cat_airflow.checks.baseline.scales import Count, Reading, Scale, Share, Size
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.days import Metric

#: A column whose rows repeat less than this is meant not to.
_HARDLY = 0.002
#: A list that gained values on more days than these gains them all the time.
_MOST_DAYS_WITH_NEW_VALUES = 3
_LEAST_CHANGE_OF_LEVEL = 0.2
_LONGEST_MONTH, _FEW_ROWS = 31, 10


@dataclass(frozen=True)
class Signal:
    """One value of one column, on each day that has it."""

    column: Field
    metric: Metric
    scale: Scale
    readings: Mapping[date, Reading]
    #: For ``Metric.VALUE``: the value whose share it is.
    value: str = ""


def signals_of(column: Field, days: Mapping[date, DayProfile], tested: date) -> Iterator[Signal]:
    """Yield each metric that is watched of a column, given the profiles of the tested day and of its baseline."""
    numbers = {day: each.numbers[column.name] for day, each in days.items() if column.name in each.numbers}
    earlier = [each for day, each in numbers.items() if day < tested and each["filled"]]

    def share(metric: Metric, part: Callable[[Mapping[str, float]], float], whole: str, value: str = "") -> Signal:
        readings = {
            day: Reading(part(each) / each[whole], int(each[whole])) for day, each in numbers.items() if each[whole]
        }
        return Signal(column, metric, _share_of(readings), readings, value)

    yield share(Metric.NULL, lambda each: each["rows"] - each["filled"], "rows")
    if not earlier:
        return
    if "distinct" in earlier[0] and median(1 - each["distinct"] / each["filled"] for each in earlier) < _HARDLY:
        yield share(Metric.REPEATS, lambda each: each["filled"] - each["distinct"], "filled")
    if "true" in earlier[0]:
        yield share(Metric.VALUE, lambda each: each["true"], "filled", "true")
    if "sized" in earlier[0]:
        yield share(Metric.NO_NUMBER, lambda each: each["filled"] - each["zero"] - each["sized"], "filled")
    if "zero" in earlier[0]:
        yield share(Metric.ZERO, lambda each: each["zero"], "filled")
        yield share(Metric.NEGATIVE, lambda each: each["negative"], "filled")
        yield from _level(column, numbers, tested)
    lists = {day: each.values[column.name] for day, each in days.items() if column.name in each.values}
    yield from _values(column, lists, tested)
    today = numbers.get(tested, {})
    has_too_many_to_read = len(lists) > len(earlier) / 2 and today.get("distinct")
    has_collapsed = today.get("distinct") == 1 and today["filled"] > _FEW_ROWS
    if tested not in lists and (has_too_many_to_read or has_collapsed):
        readings = {day: Reading(each["distinct"], int(each["rows"])) for day, each in numbers.items()}
        yield Signal(column, Metric.VARIETY, Count(), readings)


def _level(column: Field, numbers: Mapping[date, Mapping[str, float]], tested: date) -> Iterator[Signal]:
    """Yield a column's level: the geometric mean of its values' sizes, which a few large ones hardly move."""
    sized = {day: each for day, each in numbers.items() if "logarithm" in each}
    readings = {day: Reading(exp(each["logarithm"]), int(each["filled"] - each["zero"])) for day, each in sized.items()}
    several = [each for day, each in sized.items() if day < tested and readings[day].rows > 1]
    spread = median([sqrt(max(each["square"] - each["logarithm"] ** 2, 0)) for each in several] or [0])
    has_one_a_day = spread < 1e-5 and 2 * len(several) > len(sized)
    if not (has_one_a_day and _is_of_the_calendar(round(each["logarithm"], 6) for each in several)):
        yield Signal(column, Metric.LEVEL, Size(spread, _LEAST_CHANGE_OF_LEVEL), readings)


def _values(column: Field, lists: Mapping[date, Mapping[str, int]], tested: date) -> Iterator[Signal]:
    """Yield the share of each value of a short list, unless its values come and go as those of a batch do."""
    first_seen: dict[str, date] = {}
    for day, values in lists.items():
        for value, rows in values.items():
            if rows > 0.02 * sum(values.values()):
                first_seen.setdefault(value, day)
    earlier = [values for day, values in lists.items() if day < tested]
    arrivals = Counter(day for day in first_seen.values() if day < tested and (day - min(lists)).days >= WEEK)
    is_of_the_calendar = all(len(each) == 1 for each in earlier) and _is_of_the_calendar(map(tuple, earlier))
    if len(arrivals) > _MOST_DAYS_WITH_NEW_VALUES or is_of_the_calendar:
        return
    totals = {day: sum(values.values()) for day, values in lists.items()}
    for value in sorted({each for values in lists.values() for each in values}):
        readings = {day: Reading(values.get(value, 0) / totals[day], totals[day]) for day, values in lists.items()}
        yield Signal(column, Metric.VALUE, _share_of(readings), readings, value)


def _is_of_the_calendar(each_day_s_value: Iterable[object]) -> bool:
    """Tell whether a column's one value a day keeps changing, as the month and the weekday do."""
    days = Counter(each_day_s_value)
    return len(days) > 1 and max(days.values()) <= _LONGEST_MONTH


def _share_of(readings: Mapping[date, Reading]) -> Share:
    return Share(is_most=median([reading.value for reading in readings.values()] or [0]) > 0.5)
