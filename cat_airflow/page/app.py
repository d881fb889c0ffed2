"""The page's routes."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl

from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as AnyHTTPException

from cat_airflow.history.connection import NEEDS_HISTORY
from cat_airflow.history.records import Try
from cat_airflow.history.schema import TRIES
from cat_airflow.page import access
from cat_airflow.page.accepting import acceptance_from, offer_for
from cat_airflow.page.airflow_state import AirflowState
from cat_airflow.page.listing import Filters
from cat_airflow.page.month import Month, Period
from cat_airflow.page.rendering import PRIVATE, html, refusal_page, test_url
from cat_airflow.page.source import Sources
from cat_airflow.page.statuses import Test
from cat_airflow.page.visit import Visit
from cat_airflow.spec.roles import Role

app = FastAPI(openapi_url=None)
app.mount("/static", StaticFiles(packages=[("cat_airflow.page", "static")]))
_SOURCES = Sources()
_LONGEST_FORM = 20_000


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
    return html(visit, "tests.html", listing=listing, run=None, results=visit.failures(listing.shown))


@app.get("/tables")
def tables(visit: Visiting) -> Response:
    listing = visit.listing(visit.latest(visit.dags))
    found = listing.tables.with_their_tests(listing.chosen)
    results = visit.failures(test for table in found for test in table.worst)
    return html(visit, "tables.html", listing=listing, tables=found, results=results)


@app.get("/month")
def one_month(visit: Visiting, name: Annotated[str, Query(alias="month")] = "") -> Response:
    try:
        period = Period.named(name)
    except ValueError:
        raise HTTPException(400, "Give a month such as 2031-03.") from None
    listing = visit.listing(visit.latest(visit.dags))
    month = Month(listing.chosen, period, visit.source.history, visit.airflow)
    results = visit.failures([*month.longest_failures, *(test for test, _ in month.flapping)])
    return html(visit, "month.html", listing=listing, month=month, results=results)


@app.get("/run")
def tests_of_a_run(visit: Visiting, run: str) -> Response:
    dag_run = visit.permitted_run(run)
    listing = visit.listing(visit.of_run(dag_run))
    visit.add_past(listing.shown, until=dag_run)
    return html(visit, "tests.html", listing=listing, run=dag_run, results=visit.failures(listing.shown))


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
    return _test_view(visit, test, _find_try(visit, test, try_id, run) or test.latest)


def _test_view(
    visit: Visit, test: Test, shown: Try, typed: dict[str, str] | None = None, refusal: HTTPException | None = None
) -> Response:
    """Return a test's view. After a refusal, its form has what the user ``typed``."""
    visit.add_past([test])
    results, history = visit.results([shown, *test.past]), visit.source.history
    values = {
        "results": results,
        "in_force": history.acceptances([test.known.dag_id]).get(test.known.id),
        "acceptances": history.acceptances_of(test.known.id),
        "offer": offer_for(test, shown, results.get(shown.id)),
        "may_accept": access.may_edit(visit.user, test.known.dag_id),
        "token": access.form_token(visit.user, test.known.id),
        "today": datetime.now(UTC).date(),
        "typed": typed or {},
        "refusal": refusal,
    }
    return html(visit, "test.html", refusal.status_code if refusal else 200, test=test, shown=shown, **values)


def _find_try(visit: Visit, test: Test, try_id: str, run_id: str = "") -> Try | None:
    """Return the try with this id, or else the test's last one in this run, or with neither its latest."""
    if try_id == test.latest.id if try_id else run_id in ("", test.latest.run_id):
        return test.latest
    wanted = TRIES.c.id == try_id if try_id else TRIES.c.run_id == run_id
    return next(iter(visit.source.history.tries(TRIES.c.test_id == test.known.id, wanted, most=1)), None)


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
    if "withdraw" in form:
        visit.source.history.accept(test.known.id, None)
        return RedirectResponse(test_url(visit, test), 303)
    shown = _find_try(visit, test, form.get("try", "").replace("\0", ""))
    result = visit.results([shown]).get(shown.id) if shown else None
    shown = shown or test.latest
    try:
        acceptance = acceptance_from(form, test, shown, result, str(visit.user.get_name()))
    except HTTPException as refusal:
        return _test_view(visit, test, test.latest if refusal.status_code == 409 else shown, form, refusal)
    visit.source.history.accept(test.known.id, acceptance)
    return RedirectResponse(test_url(visit, test, shown if acceptance.is_only_of_a_day else None), 303)


@app.get("/api/tests")
def latest_results(visit: Visiting) -> Response:
    tests = visit.listing(visit.latest(visit.dags)).chosen
    results = {try_id: result.to_json() for try_id, result in visit.results([test.latest for test in tests]).items()}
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


@app.exception_handler(AnyHTTPException)
def _refuse(request: Request, refusal: AnyHTTPException) -> Response:
    if request.url.path.endswith("/api/tests"):
        return JSONResponse({"detail": refusal.detail}, refusal.status_code)
    return refusal_page(refusal)


@app.exception_handler(RequestValidationError)
def _refuse_the_address(request: Request, error: RequestValidationError) -> Response:
    names = ", ".join(str(each["loc"][-1]) for each in error.errors())
    return _refuse(request, HTTPException(400, f"The address lacks a valid value for: {names}."))
