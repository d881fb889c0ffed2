"""What is read of a day once it is known to offend: exact counts, the group at fault, and the rows to show."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from math import log
from statistics import median

from cat_airflow.checks.anomalies.detection import ScoredSignal
from cat_airflow.checks.anomalies.findings import Judged, value_of
from cat_airflow.checks.anomalies.measuring import levels_by_value
from cat_airflow.checks.anomalies.profiles import DayProfile
from cat_airflow.checks.anomalies.sampling import cell_of, samples_of
from cat_airflow.checks.anomalies.traits import condition_for, whole_for
from cat_airflow.checks.baseline.band import weeks_before
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.subject import Subject
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.base import OffenderSample
from cat_airflow.spec.check_findings.days import Anomaly, DayFinding, GroupLevel, Metric, WatchedDay

#: So many anomalies are worded in full, and so many earlier days and columns are searched for a group.
_MOST_COUNTED, _DAYS_SEARCHED, _COLUMNS_SEARCHED = 6, 3, 20
#: A group is at fault alone if no other has moved by more than this part of its own move.
_ALONE = 0.25
_FEW_ROWS = 5


class Explainer:
    """Reads what explains the anomalies of a window's day."""

    def __init__(
        self, subject: Subject, window: Window, fields: Sequence[Field], days: Mapping[date, DayProfile]
    ) -> None:
        self._subject, self._window, self._fields, self._days = subject, window, fields, days
        self._rows = window.rows_of_the_day

    def explained(self, judged: Judged) -> DayFinding:
        finding, causes = judged
        if not (causes and isinstance(finding, WatchedDay)):
            return finding
        anomalies = list(finding.anomalies)
        for at, cause in enumerate(causes[:_MOST_COUNTED]):
            anomalies[at] = self._with_group(self._counted(anomalies[at], cause), cause)
        finding = replace(finding, anomalies=anomalies)
        if finding.copy or not (finding.has_usual_rows or finding.cause_of_rows):
            return finding
        sample, sql = self._rows_at_fault(anomalies[0], causes[0])
        return replace(finding, offenders=sample, sql=sql or finding.sql, selects_the_whole_day=not sql)

    def _condition(self, cause: ScoredSignal) -> str:
        signal = cause.signal
        return condition_for(self._subject, signal.column, signal.metric, signal.value) if signal.column else ""

    def _counted(self, anomaly: Anomaly, cause: ScoredSignal) -> Anomaly:
        """Count among all of the day's rows what was found in a sample of them."""
        if not (anomaly.is_estimate and (condition := self._condition(cause))):
            return anomaly
        table = self._subject.table
        whole = whole_for(self._subject, table.field(cause.name), anomaly.metric)
        ((count, rows),) = table.ask(self._rows.select([table.count_if(condition), table.count_if(whole)]))
        return replace(anomaly, value=int(count) / int(rows), rows=int(rows), is_estimate=False) if rows else anomaly

    def _with_group(self, anomaly: Anomaly, cause: ScoredSignal) -> Anomaly:
        """Find the one value of a short list whose rows have changed their level, while the others have not."""
        window, amount = self._window, cause.signal.column
        if anomaly.metric is not Metric.LEVEL or not amount:
            return anomaly
        today = self._days[window.day].columns
        lists = [each for each in self._fields if each != amount and len(today[each.name].values or ()) > 1]
        usual = [day for day, reading in cause.signal.readings.items() if cause.band.holds(reading.value)]
        days = [window.day, *(weeks_before(window.day, usual) or usual[::-1])[:_DAYS_SEARCHED]]
        if not (lists := lists[:_COLUMNS_SEARCHED]):
            return anomaly
        levels = {}
        for sample in samples_of(window, [amount, *lists], {day: self._days[day].rows for day in days}):
            amounts, *groups = sample.columns
            levels[sample.day] = [
                levels_by_value(*each, amounts, _FEW_ROWS) for each in zip(lists, groups, strict=True)
            ]
        found = []
        for field, now, *earlier in zip(lists, levels.pop(window.day, []), *levels.values(), strict=False):
            factors = {}
            for value, level in now.items():
                if before := [each[value] for each in earlier if value in each]:
                    factors[value] = level / median(before)
            moves = sorted(((abs(log(factor)), value) for value, factor in factors.items()), reverse=True)
            if len(moves) > 1 and moves[1][0] < _ALONE * moves[0][0] and moves[0][0] > abs(log(cause.ratio)):
                found.append(
                    (moves[0][0], GroupLevel(value_of(self._subject, field, moves[0][1]), factors[moves[0][1]]))
                )
        return replace(anomaly, group=max(found, key=lambda each: each[0])[1]) if found else anomaly

    def _rows_at_fault(self, anomaly: Anomaly, cause: ScoredSignal) -> tuple[OffenderSample, str]:
        """Return a sample of the rows behind an anomaly, and their SQL. Missing or withheld rows have neither."""
        subject, column, count = self._subject, cause.signal.column, max(round(anomaly.value * anomaly.rows), 1)
        if anomaly.metric in (Metric.REPEATS, Metric.REPEATED_ROWS):
            alike = [column] if column else [each for each in self._fields if cell_of(subject.table, each)]
            rows = self._rows.filled([column] if column else [])
            if alike:
                return subject.sampler.of_query(rows.repeated(alike), alike, count, by_value=True), rows.repeating(
                    alike
                )
        elif column and (rows_at_fault := self._selected(anomaly, cause, column)):
            shown = [subject.table.field(anomaly.group.of_value.column), column] if anomaly.group else [column]
            return subject.sampler.of_rows(rows_at_fault, shown, count), rows_at_fault.listing
        return OffenderSample(), ""

    def _selected(self, anomaly: Anomaly, cause: ScoredSignal, column: Field) -> Rows | None:
        subject, rows = self._subject, self._rows
        if anomaly.group:
            name, value, is_withheld = anomaly.group.of_value
            text = str(value).lower() if isinstance(value, bool) else value
            condition = "" if is_withheld else condition_for(subject, subject.table.field(name), Metric.VALUE, text)
            return rows.filled([column]).where(condition) if condition else None
        if anomaly.metric in (Metric.LEVEL, Metric.LENGTH):
            return rows.filled([column])
        condition = self._condition(cause)
        if not condition or (anomaly.is_withheld and anomaly.metric is not Metric.NULL):
            return None
        if cause.side > 0:
            return None if cause.is_a_shift else rows.where(condition)
        lacks_a_trait = anomaly.metric not in (Metric.NULL, Metric.VALUE)
        return rows.filled([column]).where(f"not ({condition})") if lacks_a_trait else None
