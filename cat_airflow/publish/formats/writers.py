"""Results as the content of an output file."""

import json
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree import ElementTree

import jinja2
import yaml

from cat_airflow.message.cells import harmless
from cat_airflow.message.table import blocks, grid, table
from cat_airflow.publish.formats.markdown import markdown
from cat_airflow.publish.formats.trx import trx
from cat_airflow.publish.formats.workbook import workbook
from cat_airflow.publish.report import COUNTS, Report, counts
from cat_airflow.spec.migrations import FORMAT
from cat_airflow.spec.result import Result, Sample

_PRINTED_CHARACTERS = 75


def _document(report: Report) -> dict[str, Any]:
    return {"format": FORMAT, "run": report.about(), "results": [result.to_json() for result in report.results]}


def _junit(results: Sequence[Result]) -> bytes:
    verdicts = [result.verdict for result in results]
    numbers = {"tests": len(results), "failures": verdicts.count("Failed"), "errors": verdicts.count("Error")}
    totals = {name: str(count) for name, count in numbers.items()}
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


def _is_wider_than_a_page(sample: Sample) -> bool:
    """In print, such a sample is a block for each difference, so that no value is cut or broken."""
    return len(table(sample).partition("\n")[0]) > _PRINTED_CHARACTERS


def _html(report: Report) -> bytes:
    about = {"report": report, "results": report.worst_first, "summary": report.about()["summary"], "labels": COUNTS}
    helpers = {
        "counts": counts,
        "harmless": harmless,
        "grid": grid,
        "blocks": blocks,
        "is_wider_than_a_page": _is_wider_than_a_page,
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cat_airflow.publish"), autoescape=True, trim_blocks=True
    )
    return templates.get_template("report.html").render(**about, **helpers).encode()


WRITERS: dict[str, Callable[[Report], bytes]] = {
    "json": lambda report: json.dumps(_document(report), ensure_ascii=False, indent=2).encode(),
    "yaml": lambda report: yaml.safe_dump(_document(report), allow_unicode=True, sort_keys=False).encode(),
    "junit": lambda report: _junit(report.results),
    "trx": lambda report: trx(report.results),
    "xlsx": workbook,
    "html": _html,
    "markdown": markdown,
}
