"""What is unusual about a day's columns, the likeliest cause first."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from cat_airflow.checks.anomalies.profiles import DayProfile
from cat_airflow.checks.anomalies.signals import Signal, Trait, signals_of
from cat_airflow.checks.baseline.band import FEWEST_DAYS, WEEK, Band, deviations_for, usual_band
from cat_airflow.checks.baseline.scales import Reading
from cat_airflow.engines.predicates import Field

#: What no row has ever been is not usual for all rows of a day, however few they are.
_NOT_ALL = 0.99


class Judged(NamedTuple):
    """A signal on the tested day, with its usual band."""

    signal: Signal
    today: Reading
    band: Band
    #: Whether it is above 0 on hardly any earlier day.
    is_rare: bool

    @property
    def is_odd(self) -> bool:
        return not self.band.holds(self.today.value)

    @property
    def has_vanished(self) -> bool:
        return self.signal.trait is Trait.VALUE and not self.today.value

    @property
    def has_appeared(self) -> bool:
        return self.signal.trait is Trait.VALUE and self.is_rare


def judge_columns(columns: Sequence[Field], days: Mapping[date, DayProfile], tested: date) -> list[Judged]:
    """``days`` are the tested one and those to judge by."""
    signals = [signal for column in columns for signal in signals_of(column, days, tested)]
    judged = []
    for signal in signals:
        past = {day: reading for day, reading in signal.readings.items() if day < tested}
        if tested in signal.readings and len(past) >= 3:
            today = signal.readings[tested]
            band = usual_band(past, tested, today.rows, signal.scale, deviations_for(len(signals)))
            if len(past) >= FEWEST_DAYS // 2 and not any(reading.value for reading in past.values()):
                band = band._replace(high=min(band.high, _NOT_ALL))
            is_rare = sum(reading.value > 0 for day, reading in past.items() if (tested - day).days > 2 * WEEK) == 0
            judged.append(Judged(signal, today, band, is_rare))
    return judged


def causes_among(judged: Sequence[Judged]) -> list[Judged]:
    """Return what is odd, less what follows from it: where a value comes or goes, the shares of the others shift."""
    by_column: dict[str, list[Judged]] = {}
    for each in sorted((each for each in judged if each.is_odd), key=_rank):
        causes = by_column.setdefault(each.signal.column.name, [])
        if not causes or (len(causes) < 3 and (each.has_vanished or each.has_appeared)):
            causes.append(each)
    return sorted((each for causes in by_column.values() for each in causes), key=_rank)


def _rank(judged: Judged) -> tuple[bool, Trait, float]:
    is_a_shift = judged.signal.trait is Trait.VALUE and not (judged.has_vanished or judged.has_appeared)
    scale, usual = judged.signal.scale, judged.today._replace(value=judged.band.usual)
    return is_a_shift, judged.signal.trait, -abs(scale.flattened(judged.today) - scale.flattened(usual))
