"""The page's templates, and the addresses in them. Those are all relative, so that they hold under a path prefix."""

import sys
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from cat_airflow.history.records import Try
from cat_airflow.message.alerts import what_was_found
from cat_airflow.message.facts import sides
from cat_airflow.message.words import percent, rough_duration, rounded
from cat_airflow.page.accepting import LONGEST, was_counted
from cat_airflow.page.charts import charts, counts_differences
from cat_airflow.page.statuses import Test
from cat_airflow.page.visit import Visit
from cat_airflow.publish.formats.sheet import sheet
from cat_airflow.spec.result import Result

#: The views that lead to a test's own, as their addresses start.
_LISTS = ("./?", "tables?", "month?", "run?", "task?")
PRIVATE = {"Cache-Control": "no-store"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
    " form-action 'self'; frame-ancestors 'self'"
)


def html(visit: Visit, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    def here(view: str = "", **changes: Any) -> str:
        """Return the address of this view, or of another, with other filters."""
        query = {**visit.request.query_params, "page": "", **changes}
        return f"{view}?" + urlencode({name: value for name, value in query.items() if value})

    return _response(template, status, here=here, visit=visit, **values)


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


def _way_back(visit: Visit) -> str:
    """Return the address of the list that the user is at or came from, with its filters. By default it is the DAG's."""
    url = visit.request.url
    here = f"{url.path.rpartition('/')[2] or './'}?{url.query}"
    for address in (here, visit.request.query_params.get("back", "")):
        if address.startswith(_LISTS):
            return address
    return "./?" + urlencode({"dag": visit.filters.dag})


def test_url(visit: Visit, test: Test, found: Try | None = None, view: str = "test") -> str:
    query = {"dag": test.known.dag_id, "id": test.known.id}
    if found and found.id:
        query["try"] = found.id
    return f"{view}?{urlencode(query | {'back': _way_back(visit)})}"


def _headline(test: Test, found: Try, results: Mapping[str, Result]) -> str:
    """Return a test's name, or what it found if it did not pass: a name states a claim, and reads as an all-clear."""
    title = test.known.title
    if found.status in ("Passed", "Running", "Unreadable"):
        return title
    result = results.get(found.id, Result(verdict="Error"))
    claim = result.claim if f": {result.claim}" in title else ""
    return what_was_found(result.model_copy(update={"name": title, "claim": claim}))


def _when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}"


def _number(value: float | None, digits: int = 15) -> str:
    """Word a number, by default with every digit that it has: a rounded one may look like what was expected."""
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else rounded(value, digits)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cat_airflow.page"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(log_url=_log_url, test_url=test_url, way_back=_way_back, headline=_headline, percent=percent)
_TEMPLATES.globals.update(charts=charts, counts_differences=counts_differences, sheet=sheet, sides=sides)
_TEMPLATES.globals.update(was_counted=was_counted, timedelta=timedelta)
_TEMPLATES.globals.update(STRIP=14, MOST_CAUSES=20, LONGEST_ACCEPTANCE=LONGEST, ANY_SIZE=sys.float_info.max)
_TEMPLATES.filters.update(when=_when, number=_number, duration=rough_duration)
_TEMPLATES.filters.update(css=lambda status: status.lower().replace(" ", "-"))
