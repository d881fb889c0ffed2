"""A report as Markdown, short enough for a comment on a pull request."""

import re

from cat_airflow.message.alerts import overview, what_was_found
from cat_airflow.message.cells import harmless
from cat_airflow.message.facts import as_lines, name_of
from cat_airflow.message.words import plural
from cat_airflow.publish.report import Report
from cat_airflow.spec.result import Result

#: GitHub takes a comment of 65,536 characters.
MOST_CHARACTERS = 60_000
#: No message, name or caveat is cut to less than this.
_SHORTEST = 1000


def markdown(report: Report) -> bytes:
    """What did not pass comes first, and long messages are cut to make room for it. What passed is folded."""
    if report.markdown:
        return report.markdown.encode(errors="backslashreplace")
    parts = [f"### {overview(report.results)}", *(f"**{code(caveat[:_SHORTEST])}**" for caveat in report.caveats)]
    troubled = [result for result in report.worst_first if not result.passed]
    room = MOST_CHARACTERS - sum(map(len, parts))
    longest = max((len(result.message) for result in troubled), default=0)
    while longest > _SHORTEST and sum(len(_section(result, longest)) + 2 for result in troubled) > room:
        longest = max(longest * 3 // 4, _SHORTEST)
    sections = [_section(result, longest) for result in troubled]
    passed = "\n".join(f"- {code(result.name)} {code(result.summary)}" for result in report.results if result.passed)
    if passed:
        sections.append(f"<details><summary>Passed</summary>\n\n{passed}\n\n</details>")
    for at, section in enumerate(sections):
        room -= len(section) + 2
        if room < 0:
            if at < len(troubled):
                parts.append(f"And {len(troubled) - at} more that did not pass.")
            break
        parts.append(section)
    return "\n\n".join(parts).encode(errors="backslashreplace") + b"\n"


def _section(result: Result, longest: int) -> str:
    block = code_block(result.message, longest, *(line[:_SHORTEST] for line in as_lines(name_of(result))))
    return f"#### {result.status}: {code(what_was_found(result)[:_SHORTEST])}\n\n{block}"


def code_block(text: str, longest: int, *last_lines: str) -> str:
    """Return a block of code with as much of a text as fits, and some lines that are not cut."""
    shown = text[:longest]
    if left_out := len(text) - len(shown):
        shown += f"\n… and {plural(left_out, 'more character')}"
    shown = "\n".join([shown, *last_lines])
    fence = _fence(shown, 3)
    return f"{fence}text\n{shown}\n{fence}"


def code(text: str) -> str:
    """Text in code neither links, nor mentions anybody, nor is HTML."""
    fence = _fence(text, 1)
    return f"{fence} {harmless(text)} {fence}"


def _fence(text: str, shortest: int) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest + 1)
