"""A test's numbers over its runs, as the points of line charts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import NamedTuple

from cat_airflow.publish.history.records import Try
from cat_airflow.spec.result import Result


class Point(NamedTuple):
    """One try's value."""

    #: In percent of the chart, from its top left.
    x: float
    y: float
    value: float
    of: Try


class Chart(NamedTuple):
    """One of a test's numbers over its tries."""

    title: str
    low: float
    high: float
    points: list[Point]
    #: The tries that counted nothing, such as Errors, each with its ``x``. That is not the same as 0.
    gaps: list[tuple[float, Try]]


def charts(past: Sequence[Try], results: Mapping[str, Result]) -> list[Chart]:
    """``past`` is newest first. A try has the same place in every chart."""
    series: dict[str, list[tuple[float, float, Try]]] = defaultdict(list)
    gaps = []
    for at, found in enumerate(reversed(past)):
        x = round(100 * at / (len(past) - 1), 2) if len(past) > 1 else 50
        result = results.get(found.id)
        if result is None or result.verdict == "Error":
            gaps.append((x, found))
            continue
        for title, value in _numbers(result).items():
            if value is not None and isfinite(value):
                series[title].append((x, value, found))
    return [_chart(title, points, gaps) for title, points in series.items()]


def _numbers(result: Result) -> dict[str, float | None]:
    rows = {"Rows": result.first_rows}
    if result.second_rows is not None:
        rows = {"Rows of the first set": result.first_rows, "Rows of the second set": result.second_rows}
    measured = {name.replace("_", " ").capitalize(): value for name, value in result.measurements.items()}
    return {"Differences": result.differences, **rows, **measured, "Seconds": result.seconds}


def _chart(title: str, points: list[tuple[float, float, Try]], gaps: list[tuple[float, Try]]) -> Chart:
    values = [value for _, value, _ in points]
    low, high = min(0, *values), max(0, *values)
    span = (high - low) or 1
    placed = [Point(x, round(100 - 100 * (value - low) / span, 2), value, of) for x, value, of in points]
    return Chart(title, low, high, placed, gaps)
