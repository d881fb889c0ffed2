"""Results as the text of an alert: a subject, and plain text."""

from collections import Counter
from collections.abc import Sequence

from cat_airflow.message.cells import harmless
from cat_airflow.message.facts import about_the_run, about_the_test, as_lines, leniency, marks
from cat_airflow.message.words import plural
from cat_airflow.spec.result import Result

#: Slack takes no longer header.
_SUBJECT = 150


def headline(result: Result) -> str:
    return f"{result.verdict}: {harmless(result.name)}" if result.name else result.verdict


def overview(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    warned = sum(result.only_warns for result in results)
    remark = f" ({warned} only as a warning)" if warned else ""
    return (
        f"{plural(len(results), 'test')}: {counts['Passed']} passed, {counts['Failed']} failed{remark}, "
        f"{plural(counts['Error'], 'error')}"
    )


def subject(results: Sequence[Result], group: str = "") -> str:
    """One line with no value from the data: subjects show on lock screens."""
    if not group:
        return cut(headline(results[0]), _SUBJECT)
    counts = f": {overview(results)}"
    return cut(harmless(group), _SUBJECT - len(counts)) + counts


def plain_text(result: Result) -> str:
    facts = about_the_test(result) | about_the_run(result) | ({"Log": result.log_url} if result.log_url else {})
    lines = [headline(result), result.message, *marks(result, result.message), leniency(result), *as_lines(facts)]
    return "\n".join(filter(None, lines))


def and_more(count: int) -> str:
    return f"And {count} more that did not pass. See the run in Airflow."


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
