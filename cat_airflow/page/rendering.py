"""The page's templates, and the addresses in them. Those are all relative, so that they hold under a path prefix."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from cat_airflow.message.facts import sides
from cat_airflow.page.charts import charts
from cat_airflow.page.history import STRIP, Test
from cat_airflow.page.store import Instance
from cat_airflow.publish.formats.sheet import sheet

PRIVATE = {"Cache-Control": "no-store"}
_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'self'"


def html(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    def here(**changes: Any) -> str:
        """This page, with other filters."""
        query = {**request.query_params, "page": "", **changes}
        return "?" + urlencode({name: value for name, value in query.items() if value})

    text = _TEMPLATES.get_template(template).render(here=here, **values)
    return HTMLResponse(text, status, {**PRIVATE, "Content-Security-Policy": _POLICY})


def _log_url(instance: Instance) -> str:
    dag_id, run_id, task_id = (quote(each, "") for each in (instance.run.dag_id, instance.run.run_id, instance.task_id))
    mapped = f"/mapped/{instance.map_index}" if instance.map_index >= 0 else ""
    return f"../dags/{dag_id}/runs/{run_id}/tasks/{task_id}{mapped}"


def _test_url(test: Test, run_id: str = "") -> str:
    query = {
        "dag": test.dag_id,
        "task": test.task_id,
        "name": test.name.text,
        "number": test.name.number,
        "run": run_id,
    }
    return "test?" + urlencode({name: value for name, value in query.items() if value})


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
_TEMPLATES.globals.update(log_url=_log_url, test_url=_test_url, charts=charts, sheet=sheet, sides=sides, STRIP=STRIP)
_TEMPLATES.filters.update(when=_when, number=_number, css=lambda status: status.lower().replace(" ", "-"))
