"""How the differences move the sums. test_differential.py has the oracle for every engine and strategy."""

import os
import random
import struct
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest

from cat_airflow import run_test
from cat_airflow.spec.result import Result
from tests.support.lists import check
from tests.support.running import in_ranges

COUNT = {"key": "id", "log_number_of_errors": True}
HEADING = "How the differences move each sum, from the first set to the second:"
ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", 6))


def told(result):
    lines = result.message.partition(HEADING)[2].splitlines()
    return [line.strip() for line in lines if line.startswith("  ")]


def any_double(chance):
    bits = struct.unpack("d", struct.pack("Q", chance.getrandbits(64) & ~(1 << 52)))[0]
    near = chance.uniform(-1, 1) * 10 ** chance.randint(-17, 27)
    return chance.choice([bits, near, round(near, chance.randint(0, 6)), chance.randint(0, 10**6) / 100, -0.0])


NUMBERS = {
    pa.float64(): any_double,
    pa.int64(): lambda chance: chance.choice([2**63 - 1, 2**63 - 1, -(2**63), 7]),
    pa.uint64(): lambda chance: chance.choice([2**64 - 1, 3]),
    pa.decimal128(38, 2): lambda chance: Decimal(f"{chance.choice(['9' * 35, '-12', '0'])}.99"),
}


@pytest.mark.parametrize("kind", NUMBERS, ids=str)
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_no_digit_is_lost(kind, seed):
    chance = random.Random(seed)
    columns = [[None if chance.random() < 0.1 else NUMBERS[kind](chance) for _ in range(size)] for size in (600, 900)]
    first, second = (pa.table({"id": range(len(each)), "amount": pa.array(each, kind)}) for each in columns)
    result = run_test(expectation="sets match", first_data=first, second_data=second, **COUNT)
    before, after = (sum(Fraction(str(value or 0)) for value in each) for each in columns)
    (stored,) = Result.from_json(result.to_json()).totals.sums
    assert Fraction(stored.net) == after - before


def test_without_a_key_only_what_moved_is_told():
    first, second = [(1, Decimal("9.50"), 3), (2, Decimal("1.00"), 4)], [(1, Decimal("7.00"), 3), (2, Decimal(1), 4)]
    for options in ({}, {"sort_data": True}):
        assert told(check(first, second, names="id total items", log_number_of_errors=True, **options)) == [
            "total: -2.50"
        ]


def test_values_that_change_places_move_nothing():
    assert told(check([(1, 5), (2, 6)], [(1, 6), (2, 5)], names="id total", **COUNT)) == ["total: 0"]


def test_a_sum_of_floats_is_shown_in_short():
    result = check([(1, 0.1), (2, 1e-30)], [(1, 1234.5)], names="id total", **COUNT)
    assert told(result) == ["total: about +1,234.4 (changed rows +1,234.4, only in the first -1e-30)"]


@pytest.mark.parametrize(("value", "shown"), [("420.00000000", "420.00"), ("0.10500", "0.105"), ("1000", "1,000")])
def test_idle_zeros_are_not_shown(value, shown):
    assert told(check([], [(1, Decimal(value))], names="id total", **COUNT)) == [f"total: +{shown}"]


@pytest.mark.parametrize("value", ["1e999999999", "1e-999999999", "Infinity", "NaN"])
@pytest.mark.parametrize("key", ["id", None])
def test_a_number_without_bounds_leaves_its_column_without_a_sum(value, key):
    rows = [(1, Decimal(value), 2), (2, Decimal(1), 3)]
    assert told(check([], rows, names="id odd total", maximum_errors_logged=1, **COUNT | {"key": key})) == ["total: +5"]


def test_keys_flags_and_masked_columns_have_no_sum():
    rows = [(1, 7, True, 31337, 5)]
    result = check(rows, [], names="id customerId paid salary total", mask_columns="salary", **COUNT)
    assert told(result) == ["total: -5"]
    assert "31337" not in result.model_dump_json()


def test_no_sum_is_kept_where_no_data_is_shown():
    result = check([(1, 31337)], [(1, 0)], names="id total", maximum_errors_logged=0, **COUNT)
    assert (result.totals.sums, told(result)) == ([], [])


def test_what_is_no_difference_moves_nothing(tmp_path):
    (tmp_path / "known.csv").write_text("id\n3\n")
    first, second = [(1, 10, 1), (2, 20, 1), (3, 30, 1)], [(1, 11, 9), (2, 25, 1), (3, 90, 1), (4, 700, 1)]
    options = {"tolerance": 1, "known_rows": str(tmp_path / "known.csv"), "expectation": "second contains first"}
    assert told(check(first, second, names="id total items", **options, **COUNT)) == ["total: +5", "items: +8"]


def test_a_range_with_nan_leaves_the_column_without_a_sum(postgres):
    table = postgres.table("id int, ratio float8, total int", [f"{at}, 1, 1" for at in range(99)] + ["99, 'NaN', 1"])
    queries = {"first_query": f"select * from {table}", "second_query": f"select id, 2::float8, 3 from {table}"}
    ranges, result = in_ranges(3, expectation="sets match", conn_id="postgres", **queries, **COUNT)
    assert (len(ranges), told(result)) == (3, ["total: +200"])
