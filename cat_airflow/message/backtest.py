"""The words for a check that was replayed on past days: how often it would have alarmed, and what it could see."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from statistics import median

from cat_airflow.message.cells import fit_to_show
from cat_airflow.message.checks.base import Context, describe
from cat_airflow.message.words import percent, plural, rounded
from cat_airflow.spec.check_findings.base import Finding

_MOST_LEVELS = 10
#: A level that could move by more than this factor is not really watched.
_BLIND = 1000


def backtest_summary(findings: Mapping[date, Finding]) -> str:
    """Say on how many of the days a check would have alarmed."""
    judged = [each for each in findings.values() if not each.is_inconclusive]
    alarms = sum(bool(each.offending) for each in judged)
    if not judged:
        return f"None of {plural(len(findings), 'day')} has enough days before it to be judged."
    share = f" ({percent(alarms, len(judged))})" if alarms else ""
    summary = f"It would have alarmed on {alarms or 'none'} of {plural(len(judged), 'day')}{share}."
    if too_young := len(findings) - len(judged):
        summary += f" {too_young} more had too little past to be judged."
    return summary


def backtest_lines(findings: Mapping[date, Finding], context: Context, *, names_days: bool) -> Iterator[str]:
    """Yield the lines about one check: its summary, each alarm, and the smallest faults that it sees."""
    period = f"From {min(findings)} to {max(findings)}: " if names_days else ""
    summary = backtest_summary(findings)
    yield period + summary[0].lower() + summary[1:] if period else summary
    for day, finding in findings.items():
        if finding.offending:
            when = f"{day} {day:%a}  " if names_days else ""
            said = describe(finding, context).summary.removeprefix(f"{day} is not usual. ")
            yield f"  {when}{fit_to_show(re.sub(f'^{day} ', 'It ', said))}"
    yield from sight_lines(findings.values())


def sight_lines(findings: Iterable[Finding]) -> Iterator[str]:
    """Say what loss of rows and what change of level a check would see on a typical day."""
    losses, factors = [], defaultdict(list)
    for finding in findings:
        if (loss := finding.unnoticed_loss) is not None:
            losses.append(loss)
        for name, factor in finding.unnoticed_factors.items():
            factors[name].append(factor)
    if losses:
        loss = median(losses)
        seen = f"a loss of more than {loss:.0%} of the rows" if loss < 1 else "no loss of rows, not even of all"
        yield f"On a typical day it sees {seen}."
    levels = []
    for name, factor in sorted(((name, median(some)) for name, some in factors.items()), key=lambda each: -each[1]):
        seen = rounded(factor) if factor < _BLIND else f"over {_BLIND:,}"
        levels.append(f"{fit_to_show(name)} {seen}")
    if levels:
        more = "; the others less" if levels[_MOST_LEVELS:] else ""
        yield f"It sees a change of level in a column from these factors on: {'; '.join(levels[:_MOST_LEVELS])}{more}."
