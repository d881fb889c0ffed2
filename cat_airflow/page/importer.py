"""Bring into a history the results that only XCom holds: those of earlier releases, or of tasks without the history."""

import json
import logging
import threading
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.utils.session import create_session
from sqlalchemy import select

from cat_airflow.history.records import Place
from cat_airflow.history.schema import TRIES
from cat_airflow.history.store import Entry, History
from cat_airflow.page.airflow_state import AirflowState, Instance, Run
from cat_airflow.spec.migrations import stood_for_all
from cat_airflow.spec.result import Result
from cat_airflow.spec.roles import Role

#: The runs of each DAG that are imported.
DEPTH = 100
#: A task in one of these states will write no more.
ENDED = ("success", "failed", "skipped", "upstream_failed")
#: A view waits for so few runs, and for no longer than this. More are imported while the page is in use.
_FEW_RUNS, _WAIT_SECONDS = 20, 2.0
_CLOCKS_DIFFER = timedelta(minutes=1)


class Importer:
    """Keeps one history up to date with XCom."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._lock = threading.Lock()
        self._waiting: deque[Run] = deque()
        self._thread: threading.Thread | None = None
        self._scanned_at: dict[str, datetime] = {}

    @property
    def runs_waiting(self) -> int:
        return len(self._waiting)

    def import_now(self, airflow: AirflowState, instances: Sequence[Instance]) -> None:
        """Copy results from XCom into the history, for each of these tasks that has ended and is not there yet."""
        pruned_before = self.history.pruned_before
        known = self._known({each.run for each in instances})
        missing = []
        for each in instances:
            is_pruned = pruned_before is not None and each.run.tested_at < pruned_before
            is_wanted = each.state in ENDED and each.role is not Role.RANGE and not is_pruned
            if is_wanted and _place(each).try_of_task not in known:
                missing.append(each)
        entries: list[Entry] = []
        for instance, (value, written_at) in airflow.stored(missing).items():
            # A cleared task keeps its XCom until it starts again, which it may never do.
            if not (instance.queued_at and written_at < instance.queued_at):
                entries += _entries(instance, value, written_at)
        self.history.record(entries)

    def _known(self, runs: Collection[Run]) -> set[tuple[Any, ...]]:
        known: set[tuple[Any, ...]] = set()
        columns = TRIES.c.dag_id, TRIES.c.run_id, TRIES.c.task_id, TRIES.c.map_index, TRIES.c.try_number
        for run in runs:
            query = select(*columns).where(TRIES.c.dag_id == run.dag_id, TRIES.c.run_id == run.run_id)
            known.update(map(tuple, self.history.read(query.distinct())))
        return known

    def catch_up(self, airflow: AirflowState, dag_ids: Collection[str], done: Collection[Run]) -> None:
        """Start on the runs of these DAGs that have changed since it last looked, less those that are ``done``."""
        now = datetime.now(UTC)
        with self._lock:
            seen = [dag_id for dag_id in dag_ids if dag_id in self._scanned_at]
            runs = airflow.newest_runs(set(dag_ids).difference(seen), DEPTH)
            if seen:
                runs += airflow.newest_runs(seen, DEPTH, min(map(self._scanned_at.__getitem__, seen)) - _CLOCKS_DIFFER)
            self._scanned_at.update(dict.fromkeys(dag_ids, now))
            passed_over = {*done, *self._waiting}
            self._waiting += [run for run in runs if run not in passed_over]
            if self._waiting and not self._thread:
                self._thread = threading.Thread(target=self._work, daemon=True, name="cat-airflow-importer")
                self._thread.start()
            thread = self._thread
        if thread and len(self._waiting) <= _FEW_RUNS:
            thread.join(_WAIT_SECONDS)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._thread = None
                    return
                run = self._waiting[0]
            try:
                with create_session(scoped=False) as session:
                    airflow = AirflowState(session)
                    self.import_now(airflow, airflow.instances([run]))
            except Exception:
                logging.getLogger(__name__).exception("The results of %s %s were not imported.", run.dag_id, run.run_id)
                self._scanned_at.pop(run.dag_id, None)
            with self._lock:
                self._waiting.popleft()


def _place(instance: Instance) -> Place:
    run = instance.run
    return Place(
        run.dag_id, run.run_id, instance.task_id, instance.map_index, instance.try_number, run.tested_at, instance.role
    )


def _entries(instance: Instance, value: Any, written_at: datetime) -> Iterator[Entry]:
    place, namesakes = _place(instance), Counter[str]()
    for stored in _unpacked(value):
        result, is_unreadable = _read(stored, instance)
        result.started_at = result.started_at or written_at
        if not result.test_id:
            is_by_index = result.name == instance.task_id and instance.map_index >= 0
            identity = f"{result.name} [{instance.map_index}]" if is_by_index else result.name
            result.test_id = place.test_id(identity, namesakes[identity])
            result.title = identity if is_by_index or result.name != instance.task_id else instance.title
            result.stands_for_all |= stood_for_all(result.verdict, result.name, instance.operator, instance.title)
            namesakes[identity] += 1
        yield Entry(place, result, is_unreadable)


def _unpacked(stored: Any) -> list[Any]:
    """Some versions of Airflow, and some XCom backends, store JSON as text within JSON."""
    if isinstance(stored, list):
        return [each for item in stored for each in _unpacked(item)]
    if isinstance(stored, str):
        with suppress(ValueError):
            return _unpacked(json.loads(stored))
    return [stored]


def _read(stored: Any, instance: Instance) -> tuple[Result, bool]:
    """Return a stored result, or else one that stands in for it, and whether it does."""
    why, name = "lies in a custom XCom backend, or is damaged", None
    if isinstance(stored, dict):
        try:
            result = Result.from_json(stored)
            result.name = result.name or instance.task_id
            return result, False
        except (ValueError, LookupError, AttributeError, TypeError):
            why, name = "is damaged, or takes a newer cat-airflow", stored.get("name")
    is_named = isinstance(name, str) and bool(name)
    message = f"The result {why}."
    return Result(name=name if is_named else instance.task_id, message=message, stands_for_all=not is_named), True
