"""What the history holds, as plain values, and what tells one test from another."""

import hashlib
import re
from datetime import date, datetime
from typing import NamedTuple

from cat_airflow.spec.result import Labels

#: The ends of the ids of tasks that work on the tests of one group, or of one list.
_STEP = re.compile(r"\.(tables|table|summary|plan|verdict)$|-list$")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


def scope_of(task_id: str) -> str:
    """Return what a test belongs to within its DAG: its task, or the group of tasks that share its work."""
    return _STEP.sub("", task_id)


class Place(NamedTuple):
    """Where a test ran. The command line has no DAG, and a suite's name in place of a task's id."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    #: The date that the run is about: its logical date, or else when it was due.
    tested_at: datetime

    def test_id(self, identity: str, namesakes_before: int = 0) -> str:
        """Return the id of the test here that has this name, or this other identity."""
        return digest(self.dag_id, scope_of(self.task_id), identity, namesakes_before)


class Try(NamedTuple):
    """One try of one test, without its result."""

    id: str
    test_id: str
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    tested_at: datetime
    ran_at: datetime
    status: str
    summary: str


class KnownTest(NamedTuple):
    """A test, as its newest try describes it."""

    id: str
    dag_id: str
    scope: str
    name: str
    title: str
    labels: Labels
    tables: list[str]
    #: Whether it is no test, but the Error of a task that broke before it could tell its tests.
    stands_for_all: bool
    latest: Try


class Alert(NamedTuple):
    """The last alert about a test that one audience got."""

    test_id: str
    audience: str
    status: str
    differences: int
    tested_at: datetime
    sent_at: datetime
    message_id: str


class Acceptance(NamedTuple):
    """Somebody's word that a test's failure is known. It ends after its last day, or when the test passes."""

    id: str
    test_id: str
    last_day: date
    #: The most differences that it covers.
    up_to: int
    who: str
    reason: str
    given_at: datetime
    ended_at: datetime | None = None
    #: The faults that it covers, such as a lost column, a line each.
    faults: str = ""
