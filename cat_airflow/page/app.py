"""The page's routes. Each takes a ``Visit``, which there is only for a user who has signed in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from cat_airflow.page import history
from cat_airflow.page.access import readable
from cat_airflow.page.history import Test
from cat_airflow.page.listing import Filters, Listing
from cat_airflow.page.rendering import PRIVATE, html
from cat_airflow.page.store import Name, Run, Store

app = FastAPI(openapi_url=None)
app.mount("/static", StaticFiles(packages=[("cat_airflow.page", "static")]))


@dataclass
class Visit:
    request: Request
    user: Any
    store: Store
    filters: Filters

    def listing(self, tests: list[Test]) -> Listing:
        return Listing(tests, self.store.tags({test.dag_id for test in tests}), self.filters)

    def latest(self) -> Listing:
        wanted = [dag_id for dag_id in self.store.current_dags() if self.filters.dag in ("", dag_id)]
        return self.listing(history.latest_tests(self.store, readable(self.user, wanted)))

    def permitted_dag(self) -> str:
        if not readable(self.user, [self.filters.dag]):
            raise HTTPException(403, "There is no such DAG, or you may not read its XCom.")
        return self.filters.dag

    def permitted_run(self, run_id: str) -> Run:
        if not (run := self.store.run(self.permitted_dag(), run_id)):
            raise HTTPException(404, "There is no such run.")
        return run


def _visit(request: Request, user: GetUserDep, filters: Annotated[Filters, Depends()]) -> Iterator[Visit]:
    if any("\0" in value for value in request.query_params.values()):
        raise HTTPException(400, "No name has a NUL in it.")
    with create_session(scoped=False) as session:
        yield Visit(request, user, Store(session), filters)


Visiting = Annotated[Visit, Depends(_visit)]


@app.get("/")
def all_tests(visit: Visiting) -> Response:
    listing = visit.latest()
    history.add_past(visit.store, listing.shown)
    return html(visit.request, "tests.html", listing=listing, run=None)


@app.get("/run")
def tests_of_a_run(visit: Visiting, run: str) -> Response:
    dag_run = visit.permitted_run(run)
    listing = visit.listing(history.tests_of_run(visit.store, dag_run))
    history.add_past(visit.store, listing.shown, until=dag_run)
    return html(visit.request, "tests.html", listing=listing, run=dag_run)


@app.get("/task")
def results_of_a_task(visit: Visiting, run: str, task: str, index: Annotated[str, Query(alias="map")] = "") -> Response:
    """For a task that is not mapped, Airflow leaves its placeholder in ``map``."""
    tests = history.tests_of_run(visit.store, visit.permitted_run(run), task)
    if index.isdecimal():
        tests = [test for test in tests if str(test.latest.instance.map_index) == index]
    return html(visit.request, "task.html", listing=visit.listing(tests))


@app.get("/test")
def one_test(visit: Visiting, task: str, name: str, number: int = 0, run: str = "") -> Response:
    if not (test := history.one_test(visit.store, visit.permitted_dag(), task, Name(name, number))):
        raise HTTPException(404, f"The last {history.DEPTH} runs have no such test.")
    shown = next((outcome for outcome in test.past if outcome.instance.run.run_id == run), None)
    if run and not shown:
        older = history.tests_of_run(visit.store, visit.permitted_run(run), task)
        shown = next((each.latest for each in older if each.name == test.name), None)
    return html(visit.request, "test.html", test=test, shown=shown or test.latest)


@app.get("/api/tests")
def latest_results(visit: Visiting) -> Response:
    return JSONResponse({"tests": [_as_json(test) for test in visit.latest().chosen]}, headers=PRIVATE)


def _as_json(test: Test) -> dict[str, Any]:
    instance, status, result, _ = test.latest
    return {
        "name": str(test.name),
        "dag_id": test.dag_id,
        "task_id": test.task_id,
        "map_index": instance.map_index,
        "run_id": instance.run.run_id,
        "run_after": instance.run.at.isoformat(),
        "verdict": status,
        "summary": test.latest.summary,
        "result": None if result is None else result.to_json(),
    }


@app.exception_handler(HTTPException)
def _refuse(request: Request, refusal: HTTPException) -> Response:
    if request.url.path.endswith("/api/tests"):
        return JSONResponse({"detail": refusal.detail}, refusal.status_code)
    return html(request, "refusal.html", refusal.status_code, refusal=refusal)
