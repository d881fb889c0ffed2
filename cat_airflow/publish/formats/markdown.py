"""A report as Markdown, short enough for a comment on a pull request."""

import re

from cat_airflow.message.alerts import overview
from cat_airflow.message.cells import harmless
from cat_airflow.publish.report import Report
from cat_airflow.spec.result import Result

#: GitHub takes a comment of 65,536 characters.
_MOST_CHARACTERS = 60_000


def markdown(report: Report) -> bytes:
    """What did not pass comes first, in full. What passed is folded."""
    parts = [f"### {overview(report.results)}", *(f"**{_code(caveat)}**" for caveat in report.caveats)]
    troubled = [result for result in report.worst_first if not result.passed]
    passed = "\n".join(f"- {_code(result.name)} {_code(result.summary)}" for result in report.results if result.passed)
    sections = list(map(_section, troubled))
    if passed:
        sections.append(f"<details><summary>Passed</summary>\n\n{passed}\n\n</details>")
    size = sum(map(len, parts))
    for at, section in enumerate(sections):
        size += len(section) + 2
        if size > _MOST_CHARACTERS:
            if at < len(troubled):
                parts.append(f"And {len(troubled) - at} more that did not pass.")
            break
        parts.append(section)
    return "\n\n".join(parts).encode(errors="backslashreplace") + b"\n"


def _section(result: Result) -> str:
    fence = _fence(result.message, 3)
    return f"#### {result.status}: {_code(result.name)}\n\n{fence}text\n{result.message}\n{fence}"


def _code(text: str) -> str:
    """Text in code neither links, nor mentions anybody, nor is HTML."""
    fence = _fence(text, 1)
    return f"{fence} {harmless(text)} {fence}"


def _fence(text: str, shortest: int) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest + 1)
