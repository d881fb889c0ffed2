"""What the differences share is told when it is planted, and only then."""

import random
from datetime import date, datetime, timedelta

import pytest

from tests.support.lists import check, marked

NAMES = "id origin day carrier delay"


def flights(seed=0, count=3000):
    chance = random.Random(seed)
    origins = [*["EWR"] * 36, *["JFK"] * 35, *["LGA"] * 29]
    return [
        (
            2 * at,
            origins[at * 37 % 100],
            datetime(2031, 1, 1) + timedelta(minutes=chance.randrange(200_000)),
            f"C{chance.randrange(16)}",
            chance.choice([None, *range(30)]),
        )
        for at in range(count)
    ]


def where(first, second, **options):
    options = {"key": "id", "log_number_of_errors": True, "ordered": True, **options}
    return check(first, second, names=NAMES, sizes=([700], [900]), **options).totals.where


@pytest.mark.parametrize("how", [{}, {"ordered": False}, {"key": None}, {"key": None, "sort_data": True}], ids=str)
def test_one_value(how):
    rows = flights()
    kept = [row for row in rows if row[1] != "LGA" or row[0] % 3]
    assert where(rows, kept, **how) == [
        "All 290 rows that are only in the first set have origin = 'LGA', as do 29% of all its rows."
    ]


def test_a_few_values_of_changed_rows():
    rows = flights()
    changed = [(*row[:4], -1) if row[3] in ("C1", "C7") else row for row in rows]
    (line,) = where(rows, changed)
    count = sum(row[3] in ("C1", "C7") for row in rows)
    assert line.replace("'C7' or 'C1'", "'C1' or 'C7'") == (
        f"All {count} changed rows have carrier = 'C1' or 'C7', and no other row of the first set does."
    )


def test_a_range_of_dates():
    rows = flights()
    kept = [row for row in rows if not date(2031, 2, 3) <= row[2].date() <= date(2031, 2, 5)]
    assert where(kept, rows) == [
        f"All {len(rows) - len(kept)} rows that are only in the second set have day from 2031-02-03 to 2031-02-05, "
        "and no other row of it does."
    ]


@pytest.mark.parametrize(
    ("lost", "condition"),
    [
        (slice(2900, 3000), "above 5798, the highest in the second set: from 5800 to 5998"),
        (slice(100, 3000), "above 198, the highest in the second set: from 200 to 5998"),
        (slice(0, 40), "below 80, the lowest in the second set: from 0 to 78"),
        (slice(1000, 1010), "from 2000 to 2018"),
    ],
)
def test_a_run_of_keys(lost, condition):
    rows, kept = flights(), flights()
    del kept[lost]
    (line,) = where(rows, kept)
    assert line.endswith(f"only in the first set have id {condition}, and no other row of it does.")


@pytest.mark.parametrize("seed", range(40))
def test_differences_at_random_share_nothing(seed):
    chance, rows = random.Random(seed), flights(seed, 1000)
    rate = chance.choice([0.003, 0.01, 0.1, 0.6, 1])
    first, second = ([row for row in rows if chance.random() > rate / 2] for _ in range(2))
    second = [(*row[:4], -1) if chance.random() < rate else row for row in second]
    # An extra row may well carry the planted -1, which is no accident.
    assert [line for line in where(first, second) if "delay = -1" not in line] == []


def test_masks_and_limit_0_keep_it_quiet():
    rows = flights()
    kept = [row for row in rows if row[1] != "LGA"]
    assert where(rows, kept) != []
    assert where(rows, kept, mask_columns="origin") == where(rows, kept, maximum_errors_logged=0) == []


@pytest.mark.parametrize("limit", [1, 5])
def test_with_totals_the_sample_shows_each_kind(limit):
    first = [(at, "a") for at in range(300)]
    second = [*first[282:290], (290, "b"), *first[291:], (999, "a")]
    result = check(first, second, key="id", log_number_of_errors=True, maximum_errors_logged=limit)
    lost = [(1, "!", str(at), "a") for at in range(max(1, limit - 2))]
    assert marked(result) == [*lost, (1, "<", "290", "a"), (2, ">", "290", "b"), (2, "!", "999", "a")]
