"""A test's numbers over its runs, as the points of line charts."""

from collections import defaultdict
from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

from cat_airflow.page.outcomes import Outcome
from cat_airflow.spec.result import Result


class Point(NamedTuple):
    #: In percent of the chart, from its top left.
    x: float
    y: float
    value: float
    outcome: Outcome


class Chart(NamedTuple):
    title: str
    low: float
    high: float
    points: list[Point]


def charts(past: Sequence[Outcome]) -> list[Chart]:
    """``past`` is newest first. A run has the same place in every chart."""
    series: dict[str, list[tuple[float, float, Outcome]]] = defaultdict(list)
    for at, outcome in enumerate(reversed(past)):
        x = 100 * at / (len(past) - 1) if len(past) > 1 else 50
        for title, value in _numbers(outcome.result).items() if outcome.result is not None else ():
            if value is not None and isfinite(value):
                series[title].append((x, value, outcome))
    return [_chart(title, points) for title, points in series.items()]


def _numbers(result: Result) -> dict[str, float | None]:
    if result.verdict == "Error":  # It counted nothing, which is not the same as 0.
        return {}
    rows = {"Rows": result.first_rows}
    if result.second_rows is not None:
        rows = {"Rows of the first set": result.first_rows, "Rows of the second set": result.second_rows}
    measured = {name.replace("_", " ").capitalize(): value for name, value in result.measurements.items()}
    return {"Differences": result.differences, **rows, **measured, "Seconds": result.seconds}


def _chart(title: str, points: list[tuple[float, float, Outcome]]) -> Chart:
    values = [value for _, value, _ in points]
    low, high = min(0, *values), max(0, *values)
    span = (high - low) or 1
    placed = [Point(round(x, 2), round(100 - 100 * (value - low) / span, 2), value, of) for x, value, of in points]
    return Chart(title, low, high, placed)
