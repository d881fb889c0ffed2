"""The history's database: what is written to it, and what tasks and the page read from it."""

import json
import random
import secrets
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from cat_airflow.history.damage import definition_in, intact_acceptance, intact_alert, known_test
from cat_airflow.history.records import Acceptance, Alert, KnownTest, Place, Try
from cat_airflow.history.schema import (
    ABOUT,
    ACCEPTANCES,
    ALERTS,
    COSTS,
    NEWEST_TRY,
    NOTES,
    RANGE,
    RESULTS,
    ROW_HASHES,
    SCOPE_MARK,
    TESTS,
    TRIES,
    from_json,
    migrate,
)
from cat_airflow.message.cells import harmless
from cat_airflow.message.upstream import tested_table
from cat_airflow.spec.base_test import HASH_WIDTH
from cat_airflow.spec.digests import digest
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.query_test import MOST_COUNTED
from cat_airflow.spec.result import Cost, Labels, Result

Done = TypeVar("Done")
UNREADABLE = "Unreadable"
#: How long a statement waits for a lock. The server then ends it, even if nobody waits for its answer any more.
LOCK_SECONDS = 20.0
_ATTEMPTS = 6


class Entry(NamedTuple):
    """A result that is to be stored. Its ``test_id`` is set."""

    place: Place
    result: Result
    #: Set if the result only stands in for one that cannot be read.
    is_unreadable: bool = False

    def as_try(self) -> Try:
        place, result = self.place, self.result
        try_id = digest(result.test_id, place.run_id, str(result.started_at or place.try_number))
        status = UNREADABLE if self.is_unreadable else result.status
        ran_at = result.started_at or place.tested_at
        summary = harmless(result.summary)[:500]
        return Try(try_id, result.test_id, *place.try_of_task, place.tested_at, ran_at, status, summary, result.day)

    def own_cost(self) -> dict[str, float | None]:
        cost = self.result.cost or Cost()
        figures = cost.model_dump(exclude={"shared_by"})
        shares = {name: figure and figure / cost.shared_by for name, figure in figures.items()}
        return {**shares, "seconds": self.result.seconds}


class History:
    """The tables in one database. Any number of processes may write at once."""

    def __init__(self, engine: Any, lock_seconds: float = LOCK_SECONDS) -> None:
        self._engine = engine
        self._lock_seconds = lock_seconds
        self._write(migrate)

    def _write(self, work: Callable[[Any], Done]) -> Done:
        """Do work in one transaction. After a collision with another writer it starts again, and sees more."""
        give_up_at = time.monotonic() + self._lock_seconds
        for attempt in range(1, _ATTEMPTS):
            with self._engine.connect() as connection:
                try:
                    with connection.begin():
                        return work(connection)
                except sa.exc.DBAPIError:
                    if time.monotonic() >= give_up_at:
                        raise
                    time.sleep(random.uniform(0, 0.1 * attempt))
        with self._engine.begin() as connection:
            return work(connection)

    def read(self, query: Any) -> list[Any]:
        with self._engine.begin() as connection:
            return list(connection.execute(query).all())

    def record(self, entries: Sequence[Entry]) -> None:
        """Store results. One that is there already is left alone."""
        by_try = {entry.as_try(): entry for entry in entries}
        for tries in in_parts(sorted(by_try, key=lambda each: each.test_id)):
            self._write(partial(_store, entries={each: by_try[each] for each in tries}))

    def tests(self, dag_ids: Collection[str], only_scope: str | None = None) -> list[KnownTest]:
        found = []
        for some in in_parts(dag_ids):
            query = sa.select(TESTS.c.scope, TESTS.c.about, TRIES).join_from(TESTS, TRIES, TESTS.c.try_id == TRIES.c.id)
            if only_scope is not None:
                query = query.where(TESTS.c.scope == only_scope)
            for scope, text, *fields in self.read(query.where(TESTS.c.dag_id.in_(some))):
                found.append(known_test(scope, text, Try(*fields)))
        return found

    def tries(self, *conditions: Any, most: int | None = None) -> list[Try]:
        """Return the tries that meet conditions on ``TRIES``, the newest first."""
        newest_first = TRIES.c.tested_at.desc(), TRIES.c.ran_at.desc(), TRIES.c.try_number.desc()
        query = sa.select(TRIES).where(*conditions).order_by(*newest_first).limit(most)
        return [Try(*row) for row in self.read(query)]

    def results(self, try_ids: Collection[str]) -> dict[str, Result]:
        """Return stored results by the id of their try, less those that are damaged or that a newer release wrote."""
        found = {}
        for try_id, text in self._among(RESULTS, RESULTS.c.try_id, try_ids):
            with suppress(ValueError):
                found[try_id] = Result.from_json(from_json(text))
        return found

    def _among(self, table: Any, column: Any, values: Collection[str], *conditions: Any) -> Iterator[Any]:
        for some in in_parts(values):
            yield from self.read(sa.select(table).where(column.in_(some), *conditions))

    def alerts(self, test_ids: Collection[str], audience: str) -> dict[str, Alert]:
        """Return the last alerts by their test's id. One that is damaged counts as never sent."""
        rows = self._among(ALERTS, ALERTS.c.test_id, test_ids, ALERTS.c.audience == audience)
        return {alert.test_id: alert for alert in map(intact_alert, rows) if alert}

    def note_alerts(self, alerts: Sequence[Alert]) -> None:
        def replace(connection: Any) -> None:
            for alert in sorted(alerts):
                is_the_last = sa.and_(ALERTS.c.test_id == alert.test_id, ALERTS.c.audience == alert.audience)
                is_there = connection.execute(sa.select(ALERTS.c.status).where(is_the_last)).first()
                statement = ALERTS.update().where(is_the_last) if is_there else ALERTS.insert()
                connection.execute(statement.values(alert._asdict()))

        self._write(replace)

    def notes(self, test_id: str, topics: Collection[str]) -> dict[str, Any]:
        """A note that is not JSON is given as ``None``."""
        rows = self._among(NOTES, NOTES.c.topic, topics, NOTES.c.test_id == test_id)
        return {row.topic: from_json(row.note) for row in rows}

    def keep_notes(self, test_id: str, notes: Mapping[str, Any]) -> None:
        def replace(connection: Any) -> None:
            for topics in in_parts(notes):
                connection.execute(NOTES.delete().where(NOTES.c.test_id == test_id, NOTES.c.topic.in_(topics)))
            rows = [{"test_id": test_id, "topic": topic, "note": json.dumps(note)} for topic, note in notes.items()]
            connection.execute(NOTES.insert(), rows)

        if notes:
            self._write(replace)

    def scope_notes(self, test_id: str, ending: str) -> None:
        """Add an ending to each of a test's topics that has none. A note that has the resulting topic already stays."""
        is_bare = NOTES.c.test_id == test_id, ~NOTES.c.topic.contains(SCOPE_MARK)
        if bare := {row.topic + ending: from_json(row.note) for row in self.read(sa.select(NOTES).where(*is_bare))}:
            self.keep_notes(test_id, bare | self.notes(test_id, bare))
            self._write(lambda connection: connection.execute(NOTES.delete().where(*is_bare)))

    def acceptances(self, dag_ids: Collection[str]) -> dict[str, Acceptance]:
        """Return the acceptances that are in force in these DAGs, by their test's id."""
        in_force = ACCEPTANCES.c.ended_at.is_(None), ACCEPTANCES.c.last_day >= datetime.now(UTC).date()
        found: dict[str, Acceptance] = {}
        for some in in_parts(dag_ids):
            is_of_the_dags = ACCEPTANCES.c.test_id.in_(sa.select(TESTS.c.id).where(TESTS.c.dag_id.in_(some)))
            found |= {each.test_id: each for each in self._acceptances(is_of_the_dags, *in_force)}
        return found

    def acceptances_of(self, test_id: str) -> list[Acceptance]:
        """Return every acceptance that a test has had, also those that have ended, the newest first."""
        return self._acceptances(ACCEPTANCES.c.test_id == test_id)[::-1]

    def _acceptances(self, *conditions: Any) -> list[Acceptance]:
        """Return the acceptances that meet conditions and are not damaged, the oldest first."""
        # Without their types, one value that cannot be read does not fail the whole query.
        query: Any = sa.select(*map(sa.column, Acceptance._fields)).select_from(ACCEPTANCES)
        rows = self.read(query.where(*conditions).order_by(ACCEPTANCES.c.given_at))
        return list(filter(None, map(intact_acceptance, rows)))

    def accept(self, test_id: str, acceptance: Acceptance | None) -> None:
        """End a test's acceptance, and put this one in its place. It covers the rows of the test's newest try.

        One that is only of a day is just recorded: it ends none, and covers no rows.
        """

        def replace(connection: Any) -> None:
            if acceptance and acceptance.is_only_of_a_day:
                connection.execute(ACCEPTANCES.insert().values(acceptance._asdict()))
                return
            _end_acceptances(connection, test_id, datetime.now(UTC))
            if acceptance:
                connection.execute(ACCEPTANCES.insert().values(acceptance._asdict()))
                hashes = connection.execute(_hashes_of(test_id, NEWEST_TRY)).scalar()
                _keep_hashes(connection, test_id, acceptance.id, hashes)

        self._write(replace)

    def accepted_rows(self, acceptance: Acceptance) -> str:
        """Return the hashes of the rows that an acceptance covers, or nothing if it goes by its sizes alone."""
        return "".join(row.hashes for row in self.read(_hashes_of(acceptance.test_id, acceptance.id)))

    def keep_range_rows(self, test_id: str, place: Place, part: int, hashes: str) -> None:
        """Keep the hashes of one key range's rows, unless the run's ranges have more than an acceptance can name."""
        ranges = _ranges_of(place)
        holder, is_the_test = f"{ranges}{part:04}", ROW_HASHES.c.test_id == test_id

        def replace(connection: Any) -> None:
            connection.execute(ROW_HASHES.delete().where(is_the_test, ROW_HASHES.c.holder == holder))
            lengths = sa.select(sa.func.sum(sa.func.length(ROW_HASHES.c.hashes)))
            held = connection.execute(lengths.where(is_the_test, ROW_HASHES.c.holder.startswith(ranges))).scalar()
            if (held or 0) + len(hashes) <= MOST_COUNTED * HASH_WIDTH:
                _keep_hashes(connection, test_id, holder, hashes)

        self._write(replace)

    def take_range_rows(self, test_id: str, place: Place) -> dict[int, str]:
        """Return the hashes that a run's key ranges have left, by the range's number, and delete them."""
        of_the_run = ROW_HASHES.c.test_id == test_id, ROW_HASHES.c.holder.startswith(_ranges_of(place))
        rows = self.read(sa.select(ROW_HASHES).where(*of_the_run))
        self._write(lambda connection: connection.execute(ROW_HASHES.delete().where(*of_the_run)))
        return {int(row.holder[-4:]): row.hashes for row in rows}

    def secret(self) -> bytes:
        """Return the key for the hashes of rows, which is made when it is first asked for."""
        query = sa.select(ABOUT.c.secret)
        if not (secret := self.read(query)[0].secret):
            make = ABOUT.update().where(ABOUT.c.secret.is_(None)).values(secret=secrets.token_hex(32))
            self._write(lambda connection: connection.execute(make))
            secret = self.read(query)[0].secret
        return bytes.fromhex(secret)

    @property
    def pruned_before(self) -> datetime | None:
        ((moment,),) = self.read(sa.select(ABOUT.c.pruned_before))
        return moment  # type: ignore[no-any-return]

    def prune(self, before: datetime) -> int:
        """Delete the tries that tested an earlier date, less each test's newest. Returns how many there were."""
        newest = sa.select(TESTS.c.try_id)
        query = sa.select(TRIES.c.id).where(TRIES.c.tested_at < before, TRIES.c.id.not_in(newest))
        old = [row.id for row in self.read(query)]
        is_later = sa.or_(ABOUT.c.pruned_before.is_(None), ABOUT.c.pruned_before < before)
        self._write(lambda connection: connection.execute(ABOUT.update().where(is_later).values(pruned_before=before)))
        is_of_an_old_day = NOTES.c.topic < str(before.date())  # Words sort after digits.
        self._write(lambda connection: connection.execute(NOTES.delete().where(is_of_an_old_day)))
        self._write(partial(_prune_hashes, before=before))
        for some in in_parts(old):
            self._write(partial(_delete, try_ids=some))
        return len(old)

    def owners(self, test_id: str) -> tuple[set[str], str]:
        """Return the ids of the tasks that have tried a test, and the definition that its newest try had."""
        tasks = self.read(sa.select(TRIES.c.task_id).where(TRIES.c.test_id == test_id).distinct())
        about = self.read(sa.select(TESTS.c.about).where(TESTS.c.id == test_id))
        return {row.task_id for row in tasks}, definition_in(about[0].about) if about else ""

    def move(self, test_id: str, new_id: str, new_scope: str) -> None:
        """Give all that is known of a test another id, unless some test has that id already."""

        def update(connection: Any) -> None:
            if connection.execute(sa.select(TESTS.c.id).where(TESTS.c.id == new_id)).first():
                return
            connection.execute(TESTS.update().where(TESTS.c.id == test_id).values(id=new_id, scope=new_scope))
            for table in (TRIES, NOTES, ALERTS, ACCEPTANCES, ROW_HASHES):
                connection.execute(table.update().where(table.c.test_id == test_id).values(test_id=new_id))

        self._write(update)

    def forget(self, test_id: str) -> int:
        """Delete all that is known of one test. Returns how many tries it had."""
        tries = [each.id for each in self.tries(TRIES.c.test_id == test_id)]

        def delete(connection: Any) -> None:
            for some in in_parts(tries):
                _delete(connection, some)
            for column in (TESTS.c.id, NOTES.c.test_id, ALERTS.c.test_id, ACCEPTANCES.c.test_id, ROW_HASHES.c.test_id):
                connection.execute(column.table.delete().where(column == test_id))

        self._write(delete)
        return len(tries)


def _delete(connection: Any, try_ids: Sequence[str]) -> None:
    connection.execute(RESULTS.delete().where(RESULTS.c.try_id.in_(try_ids)))
    connection.execute(COSTS.delete().where(COSTS.c.try_id.in_(try_ids)))
    connection.execute(TRIES.delete().where(TRIES.c.id.in_(try_ids)))


def _store(connection: Any, entries: dict[Try, Entry]) -> None:
    there = set(
        connection.execute(sa.select(TRIES.c.id).where(TRIES.c.id.in_([each.id for each in entries]))).scalars()
    )
    new = [each for each in entries if each.id not in there]
    if not new:
        return
    connection.execute(TRIES.insert(), [each._asdict() for each in new])
    stored = [{"try_id": each.id, "result": json.dumps(entries[each].result.to_json())} for each in new]
    connection.execute(RESULTS.insert(), stored)
    connection.execute(COSTS.insert(), [{"try_id": each.id, **entries[each].own_cost()} for each in new])

    newest = {each.test_id: each for each in sorted(new, key=lambda each: (each.tested_at, each.ran_at))}
    query = sa.select(TESTS.c.id, TESTS.c.tested_at, TESTS.c.ran_at).where(TESTS.c.id.in_(list(newest)))
    known = {
        test_id: tuple(when) for test_id, *when in connection.execute(query.order_by(TESTS.c.id).with_for_update())
    }
    first = [_test_row(each, entries[each]) for each in newest.values() if each.test_id not in known]
    if first:
        connection.execute(TESTS.insert(), first)
    for each in newest.values():
        if each.test_id not in known:
            _keep_hashes(connection, each.test_id, NEWEST_TRY, entries[each].result.row_hashes)
        elif known[each.test_id] <= (each.tested_at, each.ran_at):
            of_the_last = ROW_HASHES.c.test_id == each.test_id, ROW_HASHES.c.holder == NEWEST_TRY
            connection.execute(ROW_HASHES.delete().where(*of_the_last))
            _keep_hashes(connection, each.test_id, NEWEST_TRY, entries[each].result.row_hashes)
            connection.execute(TESTS.update().where(TESTS.c.id == each.test_id).values(_test_row(each, entries[each])))
            if each.status == "Passed":
                _end_acceptances(connection, each.test_id, each.ran_at)


def _test_row(latest: Try, entry: Entry) -> dict[str, Any]:
    result = entry.result
    about = {
        "name": result.name,
        "title": result.title or result.name,
        "labels": (result.labels or Labels()).model_dump(),
        "tables": result.tables,
        "resolved_tables": [table.model_dump() for table in result.resolved_tables],
        "judges_a_table": bool(tested_table(result)),
        "stands_for_all": result.stands_for_all,
        "depends_on": result.depends_on,
        "exposures": result.exposures,
        "definition": entry.place.definition,
    }
    where = {"id": latest.test_id, "dag_id": latest.dag_id, "scope": entry.place.scope}
    return where | {
        "about": json.dumps(about),
        "try_id": latest.id,
        "tested_at": latest.tested_at,
        "ran_at": latest.ran_at,
    }


def _end_acceptances(connection: Any, test_id: str, moment: datetime) -> None:
    is_open = ACCEPTANCES.c.test_id == test_id, ACCEPTANCES.c.ended_at.is_(None), ACCEPTANCES.c.given_at <= moment
    if connection.execute(ACCEPTANCES.update().where(*is_open).values(ended_at=moment)).rowcount:
        ended = sa.select(ACCEPTANCES.c.id).where(ACCEPTANCES.c.test_id == test_id, ACCEPTANCES.c.ended_at.is_not(None))
        connection.execute(ROW_HASHES.delete().where(ROW_HASHES.c.test_id == test_id, ROW_HASHES.c.holder.in_(ended)))


def _ranges_of(place: Place) -> str:
    """Return how the holders start that are key ranges of this run."""
    return f"{RANGE} {place.tested_at.astimezone(UTC):%Y%m%d} {digest(place.run_id)[:12]} "


def _hashes_of(test_id: str, holder: str) -> Any:
    return sa.select(ROW_HASHES.c.hashes).where(ROW_HASHES.c.test_id == test_id, ROW_HASHES.c.holder == holder)


def _keep_hashes(connection: Any, test_id: str, holder: str, hashes: str | None) -> None:
    if hashes:
        connection.execute(ROW_HASHES.insert().values(test_id=test_id, holder=holder, hashes=hashes))


def _prune_hashes(connection: Any, before: datetime) -> None:
    """Delete the hashes of acceptances that have run out, of idle tests, and of ranges that were never merged."""
    run_out = sa.select(ACCEPTANCES.c.id).where(ACCEPTANCES.c.last_day < datetime.now(UTC).date())
    idle = sa.select(TESTS.c.id).where(TESTS.c.tested_at < before)
    is_idle = sa.and_(ROW_HASHES.c.holder == NEWEST_TRY, ROW_HASHES.c.test_id.in_(idle))
    is_left = sa.and_(ROW_HASHES.c.holder.startswith(RANGE), ROW_HASHES.c.holder < f"{RANGE} {before:%Y%m%d}")
    connection.execute(ROW_HASHES.delete().where(sa.or_(ROW_HASHES.c.holder.in_(run_out), is_idle, is_left)))
