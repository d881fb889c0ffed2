"""Find the anomalies in a day's columns, and rank them so that the likeliest cause comes first."""

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import chain
from typing import NamedTuple

from cat_airflow.checks.anomalies.profiles import DayProfile
from cat_airflow.checks.anomalies.signals import Signal, signals_of
from cat_airflow.checks.baseline.band import WEEK, deviations_for, usual_band
from cat_airflow.checks.baseline.scales import Reading
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.days import FEWEST_DAYS, Metric
from cat_airflow.spec.limits import Band

#: What no row has ever been is not usual for all rows of a day, however few they are.
_NOT_ALL = 0.99


class ScoredSignal(NamedTuple):
    """A signal on the tested day, with its usual band."""

    signal: Signal
    today: Reading
    band: Band
    #: Whether it is above 0 on hardly any earlier day.
    is_rare: bool

    @property
    def is_anomalous(self) -> bool:
        return not self.band.holds(self.today.value)

    @property
    def has_vanished(self) -> bool:
        return self.signal.metric is Metric.VALUE and not self.today.value

    @property
    def has_appeared(self) -> bool:
        return self.signal.metric is Metric.VALUE and self.is_rare


def score_columns(columns: Sequence[Field], days: Mapping[date, DayProfile], tested: date) -> list[ScoredSignal]:
    """Find the usual band of each signal of the columns, given the profiles of the tested day and of its baseline."""
    signals: list[Signal] = []
    for column in columns:
        signals += signals_of(column, days, tested)
    scored = []
    for signal in signals:
        baseline = {day: reading for day, reading in signal.readings.items() if day < tested}
        if tested not in signal.readings or len(baseline) < 3:
            continue
        today = signal.readings[tested]
        band = usual_band(baseline, tested, today.rows, signal.scale, deviations_for(len(signals)))
        if len(baseline) >= FEWEST_DAYS // 2 and not any(reading.value for reading in baseline.values()):
            band = band._replace(high=min(band.high, _NOT_ALL))
        older = [reading for day, reading in baseline.items() if (tested - day).days > 2 * WEEK]
        scored.append(ScoredSignal(signal, today, band, is_rare=not any(reading.value > 0 for reading in older)))
    return scored


def causes_among(scored: Sequence[ScoredSignal]) -> list[ScoredSignal]:
    """Return the anomalies, less those that follow from others: where a value comes or goes, the other shares shift."""
    anomalies = [each for each in scored if each.is_anomalous]
    by_column: dict[str, list[ScoredSignal]] = {}
    for each in sorted(anomalies, key=_rank):
        of_column = by_column.setdefault(each.signal.column.name, [])
        if not of_column or (len(of_column) < 3 and (each.has_vanished or each.has_appeared)):
            of_column.append(each)
    return sorted(chain.from_iterable(by_column.values()), key=_rank)


def _rank(scored: ScoredSignal) -> tuple[bool, Metric, float]:
    """Return a key that sorts likely causes before symptoms, and large changes before small ones."""
    is_a_shift = scored.signal.metric is Metric.VALUE and not (scored.has_vanished or scored.has_appeared)
    scale, usual = scored.signal.scale, scored.today._replace(value=scored.band.usual)
    return is_a_shift, scored.signal.metric, -abs(scale.flattened(scored.today) - scale.flattened(usual))
