"""The words for the findings of the check that closed days do not change."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from cat_airflow.message.checks.base import HISTORY_IS_DOWN, Context, describe
from cat_airflow.message.words import Wording, some_rows
from cat_airflow.spec.check_findings.closed_days import ChangedColumn, ChangedDay, ClosedDays, NothingKept

_DAYS_LISTED, _COLUMNS_LISTED = 10, 6
_WAY_OUT = "Restore the data, or accept the change on the page or with Accepted until. The new data then counts."


@describe.register
def _nothing_kept(finding: NothingKept, context: Context) -> Wording:
    return Wording(HISTORY_IS_DOWN)


@describe.register
def _closed_days(finding: ClosedDays, context: Context) -> Wording:
    if not finding.offending:
        return Wording(_without_a_change(finding))
    changed, sentences = finding.changed, []
    if changed:
        have = "has" if len(changed) == 1 else "have"
        sentences.append(f"{len(changed):,} of {closed_days(finding.compared)} {have} changed{_when(changed)}.")
    if dropped := finding.dropped_columns:
        sentences.append(f"{_some_of(dropped)} {'was' if len(dropped) == 1 else 'were'} dropped.")
    if len(changed) == 1:
        return Wording(" ".join([*sentences, _about(changed[0])]), [_WAY_OUT])

    days_by_column = Counter(column.name for day in changed if day.rows == day.rows_before for column in day.columns)
    if days_by_column:
        sentences.append(f"Values changed in {_some_of([name for name, _ in days_by_column.most_common()])}.")
    if any(day.rows != day.rows_before for day in changed):
        before, now = sum(day.rows_before for day in changed), sum(day.rows for day in changed)
        sentences.append(f"Those days had {some_rows(before)}, and have {now:,}.")
    lines = [f"  {day.day or 'A day'}: {_about(day)}" for day in changed[:_DAYS_LISTED]]
    if len(changed) > _DAYS_LISTED:
        lines.append(f"  … and {len(changed) - _DAYS_LISTED:,} more.")
    return Wording(" ".join(sentences), [*lines, _WAY_OUT])


def closed_days(count: int) -> str:
    return "1 closed day" if count == 1 else f"{count:,} closed days"


def _without_a_change(finding: ClosedDays) -> str:
    if finding.is_damaged:
        return "Some of what the history kept was damaged. Those days were not compared, and are now kept anew."
    if finding.compared:
        return f"{closed_days(finding.compared)} compared, through {finding.through}, and none has changed."
    if finding.added:
        return f"The history now has its {closed_days(finding.added)}. It needs one more run to compare them."
    return f"No closed day has rows. Days through {finding.through} are closed."


def _when(changed: Sequence[ChangedDay]) -> str:
    first, last = changed[0].day, changed[-1].day
    if not first:
        return ""
    return f": {first}" if first == last else f", from {first} to {last}"


def _about(day: ChangedDay) -> str:
    if not day.rows:
        return f"It is gone, and had {some_rows(day.rows_before)}."
    if not day.rows_before:
        return f"It has appeared, with {some_rows(day.rows)}."
    if day.is_swap:
        which = " or ".join(column.name for column in day.columns)
        return f"Values {f'of {which} ' if which else ''}were swapped between its {some_rows(day.rows)}."
    if day.rows == day.rows_before:
        return f"In its {some_rows(day.rows)}, {_some_of(list(map(_with_sums, day.columns)))} changed."
    summed = [_with_sums(column) for column in day.columns if column.sums]
    moved = f" So {_some_of(summed)} changed." if summed else ""
    return f"It had {some_rows(day.rows_before)}, and has {day.rows:,}.{moved}"


def _with_sums(column: ChangedColumn) -> str:
    if not column.sums:
        return column.name
    return "{} (its sum from {} to {})".format(column.name, *map(_number, column.sums))


def _number(number: Decimal) -> str:
    return f"{number:,f}" if abs(number.adjusted()) < 30 else str(number)


def _some_of(names: Sequence[str]) -> str:
    if len(names) > _COLUMNS_LISTED:
        return f"{', '.join(names[: _COLUMNS_LISTED - 1])} and {len(names) - _COLUMNS_LISTED + 1} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
