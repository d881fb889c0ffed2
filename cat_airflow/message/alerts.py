"""Results as the text of an alert: a subject, and plain text."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from cat_airflow.message.cells import harmless
from cat_airflow.message.facts import about_the_run, about_the_test, as_lines, marks, why_only_a_warning
from cat_airflow.message.words import plural
from cat_airflow.spec.result import Result

#: Slack takes no longer header.
_SUBJECT = 150


class Change(StrEnum):
    """Why a result is worth an alert."""

    NEW = "new"
    WORSE = "worse"
    REMINDER = "reminder"
    RECOVERED = "recovered"


class News(NamedTuple):
    """A result that an alert tells of."""

    result: Result
    #: Only a history can tell.
    change: Change | None = None
    #: The id of the mail that first told of this failure.
    answers: str = ""

    @property
    def headline(self) -> str:
        return headline(self.result, self.change)


def headline(result: Result, change: Change | None = None) -> str:
    word: str = "Warning" if result.only_warns else result.verdict
    if change:
        word = "Recovered" if change is Change.RECOVERED else f"{word} ({change})"
    return f"{word}: {harmless(result.name)}" if result.name else word


def overview(results: Sequence[Result]) -> str:
    counts = Counter("Warning" if result.only_warns else result.verdict for result in results)
    parts = [f"{counts['Passed']} passed", f"{counts['Failed']} failed", plural(counts["Error"], "error")]
    if counts["Warning"]:
        parts.insert(2, plural(counts["Warning"], "warning"))
    return f"{plural(len(results), 'test')}: {', '.join(parts)}"


def subject(results: Sequence[Result], group: str = "", news: Sequence[News] = ()) -> str:
    """Return one line with no value from the data: subjects show on lock screens."""
    changes = Counter(each.change for each in news if each.change)
    if not group or (changes and len(news) == 1):
        return cut(news[0].headline if news else headline(results[0]), _SUBJECT)
    counts = ", ".join(f"{count} {change}" for change, count in changes.items())
    ending = f": {counts}. {overview(results)}" if counts else f": {overview(results)}"
    return cut(harmless(group), _SUBJECT - len(ending)) + ending


def plain_text(result: Result, change: Change | None = None) -> str:
    facts = about_the_test(result) | about_the_run(result) | ({"Log": result.log_url} if result.log_url else {})
    lines = [
        headline(result, change),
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
