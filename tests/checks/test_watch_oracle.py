"""Watch's profiles against plain Python, and its verdicts with a history, and in a backtest, against those without."""

import math
import os
import random
import re
import string
from collections import Counter
from datetime import date, datetime, time, timedelta
from itertools import chain
from statistics import geometric_mean

import pytest

from cat_airflow.checks.anomalies import profiler, sampling
from cat_airflow.checks.anomalies.profiler import Profiler
from cat_airflow.checks.baseline.window import Window
from cat_airflow.loaders.compile import build_check
from cat_airflow.loaders.entries.table import read_table
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.run.table_checks import open_table, subject_of
from cat_airflow.runtime.session import Session
from cat_airflow.spec.run_date import RunDate
from tests.support.checks import check
from tests.support.days import TUESDAY, Notes, orders, saved

pytestmark = pytest.mark.slow
ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "1"))
WORDS = [None, "", " ", "ox", "Ox", "OX ", " 12", "é", "a-b", "x" * 70, "x" * 300]
AMOUNTS = [None, 0, 1, -2, 2.5, 100, 0.25]


def fill(engine, columns, rows):
    def literal(value):
        return "null" if value is None else str(value) if isinstance(value, int | float) else f"'{value}'"

    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    engine.execute(
        "drop table if exists watched", f"create table watched ({columns})", f"insert into watched values {values}"
    )


def profiles(engine, first, last):
    session, entry = Session(), {"table": "watched", "conn_id": engine.name, "checks": [{"watch": {"by": "at_"}}]}
    test = build_check(read_table(entry).checks[0], Surroundings(session))
    subject = subject_of(test, open_table(test, session), RunDate())
    return Profiler(subject, Window.of(subject, "at_", last), subject.sampler.usable).days(first, last)


def share(values, holds):
    return sum(map(bool, map(holds, values))) / len(values) if values else None


def by_plain_python(words, amounts):
    texts = [word[:200] for word in words if word is not None]
    worded, numbers = [text for text in texts if text.strip()], [each for each in amounts if each is not None]
    sizes = [abs(number) for number in numbers if number]
    return {
        ("word", "NULL"): share(words, lambda word: word is None),
        ("word", "EMPTY"): share(texts, lambda text: not text.strip()),
        ("word", "VARIETY"): len(set(texts)) or None,
        ("word", "PADDED"): share(worded, lambda text: text != text.strip()),
        ("word", "LETTERS"): share(worded, lambda text: set(text) & set(string.ascii_letters)),
        ("word", "UPPER_CASE"): share(worded, lambda text: set(text) & set(string.ascii_uppercase)),
        ("word", "PUNCTUATION"): share(worded, lambda text: set(text) & set(string.punctuation)),
        ("word", "NOT_ASCII"): share(worded, lambda text: not text.isascii()),
        ("word", "LENGTH"): geometric_mean(map(len, worded)) if worded else None,
        ("amount", "ZERO"): share(numbers, lambda number: number == 0),
        ("amount", "NEGATIVE"): share(numbers, lambda number: number < 0),
        ("amount", "WHOLE"): share(sizes, lambda size: size % 1 == 0),
        ("amount", "LEVEL"): geometric_mean(sizes) if sizes else None,
    }


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_each_engine_s_profiles_are_those_of_plain_python(engine, seed):
    chance, days = random.Random(seed), {}
    for day in (TUESDAY - timedelta(ago) for ago in range(12)):
        hours = [datetime.combine(day, time(hour)) for hour in (0, 11, 23)]
        days[day] = [tuple(map(chance.choice, (hours, WORDS, AMOUNTS))) for _ in range(chance.choice([1, 3, 60]))]
    moment = "datetime" if engine.name == "mysql" else "timestamp"
    fill(engine, f"at_ {moment}, word varchar(300), amount decimal(9, 2)", chain.from_iterable(days.values()))
    for day, profile in profiles(engine, min(days), TUESDAY).items():
        moments, words, amounts = zip(*days[day], strict=True)
        assert (profile.rows, profile.repeated) == (len(words), len(words) - len(set(days[day])))
        assert +Counter(dict(enumerate(profile.hours))) == Counter(moment.hour for moment in moments)
        for (column, metric), expected in by_plain_python(words, amounts).items():
            found = profile.columns[column].readings.get(metric, [None])[0]
            assert found == pytest.approx(expected), (day, column, metric)


def test_a_sample_is_even_and_counts_stay_exact(engine, monkeypatch):
    for module in (profiler, sampling):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 300)
    alike = [(TUESDAY, None, "same", 0)] * 900
    fill(
        engine,
        "at_ date, id integer, word varchar(9), amount integer",
        [*alike, *((TUESDAY, n, "abc"[n % 3], n % 2) for n in range(2100))],
    )
    (profile,) = profiles(engine, TUESDAY, TUESDAY).values()
    assert 290 <= profile.sampled <= 310 and math.isclose(profile.repeated / profile.sampled, 0.3, abs_tol=0.02)
    for value, expected in {"same": 0.3, "a": 0.233, "b": 0.233, "c": 0.233}.items():
        assert math.isclose(profile.columns["word"].values[value] / profile.sampled, expected, abs_tol=0.03)
    assert profile.columns["id"].readings["VARIETY"] == (2100, 2100)
    assert profile.columns["id"].readings["NULL"] == (pytest.approx(0.3), 3000)


#: What may happen to a table between two nights, up to a day or on it.
CHANGES = [
    "update watched set amount = amount * 100 where at_ <= '{}'",
    "update watched set amount = amount * 100 where at_ = '{}'",
    "update watched set word = 'new' where at_ <= '{}' and word = 'a'",
    "update watched set word = null where at_ = '{}'",
    "delete from watched where at_ <= '{}' and id % 2 = 0",
    "delete from watched where at_ <= '{}'",
    "insert into watched select * from watched where at_ = '{}'",
    "update watched set id = id where at_ = '{}'",
]


@pytest.mark.parametrize("seed", range(2 * ROUNDS))
def test_a_history_changes_no_verdict_and_no_word(engine, seed):
    chance, past, first = random.Random(f"{engine.name} {seed}"), Notes(), TUESDAY - timedelta(40)
    days = [first + timedelta(later) for later in range(41)]
    rows = [
        (day, n, chance.choice("abc"), chance.randrange(100, 200))
        for day in days
        for n in range(chance.randint(38, 42))
    ]
    fill(engine, "at_ date, id integer, word varchar(9), amount decimal(30, 2)", rows)
    for day in days[-6:]:
        results = [
            check([{"watch": {"by": "at_", "day": day}}], past=history, conn_id=engine.name, table="watched")[0]
            for history in (past, None)
        ]
        assert results[0].verdict != "Error" and results[0].summary == results[1].summary
        assert results[0].offences == results[1].offences
        past.kept.pop(f"{day} offended")  # The one way in which a history may matter has its own tests.
        engine.execute(chance.choice(CHANGES).format(chance.choice([day, chance.choice(days[:-6])])))
    assert bool(past.kept) == (engine.name != "sqlite")


def test_with_a_history_only_new_and_changed_days_are_measured(tmp_path, monkeypatch):
    past, by_day, measured = Notes(), orders(30, 30), []
    check([{"watch": {"by": "day", "day": TUESDAY - timedelta(1)}}], past=past, file=saved(by_day, tmp_path))
    by_day[TUESDAY - timedelta(20)][0]["amount"] += 0.01
    monkeypatch.setattr(profiler, "samples_of", lambda *given: measured.extend(given[2]) or sampling.samples_of(*given))
    check([{"watch": {"by": "day", "day": TUESDAY}}], past=past, file=saved(by_day, tmp_path))
    assert sorted(measured) == [TUESDAY - timedelta(20), TUESDAY]


def test_long_values_do_not_swell_the_history(tmp_path):
    past, by_day = Notes(), orders(25, 10)
    by_day = {day: [{**row, "partner": row["partner"] * 50_000} for row in rows] for day, rows in by_day.items()}
    check([{"watch": {"by": "day", "day": TUESDAY}}], past=past, file=saved(by_day, tmp_path))
    assert len(past.kept) > 20 and max(map(len, past.kept.values())) < 5000


BY_DAYS = {
    "watch": lambda day: {"watch": {"by": "day", "day": day}},
    "volume": lambda day: {"volume": {"by": "day", "day": day}},
    "usual": lambda day: {"measure": {"of": "count(*)", "usual": {"by": "day", "day": day}}},
}


@pytest.mark.parametrize("kind", BY_DAYS)
def test_with_a_history_a_fault_that_lasts_offends_until_it_is_mended_or_accepted(tmp_path, kind):
    clean, past = orders(60, 300, growth=1), Notes()
    days = list(clean)[-24:]
    path = saved(clean | {day: clean[day][::4] for day in days}, tmp_path)

    def passes(day, history=past):
        return check([BY_DAYS[kind](day)], past=history, file=path)[0].passed

    past.keep({f"{day} offended": True for day in days[1:-2]})
    assert not passes(days[0]) and past.kept[f"{days[0]} offended"] == "true"
    assert passes(days[-2], None) and not passes(days[-2])
    past.accepted = {days[-2]}
    assert passes(days[-1])
    past.accepted, path = set(), saved(clean, tmp_path)
    assert passes(days[-1])


def test_a_fault_that_outlasts_the_whole_baseline_still_offends(tmp_path):
    past, by_day = Notes(), orders(75, 10)
    past.keep({f"{day} offended": True for day in by_day})
    for kind in BY_DAYS.values():
        (result,) = check([kind(TUESDAY)], past=past, file=saved(by_day, tmp_path))
        assert result.verdict == "Failed" and "none was accepted" in result.summary and result.day == TUESDAY


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_backtest_alarms_on_the_days_that_a_run_of_each_would(tmp_path, suite, cli, seed):
    chance, by_day = random.Random(seed), orders(34, 200, seed=seed)
    days = list(by_day)[-16:]
    for day, kept in zip(chance.sample(days[3:-1], 3), (slice(0), slice(None, None, 4), slice(1)), strict=True):
        by_day[day] = by_day[day][kept]
    path = saved(by_day, tmp_path)
    checks = "[Watch: {By: day}, Volume: {By: day}, Measure: {Of: count(*), Usual: {By: day}}, Not null: id]"
    status, printed = cli("backtest", suite(f"Tables: [{{File: {path}, Checks: {checks}}}]"), "--days", 16)
    blocks = printed.strip().split("\n\n")
    assert status == 0 and len(blocks) == 3, printed
    for block, kind in zip(blocks, BY_DAYS.values(), strict=True):
        results = check([{**kind(day), "test_case": str(day)} for day in days], file=path)
        alarms = [result.day for result in results if not result.passed and result.day]
        assert list(map(date.fromisoformat, re.findall(r"(?m)^    (\S+) ", block))) == alarms and len(alarms) >= 2
        assert f"From {days[0]} to {TUESDAY}: it would have alarmed on {len(alarms)} of" in block
    assert "it sees a loss of more than" in blocks[0] and "change of level in" in blocks[0]


def test_a_backtest_that_cannot_run_says_why(tmp_path, suite, cli):
    path = suite(f"Tables: [{{File: {saved(orders(3, 3), tmp_path)}, Checks: [Watch: {{By: dya}}]}}]")
    status, printed = cli("backtest", path, "--until", "2025-03-01")
    assert status == 1 and "There is no column 'dya'" in printed
