"""Results as a Slack message. Sizes are those of the JSON that is sent, which no way of counting exceeds."""

import json
from collections.abc import Sequence
from typing import Any

from cat_airflow.message.alerts import News, and_more, cut
from cat_airflow.message.digest import Digest
from cat_airflow.message.facts import about_the_run, about_the_test, as_lines, marks, why_only_a_warning
from cat_airflow.message.table import fitted
from cat_airflow.spec.result import Result

#: Slack documents 40,000, but refuses messages from about 11,000.
_MESSAGE = 9_900
_SECTION, _NOTES = 3000, 1500
_MOST_SHOWN, _MOST_LISTED = 8, 20
#: The characters in a line of code on a phone.
_WIDTH = 46
_CUT = "… (cut; the log has the rest)"


def slack_message(digest: Digest) -> dict[str, Any]:
    """Return the blocks of an alert. Its results are of one run, which is named once."""
    title, news = digest.subject, digest.news
    shown = news[:_MOST_SHOWN]
    closing = [and_more(len(news) - len(shown))] if len(news) > len(shown) else []
    closing += [_within(line, 300) for line in as_lines(about_the_run(news[0].result))]
    closing += _whole_lines(digest.notes, _NOTES)
    origins = "\n".join(_within(line, 300) for line in digest.origins[:3])
    listed = "\n".join(_within(each.headline, 90) for each in news[:_MOST_LISTED])

    def message(texts: list[str]) -> dict[str, Any]:
        blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(title)}]
        blocks += [{"type": "section", "text": _plain(origins)}] if origins else []
        blocks += [{"type": "section", "text": _plain(listed)}] if len(news) > 1 else []
        blocks += [{"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}} for text in texts]
        blocks += [{"type": "section", "text": _plain("\n".join(closing))}] if closing else []
        return {"text": _escape(title).replace("@", "@\u200b"), "blocks": blocks}

    room = (_MESSAGE - len(json.dumps(message([""] * len(shown))))) // len(shown)
    return message([_section(each, about_the_test(each.result), min(room, _SECTION)) for each in shown])


def _whole_lines(lines: Sequence[str], room: int) -> list[str]:
    """Return as many lines as fit, uncut, and then how many are left."""
    for at, line in enumerate(lines):
        room -= _size(f"{line}\n")
        if room < 0:
            return [*lines[:at], and_more(len(lines) - at)]
    return list(lines)


def slack_text(result: Result) -> str:
    return _section(News(result), about_the_test(result) | about_the_run(result), _SECTION)


def _section(news: News, facts: dict[str, str], room: int) -> str:
    """Slack markup of at most ``room``. All that is not ours sits in a code block, escaped."""
    result = news.result
    link = f"\n<{_escape(result.log_url)}|Open the log>"
    link = link if result.log_url and _size(link) < room // 3 else ""
    text = fitted(result, _WIDTH)
    summary, *details = text.split("\n")
    opening = [
        _within(news.headline, room // 8),
        *(_within(line, room // 10) for line in news.since_the_last_alert[:2]),
        _within(summary, room // 4 if details else room // 2),
        *(_within(line, room // 10) for line in [why_only_a_warning(result), *as_lines(facts)] if line),
        *marks(result, text),
    ]
    left = room - _size(f"```\n{_CUT}\n```{link}")
    lines = []
    for line in map(_escape, [*opening, *details]):
        left -= _size(f"{line}\n")
        if left < 0:
            lines.append(_CUT)
            break
        lines.append(line)
    return "\n".join(["```", *lines, "```"]) + link


def _within(text: str, room: int) -> str:
    """Cut so that it fits once it is escaped."""
    text = cut(text, room)
    while _size(_escape(text)) > room:
        text = cut(text, len(text) - 1)
    return text


def _size(text: str) -> int:
    return len(json.dumps(text)) - len('""')


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _escape(text: str) -> str:
    # A zero-width space after each backtick keeps three of them from ending the code block.
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("`", "`\u200b")
