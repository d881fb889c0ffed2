"""The comparison of two builds as a comment on a pull request: one table of all models, then the details of each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from cat_airflow.message.sums import MOST_SUMS_LISTED, moved_sums, signed, unsigned
from cat_airflow.message.words import percent, plural
from cat_airflow.publish.formats.markdown import MOST_CHARACTERS, code, code_block
from cat_airflow.reading.values import EXACT
from cat_airflow.run.reconciliation.builds import FLOAT_SUMS, ModelDiff, Standing
from cat_airflow.spec.model_change import ModelChange
from cat_airflow.spec.result import ERROR_OPENING, ColumnSum, Totals

_COUNTED_AS = {
    Standing.ERROR: "with an error",
    Standing.DIFFERS: "different",
    Standing.REMOVED: "removed",
    Standing.NEW: "new",
    Standing.NOT_COMPARED: "not compared",
    Standing.SAME: "the same",
}
_OVERVIEW = ("Model", "Why", "Result", "Rows", "Columns", "Sums")
#: In characters
_LONGEST_OVERVIEW, _LONGEST_NAME, _LONGEST_NOTE, _LONGEST_MESSAGE = 40_000, 100, 1000, 6000
#: How many names a cell of the first table lists, and how many a model's details do.
_FEW, _MANY = 2, MOST_SUMS_LISTED
#: A move of more than so many times the old sum says nothing as a percentage.
_LARGEST_FACTOR = 10_000


def diff_markdown(diffs: Sequence[ModelDiff], ignored: Sequence[str] = ()) -> str:
    """What needs attention comes first. Where the comment would grow too long, it says what it leaves out."""
    if not diffs:
        return "### Data diff: no model has changed\n"
    diffs = sorted(diffs, key=lambda diff: diff.standing.value)
    rows = _as_many_as_fit([_row(_overview(diff)) for diff in diffs], _LONGEST_OVERVIEW)
    parts = [f"### Data diff of {plural(len(diffs), 'model')}: {_counts(diffs)}", _table(_OVERVIEW, rows)]
    if unlisted := diffs[len(rows) :]:
        parts.append(f"There is no room for {plural(len(unlisted), 'more model')}: {_counts(unlisted)}.")
    if ignored:
        parts.append(f"Columns left out: {_some(map(_name, ignored), _MANY)}.")
    explained = [diff for diff in diffs if _has_details(diff)]
    room = MOST_CHARACTERS - sum(map(len, parts))
    sections = [_details(diff, with_message=True) for diff in explained]
    if sum(map(len, sections)) > room:  # The numbers of many models tell more than the rows of a few.
        short = [_details(diff, with_message=False) for diff in explained]
        spare = room - sum(len(section) + 2 for section in short)
        growth = [full[len(brief) :] for full, brief in zip(sections, short, strict=True)]
        in_full = len(_as_many_as_fit(growth, spare))
        sections = _as_many_as_fit([*sections[:in_full], *short[in_full:]], room)
        sections.append("There is no room for all details. An HTML report has them: `--output diff.html`.")
    return "\n\n".join([*parts, *sections]) + "\n"


def _as_many_as_fit(texts: list[str], room: int) -> list[str]:
    for at, text in enumerate(texts):
        room -= len(text) + 2
        if room < 0:
            return texts[:at]
    return texts


def _counts(diffs: Sequence[ModelDiff]) -> str:
    counts = Counter(diff.standing for diff in diffs)
    return ", ".join(f"{counts[standing]} {words}" for standing, words in _COUNTED_AS.items() if counts[standing])


def _overview(diff: ModelDiff) -> list[str]:
    result = diff.result
    counts = dict.fromkeys((result.first_rows, result.second_rows))
    rows = " → ".join(f"{count:,}" for count in counts if count is not None)
    moves = [each for each in (moved_sums(result.totals) if result.totals else ()) if each.net]
    moves.sort(key=lambda each: -abs(each.net))
    sums = [f"{_name(each.name)} {_move(diff, each)}" for each in moves]
    columns = _some(_column_changes(diff), _FEW)
    return [_name(diff.change.name), _why(diff.change, _FEW), _outcome(diff), rows, columns, _some(sums, _FEW)]


def _why(change: ModelChange, most: int) -> str:
    reasons = []
    for reason in change.reasons:
        kind, _, name = reason.partition(" ")
        reasons.append(f"{kind} {_name(name)}" if kind in ("macro", "ephemeral") else reason)
    return _some(reasons, most) if reasons else f"after {_some(map(_name, change.after), most)}"


def _outcome(diff: ModelDiff) -> str:
    totals = diff.result.totals
    match diff.standing:
        case Standing.ERROR:
            return f"**Error**{f': {diff.obstacle}' if diff.obstacle else ''}"
        case Standing.NOT_COMPARED:
            return f"not compared: {diff.obstacle}"
        case Standing.DIFFERS if totals and diff.result.differences:
            counts = {"changed": totals.changed, "added": totals.only_in_second, "removed": totals.only_in_first}
            listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
            return f"**{listed}**{'' if diff.key else ' (no key)'}"
        case Standing.DIFFERS:
            return "**other columns**"
        case Standing.SAME:
            return "same"
    return f"**{_COUNTED_AS[diff.standing]} model**"


def _column_changes(diff: ModelDiff) -> Iterator[str]:
    yield from (f"removed {_name(name)}" for name in diff.removed_columns)
    yield from (f"new {_name(name)}" for name in diff.added_columns)
    for name, (old, new) in diff.retyped_columns.items():
        yield f"{_name(name)} {_name(old)} → {_name(new)}"


def _move(diff: ModelDiff, moved: ColumnSum) -> str:
    old, _ = diff.old_sums.get(moved.position, (Decimal(0), True))
    if not 0 < abs(moved.net) < old * _LARGEST_FACTOR:
        return signed(moved.net)
    share = percent(float(abs(moved.net) / old), 1)
    sign = "+" if moved.net > 0 else "-"
    return f"{signed(moved.net)} ({sign if share[0].isdigit() else ''}{share})"


def _has_details(diff: ModelDiff) -> bool:
    return diff.standing in (Standing.ERROR, Standing.DIFFERS) or bool(diff.result.warnings)


def _details(diff: ModelDiff, *, with_message: bool) -> str:
    result, change = diff.result, diff.change
    parts = [f"#### {_name(change.name)}"]
    if diff.standing is Standing.ERROR:
        return "\n\n".join([*parts, code_block(result.message.removeprefix(ERROR_OPENING), _LONGEST_NOTE)])
    facts = [f"Why: {_why(change, _MANY)}."]
    if diff.key:
        facts.append(f"Rows are paired by {_some(map(_name, diff.key), _MANY)}.")
    elif diff.key is not None:
        facts.append("No key is declared that both tables have, so the rows are compared as sets.")
        facts.append("A changed row counts as removed and as added.")
    if columns := _some(_column_changes(diff), _MANY):
        facts.append(f"Columns: {columns}.")
    parts.append(" ".join(facts))
    notes = [*(f"Warning: {warning}" for warning in result.warnings), *(result.totals.where if result.totals else ())]
    if notes:
        parts.append("\n".join(f"- {code(note[:_LONGEST_NOTE])}" for note in notes[:_MANY]))
    if result.totals and (rows := list(_columns(diff, result.totals))):
        parts.append(_table(("Column", "Rows changed", "Old sum", "New sum", "Moved by"), rows))
    if with_message and result.differences:
        message = code_block(result.message, _LONGEST_MESSAGE)
        parts.append(f"<details><summary>Rows. The first set is the old one.</summary>\n\n{message}\n\n</details>")
    return "\n\n".join(parts)


def _columns(diff: ModelDiff, totals: Totals) -> Iterator[str]:
    """Yield a row for each column whose values changed or whose sum moved."""
    changed = {each.position: each for each in totals.columns}
    sums = {each.position: each for each in moved_sums(totals)}
    names = {at: each.name for at, each in changed.items()} | {at: each.name for at, each in sums.items()}
    for at, name in list(names.items())[:_MANY]:
        cells = [_name(name), f"{changed[at].differences:,}" if at in changed else "", "", "", ""]
        if at in sums:
            cells[4] = _move(diff, sums[at])
        if at in sums and at in diff.old_sums:
            old, is_exact = diff.old_sums[at]
            new = EXACT.add(old, sums[at].net)
            cells[2:4] = [
                unsigned(each) if is_exact else f"≈ {unsigned(FLOAT_SUMS.normalize(each))}" for each in (old, new)
            ]
        yield _row(cells)
    if len(names) > _MANY:
        yield _row([f"and {len(names) - _MANY} more", "", "", "", ""])


def _some(items: Iterable[str], most: int) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def _name(text: str) -> str:
    """A bar ends a table's cell even inside code."""
    cut = text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}…"
    return code(cut.replace("|", r"\u007c"))


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(headings: Sequence[str], rows: Sequence[str]) -> str:
    return "\n".join([_row(headings), "|---" * len(headings) + "|", *rows])
