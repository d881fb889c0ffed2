"""A publish that is stopped, killed, cut off or raced. Its table has the old rows or the new, and it says which."""

import multiprocessing
import os
import random
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from unittest.mock import patch

import pytest

from cat_airflow.reading.reader import Readers
from tests.support import engines, eventually
from tests.support.proxy import cutting_proxy
from tests.support.publishing import family, new_name, publish, published, rows_of, told

pytestmark = pytest.mark.slow
#: At how many places a publish gets each fault, besides its last one. Ten rounds reach every statement.
PLACES = int(os.environ.get("CAT_TEST_ROUNDS", "1")) ** 2
OLD, NEW = Counter([(1, 1, 1), (2, 1, 2), (9, 2, 9)]), Counter([(2, 1, 5), (3, 1, 3), (9, 2, 9)])
CHECKS = [{"not_null": "total"}, {"unique": "id"}, {"row_count": 3}]


@contextmanager
def before_each_statement(action):
    """``action`` gets the number and the SQL of each query and statement that this thread starts."""
    start, numbers, thread = Readers.start, count(), threading.current_thread()

    def started(readers, source, label):
        if threading.current_thread() is thread:
            action(next(numbers), getattr(source, "_sql", source.statement.sql))
        return start(readers, source, label)

    with patch.object(Readers, "start", started):
        yield


@contextmanager
def once_before(words, action):
    pending = [action]
    with before_each_statement(lambda _, sql: words in sql and pending and pending.pop()()):
        yield
    assert not pending


class Night:
    """A publish that removes, changes, adds and rejects a row. A default makes it update in place."""

    def __init__(self, engine):
        self.engine, self.rejects = engine, new_name()
        self.table = engine.table(
            "id int primary key, day int, total int, stamp timestamp default current_timestamp", []
        )
        self.staged = engine.table("id int, day int, total int", ["2, 1, 5", "3, 1, 3", "4, 1, null"])
        self.options = {"where": "day = 1", "rejects_table": self.rejects, "allowed_rejects": 1}
        self.arguments = (engine.name, self.staged, self.table, CHECKS)
        engine.execute(f"create table {self.rejects} (id int, day int, total int, broken_checks text)")
        self.reset()

    def reset(self):
        rows = ", ".join(map(str, OLD))
        self.engine.execute(f"delete from {self.table}")
        self.engine.execute("begin", f"insert into {self.table} (id, day, total) values {rows}", "commit")
        self.engine.execute(f"delete from {self.rejects}")

    def publish(self, **more):
        return publish(*self.arguments, **self.options, **more)

    @property
    def rows(self):
        return rows_of(self.engine, self.table, "id, day, total")

    def statements(self):
        seen = []
        with before_each_statement(lambda _, sql: seen.append(sql)):
            self.publish()
        self.reset()
        return seen

    def survives(self, results=None):
        """Require the message to be true of the table, and a retry to give what one publish does."""
        if isinstance(self.engine, engines.Server):
            eventually(lambda: not self.engine.sessions(), 20)
        state = (self.rows, rows_of(self.engine, self.rejects, "id"))
        before, after = (OLD, Counter()), (NEW, Counter([(4,)]))
        openings = {"Nothing was published": [before], "Published to": [after], "It is not known": [before, after]}
        message = results[0].message if results else "It is not known"
        assert any(message.startswith(words) and state in states for words, states in openings.items()), message
        assert not results or results[0].verdict != "Failed", message
        assert published(*self.arguments, **self.options) == ((1, 1, 1) if state == before else (0, 0, 0))
        assert (self.rows, rows_of(self.engine, self.rejects, "id")) == after
        self.reset()
        return message


def places(how_many):
    return [*random.Random(how_many).sample(range(how_many - 1), min(PLACES, how_many - 1)), how_many - 1]


def test_a_publish_that_is_stopped(engine):
    night = Night(engine)
    for place in places(night.statements().index("commit") + 1):
        stopped = threading.Event()
        with before_each_statement(lambda number, _, at=place, stopped=stopped: number == at and stopped.set()):
            results = night.publish(stopped=stopped)
        night.survives(results)


def die_at(place, fields, arguments, options):
    engines.define(arguments[0], fields)
    with before_each_statement(lambda number, _: number == place and os.kill(os.getpid(), signal.SIGKILL)):
        publish(*arguments, **options)


def test_a_publisher_that_is_killed(engine):
    night, processes = Night(engine), multiprocessing.get_context("forkserver")
    hooks = ["airflow.providers.postgres.hooks.postgres", "airflow.providers.mysql.hooks.mysql"]
    processes.set_forkserver_preload(
        ["tests.support.publishing", "cat_airflow.tasks.compat", "pytest", "duckdb", *hooks]
    )
    commit = night.statements().index("commit")
    for place in places(commit + 1)[1:]:
        child = processes.Process(target=die_at, args=(place, engine.fields, night.arguments, night.options))
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        night.survives()


@contextmanager
def through(server, connect, edit):
    plain = {"sslmode": "disable"} if server.name == "postgres" else {"ssl_mode": "DISABLED"}
    with cutting_proxy(server.port, 1 << 60, reset=False, edit=edit) as port:
        connect(server.name, **server.fields | {"port": port, "extra": plain})
        yield
    connect(server.name, **server.fields)


def test_a_connection_that_is_cut(server, connect):
    def cut_at(place):
        packets = count()

        def edit(data):
            if next(packets) == place:
                raise ConnectionError
            return data

        with through(server, connect, edit):
            return night.publish(), next(packets)

    night = Night(server)
    results, packets = cut_at(-1)
    assert night.survives(results).startswith("Published")
    for place in places(packets):
        night.survives(cut_at(place)[0])


def test_a_commit_whose_answer_is_lost(server, connect):
    night, sent = Night(server), [b""]

    def edit(data):
        if sent.pop().rstrip(b"\0").endswith(b"commit"):
            sent.append(b"")
            raise ConnectionError
        sent.append(data)
        return data

    with through(server, connect, edit):
        results = night.publish()
    assert night.rows == NEW and results[0].verdict == "Error"
    assert night.survives(results).startswith("It is not known")


def test_a_reader_sees_the_old_rows_until_the_commit_and_never_waits(engine):
    if engine.name == "duckdb":
        pytest.skip("It lets no reader in.")
    night, seen = Night(engine), []
    impatient = {"postgres": "set lock_timeout = 1", "mysql": "set lock_wait_timeout = 1, innodb_lock_wait_timeout = 1"}

    def read(_, sql):
        rows = engine.execute(impatient.get(family(engine), "select 1"), f"select id, day, total from {night.table}")
        seen.append((sql, Counter(rows)))

    with before_each_statement(read):
        night.publish()
    until = [sql for sql, _ in seen].index("commit") + 1
    assert [rows for _, rows in seen] == [OLD] * until + [NEW] * (len(seen) - until) and night.rows == NEW


def test_what_is_staged_during_the_audit_is_not_published(server):
    night = Night(server)
    spoil = (f"update {night.staged} set total = null", f"insert into {night.staged} values (7, 1, null)")
    with once_before("cat_flagged", lambda: server.execute(*spoil)):
        night.publish()
    assert night.rows == NEW


def test_a_where_that_reads_staged_reaches_no_further_when_that_grows(server):
    night = Night(server)
    night.options["where"] = f"day in (select day from {night.staged})"
    for words in ("cat_flagged", "cat_1" if server.name != "postgres" else "delete from"):
        with once_before(words, lambda: server.execute(f"insert into {night.staged} values (8, 2, 8)")):
            results = publish(*night.arguments[:3], CHECKS[:2], **night.options)
        assert night.rows == (OLD if results[0].blocks else NEW), told(results)
        server.execute(f"delete from {night.staged} where id = 8")
        night.reset()


def test_a_child_that_is_added_meanwhile_is_never_lost(server):
    night = Night(server)
    child = server.table(f"id int, foreign key (id) references {night.table} (id) on delete cascade", [])
    impatient = "set lock_timeout = 50" if server.name == "postgres" else "set innodb_lock_wait_timeout = 0"

    def add(_, sql):
        seen.append(sql)
        if "cat_gone" in "".join(seen) and next(later) == delay:
            with suppress(Exception):
                server.execute(impatient, f"insert into {child} values (1)")
                added.append((1,))

    for delay in (0, 2):
        seen, added, later = [], [], count()
        night.options["rejects_table"] = new_name()  # On MySQL, making it commits.
        with before_each_statement(add):
            results = night.publish()
        assert server.execute(f"select id from {child}") == added, (delay, told(results))
        assert night.rows == (OLD if added else NEW), told(results)
        server.execute(f"delete from {child}")
        night.reset()


def test_two_publishers_take_turns(engine):
    table = engine.table("id int, n int", ["0, 0"])
    stages = [engine.table("id int, n int", [f"{number}, {n}" for number in range(n + 3)]) for n in (1, 2)]
    with ThreadPoolExecutor(1) as pool:
        second = []

        def start_the_second():
            second.append(pool.submit(published, engine, stages[1], table))
            with pytest.raises(TimeoutError):
                second[0].result(0.7)

        with once_before("delete from", start_the_second):
            assert published(engine, stages[0], table) == (4, 0, 1)
        assert second[0].result() == (5, 0, 4)
    assert rows_of(engine, table) == rows_of(engine, stages[1])


def test_a_deadlock_publishes_nothing(server):
    night, other = Night(server), server.table("id int primary key", [f"{n}" for n in range(50)])
    if server.name == "postgres":
        hold, want = f"lock table {night.rejects}", f"lock table {night.table}"
        waits = "set deadlock_timeout = '60s'"
    else:
        hold, want = f"select * from {night.rejects} for update", f"delete from {night.table} where id = 1"
        waits = f"update {other} set id = id + 100"  # The server gives up the smaller transaction.
    with closing(server.connect()) as connection, ThreadPoolExecutor(1) as pool:
        cursor = connection.cursor()

        def cross():
            for sql in ("begin", waits, hold):
                cursor.execute(sql)
            pool.submit(cursor.execute, want).add_done_callback(lambda _: cursor.execute("rollback"))
            eventually(lambda: server.running(want))

        with once_before("update " + ('"' if server.name == "postgres" else "`"), cross):
            results = night.publish()
    assert "eadlock" in told(results)
    assert night.survives(results).startswith("Nothing was published")


def test_a_timeout_cancels_a_check_after_the_write(engine):
    night = Night(engine)
    slow = engine.sleep(60) if isinstance(engine, engines.Server) else engine.series(10**12, "max(i * i % 7)")
    results = publish(*night.arguments[:3], [*CHECKS, {"no_rows": slow}], timeout=1, **night.options)
    assert "timeout" in told(results)
    assert night.survives(results).startswith("Nothing was published")


def test_a_timeout_ends_the_wait_for_another_publisher(engine):
    night, waited = Night(engine), []

    def wait_in_vain():
        waited.extend(pool.submit(night.publish, timeout=1).result())

    with ThreadPoolExecutor(1) as pool, once_before("cat_flagged", wait_in_vain):
        results = night.publish()
    assert waited[0].message.startswith("Nothing was published") and "timeout" in waited[0].message
    assert night.survives(results).startswith("Published")
