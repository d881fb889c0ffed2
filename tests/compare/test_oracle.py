"""The comparator against brute force, on seeded random sets. The oracles share no code with the product."""

import random
from collections import Counter
from fractions import Fraction

import pytest

from cat_airflow.compare.rows import spill
from tests.support.lists import check, marked

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
CASES_PER_SEED = 150
BUDGETS = [pytest.param(spill.BUDGET, id="in memory"), pytest.param(3000, id="spilled", marks=pytest.mark.slow)]
NEEDS_PARTNER = {"sets match": (1, 2), "contains": (2,), "second contains first": (1,)}


def random_sets(chance, keys, values, most=25):
    def row():
        return chance.choice(keys), chance.choice(values), chance.choice(values)

    first = [row() for _ in range(chance.randint(0, most))]
    second = list(first)
    for _ in range(chance.choice([0, 0, 1, 1, 2, 5, 12])):
        rows = chance.choice([first, second])
        at = chance.randint(0, len(rows))
        changed = [(key, value, chance.choice(values)) for key, value, _ in rows[at : at + 1]]
        rows[at : at + 1] = chance.choice([[], changed, [row(), *rows[at : at + 1]]])
    return first, second


def random_sizes(chance):
    return [[chance.randint(1, chance.choice([1, 4, 40])) for _ in range(5)] for _ in range(2)]


def arrange(chance, sets):
    """Sorts the sets, shuffles them or leaves them. Returns whether their queries promise an order."""
    how = chance.choice(["as they are", "shuffled", "sorted", "falsely promised"])
    for rows, nulls_last in zip(sets, (True, False), strict=True):
        if how != "as they are":
            chance.shuffle(rows)
        if how == "sorted":
            rows.sort(key=lambda row: ((row[0] is None) == nulls_last, row[0] or 0))
    return how in ("sorted", "falsely promised")


def cells(row):
    return tuple("NULL" if value is None else str(value) for value in row)


def window_oracle(first, second, limit):
    """The reported rows, the number of differences, and whether every row was compared."""
    report, count, sure = [], 0, True
    while count < max(limit, 1) and (first or second):
        if first and second and first[0] == second[0]:
            first, second = first[1:], second[1:]
            continue
        if first and second and limit <= 1:
            report += [(1, "<", *cells(first[0])), (2, ">", *cells(second[0]))]
            count, first, second = count + 1, first[1:], second[1:]
            continue
        matches = [
            (i + j, i, j)
            for i, one in enumerate(first[: limit + 1])
            for j, other in enumerate(second[: limit + 1])
            if one == other
        ]
        if matches:
            _, i, j = min(matches)
            marks = "!!"
        elif first and second:
            i = j = limit
            marks = ["!" if len(other) <= limit + 1 else "?" for other in (second, first)]
        else:
            i = j = 1
            marks = "!!"
        step = [(1, marks[0], *cells(row)) for row in first[:i]] + [(2, marks[1], *cells(row)) for row in second[:j]]
        report, count, sure = report + step, count + len(step), sure and "?" not in [row[1] for row in step]
        first, second = first[i + bool(matches) :], second[j + bool(matches) :]
    return report if limit else [], count, sure and not (first or second)


@pytest.mark.parametrize("seed", SEEDS)
def test_without_a_key(seed):
    chance = random.Random(seed)
    for _ in range(CASES_PER_SEED):
        first, second = random_sets(chance, range(chance.choice([2, 50])), [None, 1, "a"])
        limit = chance.choice([0, 1, 2, 3, 5, 50])
        result = check(first, second, names="id v w", sizes=random_sizes(chance), maximum_errors_logged=limit)
        assert result.verdict == ("Passed" if first == second else "Failed")
        assert (marked(result), result.differences, result.complete) == window_oracle(first, second, limit)


@pytest.mark.slow
@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("seed", SEEDS)
def test_in_any_order(seed, budget, monkeypatch):
    monkeypatch.setattr(spill, "BUDGET", budget)
    chance = random.Random(seed)
    for _ in range(CASES_PER_SEED):
        sets = random_sets(chance, [None, *range(chance.choice([4, 1000]))], [None, 1, "a"])
        expectation, limit = chance.choice(list(NEEDS_PARTNER)), chance.choice([1, 2, 5, 50])
        how = chance.choice([{"key": "id"}, {"sort_data": True}, {"key": "id", "sort_data": True}])
        options = {"expectation": expectation, "maximum_errors_logged": limit, **how}
        options |= {"log_number_of_errors": chance.random() < 0.3, "ordered": arrange(chance, sets)}
        result = check(*sets, names="id v w", sizes=random_sizes(chance), **options)

        first, second = map(Counter, sets)
        left = {1: first - second, 2: second - first}
        keys = {side: Counter(row[0] for row in rows.elements()) for side, rows in left.items()}
        changed = (keys[1] & keys[2]).total() if "key" in how else 0
        total = changed + sum(left[side].total() - changed for side in NEEDS_PARTNER[expectation])

        case = f"{sets}\n{options}\n{result.message}"
        assert result.verdict == ("Failed" if total else "Passed"), case
        assert result.differences == (total if options["log_number_of_errors"] else min(total, limit)), case
        assert result.complete or total >= limit, case
        assert not result.complete or result.differences == total, case
        for side, rows in left.items():
            reported = Counter(row[2:] for row in marked(result) if row[0] == side)
            assert reported <= Counter(map(cells, rows.elements())), case
        if "key" in how:  # A row is not missing while the other set has a row of that key to spare.
            for side, mark, key, *_ in marked(result):
                spare = {cells([each])[0] for each in keys[side] - keys[3 - side]}
                assert mark != "!" or key in spare, case
        if result.totals:
            totals = result.totals
            assert (totals.equal, totals.changed) == ((first & second).total(), changed), case
            assert [totals.only_in_first, totals.only_in_second] == [rows.total() - changed for rows in left.values()]


def near(one, other, tolerance):
    """Text meets a number as a number, and other text as text."""
    if one is None or other is None:
        return one is other
    if isinstance(one, str) and isinstance(other, str):
        return one.lower() == other.lower()
    try:
        return abs(Fraction(one) - Fraction(other)) <= tolerance
    except ValueError:
        return False


def largest_matching(first, second, same):
    partners = {}

    def place(at, tried):
        for there, other in enumerate(second):
            if there not in tried and same(first[at], other):
                tried.add(there)
                if there not in partners or place(partners[there], tried):
                    partners[there] = at
                    return True
        return False

    return sum(place(at, set()) for at in range(len(first)))


@pytest.mark.slow
@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("seed", SEEDS)
def test_when_equality_does_not_chain(seed, budget, monkeypatch):
    """10 is near 11 and 11 near 12. The text 1 and the text 1.0 differ, and both equal the number 1."""
    monkeypatch.setattr(spill, "BUDGET", budget)
    chance = random.Random(seed)
    for _ in range(CASES_PER_SEED):
        values = chance.choice([[1, 2, 3, 4, None], [1, "1", "1.0", "a", "A"], [1, 2, "2", "3.0", 4]])
        sets = random_sets(chance, range(chance.choice([1, 3, 100])), values, most=8)
        tolerance, expectation = chance.choice([0, 1]), chance.choice(list(NEEDS_PARTNER))
        options = chance.choice([{"key": "id"}, {"sort_data": True}]) | {"expectation": expectation}
        options |= {"tolerance": {"v": tolerance, "w": tolerance}, "ordered": arrange(chance, sets)}
        result = check(*sets, names="id v w", sizes=random_sizes(chance), ignore_case=True, **options)

        def same(one, other, tolerance=tolerance):
            return one[0] == other[0] and all(near(one[at], other[at], tolerance) for at in (1, 2))

        matched = largest_matching(*sets, same)
        passes = all(len(sets[side - 1]) == matched for side in NEEDS_PARTNER[expectation])
        assert result.verdict == ("Passed" if passes else "Failed"), f"{sets}\n{options}\n{result.message}"


@pytest.mark.slow
@pytest.mark.parametrize("how", [{"key": "id"}, {"sort_data": True}])
@pytest.mark.parametrize("seed", SEEDS)
def test_swapping_shuffling_and_spilling_change_nothing(seed, how, monkeypatch):
    chance = random.Random(seed)
    options = {"names": "id v w", "maximum_errors_logged": 50, "log_number_of_errors": True, **how}
    first, second = random_sets(chance, range(2000), [None, 1, 2.5, "a", "b"], most=3000)
    plain = check(first, second, **options)
    swapped = check(second, first, **options)
    assert (swapped.verdict, swapped.differences) == (plain.verdict, plain.differences)

    chance.shuffle(second)
    shuffled = check(first, second, **options)
    monkeypatch.setattr(spill, "BUDGET", 3000)
    spilled = check(first, second, **options)
    for result in (shuffled, spilled):
        assert (result.verdict, result.differences) == (plain.verdict, plain.differences)
        assert Counter((row[0], *row[2:]) for row in marked(result)) == Counter(
            (row[0], *row[2:]) for row in marked(plain)
        )
