"""Results as the text of an alert: a subject, and plain text."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from cat_airflow.message.cells import harmless
from cat_airflow.message.facts import about_the_run, about_the_test, as_lines, marks, why_only_a_warning
from cat_airflow.message.upstream import FailingTable
from cat_airflow.message.words import plural
from cat_airflow.spec.result import Result

#: Slack takes no longer header.
_SUBJECT = 150
_MOST_CAUSES = 10


class Change(StrEnum):
    """Why a result is worth an alert."""

    NEW = "new"
    WORSE = "worse"
    REMINDER = "reminder"
    RECOVERED = "recovered"
    GONE = "gone"


class Growth(NamedTuple):
    """An offence that is new since the last alert, or that has at least doubled."""

    cause: str
    #: ``None`` if it is new.
    before: float | None
    now: float


class News(NamedTuple):
    """A result that an alert tells of."""

    result: Result
    #: Only a history can tell this and all that follows.
    change: Change | None = None
    #: The id of the mail that first told of this failure.
    answers: str = ""
    #: Why it is worse
    grown: Sequence[Growth] = ()
    was_a_warning: bool = False
    #: The days of its table that earlier alerts were about, and that are neither mended nor accepted.
    open_days: Sequence[str] = ()

    @property
    def headline(self) -> str:
        if self.result.passed and self.open_days:
            days = self.open_days[0] + (f" and {len(self.open_days) - 1} more" if self.open_days[1:] else "")
            return f"Not mended (reminder): {_quoted(self.result.name)}: {days}"
        return headline(self.result, self.change)

    @property
    def since_the_last_alert(self) -> list[str]:
        """The sentences that say from what it has changed."""
        lines = ["Since the last alert: it was only a warning, and now it fails."] if self.was_a_warning else []
        for cause, before, now in self.grown[:_MOST_CAUSES]:
            if before is None:
                lines.append(f"New since the last alert: {cause.rstrip('.')}.")
            else:
                lines.append(f"Grown since the last alert, from {before:,.10g} to {now:,.10g}: {cause.rstrip('.')}.")
        if len(self.grown) > _MOST_CAUSES:
            lines.append(f"And {len(self.grown) - _MOST_CAUSES} more that are new or have grown.")
        if earlier := [day for day in self.open_days if day != str(self.result.day)]:
            lines.append(f"Not yet mended or accepted: {', '.join(earlier)}.")
        return lines


def headline(result: Result, change: Change | None = None) -> str:
    """Return the verdict with what was found. A test's name states a claim, so it alone would read as an all-clear."""
    if result.is_gone:
        return f"Gone: {_quoted(result.name)} is no longer tested"
    word: str = "Warning" if result.only_warns else result.verdict
    if change:
        word = "Recovered" if change is Change.RECOVERED else f"{word} ({change})"
    return f"{word}: {text}" if (text := what_was_found(result)) else word


def what_was_found(result: Result) -> str:
    """Return what follows the verdict in a headline."""
    name, finding = result.name, harmless(result.finding)
    if result.passed:
        return harmless(name)
    if finding and result.claim:
        before, _, after = name.rpartition(f": {result.claim}")
        return f"{harmless(before)}: {finding}{harmless(after)}"
    if finding:
        return f"{_quoted(name)}: {finding}" if name else finding
    if _quoted(name) == harmless(name):
        return harmless(name)
    return f"{_quoted(name)} {'could not be tested' if result.verdict == 'Error' else 'does not hold'}"


def one_line(result: Result) -> str:
    """Return the headline, with the summary if that tells more than the finding does."""
    return headline(result) if result.finding and result.differences else f"{headline(result)}. {result.summary}"


def _quoted(name: str) -> str:
    """Put a name in quotes if it could be read as a sentence."""
    return f"“{harmless(name)}”" if " " in name.rpartition(" / ")[2] else harmless(name)


def overview(results: Sequence[Result]) -> str:
    counts = Counter("Warning" if result.only_warns else result.verdict for result in results)
    parts = [f"{counts['Passed']} passed", f"{counts['Failed']} failed", plural(counts["Error"], "error")]
    if counts["Warning"]:
        parts.insert(2, plural(counts["Warning"], "warning"))
    return f"{plural(len(results), 'test')}: {', '.join(parts)}"


def subject(
    results: Sequence[Result], group: str = "", news: Sequence[News] = (), origins: Sequence[FailingTable[Result]] = ()
) -> str:
    """Return one line with no value from the data: subjects show on lock screens. ``origins`` are those of the news."""
    changes = Counter(each.change for each in news if each.change)
    if not group or (changes and len(news) == 1):
        return cut(news[0].headline if news else headline(results[0]), _SUBJECT)
    counts = ", ".join(f"{count} {change}" for change, count in changes.items())
    ending = ": " + ". ".join(filter(None, [counts, overview(results) if results else ""]))
    for origin in origins:
        if origin.downstream:
            after = plural(len(origin.downstream), "table")
            ending = f": {cut(origin.table, 50)} fails, and {after} after it. {ending[2:]}"
            break
    return cut(cut(harmless(group), max(_SUBJECT - len(ending), 20)) + ending, _SUBJECT)


def plain_text(news: News) -> str:
    result = news.result
    facts = about_the_test(result) | about_the_run(result) | ({"Log": result.log_url} if result.log_url else {})
    lines = [
        news.headline,
        *news.since_the_last_alert,
        result.message,
        *marks(result, result.message),
        why_only_a_warning(result),
        *as_lines(facts),
    ]
    return "\n".join(filter(None, lines))


def and_more(count: int) -> str:
    return f"And {count} more. See the run in Airflow."


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
