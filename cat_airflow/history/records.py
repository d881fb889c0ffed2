"""What the history holds, as plain values, and what tells one test from another."""

import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import NamedTuple

from cat_airflow.spec.digests import digest
from cat_airflow.spec.result import Labels, ResolvedTable, Result, Sizes
from cat_airflow.spec.roles import Role


class Place(NamedTuple):
    """Where a test ran. The command line has no DAG, and a suite's name in place of a task's id."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    #: The date that the run is about: its logical date, or else when it was due.
    tested_at: datetime
    role: Role = Role.OTHER
    #: For a suite's entry in a task group: a digest of all that it says.
    definition: str = ""
    #: For each definition of an entry with this one's name, its own too: what that entry's task id ends with.
    namesakes: Mapping[str, str] = {}

    @property
    def scope(self) -> str:
        return self.role.scope(self.task_id)

    @property
    def try_of_task(self) -> tuple[str, str, str, int, int]:
        return self.dag_id, self.run_id, self.task_id, self.map_index, self.try_number

    def test_id(self, identity: str, namesakes_before: int = 0, scope: str | None = None) -> str:
        """Return the id of the test that has this name, or this other identity, here or else in the given scope."""
        return digest(self.dag_id, self.scope if scope is None else scope, identity, namesakes_before)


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
    #: The day of the table that it judged, if it is a check by days.
    day: date | None = None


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
    definition: str = ""
    #: As its result has them
    depends_on: Sequence[str] = ()
    exposures: Sequence[str] = ()
    resolved_tables: Sequence[ResolvedTable] = ()
    #: Whether its verdict is about the first of its tables. A comparison of two blames neither.
    judges_a_table: bool = False


class Alert(NamedTuple):
    """The last alert about a test that one audience got."""

    test_id: str
    audience: str
    status: str
    differences: int
    tested_at: datetime
    sent_at: datetime
    message_id: str
    #: The offences that the audience knows of. ``None`` if a release before 0.4 sent the alert.
    sizes: Sizes | None = None
    #: The days, in ISO, that the audience was alerted on and has not heard to be mended.
    open_days: Sequence[str] = ()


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
    #: The offences that it covers. ``None`` if a release before 0.4 stored it, and it goes by ``up_to`` alone.
    sizes: Sizes | None = None
    #: The day of the table that it was given for, if the test is a check by days.
    day: date | None = None

    @property
    def is_only_of_a_day(self) -> bool:
        """Whether it settles one day of a check by days, and was never in force for the test's next tries."""
        return self.day is not None and self.ended_at == self.given_at


def sizes_to_accept(result: Result, up_to: int) -> Sizes:
    """Return what an acceptance of a result covers. ``up_to`` stands for any count that was cut short."""
    sizes = dict(result.sizes)
    for offence in result.offences:
        if offence.is_an_age:
            sizes[offence.cause] = sys.float_info.max  # JSON has no infinity.
        elif not result.complete:
            sizes[offence.cause] = max(offence.size, up_to)
    return sizes
