"""The page's templates, and the addresses in them. Those are all relative, so that they hold under a path prefix."""

from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import HTTPException
from fastapi.responses import HTMLResponse

from cat_airflow.history.records import Try
from cat_airflow.message.facts import sides
from cat_airflow.page.charts import charts
from cat_airflow.page.importer import DEPTH
from cat_airflow.page.statuses import Test
from cat_airflow.page.visit import Visit
from cat_airflow.publish.formats.sheet import sheet

PRIVATE = {"Cache-Control": "no-store"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
    " form-action 'self'; frame-ancestors 'self'"
)


def html(visit: Visit, template: str, **values: Any) -> HTMLResponse:
    def here(view: str = "", **changes: Any) -> str:
        """Return the address of this view, or of another, with other filters."""
        query = {**visit.request.query_params, "page": "", **changes}
        return f"{view}?" + urlencode({name: value for name, value in query.items() if value})

    return _response(template, 200, here=here, visit=visit, **values)


def refusal_page(refusal: HTTPException) -> HTMLResponse:
    return _response("refusal.html", refusal.status_code, refusal=refusal, visit=None)


def _response(template: str, status: int, **values: Any) -> HTMLResponse:
    text = _TEMPLATES.get_template(template).render(values).encode(errors="backslashreplace")
    return HTMLResponse(text, status, {**PRIVATE, "Content-Security-Policy": _POLICY})


def _log_url(found: Try) -> str:
    dag_id, run_id, task_id = (quote(each, "") for each in (found.dag_id, found.run_id, found.task_id))
    mapped = f"/mapped/{found.map_index}" if found.map_index >= 0 else ""
    which = f"?try_number={found.try_number}" if found.id and found.try_number else ""
    return f"../dags/{dag_id}/runs/{run_id}/tasks/{task_id}{mapped}{which}"


def test_url(test: Test, found: Try | None = None) -> str:
    query = {"dag": test.known.dag_id, "id": test.known.id}
    if found and found.id:
        query["try"] = found.id
    return f"test?{urlencode(query)}"


def _when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}"


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cat_airflow.page"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(log_url=_log_url, test_url=test_url, charts=charts, sheet=sheet, sides=sides, DEPTH=DEPTH)
_TEMPLATES.globals.update(STRIP=14, timedelta=timedelta)
_TEMPLATES.filters.update(when=_when, number=_number, css=lambda status: status.lower().replace(" ", "-"))
