"""The message of a watched day: the cause, the last weeks' values, and the rows at fault."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import ceil, floor
from typing import TYPE_CHECKING

from cat_airflow.checks.anomalies.detection import Judged, causes_among
from cat_airflow.checks.anomalies.signals import Trait
from cat_airflow.checks.baseline.band import SETTLING, WEEK, Band
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.plan import Seen, Shown
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.message.words import percent, plural, rounded, some_rows
from cat_airflow.spec.privacy import MASK

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

_MOST_CAUSES, _MOST_NAMES = 5, 20
#: What a cell is, and the SQL that finds it.
_STATES = {
    Trait.NULL: ("NULL", "is null"),
    Trait.ZERO: ("0", "= 0"),
    Trait.NEGATIVE: ("negative", "< 0"),
    Trait.NO_NUMBER: ("no finite number", ""),
}


@dataclass(frozen=True)
class Teller:
    """Words what was found on one day."""

    subject: "Subject"
    window: Window
    #: The rows of the tested day, and of each day to judge by.
    counts: Mapping[date, int]
    band: Band
    judged: Sequence[Judged]

    @property
    def _rows(self) -> int:
        return self.counts[self.window.day]

    def seen(self) -> Seen:
        causes = causes_among(self.judged)
        if not self.band.holds(self._rows):
            seen = self._of_odd_rows(causes)
        elif causes:
            seen = self._of_odd_columns(causes)
        else:
            columns = len({each.signal.column.name for each in self.judged})
            also = f", and so {'is' if columns == 1 else 'are'} its {plural(columns, 'column')}" if columns else ""
            seen = Seen(f"{self.window.name} has {some_rows(self._rows)}, which is usual{also}.", 0)
        ends = {"usual_low": ceil(self.band.low), "usual_high": floor(self.band.high)}
        details = [*seen.details, SETTLING] if seen.offending else []
        return replace(seen, rows=self._rows, measurements=ends, details=details)

    def _of_odd_rows(self, causes: Sequence[Judged]) -> Seen:
        usual = f"{ceil(self.band.low):,} to {floor(self.band.high):,}"
        rows = some_rows(self._rows) if self._rows else "no rows"
        summary = f"{self.window.name} has {rows}, where {self.window.weekdays} have {usual}."
        details, shown = self._weeks("Rows", self.counts, "{:,}".format), Shown()
        repeats = [each for each in causes if each.signal.trait is Trait.REPEATS]
        if repeats and self._rows > self.band.high:
            summary, shown = f"{summary} {self._sentence(repeats[0])}", self._sample(repeats[0])
            causes = [each for each in causes if each not in repeats]
        elif where := self._where_the_gap_lies():
            return Seen(f"{summary} {where}", 1, details=details)
        return Seen(summary, 1, details=[*self._also(causes), *details], shown=shown)

    def _where_the_gap_lies(self) -> str:
        """Name the value that has the missing or the extra rows, if the rows without it are as many as usual."""
        gap = self._rows - self.band.usual
        for each in sorted(self.judged, key=lambda each: each.band.usual):
            usual = each.band.usual * self.band.usual
            own_gap = each.today.value * each.today.rows - usual
            is_a_place = (
                each.signal.trait is Trait.VALUE and each.is_odd and each.signal.column.kind is not TypeKind.BOOLEAN
            )
            if is_a_place and own_gap / gap > 0.6 and self.band.holds(self._rows - own_gap):
                which = f"{'All' if own_gap / gap > 0.85 else 'Most'} that are {'extra' if gap > 0 else 'missing'}"
                return f"{which} have {self._equality(each)}."
        return ""

    def _of_odd_columns(self, causes: Sequence[Judged]) -> Seen:
        first, *others = causes
        signal = first.signal
        summary = f"{self.window.name} is not usual. {self._sentence(first)}"
        alike = [each for each in others if (each.signal.trait, each.today) == (Trait.NULL, first.today)]
        details = self._also([each for each in others if each not in alike])
        if alike:
            details.insert(0, f"Also NULL in as many rows: {_names(alike)}.")
        if signal.trait is Trait.VARIETY:
            return Seen(summary, 1, details=details)
        if signal.trait is not Trait.LEVEL:
            details += self._weeks("That share", {day: each.value for day, each in signal.readings.items()}, _share)
        elif not self.subject.hides(signal.column.name):
            details += self._weeks("Its level", {day: each.value for day, each in signal.readings.items()}, rounded)
        return Seen(summary, 1, details=details, shown=self._sample(first))

    def _also(self, causes: Sequence[Judged]) -> list[str]:
        lines = [f"Also: {self._sentence(each)}" for each in causes[:_MOST_CAUSES]]
        if causes[_MOST_CAUSES:]:
            lines.append(f"Also unusual: {_names(causes[_MOST_CAUSES:])}.")
        return lines

    def _sentence(self, judged: Judged) -> str:
        signal, today, band = judged.signal, judged.today, judged.band
        name, rows = signal.column.name, round(today.value * today.rows)
        if signal.trait is Trait.LEVEL:
            if self.subject.hides(name):
                return f"{name} is {'above' if today.value > band.high else 'below'} its usual level."
            times = f"{name} is {rounded(today.value / band.usual, 2)} times its usual level"
            return (
                f"{times}: typically {rounded(today.value)}, and usually {rounded(band.low)} to {rounded(band.high)}."
            )
        if signal.trait is Trait.VARIETY:
            return f"{name} has {plural(round(today.value), 'different value')}, and usually {band.usual:,.0f}."
        seen, usual = f"{some_rows(rows)} ({_share(today.value)})", _share(band.usual)
        if judged.is_rare or band.usual * today.rows < 1:
            usual = "none" if judged.is_rare else "hardly any"
        if signal.trait is Trait.REPEATS:
            return f"{name} repeats in {seen}, and usually does not."
        if signal.trait is not Trait.VALUE:
            state = MASK if self._is_withheld(judged) else _STATES[signal.trait][0]
            return f"{name} is {state} in {seen}, and usually in {usual}."
        if judged.has_vanished:
            return f"No row has {self._equality(judged)}, and usually {usual} do."
        return f"{seen} {'has' if rows == 1 else 'have'} {self._equality(judged)}, and usually {usual}."

    def _is_withheld(self, judged: Judged) -> bool:
        """That a hidden cell is NULL may be told, as ``Not null`` does."""
        return judged.signal.trait is not Trait.NULL and self.subject.hides(judged.signal.column.name)

    def _equality(self, judged: Judged) -> str:
        column = judged.signal.column
        if column.kind is TypeKind.BOOLEAN and not self.subject.hides(column.name):
            return f"{column.name} = true"
        return self.subject.equality(column.name, judged.signal.value)

    def _weeks(self, what: str, values: Mapping[date, float], spell: Callable[[float], str]) -> list[str]:
        day = self.window.day
        earlier = [each for each in sorted(values, reverse=True) if each < day and (day - each).days % WEEK == 0]
        listed = "; ".join(spell(values[each]) for each in earlier)
        return [f"{what} on {self.window.weekdays} before, the latest first: {listed}."] if earlier else []

    def _sample(self, judged: Judged) -> Shown:
        """Show the rows that are at fault, where there are too many of some kind."""
        signal, window, sampler = judged.signal, self.window, self.subject.sampler
        column, (_, rows) = signal.column, window.timeline.numbered(window.rows, window.day, window.day)
        count, table = round(judged.today.value * judged.today.rows), self.subject.table
        if signal.trait is Trait.LEVEL:
            return sampler.of_rows(rows.filled([column]), [column], judged.today.rows)
        if judged.today.value < judged.band.low:
            return Shown()
        if signal.trait is Trait.REPEATS:
            return sampler.of_query(rows.filled([column]).repeated([column]), [column], count, by_value=True)
        if self._is_withheld(judged) or signal.trait is Trait.NO_NUMBER:
            return Shown()
        if signal.trait is not Trait.VALUE:
            return sampler.of_rows(rows.where(f"{column.sql} {_STATES[signal.trait][1]}"), [column], count)
        if not judged.has_appeared or column.kind is not TypeKind.TEXT:
            return Shown()
        has_it = f"{table.predicates.comparable(column)} = {table.predicates.literal(signal.value, column)}"
        return sampler.of_rows(rows.where(has_it), [column], count)


def _share(value: float) -> str:
    return percent(value * 100, 100) if value else "0%"


def _names(causes: Sequence[Judged]) -> str:
    names = list(dict.fromkeys(each.signal.column.name for each in causes))
    return ", ".join(names[:_MOST_NAMES]) + (", …" if names[_MOST_NAMES:] else "")
