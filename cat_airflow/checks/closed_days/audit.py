"""Hold a table's closed days to the record of them, and bring the record up to date."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from decimal import Decimal

from cat_airflow.checks.closed_days.fingerprints import ColumnPrint, DayPrint, Fingerprinter
from cat_airflow.checks.closed_days.record import Record
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.subject import Subject
from cat_airflow.checks.table.timeline import Timeline
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.check_findings.closed_days import ChangedColumn, ChangedDay, ClosedDays, NothingKept
from cat_airflow.spec.spelling import matches

_EMPTY = DayPrint(0, "", {})


def audit(subject: Subject, timeline: Timeline, rows: Rows, first: date, last: date) -> Finding:
    """Compare the days from the first to the last. One that offends stays in the record as it was, until accepted."""
    record = Record(subject)
    if not record.recall():
        return NothingKept()
    printer = Fingerprinter(subject, timeline, rows, subject.sampler.usable)
    kept = _without_withheld_sums(record.days, printer)
    before = {day: each for day, each in kept.items() if first <= day <= last}
    now = _prints_now(printer, before, first, last)
    before |= {day: _EMPTY for day in now if record.had_no_rows(day)}

    changed = _changed_days(printer, before, now)
    dropped = _dropped_columns(subject, before)
    is_hidden = subject.hides(timeline.field.name)
    finding = ClosedDays(
        through=last,
        compared=len(before),
        added=len(now.keys() - before.keys()),
        changed=[each._replace(day=None) if is_hidden else each for each in changed.values()],
        dropped_columns=dropped,
        is_damaged=bool(record.damaged_topics),
        rows=sum(each.rows for each in now.values()),
    )
    held = set() if subject.accepts(finding) else {*changed, *(before if dropped else ())}
    for day in {*before, *now} - held:
        kept[day] = now.get(day, _EMPTY)
    record.keep({day: each for day, each in kept.items() if each.rows}, first, last)

    if (shown := next((day for day in changed if day in now), None)) and not is_hidden:
        return replace(finding, sql=timeline.within(rows, shown, shown).listing)
    return finding


def _without_withheld_sums(days: Mapping[date, DayPrint], printer: Fingerprinter) -> dict[date, DayPrint]:
    """Forget the sums of the columns that have been masked since they were kept."""
    summed, cleaned = {field.name for field in printer.summed}, {}
    for day, each in days.items():
        withheld = {name: each.columns[name]._replace(total="") for name in each.columns.keys() - summed}
        cleaned[day] = each._replace(columns=each.columns | withheld)
    return cleaned


def _prints_now(
    printer: Fingerprinter, before: Mapping[date, DayPrint], first: date, last: date
) -> dict[date, DayPrint]:
    """Return the fingerprint of each day with rows. Only those whose quick hash is not as it was are read again."""
    quick = printer.quick_hashes(first, last)
    now = {day: before[day] for day in quick if quick[day] and day in before and before[day].quick == quick[day]}
    for day, fingerprint in printer.prints(quick.keys() - now.keys()).items():
        now[day] = fingerprint._replace(quick=quick[day])
    return now


def _changed_days(
    printer: Fingerprinter, before: Mapping[date, DayPrint], now: Mapping[date, DayPrint]
) -> dict[date, ChangedDay]:
    """Return the days that differ. One that has gained a column is read once more, in the columns that it had."""
    narrower: dict[frozenset[str], set[date]] = defaultdict(set)
    for day, old in before.items():
        if old.rows and day in now and old.columns.keys() < now[day].columns.keys():
            narrower[frozenset(old.columns)].add(day)
    comparable = dict(now)
    for names, days in narrower.items():
        comparable |= printer.of_columns(names).prints(days)
    changes = {day: _change(day, before[day], comparable.get(day, _EMPTY)) for day in sorted(before)}
    return {day: change for day, change in changes.items() if change}


def _change(day: date, old: DayPrint, new: DayPrint) -> ChangedDay | None:
    pairs = {name: (old.columns[name], column) for name, column in new.columns.items() if name in old.columns}
    columns = [_with_sums(name, then, now) for name, (then, now) in pairs.items() if then.of_values != now.of_values]
    if columns or old.rows != new.rows:
        return ChangedDay(day, old.rows, new.rows, columns)
    if old.columns.keys() != new.columns.keys() or old.of_rows == new.of_rows:
        return None
    columns = [ChangedColumn(name) for name, (then, now) in pairs.items() if then.of_the_rest == now.of_the_rest]
    return ChangedDay(day, old.rows, new.rows, columns, is_swap=True)


def _with_sums(name: str, then: ColumnPrint, now: ColumnPrint) -> ChangedColumn:
    has_moved = then.total and now.total and then.total != now.total
    return ChangedColumn(name, (Decimal(then.total), Decimal(now.total)) if has_moved else None)


def _dropped_columns(subject: Subject, before: Mapping[date, DayPrint]) -> list[str]:
    gone = {name for each in before.values() for name in each.columns} - {field.name for field in subject.table.fields}
    return sorted(name for name in gone if not matches(name, subject.test.ignore_columns))
