"""The report as an Excel workbook."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from cat_airflow.message.cells import harmless
from cat_airflow.publish.report import COUNTS, Report, counts
from cat_airflow.spec.errors import CatTestError

_LONGEST_CELL = 32767
_OVERVIEW = {"Test": 50, "Verdict": 11, **dict.fromkeys(COUNTS, 15), "Warnings": 10, "Columns left out": 40}
_RESULTS = {"Test": 50, "Verdict": 10, "Expectation": 20, "Differences": 12, "Seconds": 10, "Message": 160}
_COLOURS = {"Passed": "1A7F37", "Failed": "CF222E", "Error": "CF222E", "Warned": "9A6700", "Accepted": "9A6700"}


def workbook(report: Report) -> bytes:
    try:
        from openpyxl import Workbook
    except ImportError:
        raise CatTestError("Writing xlsx needs openpyxl. Install the extra cat-airflow[excel].") from None
    book = Workbook()
    # Programs find a row for each test on the first sheet. A person is shown the overview.
    _write_results(book.active, report)
    _write_overview(book.create_sheet("Overview"), report)
    _write_details(book.create_sheet("Details"), report)
    book.active.sheet_view.tabSelected = False
    book.active = 1
    for sheet in book:
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _write_results(sheet: Any, report: Report) -> None:
    sheet.title, sheet.freeze_panes = "Results", "A2"
    _add_header(sheet, {**_RESULTS, "First rows": 12, "Second rows": 12})
    for result in report.results:
        outcome = [harmless(result.name), result.verdict, result.expectation, result.differences, result.seconds]
        _add(sheet, [*outcome, result.message, result.first_rows, result.second_rows], wrap=True, name="Consolas")


def _write_overview(sheet: Any, report: Report) -> None:
    for caveat in report.caveats:
        _add(sheet, [caveat], bold=True, color=_COLOURS["Failed"])
    _add(sheet, [report.about()["summary"]], bold=True)
    for label, text in report.facts():
        for line in text.split("\n"):
            _add(sheet, [label, line])
    _add(sheet, [""])
    _add_header(sheet, _OVERVIEW)
    for result in report.worst_first:
        cells = [harmless(result.name), result.status, *counts(result), len(result.warnings)]
        _add(sheet, [*cells, ", ".join(result.left_out)], color=_COLOURS[result.status])


def _write_details(sheet: Any, report: Report) -> None:
    sheet.column_dimensions["A"].width = 160
    for result in report.worst_first:
        _add(sheet, [f"{result.status}: {harmless(result.name)}"], bold=True, color=_COLOURS[result.status])
        for line in [*result.message.split("\n"), ""]:
            _add(sheet, [line], name="Consolas")


def _add_header(sheet: Any, widths: Mapping[str, int]) -> None:
    for cell, width in zip(_add(sheet, list(widths), bold=True), widths.values(), strict=True):
        sheet.column_dimensions[cell.column_letter].width = width


def _add(sheet: Any, values: Sequence[Any], *, wrap: bool = False, **font: Any) -> list[Any]:
    from openpyxl.cell import Cell
    from openpyxl.styles import Alignment, Font

    cells = [Cell(sheet, value=_fitting(value)) for value in values]
    for cell in cells:
        cell.font, cell.alignment = Font(**{"name": "Calibri", **font}), Alignment(vertical="top", wrap_text=wrap)
        if isinstance(cell.value, str):
            cell.data_type, cell.quotePrefix = "s", True  # Text, even if it starts with =
    sheet.append(cells)
    return cells


def _fitting(value: Any) -> Any:
    return f"{value[: _LONGEST_CELL - 1]}…" if isinstance(value, str) and len(value) > _LONGEST_CELL else value
