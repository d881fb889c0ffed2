"""Results as the content of an output file."""

import io
import json
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree import ElementTree

import yaml

from cat_airflow.report.cells import harmless
from cat_airflow.report.html import page
from cat_airflow.report.trx import trx
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import FORMAT, Result

_EXCEL_CELL = 32767


def _document(results: Sequence[Result]) -> dict[str, Any]:
    return {"format": FORMAT, "results": [result.to_json() for result in results]}


def _junit(results: Sequence[Result]) -> bytes:
    verdicts = [result.verdict for result in results]
    counts = {"tests": len(results), "failures": verdicts.count("Failed"), "errors": verdicts.count("Error")}
    totals = {name: str(count) for name, count in counts.items()}
    totals["time"] = f"{sum(result.seconds for result in results):.3f}"
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="cat-airflow")
    for result in results:
        name, seconds = harmless(result.name), f"{result.seconds:.3f}"
        case = ElementTree.SubElement(suite, "testcase", name=name, classname="cat-airflow", time=seconds)
        if result.passed:
            ElementTree.SubElement(case, "system-out").text = result.message
        else:
            tag = "failure" if result.verdict == "Failed" else "error"
            ElementTree.SubElement(case, tag, message=result.summary).text = result.message
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _xlsx(results: Sequence[Result]) -> bytes:
    try:
        from openpyxl import Workbook
        from openpyxl.styles import Alignment, Font
    except ImportError:
        raise CatTestError("Writing xlsx needs openpyxl. Install the extra cat-airflow[excel].") from None
    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "Results", "A2"
    widths = {"Test": 50, "Verdict": 10, "Expectation": 20, "Differences": 12, "Seconds": 10, "Message": 160}
    widths |= {"First rows": 12, "Second rows": 12}
    sheet.append(list(widths))
    for result in results:
        message = result.message if len(result.message) <= _EXCEL_CELL else f"{result.message[: _EXCEL_CELL - 1]}…"
        outcome = [harmless(result.name), result.verdict, result.expectation, result.differences, result.seconds]
        sheet.append([*outcome, message, result.first_rows, result.second_rows])
    for width, cells in zip(widths.values(), sheet.columns, strict=True):
        sheet.column_dimensions[cells[0].column_letter].width = width
        for cell in cells:
            cell.font = Font(name="Consolas", bold=cell.row == 1)
            cell.alignment = Alignment(vertical="top", wrap_text=True)
            if isinstance(cell.value, str):
                cell.data_type, cell.quotePrefix = "s", True  # Text, even if it starts with =
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


WRITERS: dict[str, Callable[[Sequence[Result]], bytes]] = {
    "json": lambda results: json.dumps(_document(results), ensure_ascii=False, indent=2).encode(),
    "yaml": lambda results: yaml.safe_dump(_document(results), allow_unicode=True, sort_keys=False).encode(),
    "junit": _junit,
    "trx": trx,
    "xlsx": _xlsx,
    "html": lambda results: page(results).encode(),
}
