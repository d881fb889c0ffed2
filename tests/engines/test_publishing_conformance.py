"""What publishing must do on a warehouse, and which engines refuse it."""

import re
import uuid
from collections import Counter
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import pytest

from cat_airflow.engines import registry
from cat_airflow.engines.side_effects import AutoFill, SideEffects
from cat_airflow.reading.source import SourceError
from cat_airflow.run.publishing.audit import Audit
from cat_airflow.run.publishing.write import Write
from cat_airflow.runtime.writer import Writer
from tests.support import targets
from tests.support.publishing import publish, published, told

COLUMNS = "id integer, day integer, total decimal(9, 2), note varchar(9)"
OLD = [(1, 1, 10, "a"), (2, 2, 20, "b"), (3, 2, 30, None)]
NEW = [(2, 2, 20, "B"), (4, 2, 40, None)]


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.warehouses) for name in ("redshift_driver", "fakesnow")],
)
def opened(request):
    with targets.open_target(request.param, request) as target:
        yield target


@pytest.fixture
def target(opened):
    yield opened
    opened.clean_up()


def new_name(target):
    return target.dialect.as_stored(f"cat_conformance_{uuid.uuid4().hex[:8]}")


def table_of(target, rows, columns=COLUMNS):
    name, sql = target.create("table", f"({columns})", name=new_name(target))
    values = ", ".join(f"({', '.join(map(target.dialect.literal, row))})" for row in rows)
    target.execute(f"insert into {sql} values {values}")
    return name


def holds(target, table, rows):
    assert Counter(map(tuple, target.rows(f"select * from {table}"))) == Counter(rows)


def not_published(target, staged, table, *checks, verdict="Failed", **options):
    results = publish(target, staged, table, *checks, **options)
    assert results[0].verdict == verdict and results[0].message.startswith("Nothing was published"), told(results)
    return told(results)


@pytest.mark.parametrize(
    ("options", "counts", "rows"),
    [
        ({"where": "day = 2"}, (2, 0, 2), [OLD[0], *NEW]),
        ({"mode": "merge", "key": "id"}, (1, 1, 0), [OLD[0], OLD[2], *NEW]),
    ],
)
def test_a_publish_and_its_retry(target, options, counts, rows):
    staged, table = table_of(target, NEW), table_of(target, OLD)
    checks = [{"not_null": "total"}, {"unique": "id"}, {"row_count": len(rows)}]
    for expected in (counts, (0, 0, 0)):
        assert published(target, staged, table, checks, **options) == expected
        holds(target, table, rows)


def test_a_merge_keeps_what_is_not_staged(target):
    staged, table = table_of(target, [(2, 21), (4, 40)], "id integer, total integer"), table_of(target, OLD)
    assert published(target, staged, table, mode="merge", key="id") == (1, 1, 0)
    holds(target, table, [OLD[0], (2, 2, 21, "b"), OLD[2], (4, None, 40, None)])


@pytest.mark.parametrize("check", [{"not_null": "note"}, {"row_count": 4}])
def test_a_failing_check_of_rows_or_of_the_whole(target, check):
    staged, table = table_of(target, NEW), table_of(target, OLD)
    not_published(target, staged, table, [check], where="day = 2")
    holds(target, table, OLD)


def test_a_value_that_would_change_fails(target):
    """Each column has a twin of the same types, whose value fits."""
    cases = [
        ("decimal(9, 3)", "decimal(9, 2)", Decimal("1.005"), Decimal("1.5")),
        ("bigint", "double precision", 2**53 + 1, 7),
        ("decimal(30, 20)", "double precision", Decimal("0.10000000000000000001"), Decimal("0.5")),
        ("double precision", "integer", 1.5, 2.0),
        ("timestamp", "date", datetime(2031, 1, 2, 3), datetime(2031, 1, 2)),
    ]
    given, stored = (
        ", ".join(f"lost_{at} {case[side]}, kept_{at} {case[side]}" for at, case in enumerate(cases)) for side in (0, 1)
    )
    row = [value for case in cases for value in case[2:]]
    staged, table = table_of(target, [row], given), table_of(target, [[None] * len(row)], stored)
    named = re.findall(r"(\w+_\d) \(", not_published(target, staged, table).lower())
    assert named == [f"lost_{at}" for at in range(len(cases))]


def test_rejects_are_kept_once(target):
    staged, table, rejects = table_of(target, [*NEW, NEW[0]]), table_of(target, OLD), new_name(target)
    options = {"where": "day = 2", "rejects_table": rejects.lower(), "allowed_rejects": 2}
    for _ in range(2):
        published(target, staged, table, [{"not_null": "note"}, {"unique": "id"}], **options)
        holds(target, table, [OLD[0], NEW[0]])
        assert sorted(target.rows(f"select id from {rejects}")) == [(2,), (4,)]
    target.execute(f"drop table {rejects}")


def test_no_table_is_made_between_the_first_change_and_the_commit(target, monkeypatch):
    """On Snowflake that would commit. Rows that are only added must be updated too, since only that locks."""
    staged, table, sent = table_of(target, [(7, 3, 1, "c"), (8, 3, 1, None)]), table_of(target, OLD), []
    rejects, execute = new_name(target), Writer.execute
    monkeypatch.setattr(Writer, "execute", lambda self, *sql: sent.extend(sql) or execute(self, *sql))
    published(target, staged, table, [{"not_null": "note"}], where="day = 3", rejects_table=rejects, allowed_rejects=1)
    target.execute(f"drop table {rejects}")
    verbs = [sql.split()[0] for sql in sent]
    if target.engine.name == "snowflake":
        assert verbs[verbs.index("begin") :] == ["begin", "delete", "insert", "update", "insert", "commit"]
    else:
        assert verbs[:2] == ["begin", "lock"] and verbs.index("commit") == len(verbs) - 1


@pytest.mark.parametrize("rival", ["publisher", "writer"])
def test_a_rival_between_the_audit_and_the_write_is_noticed(target, monkeypatch, rival):
    """Both only add rows, so that neither would be in the other's way."""
    if not target.engine.publisher.fingerprint:
        pytest.skip("Its lock keeps other writers out.")
    row = (7, 3, 1, "c")
    staged, table, original = table_of(target, [row]), table_of(target, OLD), Audit.of_changes

    def then_the_rival_comes(*arguments):
        original(*arguments)
        monkeypatch.setattr(Audit, "of_changes", original)
        if rival == "publisher":
            published(target, staged, table, where="day = 3")
        else:
            target.execute(f"insert into {table} values (7, 4, 1, 'c')")

    monkeypatch.setattr(Audit, "of_changes", then_the_rival_comes)
    assert "Somebody else changed" in not_published(target, staged, table, where="day = 3", verdict="Error")
    published(target, staged, table, where="day = 3")
    holds(target, table, [*OLD, row] + [(7, 4, 1, "c")] * (rival == "writer"))


def test_the_lock_keeps_a_writer_out(target, monkeypatch):
    if target.engine.publisher.fingerprint:
        pytest.skip("It takes no lock before the write.")
    staged, table, original = table_of(target, NEW), table_of(target, OLD), Audit.of_changes

    def then_a_writer_tries(*arguments):
        original(*arguments)
        with pytest.raises(Exception, match="could not obtain lock"):
            target.execute("begin", f"lock {table} in row exclusive mode nowait")

    monkeypatch.setattr(Audit, "of_changes", then_a_writer_tries)
    published(target, staged, table)


@pytest.mark.parametrize(("owner", "step"), [(Write, "run"), (Audit, "of_the_written_table")])
def test_a_transaction_that_the_server_has_ended_is_noticed(target, monkeypatch, owner, step):
    staged, table, original = table_of(target, NEW), table_of(target, OLD), getattr(owner, step)
    ending = "rollback" if target.engine.name == "snowflake" else "select 1 / 0"

    def then_it_ends(self):
        original(self)
        with suppress(SourceError):
            self._snapshot.writer.execute(ending)

    monkeypatch.setattr(owner, step, then_it_ends)
    not_published(target, staged, table, where="day = 2", verdict="Error")
    holds(target, table, OLD)


def test_a_check_cannot_call_a_procedure(target):
    staged, table = table_of(target, NEW), table_of(target, OLD)
    check = {"measure": {"query": "call tidy()", "between": [0, 1]}}
    assert "only a SELECT" in not_published(target, staged, table, [check], verdict="Error")
    holds(target, table, OLD)


def test_a_table_whose_rows_may_be_hidden_is_refused(target, monkeypatch):
    staged, table = table_of(target, NEW), table_of(target, OLD)
    if target.engine.name == "snowflake":
        monkeypatch.setattr("tests.support.emulators.fakesnow._NO_POLICIES", "(select 'regions' as policy_name)")
    else:
        target.execute(f"alter table {table} enable row level security")
    assert "may hide rows" in not_published(target, staged, table, verdict="Error")


def test_a_staged_identity_is_refused(target, monkeypatch):
    """Neither emulator lists an identity as its engine does."""
    monkeypatch.setattr(SideEffects, "auto_fills", lambda _: {(target.dialect.as_stored("id"), AutoFill.SEQUENCE): ""})
    staged, table = table_of(target, NEW), table_of(target, OLD)
    assert "draws from a sequence" in not_published(target, staged, table, verdict="Error")


@pytest.mark.parametrize("name", ["bigquery", "databricks", "trino", "clickhouse", "mssql", "oracle", "odbc"])
def test_the_others_are_refused_by_name(sqlite, monkeypatch, name):
    """The refusal comes before any statement, so a connection to SQLite can bear the engine's declarations."""
    engine = registry.built_in()[name]
    for attribute in ("publisher", "title", "why_no_publisher"):
        monkeypatch.setattr(type(registry.built_in()["sqlite"]), attribute, getattr(engine, attribute))
    message = not_published(sqlite, "staged", "orders", verdict="Error")
    assert f"all at once on {engine.title}. {engine.why_no_publisher}".strip() in message
