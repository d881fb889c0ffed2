"""The deferred half of ``CatTestSensor``."""

import asyncio
import random
import threading
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from datetime import date
from time import monotonic, time
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.reading.tag import Tag
from cat_airflow.run.steps import run_and_judge
from cat_airflow.run.units import Unit
from cat_airflow.spec.result import Result
from cat_airflow.tasks.origin import Origin, compile_rendered, suite_of

#: How long past the sensor's timeout a poke may run. The last one starts right at the timeout.
OVERTIME_SECONDS = 30
#: How long a task stays deferred at the least. A worker may take 5 seconds to report the end of the process that
#: deferred. If the task has resumed by then, Airflow 3's scheduler takes that report for its death, and fails it.
HANDOVER_SECONDS = 15


@dataclass(eq=False, repr=False)
class CatTestTrigger(BaseTrigger):
    """Pokes a sensor's test in a triggerer, until it passes, breaks or runs out of time."""

    options: dict[str, Any]
    origin: Origin | None
    #: Seconds since the epoch, so that it survives a move to another triggerer.
    deadline: float
    poke_interval: float
    exponential_backoff: bool
    max_wait: float | None
    silent_fail: bool
    #: The earliest time to resume the task, in seconds since the epoch.
    not_before: float = 0.0
    #: The arguments of ``BaseTest.accepted``, for a failure that was accepted on the page.
    acceptance: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__init__()

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return "cat_airflow.triggers.CatTestTrigger", asdict(self)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        pokes, last = 0, None
        while True:
            limit = monotonic() + max(0.0, self.deadline - time()) + OVERTIME_SECONDS
            result = await self._poke(limit)
            pokes += 1
            was_cut_off = result.verdict == "Error" and monotonic() > limit
            not_yet = result.verdict == "Failed" or (result.verdict == "Error" and self.silent_fail) or was_cut_off
            last = result = last if last is not None and was_cut_off else result
            if not not_yet or time() >= self.deadline:
                await asyncio.sleep(max(0.0, self.not_before - time()))
                yield TriggerEvent({"result": result.to_json(), "timed_out": not_yet})
                return
            self.log.info("Not yet. %s", result.summary)
            await asyncio.sleep(min(self.pause(pokes), max(0.0, self.deadline - time())))

    def pause(self, pokes: int) -> float:
        """Back-off doubles, with jitter, as it does in Airflow's sensors."""
        if not self.exponential_backoff:
            return self.poke_interval
        least = max(self.poke_interval * 2.0 ** (min(pokes, 40) - 2), 1.0)
        return min(random.uniform(least, 2 * least), self.max_wait or float("inf"))

    async def _poke(self, limit: float) -> Result:
        """Poke in a thread of its own: a slow query must hold up neither the event loop nor a shared pool."""
        stopped = threading.Event()

        def poke() -> Result:
            paths = self.origin.get("rendered_paths", {}) if self.origin else {}
            log: Any = self.log
            session = OpenSuite(suite_of(self.origin), lambda text, *_: paths.get(text, text), log, stopped).session
            session.deadline = limit
            if task := self.task_instance:
                session.tag = Tag(task.dag_id, task.task_id)
            test = compile_rendered(self.options, self.origin, session)
            if given := self.acceptance:
                test = test.accepted(
                    date.fromisoformat(given["last_day"]), given["up_to"], given["faults"], given.get("sizes")
                )
            (result,) = run_and_judge(Unit(test), session)
            return result

        thread = ThreadPoolExecutor(1, "cat-airflow")
        work = asyncio.ensure_future(sync_to_async(poke, thread_sensitive=False, executor=thread)())
        try:
            return await asyncio.shield(work)
        finally:
            stopped.set()
            thread.shutdown(wait=False)
