"""The one result that stands for a task with several tests."""

from collections.abc import Sequence

from cat_airflow.message.alerts import headline, one_line, overview
from cat_airflow.message.facts import as_lines, name_of
from cat_airflow.spec.result import NOT_CHECKED, VIEWS_LEFT_OUT, Result, Verdict

#: So many tests that did not pass are shown with their rows, and so many in all.
_MOST_IN_FULL, _MOST_NAMED = 5, 30


def sum_up(name: str, results: Sequence[Result]) -> Result:
    """Return one result for several, with the verdict of the worst and the messages of those that did not pass.

    Wrong data outweighs an Error, since a retry would not mend it. A warning outweighs only a pass.
    """
    troubled = sorted((result for result in results if not result.passed), key=_weight)
    verdict: Verdict = troubled[0].verdict if troubled else "Passed"
    parts = [f"{overview(results)}.", *left_out(results)]
    parts += [
        "\n".join(["", headline(result), result.message, *as_lines(name_of(result))])
        for result in troubled[:_MOST_IN_FULL]
    ]
    parts += [f"\n{one_line(result)}" for result in troubled[_MOST_IN_FULL:_MOST_NAMED]]
    if len(troubled) > _MOST_NAMED:
        parts.append(f"\nAnd {len(troubled) - _MOST_NAMED} more.")
    return Result(
        verdict=verdict,
        name=name,
        message="\n".join(parts),
        only_warns=bool(troubled) and troubled[0].only_warns,
        seconds=round(sum(result.seconds for result in results), 3),
        differences=sum(result.differences for result in results),
        started_at=min((result.started_at for result in results if result.started_at), default=None),
        origins=list(dict.fromkeys(origin for result in results for origin in result.origins)),
    )


def left_out(results: Sequence[Result]) -> list[str]:
    """Return a sentence for each reconciliation that left views out, and each rule that nothing checks."""
    entries = dict.fromkeys(entry for result in results for entry in result.loosened_by)
    return [f"{entry.rstrip('.')}." for entry in entries if entry.startswith((VIEWS_LEFT_OUT, NOT_CHECKED))]


def _weight(result: Result) -> tuple[bool, bool]:
    return result.only_warns, result.verdict == "Error"
