"""Results as HTML. Styles are inline, because mail clients drop style sheets. Every value is escaped."""

from collections.abc import Sequence
from html import escape

from cat_airflow.report.alerts import headline, overview
from cat_airflow.report.table import grid, split_message
from cat_airflow.spec.result import Result, Sample

_COLOURS = {"Passed": "#1a7f37", "Failed": "#cf222e", "Error": "#9a6700"}
_CELL = "border:1px solid #d0d7de;padding:2px 8px;text-align:left;white-space:pre;font-family:monospace"


def _lines(lines: Sequence[str]) -> str:
    return "".join(f'<div style="white-space:pre-wrap">{escape(line)}</div>' for line in lines)


def _table(sample: Sample) -> str:
    header, body, footer = grid(sample)

    def names(texts: list[str]) -> str:
        return "".join(f'<th style="{_CELL};background:#f6f8fa">{escape(text)}</th>' for text in texts)

    def cell(text: str, differs: bool) -> str:
        highlight = ";background:#ffd8d3;font-weight:bold" if differs else ""
        return f'<td style="{_CELL}{highlight}">{"! " * differs}{escape(text)}</td>'

    rows = [
        names(header),
        *("".join(cell(*each) for each in row) for row in body),
        *([names(footer)] if footer else []),
    ]
    table = '<table style="border-collapse:collapse;margin:8px 0">' + "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div style="overflow-x:auto">{table}</table></div>'


def result_html(result: Result) -> str:
    before, _, after = split_message(result.message)
    is_link = result.log_url.startswith(("http://", "https://"))
    return "".join(
        [
            f'<h3 style="margin:20px 0 4px;color:{_COLOURS[result.verdict]}">{escape(headline(result))}</h3>',
            _lines(before),
            _table(result.sample) if result.sample else "",
            _lines(after),
            f'<p><a href="{escape(result.log_url)}">Open the log</a></p>' if is_link else "",
        ]
    )


def page(results: Sequence[Result], shown: Sequence[Result] | None = None) -> str:
    """A document that loads nothing. Trouble comes first."""
    shown = sorted(results, key=lambda result: result.verdict == "Passed") if shown is None else shown
    title = escape(overview(results))
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{title}</title></head>'
        '<body style="font:14px/1.5 sans-serif;color:#1f2328;background:#fff;margin:24px">'
        f"{f'<h2>{title}</h2>' * (len(results) > 1)}{''.join(map(result_html, shown))}</body></html>\n"
    )
