"""Incremental against a full scan, on generated nights of appends, late rows, updates, deletes and changed checks."""

import os
import random
from datetime import date, timedelta

import pytest

from cat_airflow import run_suite
from cat_airflow.history import run_history
from cat_airflow.history.connection import require_history
from tests.support.checks import check

pytestmark = pytest.mark.slow
ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "1"))
START, RECHECK = date(2025, 3, 1), 5
KEYS = [("date", "'{}'"), ("integer", "{:%Y%m%d}"), ("timestamp", "'{} 23:59:59'"), ("varchar(10)", "'{}'")]


@pytest.fixture
def night(connect, tmp_path, suite, cli):
    """Runs a suite from the command line, with a history. Returns its results by their names."""
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))

    def night(text, day):
        history = require_history()
        before = {each.id for each in history.tries()}
        cli("run", suite(text), "--var", f"tested_day={day}")
        results = history.results([each.id for each in history.tries() if each.id not in before]).values()
        return {result.name.partition(": ")[2]: result for result in results}

    return night


def entry(engine, table, checks, more=f"Incremental: {{By: day, Recheck: {RECHECK}d}}"):
    return f"Tables: [{{Table: {table}, Data source: {engine.name}, Checks: [{checks}], {more}}}]"


class Nights:
    """A table that is changed at random, and when each row that is still there was last changed in silence."""

    def __init__(self, engine, chance):
        self.engine, self.chance, self.next_id = engine, chance, 0
        kind, self.written = chance.choice(KEYS)
        kind = "datetime" if (kind, engine.name) == ("timestamp", "mysql") else kind
        self.table = engine.table(f"id int, day {kind}, total int", [])
        self.insert(*(START - timedelta(ago) for ago in range(1, 21) for _ in range(2)))

    def insert(self, *days, number=None, total=5):
        rows = []
        for day in days:
            self.next_id += 1
            rows.append(f"({number or self.next_id}, {self.written.format(day) if day else 'null'}, {total})")
        self.engine.execute(f"insert into {self.table} values {', '.join(rows)}")

    def change(self, today):
        """Return whether the change is one that no count of rows shows."""
        chance, table = self.chance, self.table
        some_id, old_day = chance.randint(1, self.next_id), today - timedelta(chance.randint(0, 25))
        match chance.randrange(9):
            case 0:
                self.insert(
                    chance.choice([today, old_day, None, today + timedelta(9)]), total=chance.choice(["null", 99])
                )
            case 1:
                self.insert(chance.choice([today, old_day, None]), number=some_id)
            case 2:
                self.insert(today - timedelta(chance.choice([400, 9000])), total=chance.choice([5, "null"]))
            case 3:
                self.engine.execute(f"delete from {table} where id = {some_id}")
            case 4 | 5:
                self.engine.execute(f"update {table} set total = 5 where total is null or total > 9")
                self.engine.execute(f"delete from {table} where id in (select id from ({self.repeats}) r)")
            case 6:
                change = chance.choice(["total = null", "total = 99", f"id = {chance.randint(1, self.next_id)}"])
                self.engine.execute(f"update {table} set {change} where id = {some_id}")
                return True
        return False

    @property
    def repeats(self):
        return f"select id from {self.table} group by id having count(*) > 1"


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_each_night_s_verdicts_are_those_of_a_full_scan(engine, night, suite, seed):
    chance = random.Random(f"{engine.name} {seed}")
    nights, silent, most, left_out = Nights(engine, chance), START - timedelta(RECHECK), 9, 0
    for today in (START + timedelta(later) for later in range(12)):
        nights.insert(today, today)
        silent = today if nights.change(today) else silent
        most = chance.choice([4, 9]) if chance.random() < 0.15 else most
        checks = f"Not null: total, Between: {{total: [0, {most}]}}, Unique: id, {{Holds: id > 0, Where: total > 0}}"
        found = night(entry(engine, nights.table, checks), today)
        for whole in run_suite(suite(entry(engine, nights.table, checks, ""), "whole.cat.yaml")):
            result = found[whole.name.partition(": ")[2]]
            assert result.verdict != "Error" and result.first_rows == whole.first_rows, result.message
            is_due = (today - silent).days >= RECHECK - 1
            assert result.differences == whole.differences or (result.differences < whole.differences and not is_due)
            left_out += result.measurements["rows_read"] < result.first_rows / 2
    assert left_out > 10


@pytest.fixture
def table(duckdb):
    days = [f"{ago}, date '{START}' - {ago}, 5" for ago in range(1, 61)]
    return duckdb.table("id int, day date, total int", days)


def read(results):
    return {name: result.measurements.get("days_read") for name, result in results.items()}


def test_a_night_reads_the_last_days_and_its_share_of_the_others_and_says_so(duckdb, table, night):
    text = entry(duckdb, table, "Not null: total, Unique: id", "Incremental: {By: day}")
    assert set(read(night(text, START - timedelta(1))).values()) == {60}
    results = night(text, START)
    assert set(read(results).values()) == {5}
    assert results["id is unique"].summary == (
        "60 rows checked, and none breaks the rule. This run read 5 of 60 days, and 5 rows."
        " The other days had passed before."
    )
    duckdb.execute(f"insert into {table} values (40, '{START}', null), (0, date '{START}' - 30, null)")
    for _ in range(2):
        results = night(text, START)
        assert [(each.differences, each.first_rows) for each in results.values()] == [(2, 62)] * 2


def test_a_silent_update_is_found_within_recheck_even_if_nights_are_missed(duckdb, table, night):
    text = entry(duckdb, table, "Not null: total")
    night(text, START)
    duckdb.execute(f"update {table} set total = null where id = 5")
    assert night(text, START + timedelta(1))["total is not null"].passed
    assert not night(text, START + timedelta(RECHECK))["total is not null"].passed


@pytest.mark.parametrize("change", ["where", "check", "column", "database", "down"])
def test_it_starts_afresh(duckdb, sqlite, table, night, suite, cli, monkeypatch, connect, tmp_path, change):
    text = entry(duckdb, table, "{Holds: total < 9, Name: small}", "Where: id > 0, Incremental: {By: day}")
    night(text, START)
    duckdb.execute(f"update {table} set total = 99 where id = 5")
    assert cli("run", suite(text), "--var", f"tested_day={START}")[0] == 0
    if change == "column":
        duckdb.execute(f"alter table {table} alter total type bigint")
    elif change == "database":
        connect("duckdb", conn_type="duckdb", host=str(tmp_path / "copy.duckdb"))
        (tmp_path / "copy.duckdb").write_bytes(duckdb.path.read_bytes())
    elif change == "down":
        monkeypatch.setattr(run_history, "open_history", lambda **_: 1 / 0)
    text = {"where": text.replace("id > 0", "id >= 1"), "check": text.replace("< 9", "< 8")}.get(change, text)
    status, output = cli("run", suite(text), "--var", f"tested_day={START}")
    assert status == 1 and "read 60 of 60 days" in output


def test_what_depends_on_other_rows_or_the_clock_reads_everything(duckdb, table, night):
    parent = duckdb.table("id int", [str(number) for number in range(1, 61)])
    checks = (
        f"References: {{Columns: id, Table: {parent}}}, {{Holds: 'id in (select id from {parent})', Name: 'a: in'}}"
    )
    text = entry(duckdb, table, f"{checks}, {{Holds: day < current_date, Name: 'a: past'}}")
    night(text, START)
    duckdb.execute(f"delete from {parent} where id = 40")
    results = night(text, START)
    assert sorted(result.differences for result in results.values()) == [0, 1, 1]
    assert all("All rows were read, since " in result.message for result in results.values())


@pytest.mark.parametrize("sql", [r"id in (\nselect 1)", r"day <\ncurrent_date"])
def test_the_sql_of_a_rule_counts_on_each_of_its_lines(duckdb, table, night, sql):
    (result,) = night(entry(duckdb, table, f'Meets: {{SQL: "id > 0 or {sql}"}}'), START).values()
    assert "All rows were read, since " in result.message


def test_a_default_is_for_the_tables_that_have_its_column_and_a_table_s_own_must_have_it(duckdb, table, night):
    other = duckdb.table("id int", ["1"])
    text = f"Defaults: {{Incremental: {{By: day}}}}\n{entry(duckdb, other, 'Not null: id', '')}"
    assert night(text, START)["id is not null"].passed
    assert read(night(text.replace(other, table), START)) == {"id is not null": 60}
    assert "There is no column 'day'" in night(entry(duckdb, other, "Not null: id"), START)["id is not null"].message


def test_it_needs_the_history_and_a_column(duckdb, table):
    options = {"conn_id": "duckdb", "table": table}
    assert "It needs the history" in check([{"unique": "id"}], incremental={"by": "day"}, **options)[0].message
    for wrong, words in (
        ({}, "needs By"),
        ({"by": "d", "recheck": "3h"}, "whole days"),
        ({"bye": "d"}, "Did you mean"),
    ):
        with pytest.raises(ValueError, match=words):
            check([{"unique": "id"}], incremental=wrong, **options)


def test_watch_sees_a_late_row_that_night_and_a_restated_past_within_recheck(duckdb, night):
    rows = [f"{100 + ago * 9 + n}, date '{START}' - {ago}, {100 + n}" for ago in range(-RECHECK, 40) for n in range(9)]
    table = duckdb.table("id int, day date, total int", rows)
    text = entry(duckdb, table, "Watch: {By: day}")

    def watch(later):
        (result,) = night(text, START + timedelta(later)).values()
        return result

    assert watch(0).passed
    duckdb.execute(f"update {table} set total = total * 100 where day <= '{START}'")
    assert watch(1).passed and "total is 0.01 times its usual level" in watch(RECHECK).summary
    duckdb.execute(f"insert into {table} select * from {table} where day < '{START}'")
    assert "has 9 rows, where" in watch(RECHECK).summary


def test_a_check_that_a_constraint_proves_reads_no_days(duckdb, night):
    days = [f"{ago}, date '{START}' - {ago}, 5" for ago in range(1, 61)]
    table = duckdb.table("id int primary key, day date, total int", days)
    for later in range(2):
        found = night(entry(duckdb, table, "Not null: [id, total], Unique: id"), START + timedelta(later))
    for claim in ("id is not null", "id is unique"):
        assert "the database enforces" in found[claim].summary and "days_read" not in found[claim].measurements
    assert found["total is not null"].measurements["days_read"] < 30
