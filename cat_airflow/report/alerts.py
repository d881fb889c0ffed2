"""Results as the text of an alert: a subject, plain text, and a Slack message."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from cat_airflow.report.cells import harmless
from cat_airflow.report.findings import plural
from cat_airflow.report.table import fitted
from cat_airflow.spec.result import Result

# Slack's limits are 3,000 characters in a section, 150 in a header and 50 blocks in a message.
_SECTION, _HEADER, _MOST_SECTIONS = 3000, 150, 45
#: Stays far inside the 40,000 characters of a message.
_SLACK_MESSAGE = 30_000
_SLACK_WIDTH = 90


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
    return _cut(f"{harmless(group)}: {overview(results)}" if group else headline(results[0]), _HEADER)


def plain_text(results: Sequence[Result]) -> str:
    return "\n\n".join(
        "\n".join([headline(result), result.message, *([f"Log: {result.log_url}"] if result.log_url else [])])
        for result in results
    )


def slack_message(title: str, results: Sequence[Result]) -> dict[str, Any]:
    shown = results[:_MOST_SECTIONS]
    room = min(_SECTION, _SLACK_MESSAGE // len(shown))
    blocks: list[dict[str, Any]] = [{"type": "header", "text": {"type": "plain_text", "text": title, "emoji": False}}]
    texts = [slack_text(result, room) for result in shown]
    if len(results) > len(shown):
        texts.append(f"And {len(results) - len(shown)} more. See the run in Airflow.")
    blocks += [{"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}} for text in texts]
    return {"text": _escape(title).replace("@", "@\u200b"), "blocks": blocks}


def slack_text(result: Result, room: int = _SECTION) -> str:
    """Slack markup of at most ``room`` characters. All that is not ours sits in a code block, escaped."""
    link = f"\n<{_escape(result.log_url)}|Open the log>" if 0 < len(result.log_url) < room // 3 else ""
    text = f"{_cut(headline(result), 100)}\n{fitted(result, _SLACK_WIDTH)}"
    left = room - len(link) - len("```\n\n… (cut; the log has the rest)\n```")
    lines: list[str] = []
    for line in text.split("\n"):
        if len(escaped := _escape(line)) >= left:
            lines += [_escape(line[: left // 5])] if len(lines) < 2 else []  # Escaping grows a character up to five.
            lines.append("… (cut; the log has the rest)")
            break
        lines.append(escaped)
        left -= len(escaped) + 1
    return "\n".join(["```", *lines, "```"]) + link


def _escape(text: str) -> str:
    # A zero-width space after each backtick keeps three of them from ending the code block.
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("`", "`\u200b")


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
