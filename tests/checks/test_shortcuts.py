"""Constraints and index probes in place of a scan: what they prove, what they do not, and the scan as their oracle."""
# ruff: noqa: E501

import os
import random
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from cat_airflow.checks.table.table import Table
from cat_airflow.engines.catalog import Guarantees
from cat_airflow.engines.postgres import PostgresPredicates
from cat_airflow.runtime.session import Session
from tests.support.checks import check

pytestmark = pytest.mark.slow
ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "1"))
PROVED = "since the database enforces"
NOT_NULL, UNIQUE = {"not_null": "a"}, {"unique": "a"}


def run(engine, table, *checks, **options):
    return check(list(checks), conn_id=engine.name, table=table, **options)


def made(engine, script):
    """Runs statements in one session, and returns the new name that {t} stands for in them."""
    name = f"t_{uuid.uuid4().hex[:12]}"
    engine.execute(*script.replace("{t}", name).split(";"))
    return name


def ago(hours):
    return f"'{datetime.now(UTC) - timedelta(hours=hours):%Y-%m-%d %H:%M:%S}'"


def moment_type(engine):
    return "datetime" if engine.name == "mysql" else "timestamp"


@pytest.fixture
def asked(monkeypatch):
    """The text of each query that is run."""
    queries, read = [], Session.read

    def spy(self, some, *rest):
        queries.extend(query.sql for query in some)
        return read(self, some, *rest)

    monkeypatch.setattr(Session, "read", spy)
    return queries


@pytest.fixture
def big(engine):
    rows = [f"{number}, {ago(number)}" for number in range(1, 1201)]
    table = engine.table(f"a integer primary key, seen {moment_type(engine)}", rows)
    engine.execute(f"create index {table}_seen on {table} (seen)")
    return table


def test_constraints_prove_their_checks_and_no_count_is_shown(engine, big, asked):
    not_null, unique = run(engine, big, NOT_NULL, UNIQUE)
    assert not_null.summary == f"No row can break the rule, {PROVED} NOT NULL on a."
    assert unique.summary == f"No row can break the rule, {PROVED} a unique key on a."
    for result in (not_null, unique):
        assert (result.verdict, result.first_rows, result.measurements) == ("Passed", None, {"offending_rows": 0})
    assert all("limit" in sql for sql in asked if f"from {engine_name(engine, big)}" in sql)


def engine_name(engine, table):
    return f"`{table}`" if engine.name == "mysql" else f'"{table}"'


def test_a_scan_that_is_needed_anyway_gives_every_check_its_count(engine, big):
    results = run(engine, big, NOT_NULL, UNIQUE, {"row_count": "1.."}, {"fresh": {"seen": "2h"}}, {"not_null": "seen"})
    assert [(each.verdict, each.first_rows) for each in results] == [("Passed", 1200)] * 5
    assert [PROVED in each.summary for each in results] == [False, True, False, False, False]


def test_a_row_count_stops_where_it_is_reached(engine, big):
    found = [run(engine, big, {"row_count": expected})[0] for expected in ("1..", "1200..", "1201..", "1..1199")]
    uncounted = 1200 if engine.name == "duckdb" else None
    assert [each.first_rows for each in found] == [uncounted, uncounted, 1200, 1200]
    assert [each.passed for each in found] == [True, True, False, False]


def test_fresh_takes_a_probe_to_pass_and_a_scan_to_fail(engine, big):
    engine.execute(f"insert into {big} values (0, {ago(-100)}), (-1, {ago(-200)})")
    (fresh,), (stale,) = (run(engine, big, {"fresh": {"seen": age}}) for age in ("2h", "30m"))
    assert fresh.passed and fresh.first_rows == (None if engine.name in ("postgres", "mysql") else 1202)
    assert "2 values lie in the future" in fresh.summary and 3590 < fresh.measurements["age_seconds"] < 3700
    assert (stale.verdict, stale.first_rows) == ("Failed", 1202)


def test_probes_read_few_rows_of_the_server(postgres, asked):
    table = made(
        postgres,
        "create table {t} as select i as a, now() - i * interval '1s' as seen from generate_series(1, 20000) i;"
        "alter table {t} add primary key (a); create index on {t} (seen); analyze {t}",
    )
    results = run(postgres, table, NOT_NULL, UNIQUE, {"row_count": "1.."}, {"fresh": {"seen": "2h"}})
    assert all(each.passed for each in results)

    def rows_read(node):
        own = node["Actual Rows"] + node.get("Rows Removed by Filter", 0) if "Relation Name" in node else 0
        return own + sum(map(rows_read, node.get("Plans", ())))

    of_the_table = [sql for sql in asked if f'from "{table}"' in sql]
    plans = [postgres.execute(f"explain (analyze, format json) {sql}")[0][0][0]["Plan"] for sql in of_the_table]
    assert 0 < sum(map(rows_read, plans)) < 2100


def test_no_rows_and_too_few_rows_are_told_as_by_a_scan(engine, big):
    (nothing,) = run(engine, big, UNIQUE, where="a < 0")
    assert nothing.only_warns and nothing.summary == "The table has no rows that Where selects. None was checked."
    assert run(engine, big, UNIQUE, where="a < 0", minimum_rows=0)[0].verdict == "Passed"
    assert [run(engine, big, NOT_NULL, minimum_rows=fewest)[0].blocks for fewest in (1200, 1201)] == [False, True]
    assert run(engine, big, NOT_NULL, where="missing = 1")[0].verdict == "Error"


def test_a_file_of_differences_is_still_written(duckdb, tmp_path):
    (result,) = run(duckdb, duckdb.table("a int not null", ["1"]), NOT_NULL | {"differences_path": f"{tmp_path}/a.csv"})
    assert result.passed and (tmp_path / "a.csv").exists()


_REPLICA = "set session_replication_role = replica"
_PARENT = "create table {t}_p (a int primary key); create table {t} (a int, foreign key (a) references {t}_p (a))"
_FILE = (
    "create extension if not exists file_fdw; create server {t}_s foreign data wrapper file_fdw;"
    "create table {t}_all (a int not null) partition by list (a)"
)
REFERENCES = {"references": {"columns": "a", "table": "{t}_p"}}
#: Tables that break a check although their catalog has a constraint which looks like it.
BROKEN = {
    "postgres": {
        "deferrable key": (UNIQUE, f"create table {{t}} (a int unique deferrable); {_REPLICA}; insert into {{t}} values (1), (1)"),
        "partial index": (UNIQUE, "create table {t} as values (1), (1); alter table {t} rename column1 to a; create unique index on {t} (a) where a > 1"),
        "expression": (UNIQUE, "create table {t} (a int, b int); create unique index on {t} (a, (b + 1)); insert into {t} values (1, 1), (1, 2)"),
        "wider key": (UNIQUE, "create table {t} (a int, b int, primary key (a, b)); insert into {t} values (1, 1), (1, 2)"),
        "included column": (UNIQUE, "create table {t} (a int, b int, unique (b) include (a)); insert into {t} values (1, 1), (1, 2)"),
        "heir's repeat": (UNIQUE, "create table {t} (a int primary key); create table {t}_c () inherits ({t}); insert into {t}_c values (1), (1)"),
        "index on only the parent": (UNIQUE, "create table {t} (a int) partition by list (a); create table {t}_c partition of {t} default; create unique index on only {t} (a); insert into {t} values (1), (1)"),
        "NULLs that are equal": (UNIQUE | {"nulls": "equal"}, "create table {t} (a int unique); insert into {t} values (null), (null)"),
        "the column's collation": (UNIQUE | {"collation": "engine"}, "create collation {t}_c (provider = icu, locale = 'und-u-ks-level2', deterministic = false); create table {t} (a text collate {t}_c); create unique index on {t} (a collate \"C\"); insert into {t} values ('a'), ('A')"),
        "view": (UNIQUE, "create table {t}_p (a int primary key); insert into {t}_p values (1); create view {t} as table {t}_p union all table {t}_p"),
        "record of NULLs": (NOT_NULL, "create type {t}_r as (x int); create domain {t}_d as {t}_r; create table {t} (a {t}_d not null); insert into {t} values (row(null))"),
        "domain": (NOT_NULL, "create domain {t}_d as int not null; create table {t} (a {t}_d); insert into {t} values ((select a from {t}))"),
        "NOT VALID check": (NOT_NULL, "create table {t} as select null::int as a; alter table {t} add check (a is not null) not valid"),
        "foreign partition": (NOT_NULL, f"{_FILE}; create foreign table {{t}}_f partition of {{t}}_all default server {{t}}_s options (program 'echo', format 'csv'); alter table {{t}}_all rename to {{t}}"),
        "foreign table": (NOT_NULL, f"{_FILE}; create foreign table {{t}} (a int not null) server {{t}}_s options (program 'echo', format 'csv')"),
        "replica's foreign key": (REFERENCES, f"{_PARENT}; {_REPLICA}; insert into {{t}} values (1)"),
        "triggers that were off": (REFERENCES, f"{_PARENT}; alter table {{t}} disable trigger all; insert into {{t}} values (1); alter table {{t}} enable trigger all"),
    },
    "mysql": {
        "foreign key": (REFERENCES, f"{_PARENT}; set foreign_key_checks = 0; insert into {{t}} values (1)"),
        "merged tables": (UNIQUE, "create table {t}_1 (a int primary key) engine MyISAM; create table {t}_2 like {t}_1; insert into {t}_1 values (1); insert into {t}_2 values (1); create table {t} (a int primary key) engine merge union ({t}_1, {t}_2)"),
        "wider key": (UNIQUE, "create table {t} (a int, b float, primary key (a, b)); insert into {t} values (1, 1), (1, 2)"),
    },
    "sqlite": {
        "foreign key": (REFERENCES, f"{_PARENT}; insert into {{t}} values (1)"),
        "NULL in a primary key": (NOT_NULL, "create table {t} (a int primary key); insert into {t} values (null)"),
        "descending key": (NOT_NULL, "create table {t} (a integer primary key desc); insert into {t} values (null)"),
        "padding": (UNIQUE, "create table {t} (a char(3) primary key); insert into {t} values ('a'), ('a ')"),
        "two spellings": (UNIQUE, "create table {t} (a timestamp unique); insert into {t} values ('2031-03-14 01:00:00'), ('2031-03-14T01:00:00')"),
        "collation": (UNIQUE, "create table {t} (a int collate nocase); create unique index {t}_i on {t} (a collate binary); insert into {t} values ('a'), ('A')"),
        "partial index": (UNIQUE, "create table {t} (a int); create unique index {t}_i on {t} (a) where a > 1; insert into {t} values (1), (1)"),
        "expression": (UNIQUE, "create table {t} (a int, b int); create unique index {t}_i on {t} (a, b + 1); insert into {t} values (1, 1), (1, 2)"),
    },
    "duckdb": {
        "wider key": (UNIQUE, "create table {t} (a int, b real, unique (a, b)); insert into {t} values (1, 1), (1, 2)"),
        "another schema": (UNIQUE, "create schema {t}_s; create table {t}_s.{t} (a int primary key); create table {t} (a int); insert into {t} values (1), (1)"),
    },
}  # fmt: skip


@pytest.mark.parametrize(("name", "case"), [(name, case) for name, cases in BROKEN.items() for case in cases])
def test_a_constraint_that_does_not_hold_proves_nothing(request, name, case):
    engine, (entry, script) = request.getfixturevalue(name), BROKEN[name][case]
    table = made(engine, script)
    entry = {"references": {"columns": "a", "table": f"{table}_p"}} if entry is REFERENCES else entry
    (result,) = run(engine, table, entry)
    assert result.verdict == "Failed" and result.differences, result.message


def test_a_name_of_three_parts_is_proved_as_dbt_writes_it(postgres):
    table = postgres.table("a int primary key", ["1"])
    assert PROVED in run(postgres, f"{postgres.database}.public.{table}", UNIQUE)[0].summary


def test_an_index_whose_building_failed_proves_nothing(postgres):
    table = postgres.table("a int", ["1", "1"])
    with pytest.raises(Exception, match="could not create unique index"):
        postgres.execute(f"create unique index concurrently on {table} (a)")
    assert run(postgres, table, UNIQUE)[0].differences == 2


def test_duckdb_s_foreign_key_lets_an_orphan_in_between_two_transactions(duckdb):
    table = made(duckdb, _PARENT + "; insert into {t}_p values (1)")
    with closing(duckdb.connect()) as one, closing(one.cursor()) as other:
        one.execute(f"begin; insert into {table} values (1)")
        other.execute(f"delete from {table}_p")
        one.execute("commit")
    assert run(duckdb, table, {"references": {"columns": "a", "table": f"{table}_p"}})[0].differences == 1


@pytest.mark.parametrize(
    ("name", "entry", "definition", "is_proved"),
    [
        ("postgres", UNIQUE, '(a text collate "C" unique)', True),
        ("postgres", UNIQUE, '(a text collate "und-x-icu" unique)', False),
        ("postgres", UNIQUE, "(a int primary key) partition by list (a); create table {t}_c partition of {t} default", True),
        ("postgres", UNIQUE | {"nulls": "equal"}, "(a int primary key)", True),
        ("mysql", UNIQUE, "(a varchar(9) primary key)", True),
        ("mysql", UNIQUE, "(a int unique)", False),
        ("mysql", UNIQUE, "(a int primary key) engine MyISAM", False),
        ("mysql", UNIQUE, "(a int primary key) partition by hash (a)", False),
        ("mysql", UNIQUE, "(a int primary key) with system versioning", False),
        ("mysql", UNIQUE, "(a varchar(9) character set cp932 primary key)", False),
        ("sqlite", UNIQUE, "(a int unique)", True),
        ("sqlite", UNIQUE, "(a text primary key)", True),
        ("duckdb", UNIQUE, "(a varchar unique)", True),
    ],
)  # fmt: skip
def test_which_keys_are_trusted(request, name, entry, definition, is_proved):
    engine = request.getfixturevalue(name)
    (result,) = run(engine, made(engine, f"create table {{t}} {definition}; insert into {{t}} values ('1')"), entry)
    assert result.passed and (PROVED in result.summary) == is_proved, result.message


def _random_table(engine, chance):
    """Make a table with some constraints, and offer it rows, of which it keeps those that they allow."""
    nulls = [chance.choice(["", "not null"]) for _ in range(3)]
    keys = [
        f"{kind} ({chance.choice(['a', 'b', 'a, b'])})" for kind in ("primary key", "unique") if chance.random() < 0.7
    ]
    kind = chance.choice(["date", moment_type(engine)])
    columns = [
        f"a {chance.choice(['int', 'integer'])} {nulls[0]}",
        f"b varchar(9) {nulls[1]}",
        f"seen {kind} {nulls[2]}",
    ]
    table = engine.table(", ".join([*columns, *keys]), [])
    engine.execute(f"create index {table}_seen on {table} (seen)")
    with closing(engine.connect()) as connection:
        for _ in range(chance.choice([0, 2, 6, 12])):
            seen = chance.choice(["null", *map(ago, (-99, -3, 1, 30, 99))])
            seen = f"{seen[:11]}'" if kind == "date" and seen != "null" else seen
            row = [chance.choice(["null", *"12345"]), chance.choice(["null", "'x'", "'X'", "'x '", "'y'"]), seen]
            try:
                connection.cursor().execute(f"insert into {table} values ({', '.join(row)})")
            except Exception as error:
                assert "Integrity" in str(type(error).__mro__) or "cannot be null" in str(error)
    return table


def _random_check(chance):
    columns = chance.choice([["a"], ["b"], ["b", "a"]])
    unique = {"unique": columns, "nulls": chance.choice(["equal", "distinct"])}
    fresh = chance.choice([{}, {"future_counts": True}, {"warn_after": "2h"}, {"as_of": ago(20).strip("'")}])
    return chance.choice(
        [
            {"not_null": chance.choice(["a", "b", "seen"])},
            unique | {"collation": chance.choice(["exact", "engine"])},
            {"row_count": chance.choice(["1..", "3..", "0..", "..3"])},
            {
                "fresh": {"seen": chance.choice(["3h", "3d"])},
                **fresh,
                **chance.choice([{}, {"time_zone": "Asia/Tokyo"}]),
            },
        ]
    )


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_the_verdict_with_proofs_and_probes_is_that_of_the_scan(engine, monkeypatch, seed):
    chance = random.Random(f"{engine.name} {seed}")
    monkeypatch.setattr("cat_airflow.checks.table.shortcuts._ROWS_ALWAYS_COUNTED", 1)
    uncounted = 0
    for _ in range(5):
        table = _random_table(engine, chance)
        for _ in range(4):
            checks = list({next(iter(each)): each for each in (_random_check(chance), _random_check(chance))}.values())
            options = chance.choice([{}, {}, {"where": "a > 2"}, {"where": "a > 9"}])
            options |= chance.choice([{}, {}, {"minimum_rows": 0}, {"minimum_rows": 3}])
            short = run(engine, table, *checks, **options)
            with monkeypatch.context() as patch:
                patch.setattr(Table, "guarantees", Guarantees())
                patch.setattr(PostgresPredicates, "quickly_distinct", ())
                long = run(engine, table, *checks, **options)
            for ours, theirs in zip(short, long, strict=True):
                assert _verdict(ours) == _verdict(theirs), (checks, options, ours.message, theirs.message)
                assert ours.first_rows == theirs.first_rows or (ours.first_rows is None and ours.verdict == "Passed")
                uncounted += ours.first_rows != theirs.first_rows
    assert uncounted or seed


def _verdict(result):
    age = result.measurements.get("age_seconds")
    return (
        result.verdict,
        result.only_warns,
        result.differences,
        [each.cause for each in result.offences],
        age and round(age / 1800),
    )
