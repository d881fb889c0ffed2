"""Each kind of check as part of a publish: what it sees, what it rejects and what it shows."""

from collections import Counter
from datetime import date, timedelta

import pytest

from tests.support.publishing import new_name, publish, published, refused, rows_of, told

pytestmark = pytest.mark.slow
COLUMNS = "id int, shop int, total int, word varchar(20)"
GOOD, BAD = ["1, 1, 10, 'ab'", "2, 1, 20, 'cd'"], "3, 9, 33, 'hush-hush'"


def checks_of_rows(shops, table):
    return [
        {"accepted_values": {"word": ["ab", "cd"]}},
        {"forbidden_values": {"word": ["hush-hush"]}},
        {"between": {"total": [0, 30]}},
        {"multiple_of": {"total": 10}},
        {"pattern": {"word": "[a-d]+"}},
        {"length": {"word": 2}},
        {"holds": f"{table}.total < 30 -- at most"},
        {"references": {"columns": "shop", "table": shops, "to": "id"}},
    ]


def test_each_check_of_rows_fails_or_rejects(engine):
    table, staged, shops = engine.table(COLUMNS, []), engine.table(COLUMNS, [*GOOD, BAD]), engine.table("id int", ["1"])
    checks, rejects = checks_of_rows(shops, table), new_name()
    results = publish(engine, staged, table, checks)
    assert [each.verdict for each in results] == ["Failed"] * 9, told(results)
    assert all("hush-hush" in each.message for each in results[1:]) and "cat_scratch" not in told(results), told(
        results
    )
    for changes in [(2, 0, 0), (0, 0, 0)]:
        assert published(engine, staged, table, checks, rejects_table=rejects, allowed_rejects=1) == changes
        ((number, broken),) = engine.execute(f"select id, broken_checks from {rejects}")
        assert number == 3 and all(each.name in broken for each in results[1:])


@pytest.mark.parametrize("parent", ["text", "elsewhere"])
def test_a_reference_that_is_compared_outside_of_the_database(engine, sqlite, parent):
    home = sqlite if parent == "elsewhere" else engine
    shops = home.table("id varchar(3)" if parent == "text" else "id int", ["'1'"])
    table, staged = engine.table(COLUMNS, []), engine.table(COLUMNS, [*GOOD, BAD])
    check = {"references": {"columns": "shop", "table": shops, "to": "id", "conn_id": home.name}}
    assert "1 value is missing" in refused(engine, staged, table, [check])
    results = publish(engine, staged, table, [check], rejects_table=new_name(), allowed_rejects=1)
    assert results[0].verdict != "Error", told(results)
    assert set(rows_of(engine, table, "id")) == (set() if results[0].blocks else {(1,), (2,)})


def test_checks_of_the_whole_see_the_table_as_it_would_be(engine):
    table, staged = engine.table(COLUMNS, ["5, 5, 50, 'ef'", "6, 1, 1, 'old'"]), engine.table(COLUMNS, GOOD)
    options = {"where": "shop = 1", "key": "id"}
    pairs = [
        ({"measure": {"of": "sum(total)", "equals": 80}}, {"measure": {"of": "sum(total)", "equals": 51}}),
        (
            {"no_rows": f"select * from {table} where id = 6"},
            {"no_rows": f"select * from {table} a join {table} b on a.id + 1 = b.id where a.id = 1"},
        ),
        (
            {"references": {"columns": "shop", "table": table, "to": "id"}},
            {"references": {"columns": "total", "table": table, "to": "id"}},
        ),
        ({"count": {"breaking": {"unique": "shop"}, "is": "< 3"}}, {"no_gaps": "id"}),
    ]
    passing, failing = map(list, zip(*pairs, strict=True))
    results = publish(engine, staged, table, failing, **options)
    assert [each.verdict for each in results] == ["Failed"] * 5, told(results)
    assert "up to 0" in refused(engine, staged, table, [{"changes": {"removed": 0}}], **options)
    assert published(engine, staged, table, [*passing, {"changes": {"added": 2}}], **options) == (2, 0, 1)


def test_checks_by_day(engine):
    days = [date.today() - timedelta(back) for back in range(2, 32)]
    table = engine.table("day date, n int", [f"'{day}', {n}" for day in days[1:] for n in range(20)])
    today = {"by": "day", "day": days[0]}
    checks, where = [{"volume": today}, {"watch": today}, {"fresh": {"day": "4d"}}], f"day = '{days[0]}'"
    results = publish(engine, engine.table("day date, n int", [f"'{days[0]}', 1"]), table, checks, where=where)
    assert (
        results[1].verdict == "Failed"
        and results[2].verdict != "Passed"
        and "Error" not in [each.verdict for each in results]
    ), told(results)
    staged = engine.table("day date, n int", [f"'{days[0]}', {n}" for n in range(20)])
    assert published(engine, staged, table, checks, where=where) == (20, 0, 0)


@pytest.mark.parametrize("privacy", [{"mask_columns": ["word"]}, {"maximum_errors_logged": 0}])
def test_masks_hold_in_every_message(engine, privacy):
    cases = [
        ("word int", ["'hush-hush'", "'007'"], {}),
        ("word varchar(20)", ["'hush-hush'"], {"where": "word = 'ab'"}),
        ("word varchar(20)", ["'hush-hush'"] * 2, {"mode": "merge", "key": "word"}),
        ("word varchar(20) unique", ["'hush-hush'"] * 2, {}),
        ("word varchar(20) check (length(word) < 5)", ["'hush-hush'"], {}),
        ("word varchar(20)", ["'hush-hush'"] * 2, {"checks": [{"unique": "word"}, {"length": {"word": 2}}]}),
        ("word varchar(20)", ["'hush-hush'"], {"where": "cast(word as decimal) > 0"}),
    ]
    for column, rows, options in cases:
        results = publish(
            engine, engine.table("word varchar(20)", rows), engine.table(column, []), **options, **privacy
        )
        assert results[0].blocks and "hush" not in repr([each.to_json() for each in results]), told(results)


def test_a_check_that_breaks_leaves_the_others_their_verdicts(postgres):
    table, staged = postgres.table(COLUMNS, []), postgres.table(COLUMNS, GOOD)
    results = publish(postgres, staged, table, [{"holds": "word::int > 0"}, {"between": {"total": [0, 10]}}])
    assert [each.verdict for each in results] == ["Failed", "Error", "Failed"], told(results)
    assert "invalid input" in results[1].message and not rows_of(postgres, table)


def test_floats_and_bits_are_shown_and_rejected(any_mysql):
    columns, rejects = "id int, x float, flags bit(3), doc json", new_name()
    table, staged = any_mysql.table(columns, []), any_mysql.table(columns, ["1, 0.1, 5, '[1]'", "2, 9.5, 1, '[2]'"])
    checks = [{"between": {"x": [0, 1]}}, {"unique": "x"}]
    assert "9.5" in refused(any_mysql, staged, table, checks)
    for _ in range(2):
        published(any_mysql, staged, table, checks, rejects_table=rejects, allowed_rejects=1)
    assert rows_of(any_mysql, rejects, "id, x, flags + 0, doc") == Counter([(2, 9.5, 1, "[2]")])
