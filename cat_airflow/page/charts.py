"""A test's numbers over its runs, as the points of line charts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from typing import NamedTuple

from cat_airflow.history.records import Try
from cat_airflow.spec.result import Result

_BAND = ("usual_low", "usual_high")


class Point(NamedTuple):
    """One try's value."""

    #: In percent of the chart, from its top left.
    x: float
    y: float
    value: float
    of: Try
    #: The top and the bottom of its usual band, if it has one.
    band: tuple[float, float] | None


class Chart(NamedTuple):
    """One of a test's numbers over its tries."""

    title: str
    low: float
    high: float
    points: list[Point]
    #: The tries that counted nothing, such as Errors, each with its ``x``. That is not the same as 0.
    gaps: list[tuple[float, Try]]


class _Measured(NamedTuple):
    x: float
    value: float
    of: Try
    #: Its usual band's two ends, or nothing.
    band: list[float]


def charts(past: Sequence[Try], results: Mapping[str, Result]) -> list[Chart]:
    """``past`` is newest first. A try has the same place in every chart."""
    series: dict[str, list[_Measured]] = defaultdict(list)
    gaps = []
    for at, found in enumerate(reversed(past)):
        x = round(100 * at / (len(past) - 1), 2) if len(past) > 1 else 50
        result = results.get(found.id)
        if result is None or result.verdict == "Error":
            gaps.append((x, found))
            continue
        band = [result.measurements[name] for name in _BAND if name in result.measurements]
        banded = "Value" if "value" in result.measurements else "Rows"
        for title, value in _numbers(result).items():
            if value is not None and isfinite(value):
                series[title].append(_Measured(x, value, found, band if title == banded else []))
    if not counts_differences(results.values()):
        series.pop("Differences", None)
    return [_chart(title, points, gaps) for title, points in series.items()]


def counts_differences(results: Iterable[Result]) -> bool:
    """Tell whether a test's differences are worth showing. A check that measures a whole table never has any."""
    return any(each.differences or not each.measurements for each in results if each.verdict != "Error")


def _numbers(result: Result) -> dict[str, float | None]:
    rows = {"Rows": result.first_rows}
    if result.second_rows is not None:
        rows = {"Rows of the first set": result.first_rows, "Rows of the second set": result.second_rows}
    own = {name: value for name, value in result.measurements.items() if name not in _BAND}
    measured = {name.replace("_", " ").capitalize(): value for name, value in own.items()}
    return {"Differences": result.differences, "Value": own.get("value"), **rows, **measured, "Seconds": result.seconds}


def _chart(title: str, points: list[_Measured], gaps: list[tuple[float, Try]]) -> Chart:
    values = [value for each in points for value in (each.value, *each.band)]
    low, high = min(0, *values), max(0, *values)

    def y(value: float) -> float:
        return round(100 - 100 * (value - low) / ((high - low) or 1), 2)

    placed = [
        Point(x, y(value), value, of, (y(band[1]), y(band[0])) if band else None) for x, value, of, band in points
    ]
    return Chart(title, low, high, placed, gaps)
