"""One request for a view: who asks, and the tests that they may see."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fastapi import HTTPException, Request

from cat_airflow.history.records import KnownTest, Try
from cat_airflow.history.schema import TRIES
from cat_airflow.history.store import UNREADABLE
from cat_airflow.page import access
from cat_airflow.page.airflow_state import AirflowState, Instance, Run
from cat_airflow.page.importer import DEPTH
from cat_airflow.page.listing import Filters, Listing
from cat_airflow.page.source import Source
from cat_airflow.page.statuses import Statuses, Test
from cat_airflow.page.streaks import add_streaks
from cat_airflow.spec.result import Result


@dataclass
class Visit:
    """There is one only for a user who has signed in."""

    request: Request
    user: Any
    airflow: AirflowState
    source: Source
    filters: Filters

    @cached_property
    def dags(self) -> dict[str, bool]:
        """The DAGs that are asked for and that the user may read, each with whether its file fails to import."""
        wanted = {dag_id: broken for dag_id, broken in self.airflow.dags().items() if self.filters.dag in ("", dag_id)}
        return {dag_id: wanted[dag_id] for dag_id in access.readable(self.user, wanted)}

    def permitted_dag(self) -> str:
        if not access.readable(self.user, [self.filters.dag]):
            raise HTTPException(403, "There is no such DAG, or you may not read its XCom.")
        return self.filters.dag

    def permitted_run(self, run_id: str) -> Run:
        """Airflow 3.1 does not escape the plus in a run's id, which then arrives as a space."""
        dag_id = self.permitted_dag()
        run = self.airflow.run(dag_id, run_id) or self.airflow.run(dag_id, run_id.replace(" ", "+"))
        if not run:
            raise HTTPException(404, "There is no such run.")
        return run

    def listing(self, tests: list[Test]) -> Listing:
        return Listing(tests, self.airflow.tags({test.known.dag_id for test in tests}), self.filters)

    def latest(self, dag_ids: Collection[str]) -> list[Test]:
        """Return the tests of these DAGs as they stand for the latest date."""
        runs = self.airflow.newest_runs(dag_ids)
        known, instances = self._read(dag_ids, runs)
        run_ids = {run.dag_id: run.run_id for run in runs}
        tries = {test.id: test.latest for test in known if test.latest.run_id == run_ids.get(test.dag_id)}
        return Statuses(known, tries, instances, tells_states=self._may_see_states(instances)).latest(runs)

    def of_run(self, run: Run) -> list[Test]:
        known, instances = self._read([run.dag_id], [run])
        tries = self.source.history.tries(TRIES.c.dag_id == run.dag_id, TRIES.c.run_id == run.run_id)
        last = {each.test_id: each for each in reversed(tries)}
        return Statuses(known, last, instances, tells_states=self._may_see_states(instances)).of_the_runs()

    def _read(self, dag_ids: Collection[str], runs: Sequence[Run]) -> tuple[list[KnownTest], list[Instance]]:
        instances = self.airflow.instances(runs)
        self.source.importer.import_now(self.airflow, instances)
        self.source.importer.catch_up(self.airflow, dag_ids, runs)
        return self.source.history.tests(dag_ids), instances

    def _may_see_states(self, instances: Sequence[Instance]) -> bool:
        return access.may_see_tasks(self.user, {each.run.dag_id for each in instances})

    def add_past(self, tests: Sequence[Test], until: Run | None = None) -> None:
        add_streaks(tests, self.source.history, until.tested_at if until else None)
        for test in tests:
            earlier = [TRIES.c.tested_at <= until.tested_at] if until else []
            test.past = self.source.history.tries(TRIES.c.test_id == test.known.id, *earlier, most=DEPTH)
            if test.latest.status != "Running" and test.latest.id not in [each.id for each in test.past]:
                test.past.insert(0, test.latest)

    def failures(self, tests: Iterable[Test]) -> dict[str, Result]:
        """Return the latest result of each test that has not passed, by the try's id."""
        return self.results(list({test.latest for test in tests if test.latest.status != "Passed"}))

    def results(self, tries: Sequence[Try]) -> dict[str, Result]:
        """Return the result of each try, by the try's id. A try whose result cannot be read is left out."""
        return self.source.history.results([each.id for each in tries if each.status != UNREADABLE])
