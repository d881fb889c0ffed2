"""The history as a running test sees it. A history that is down changes no verdict, and is said so in the log."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from datetime import date
from functools import cached_property, partial
from typing import Any, TypeVar

from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.checks.table.state import SavedState
from cat_airflow.history.connection import open_history
from cat_airflow.history.records import Acceptance, KnownTest, Place
from cat_airflow.history.schema import SCOPE_MARK
from cat_airflow.history.store import Entry, History
from cat_airflow.history.vanished import vanished
from cat_airflow.runtime.session import error_text
from cat_airflow.spec.base_test import BaseTest, RowMemory
from cat_airflow.spec.digests import digest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.migrations import scope_in_0_3
from cat_airflow.spec.result import Result

Answer = TypeVar("Answer")
#: How long one request to the history may take.
PATIENCE_SECONDS = 60.0


class RunHistory:
    """What one task, or one suite of a command, asks of the history."""

    def __init__(self, place: Place, log: logging.Logger) -> None:
        self.place = place
        self.log = log
        self._namesakes = Counter[str]()
        self._history: History | None = None
        self._is_opened = self._is_down = False

    def ask(self, request: Callable[[History], Answer]) -> Answer | None:
        """Return the history's answer, or ``None`` if there is no history or it is down."""
        try:
            if not self._is_opened:
                self._is_opened = True
                self._history = _in_time(partial(open_history, patience=PATIENCE_SECONDS))
            history = self._history
            return None if history is None else _in_time(lambda: request(history))
        except Exception as error:
            self._history, self._is_down = None, True
            self.log.warning("%s", f"The history is down, and this run goes on without it. {error_text(error)}")
            return None

    @cached_property
    def is_set_up(self) -> bool:
        """Whether there is a history, even one that is down."""
        return bool(self.ask(bool)) or self._is_down

    def prepare(self, test: BaseTest, within: str = "") -> BaseTest:
        """Give a test its id and the acceptance that somebody has given its failure, and have it count on.

        ``within`` tells it from the same test elsewhere in its task: in another file, or another mapped instance.
        """
        if isinstance(test, TableTest):
            return test.model_copy(update={"checks": tuple(self.prepare(each, within) for each in test.checks)})
        identity = (test.identity or test.name) + within
        own: dict[str, Any] = {"test_id": self.test_id(identity, self._namesakes[identity])}
        self._namesakes[identity] += 1
        own["counts_on"] = self.is_set_up
        if isinstance(test, CheckTest):
            own["state"] = _Notes(self, own["test_id"])
        own["row_memory"] = RowMemory(self.secret) if self.secret else None
        test = test.model_copy(update=own)
        acceptance = self.acceptances.get(test.test_id)
        return self._with_acceptance(test, acceptance) if acceptance else test

    def _with_acceptance(self, test: BaseTest, acceptance: Acceptance) -> BaseTest:
        accepted = test.accepted(
            acceptance.last_day, acceptance.up_to, acceptance.faults.splitlines(), acceptance.sizes
        )
        rows = self.ask(lambda history: history.accepted_rows(acceptance))
        if accepted is test or rows is None or not self.secret:  # Without its rows it would cover too much.
            return test
        return accepted.model_copy(update={"row_memory": RowMemory(self.secret, rows)})

    @cached_property
    def secret(self) -> bytes | None:
        """The history's key for hashes of what may be withheld."""
        return self.ask(History.secret)

    def test_id(self, identity: str, namesakes_before: int = 0) -> str:
        """Return the id of a test that runs here. If the history has this test under another id, it moves there."""
        place = self.place
        id_in = partial(place.test_id, identity, namesakes_before)

        def move(old_scope: str, new_scope: str) -> None:
            self.ask(lambda history: history.move(id_in(old_scope), id_in(new_scope), new_scope))
            vars(self).pop("acceptances", None)

        if (old_scope := scope_in_0_3(place.task_id)) != place.scope:
            tasks, _ = self._owners(id_in(old_scope))
            if tasks == {place.task_id}:  # An id that two tests shared stays with the other one.
                move(old_scope, place.scope)
        if len(place.namesakes) > 1:
            # A new entry that is written above an older one with its name gets the task id that the older one had.
            first_scope = place.scope.removesuffix(place.namesakes[place.definition])
            _, definition = self._owners(id_in(first_scope))
            if ending := place.namesakes.get(definition):
                move(first_scope, first_scope + ending)
        return id_in()

    def _owners(self, test_id: str) -> tuple[set[str], str]:
        return self.ask(lambda history: history.owners(test_id)) or (set(), "")

    def keep_range_rows(self, test_id: str, part: int, hashes: str) -> None:
        self.ask(lambda history: history.keep_range_rows(test_id, self.place, part, hashes))

    def take_range_rows(self, test_id: str) -> dict[int, str]:
        return self.ask(lambda history: history.take_range_rows(test_id, self.place)) or {}

    def vanished(self, scope: str, is_missing: Callable[[KnownTest], bool]) -> list[Result]:
        return self.ask(lambda history: vanished(history, self.place, scope, is_missing)) or []

    def record(self, results: Sequence[Result]) -> None:
        self.ask(lambda history: history.record([Entry(self.place, result) for result in results]))

    @cached_property
    def acceptances(self) -> dict[str, Acceptance]:
        """The acceptances that are in force in this DAG, by their test's id."""
        return self.ask(lambda history: history.acceptances([self.place.dag_id])) or {}


class _Notes(SavedState):
    """One test's notes in the history. Each stored topic ends with a digest of what its note describes."""

    def __init__(self, history: RunHistory, test_id: str, described: Callable[[], object] = tuple) -> None:
        self._history, self._test_id, self._described = history, test_id, described

    def require(self) -> None:
        if not self._history.is_set_up:
            super().require()

    def about(self, described: Callable[[], object]) -> SavedState:
        return _Notes(self._history, self._test_id, described)

    def accepted_days(self) -> frozenset[date]:
        acceptances = self._history.ask(lambda history: history.acceptances_of(self._test_id)) or []
        return frozenset(each.day for each in acceptances if each.day)

    def recall(self, topics: Collection[str]) -> dict[str, Any] | None:
        stored = [topic + self._ending for topic in topics]
        notes = self._history.ask(lambda history: history.notes(self._test_id, stored))
        return notes and {topic.removesuffix(self._ending): note for topic, note in notes.items()}

    def pass_over(self, topics: Collection[str]) -> None:
        self._history.log.warning("%s", f"Passing over damaged notes in the history: {', '.join(sorted(topics))}.")

    def keep(self, notes: Mapping[str, Any]) -> None:
        stored = {topic + self._ending: note for topic, note in notes.items()}
        self._history.ask(lambda history: history.keep_notes(self._test_id, stored))

    @cached_property
    def _ending(self) -> str:
        """The end of these notes' topics. The notes that have none, from releases before 0.4, get the first one."""
        if not self._history.is_set_up:
            return ""
        ending = SCOPE_MARK + digest(self._history.secret, self._described())[:10]
        self._history.ask(lambda history: history.scope_notes(self._test_id, ending))
        return ending


def _in_time(work: Callable[[], Answer]) -> Answer:
    """Do work in a thread of its own, since a driver that waits for a lock hears of no timeout."""
    outcome: Future[Answer] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True, name="cat-airflow-history").start()
    if not wait([outcome], PATIENCE_SECONDS).done:
        raise CatTestError(f"It gave no answer within {PATIENCE_SECONDS:g} s.")
    return outcome.result()
