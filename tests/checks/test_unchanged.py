"""Unchanged, against a plain model of a table that is changed at random, and in the cases that need a real history."""

import json
import os
import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from cat_airflow.engines.postgres import PostgresDialect
from cat_airflow.history.connection import require_history
from cat_airflow.history.records import Acceptance, sizes_to_accept
from cat_airflow.history.schema import NOTES
from tests.support.checks import check
from tests.support.days import Notes

pytestmark = pytest.mark.slow
ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "1"))
DAY = date(2025, 3, 18)
TYPES = {"id": "integer", "amount": "decimal(9, 2)", "word": "varchar(20)", "ratio": "double precision"}
VALUES = {
    "id": [1, 2, 3, 4],
    "amount": [None, 0, Decimal("0.01"), Decimal("-7.5"), 100],
    "word": [None, "", "N", "ox", "Ox", "ox ", "é", "e", "a|b", "1"],
    "ratio": [None, 0.3, 0.30000000000000004, 1e22],
}
#: For each kind of By: its type, and its value on a day.
KEYS = [("date", str), ("integer", lambda day: int(f"{day:%Y%m%d}")), ("varchar(20)", "{}T23:59:59".format)]


def run(engine, table, past, day=DAY, settings=None, **options):
    due = datetime.combine(day + timedelta(1), time(6), UTC)
    written = {"unchanged": {"by": "day", **(settings or {})}}
    (result,) = check([written], due, past, conn_id=engine.name, table=table, **options)
    return result


def random_row(chance, day):
    return {"day": day, **{name: chance.choice(values) for name, values in VALUES.items()}}


def alter(chance, rows, today):
    """Change the rows in one of the ways that a load can. Some leave each day as it was."""
    row = chance.choice(rows)
    column, way = chance.choice(list(VALUES)), chance.randrange(8)
    if way == 0:
        row[column] = chance.choice(VALUES[column])
    elif way == 1:
        other = chance.choice([each for each in rows if each["day"] == row["day"]])
        row[column], other[column] = other[column], row[column]
    elif way == 2:
        rows.append(dict(row))
    elif way == 3:
        rows.remove(row)
    elif way == 4:
        rows[:] = [each for each in rows if each["day"] != row["day"]]
    elif way == 5:
        rows.append(random_row(chance, today - timedelta(chance.choice([1, 4, 5, 17, 731, 736, 2000, 40_000]))))
    elif way == 6:
        row["day"] -= timedelta(1)
    chance.shuffle(rows)


def closed(rows, today):
    days = {}
    for row in rows:
        if (today - row["day"]).days > 3:
            days.setdefault(row["day"], []).append(tuple(row[name] for name in VALUES))
    return days


def differences(day, old, new):
    """Return the causes that a day must have. A swap may be blamed on any column that explains it."""
    if Counter(old) == Counter(new):
        return set()
    causes = {f"rows {'added' if len(new) > len(old) else 'lost'} on {day}"} if len(old) != len(new) else set()
    if causes and old and new:
        causes.add(f"day changed on {day}")
    for at, name in enumerate(VALUES if old and new else ()):
        if Counter(row[at] for row in old) != Counter(row[at] for row in new):
            causes.add(f"{name} changed on {day}")
    if causes:
        return causes
    for at, name in enumerate(VALUES):
        if Counter(row[:at] + row[at + 1 :] for row in old) == Counter(row[:at] + row[at + 1 :] for row in new):
            causes.add(f"{name} changed on {day}")
    return causes or {f"values swapped between rows on {day}"}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_it_finds_what_a_plain_model_does(engine, seed):
    chance, past, today = random.Random(f"{engine.name} {seed}"), Notes(), DAY
    key_type, key = chance.choice(KEYS)
    table = engine.table(", ".join([f"day {key_type}", *(" ".join(each) for each in TYPES.items())]), [])
    rows = [random_row(chance, DAY - timedelta(ago)) for ago in [*range(12), 900] for _ in range(4)]
    kept, through, good = {}, None, []
    for night in range(14):
        if night and chance.random() < 0.3:
            rows = [dict(row) for row in good]
        for _ in range(chance.randrange(4) if night else 0):
            alter(chance, rows, today)
        cells = [[key(row["day"]), *(row[name] for name in VALUES)] for row in rows]
        values = ", ".join(f"({', '.join(map(engine.literal, each))})" for each in cells)
        engine.execute(f"delete from {table}", f"insert into {table} values {values}")
        tested = today - timedelta(chance.choice([0, 0, 0, 5]))
        is_accepted = chance.random() < 0.25
        result = run(engine, table, past, tested, **({"accepted_until": "2999-01-01"} if is_accepted else {}))

        now, last, wanted = closed(rows, tested), tested - timedelta(4), set()
        for day in [each for each in {*kept, *now} if each <= last]:
            causes = differences(day, kept.get(day, []), now.get(day, [])) if through and day <= through else set()
            wanted |= causes
            if is_accepted or not causes:
                kept[day] = now.get(day, [])
        if night:
            assert set(result.sizes) == wanted, result.message
        assert result.status == ("Warned" if not night else ["Failed", "Accepted"][is_accepted] if wanted else "Passed")
        through, today = max(through or last, last), today + timedelta(chance.randrange(3))
        good = good if wanted and not is_accepted else [dict(row) for row in rows]


def sales(engine):
    rows = [f"'{DAY - timedelta(ago)}', {at}, {at}1.50, 'shop {at}'" for ago in range(10) for at in (1, 2, 3)]
    return engine.table("day date, id integer, total decimal(9, 2), shop varchar(20)", rows)


def test_the_message_names_days_columns_rows_and_sums(engine):
    table, past = sales(engine), Notes()
    assert "It needs the history" in run(engine, table, None).message
    assert run(engine, table, past).summary.startswith("The history now has its 6 closed days.")
    engine.execute(
        f"update {table} set total = total + 1000 where day = '2025-03-09' and id = 1",
        f"delete from {table} where day = '2025-03-10' or day = '2025-03-11' and id = 1 or day = '2025-03-15'",
        f"update {table} set total = 33 - total where day = '2025-03-12' and id < 3",
    )
    message = run(engine, table, past).message
    for sentence in [
        "4 of 6 closed days have changed, from 2025-03-09 to 2025-03-12.",
        "2025-03-09: In its 3 rows, total (its sum from 64.5 to 1,064.5) changed.",
        "2025-03-10: It is gone, and had 3 rows.",
        "2025-03-11: It had 3 rows, and has 2.",
        "2025-03-12: Values of total were swapped between its 3 rows.",
    ]:
        assert sentence in message
    assert run(engine, table, past, settings={"until": "5d"}).passed


def test_columns_may_come_and_widen_but_not_go(postgres, monkeypatch):
    table, past = sales(postgres), Notes()

    def after(change, **options):
        postgres.execute(f"alter table {table} {change}")
        return run(postgres, table, past, **options)

    run(postgres, table, past)
    assert after("alter id type bigint, alter total type numeric(20, 6), alter shop type text").passed
    assert after("alter day type timestamp, add seen timestamptz default '2025-01-01 10:00Z'").passed
    assert after("""add tags jsonb default '{"a": 1}', add times timestamptz[] default '{2025-01-01Z}'""").passed
    with monkeypatch.context() as patch:  # Another server's version, and other settings
        row_hash = PostgresDialect.own_row_hash
        patch.setattr(PostgresDialect, "own_row_hash", lambda self, cells, seed: row_hash(self, cells, seed + 1))
        patch.setenv("PGOPTIONS", "-c timezone=Asia/Tokyo -c datestyle=german -c extra_float_digits=0")
        assert run(postgres, table, past).passed
    postgres.execute(f"""update {table} set tags = '{{"a": 2}}' where day = '2025-03-09' and id = 1""")
    assert list(run(postgres, table, past).sizes) == ["tags changed on 2025-03-09"]
    assert run(postgres, table, past, ignore_columns="tags").passed
    assert list(after("drop shop").sizes) == list(run(postgres, table, past).sizes) == ["column shop: dropped"]
    assert [run(postgres, table, past, accepted_until="2999-01-01").status, run(postgres, table, past).status] == [
        "Accepted",
        "Passed",
    ]


def test_a_swap_is_seen_on_the_night_that_a_column_is_added(engine):
    table, past = sales(engine), Notes()
    run(engine, table, past)
    engine.execute(f"alter table {table} add extra integer", f"update {table} set total = 33 - total where id < 3")
    assert "total changed on 2025-03-09" in run(engine, table, past).sizes


def test_days_begin_in_the_zone_and_a_where_on_them_is_not_applied(postgres):
    table, past = postgres.table("day timestamptz, n integer", ["'2025-03-09 23:00Z', 1", "'-infinity', 1"]), Notes()
    options = {"time_zone": "Asia/Tokyo", "where": f"n > 0 and day >= '{DAY}'"}
    run(postgres, table, past, **options)
    postgres.execute(f"update {table} set n = 5", f"insert into {table} values ('2025-03-01', 0)")
    assert run(postgres, table, past, **options).sizes == {"n changed on 2025-03-10": 4}


def test_what_is_masked_reaches_neither_the_message_nor_the_history(duckdb):
    table, past = sales(duckdb), Notes()
    run(duckdb, table, past)
    assert "64.5" in str(past.kept)
    duckdb.execute(f"update {table} set total = 7000 where day = '2025-03-09' and id = 1")
    result = run(duckdb, table, past, mask_columns="total, day")
    assert result.sizes == {"total changed on closed days": 1}
    for withheld in ("64.5", "7,053", "7053.", "03-09"):
        assert withheld not in json.dumps(result.to_json()) + str(past.kept)


def test_a_history_that_is_down_or_damaged_is_a_warning(duckdb):
    table, past = sales(duckdb), Notes()
    run(duckdb, table, past)
    past.kept[next(topic for topic in past.kept if topic[-1].isdigit())] = '{"1": 2}'
    assert [run(duckdb, table, past).status for _ in range(2)] == ["Warned", "Passed"]
    past.recall = lambda topics: None
    result = run(duckdb, table, past)
    assert result.status == "Warned" and "history is down" in result.message


@pytest.mark.parametrize(("severity", "bad"), [("error", "Failed"), ("warn", "Warned")])
def test_an_acceptance_covers_only_what_was_seen_and_pruning_forgets_nothing(
    sqlite, connect, cli, tmp_path, severity, bad
):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    table, suite, history = sales(sqlite), tmp_path / "past.cat.yaml", require_history()
    entry = f"Table: {table}, Data source: sqlite, Severity: {severity}"
    suite.write_text(f"Tables: [{{{entry}, Checks: [Unchanged: {{By: day}}]}}]")

    def night(*changes):
        sqlite.execute(*changes)
        cli("run", suite)
        (latest,) = history.tries(most=1)
        return history.results([latest.id])[latest.id]

    def accept(result):
        now, sizes = datetime.now(UTC), sizes_to_accept(result, 9)
        history.accept(
            result.test_id, Acceptance(str(now), result.test_id, date.max, 9, "ann", "Ok.", now, sizes=sizes)
        )

    assert night().status == "Warned"
    history.prune(datetime.now(UTC))
    assert night().passed and history.read(NOTES.select())
    accept(night(f"update {table} set shop = 'x' where day = '2025-03-09'"))
    second = night(f"update {table} set shop = 'x' where day = '2025-03-10'")
    assert [second.status, night().status] == [bad, bad] and second.awaits_acceptance
    accept(second)
    assert [night().status, night().status] == ["Accepted", "Passed"]
    assert night(f"update {table} set shop = 'y' where day = '2025-03-09'").status == bad
