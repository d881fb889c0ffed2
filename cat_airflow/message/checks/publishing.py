"""The words for what a publish did. They start with whether anything was published."""

from cat_airflow.message.checks.base import Context, describe
from cat_airflow.message.words import Wording, plural, some_rows
from cat_airflow.spec.check_findings.publishing import LimitedChanges, Obstacle, Publication, RowChanges

_ADVICE = {
    Obstacle.UNKNOWN_COLUMNS: "Add them to the table, or stage a view without them.",
    Obstacle.MISFITS: "Convert them where you stage them, or widen the column.",
    Obstacle.EMPTIED: "If that is right, accept this failure and clear the task.",
    Obstacle.CASCADE: "Rows with the same key are updated in place, so stage them and give the task that key.",
}


def nothing_published(table: str) -> str:
    return f"Nothing was published to {table}."


def _counts(changes: RowChanges) -> str:
    counts = f"{changes.changed:,} changed, {changes.removed:,} removed and {changes.rejected:,} rejected"
    return f"{some_rows(changes.added)} added, {counts}"


@describe.register
def _publication(finding: Publication, context: Context) -> Wording:
    changes, details = finding.changes, []
    if changes and not changes.is_paired and changes.added and changes.removed:
        details.append("No key pairs the rows, so each counts as removed and added.")
    if finding.obstacle is None:
        assert changes
        if finding.is_dry_run:
            return Wording(f"{nothing_published(finding.table)} This dry run would leave {_counts(changes)}.", details)
        kept = f" Rejected rows are in {finding.rejects_table}." if changes.rejected else ""
        return Wording(f"Published to {finding.table}: {_counts(changes)}.{kept}", details)
    if changes:
        details.insert(0, f"It would have left {_counts(changes)}.")
    if finding.not_run:
        details.append(f"It did not get as far as {plural(finding.not_run, 'other check')}.")
    details += filter(None, [_ADVICE.get(finding.obstacle)])
    return Wording(f"{nothing_published(finding.table)} {_why(finding, finding.obstacle)}", details)


def _why(finding: Publication, obstacle: Obstacle) -> str:
    count, names, staged = finding.count, ", ".join(finding.names), finding.staged
    rows, has = some_rows(count), "has" if count == 1 else "have"
    return {
        Obstacle.CHECKS: f"{plural(count, 'check')} did not pass: {'; '.join(finding.names[:3])}{'; …' * (count > 3)}.",
        Obstacle.UNKNOWN_COLUMNS: f"{staged} has columns that it lacks: {names}.",
        Obstacle.MISFITS: f"{rows} of {staged} {has} a value that it would round, cut or convert, in {names}.",
        Obstacle.OUTSIDE: f"{rows} of {staged} {'lies' if count == 1 else 'lie'} outside of where.",
        Obstacle.TOUCHES_OUTSIDE: f"{rows} outside of where {has} the key of a staged row.",
        Obstacle.NULL_KEY: f"{rows} of {staged} {has} a NULL in the key {names}.",
        Obstacle.REPEATED_KEY: f"{rows} of {staged} {has} the same {names} as another.",
        Obstacle.AMBIGUOUS_KEY: f"{rows} in it {has} the same {names} as another, so a merge cannot tell them apart.",
        Obstacle.REJECTS: f"{rows} of {staged} would be rejected, and up to {finding.detail} may be.",
        Obstacle.EMPTIED: f"It would lose its {rows}, since {staged} has none to take their place.",
        Obstacle.CASCADE: f"{rows} of {names} {'refers' if count == 1 else 'refer'} to rows that would go or change.",
        Obstacle.REFUSED: f"The database refused the rows: {finding.detail}",
    }[obstacle]


@describe.register
def _limited_changes(finding: LimitedChanges, context: Context) -> Wording:
    counts, sentences = finding.changes._asdict(), []
    for name in finding.excesses or finding.limits:
        sentences.append(f"{some_rows(counts[name])} would be {name}, and up to {finding.limits[name]:,} may be.")
    return Wording(" ".join(sentences), [f"The staged rows replace {some_rows(finding.changes.replaced)}."])
