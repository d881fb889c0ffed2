"""The page's routes."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any
from urllib.parse import parse_qsl
from uuid import uuid4

from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from cat_airflow.history.connection import NEEDS_HISTORY
from cat_airflow.history.records import Acceptance
from cat_airflow.history.schema import TRIES
from cat_airflow.page import access
from cat_airflow.page.airflow_state import AirflowState
from cat_airflow.page.listing import Filters, by_table
from cat_airflow.page.month import Month
from cat_airflow.page.rendering import PRIVATE, html, refusal_page, test_url
from cat_airflow.page.source import Sources
from cat_airflow.page.statuses import Test
from cat_airflow.page.visit import Visit
from cat_airflow.spec.roles import Role

app = FastAPI(openapi_url=None)
app.mount("/static", StaticFiles(packages=[("cat_airflow.page", "static")]))
_SOURCES = Sources()
_LONGEST_FORM, _MOST_DAYS_ACCEPTED = 20_000, 366


def _visit(request: Request, user: GetUserDep, filters: Annotated[Filters, Depends()]) -> Iterator[Visit]:
    if any("\0" in value for value in request.query_params.values()):
        raise HTTPException(400, "No name has a NUL in it.")
    source = _SOURCES.current()
    with create_session(scoped=False) as session:
        yield Visit(request, user, AirflowState(session), source, filters)


async def _form(request: Request) -> dict[str, str]:
    if int(request.headers.get("content-length", _LONGEST_FORM + 1)) > _LONGEST_FORM:
        raise HTTPException(413, "The form is too long.")
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


Visiting = Annotated[Visit, Depends(_visit)]


@app.get("/")
def all_tests(visit: Visiting) -> Response:
    listing = visit.listing(visit.latest(visit.dags))
    visit.add_past(listing.shown)
    return html(visit, "tests.html", listing=listing, run=None)


@app.get("/tables")
def tables(visit: Visiting) -> Response:
    listing = visit.listing(visit.latest(visit.dags))
    return html(visit, "tables.html", listing=listing, tables=by_table(listing.chosen))


@app.get("/month")
def month(visit: Visiting) -> Response:
    listing = visit.listing(visit.latest(visit.dags))
    return html(visit, "month.html", listing=listing, month=Month(listing.chosen, visit.source.history, visit.airflow))


@app.get("/run")
def tests_of_a_run(visit: Visiting, run: str) -> Response:
    dag_run = visit.permitted_run(run)
    listing = visit.listing(visit.of_run(dag_run))
    visit.add_past(listing.shown, until=dag_run)
    return html(visit, "tests.html", listing=listing, run=dag_run)


@app.get("/task")
def results_of_a_task(visit: Visiting, run: str, task: str, index: Annotated[str, Query(alias="map")] = "") -> Response:
    """For a task that is not mapped, Airflow leaves its placeholder in ``map``."""
    tests = [test for test in visit.of_run(visit.permitted_run(run)) if test.latest.task_id == task]
    if index.isdecimal():
        tests = [test for test in tests if str(test.latest.map_index) == index]
    listing = visit.listing(tests)
    return html(visit, "task.html", listing=listing, results=visit.results([test.latest for test in listing.shown]))


@app.get("/test")
def one_test(
    visit: Visiting,
    test_id: Annotated[str, Query(alias="id")] = "",
    task: str = "",
    name: str = "",
    run: str = "",
    try_id: Annotated[str, Query(alias="try")] = "",
) -> Response:
    """A test is found by its id, or by its task and its name."""
    test = _find(visit, test_id, task, name)
    visit.add_past([test])
    shown = test.latest
    if try_id or (run and run != shown.run_id):
        wanted = TRIES.c.id == try_id if try_id else TRIES.c.run_id == run
        (shown, *_) = [*visit.source.history.tries(TRIES.c.test_id == test.known.id, wanted, most=1), shown]
    values = {
        "results": visit.results([shown, *test.past]),
        "acceptance": visit.source.history.acceptances([test.known.dag_id]).get(test.known.id),
        "may_accept": access.may_edit(visit.user, test.known.dag_id),
        "token": access.form_token(visit.user, test.known.id),
        "today": datetime.now(UTC).date(),
    }
    return html(visit, "test.html", test=test, shown=shown, **values)


def _find(visit: Visit, test_id: str, task: str = "", name: str = "") -> Test:
    dag_id = visit.permitted_dag()
    retired = (Test(known, known.latest) for known in visit.source.history.tests([dag_id]))
    for tests in (visit.latest([dag_id]), retired):
        for test in tests:
            is_of_the_task = test.known.scope in (task, Role.SHARE.scope(task))
            if test.known.id == test_id or (is_of_the_task and test.known.name == name):
                return test
    raise HTTPException(404, "There is no such test.")


@app.post("/accept")
def accept(visit: Visiting, form: Annotated[dict[str, str], Depends(_form)]) -> Response:
    """Accept a test's failure or, with ``withdraw``, end its acceptance."""
    test = _find(visit, form.get("id", ""))
    if not access.is_from_our_form(visit.request, visit.user, test.known.id, form.get("token", "")):
        raise HTTPException(403, "This request did not come from the test's own page. Load that again.")
    if not access.may_edit(visit.user, test.known.dag_id):
        raise HTTPException(403, "Only a user who may edit the DAG can accept its failures.")
    if not visit.source.is_shared:
        raise HTTPException(409, NEEDS_HISTORY)
    visit.source.history.accept(test.known.id, None if "withdraw" in form else _acceptance(visit, test, form))
    return RedirectResponse(test_url(test), 303)


def _acceptance(visit: Visit, test: Test, form: dict[str, str]) -> Acceptance:
    """It covers the differences that the user saw. The user says how many only if the test did not count them all."""
    result, now = visit.results([test.latest]).get(test.latest.id), datetime.now(UTC)
    if result is None or result.verdict != "Failed" or form.get("try", test.latest.id) != test.latest.id:
        raise HTTPException(409, "This is not the test's latest failure. Load its page again.")
    try:
        last_day = date.fromisoformat(form.get("until", ""))
        up_to = result.differences if result.complete else int(form.get("up_to", result.differences))
    except ValueError:
        raise HTTPException(400, "Give a date such as 2031-03-14, and a whole number of differences.") from None
    if not (now.date() <= last_day <= now.date() + timedelta(_MOST_DAYS_ACCEPTED) and 0 <= up_to < 2**63):
        raise HTTPException(400, "Give a date from today to a year from now, and a number from 0.")
    if not (reason := form.get("reason", "").replace("\0", "").strip()):
        raise HTTPException(400, "Give a reason.")
    who, faults = str(visit.user.get_name())[:250], "\n".join(result.faults)
    return Acceptance(uuid4().hex, test.known.id, last_day, up_to, who, reason, now, faults=faults)


@app.get("/api/tests")
def latest_results(visit: Visiting) -> Response:
    tests = visit.listing(visit.latest(visit.dags)).chosen
    results = visit.source.history.results([test.latest.id for test in tests if test.latest.status != "Unreadable"])
    due = {(run.dag_id, run.run_id): run.run_after for run in visit.airflow.newest_runs(visit.dags)}
    listed = []
    for test in tests:
        latest = test.latest
        run_after = due.get((latest.dag_id, latest.run_id), latest.tested_at)
        listed.append(_as_json(test) | {"run_after": run_after.isoformat(), "result": results.get(latest.id)})
    return JSONResponse({"tests": listed}, headers=PRIVATE)


def _as_json(test: Test) -> dict[str, Any]:
    return {
        "id": test.known.id,
        "name": test.known.title,
        "dag_id": test.known.dag_id,
        "task_id": test.latest.task_id,
        "map_index": test.latest.map_index,
        "run_id": test.latest.run_id,
        "tested_at": test.latest.tested_at.isoformat(),
        "verdict": test.latest.status,
        "summary": test.latest.summary,
    }


@app.exception_handler(HTTPException)
def _refuse(request: Request, refusal: HTTPException) -> Response:
    if request.url.path.endswith("/api/tests"):
        return JSONResponse({"detail": refusal.detail}, refusal.status_code)
    return refusal_page(refusal)
