"""Totals, patterns, column options, allowances and exports."""

import csv
from datetime import date, datetime
from decimal import Decimal

import pyarrow.parquet
import pytest

from tests.support.lists import check, marked

COUNT = {"key": "id", "log_number_of_errors": True}


def test_totals():
    first = [(at, "a", at) for at in range(1000)]
    second = [(at, "b" if at % 100 == 0 else "a", at + (at % 10 == 0) * at**2) for at in range(3, 1002)]
    result = check(first, second, names="id kind size", **COUNT)
    assert result.message.splitlines()[0] == "The sets do NOT match. 104 differences found."
    assert result.message.splitlines()[-9:] == [
        "The sample shows 3 of 104 differences.",
        "CAT scanned both sets completely - there are no other differences.",
        "Rows: 1000 in the first set, 999 in the second.",
        "Of these: 898 equal, 99 changed, 3 only in the first, 2 only in the second.",
        "Differences per column:",
        "  size: 99",
        "  kind: 9",
        "How the differences move each sum, from the first set to the second:",
        "  size: +33,836,998 (changed rows +32,835,000, only in the first -3, only in the second +1,002,001)",
    ]


def test_totals_without_a_key_survive_a_long_gap():
    rows = [(at, "a") for at in range(5000)]
    totals = check(rows, rows[:100] + rows[3000:], log_number_of_errors=True).totals
    assert (totals.equal, totals.only_in_first, totals.only_in_second, totals.exact) == (2100, 2900, 0, True)


@pytest.mark.parametrize("noise", [0, 0.001])
def test_a_tolerance_does_not_make_a_test_without_a_key_lose_step(noise):
    first = [(at, at * 10) for at in range(3000)]
    second = [(at, at * 10 + (5 if 100 <= at < 200 else noise)) for at in range(3000)]
    result = check(first, second, tolerance=0.01, allowed_differences=200)
    assert (result.verdict, result.differences) == ("Passed", 200)


def test_a_hash_that_reads_as_a_huge_number():
    first, second = [("1e9999999999", 1.0), ("12", 2.0)], [("12", 2.001), ("1e9999999999", 1.5)]
    assert check(first, second, tolerance=0.01, sort_data=True, log_number_of_errors=True).differences == 2


def test_what_lost_rows_share():
    first = [(1, "a", None), (2, None, None), (3, None, "b"), (4, None, None)]
    line = "NULL in every row that is only in the first: v."
    assert line in check(first, first[:1], names="id v w", **COUNT).message
    assert "NULL in every" not in check(first, [], names="id v w", **COUNT).message
    assert "NULL in every" not in check(first, first[:1], names="id v w", mask_columns="v", **COUNT).message


def test_a_column_that_is_null_everywhere_says_nothing_of_the_lost_rows():
    first = [(1, "a", None), (2, None, None), (3, None, None)]
    assert check(first, first[:1], names="id v w", **COUNT).totals.always_null == [["v"], []]


@pytest.mark.parametrize("options", [{}, {"log_number_of_errors": True}, {"maximum_errors_logged": 5}])
@pytest.mark.parametrize(
    ("value", "near", "far", "hint"), [(100.0, 99.5, 10.0, "within 1%"), ("ox", "OX", "elk", "Only letter case")]
)
def test_a_hint_is_true_of_every_difference_in_its_column(options, value, near, far, hint):
    first = [(1, value), (2, value)]
    assert hint in check(first, [(1, near), (2, near)], key="id", **options).message
    assert hint not in check(first, [(1, near), (2, far)], key="id", **options).message


def column_line(pairs):
    first, second = ([(at, pair[side]) for at, pair in enumerate(pairs)] for side in (0, 1))
    return next(line for line in check(first, second, **COUNT).message.splitlines() if line.startswith("  v: "))


PATTERNS = {
    "only letter case differs": [("Oak", "OAK"), ("élm", "Élm")],
    "only edge spaces differ": [("oak", "oak "), (" elm", "elm")],
    "NULL against empty text": [(None, ""), ("", None)],
    "second is 2 hours later": [
        (datetime(2031, 3, 4, 23), datetime(2031, 3, 5, 1)),
        (date(2031, 1, 1), "2031-01-01 02:00:00"),
    ],
    "second is 5 hours 30 minutes earlier": [(datetime(2031, 3, 4, 6), datetime(2031, 3, 4, 0, 30))] * 2,
    "second is 4 hours or 5 hours earlier, like a zone with daylight saving": [
        (datetime(2031, 1, 4, 12), datetime(2031, 1, 4, 7)),
        (datetime(2031, 7, 4, 12), datetime(2031, 7, 4, 8)),
    ],
    "second is 100 times the first": [(Decimal("1.25"), 125), (-3, -300)],
    "second is rounded to 2 decimal places": [(1.005, Decimal("1.01")), (2.3999, Decimal("2.4"))],
    "first is rounded to 0 decimal places": [(2, 1.5), (7, 7.2)],
    "second is cut at 5 characters": [("Magnolia", "Magno"), ("Sycamore", "Sycam")],
    "second went through a 32-bit float": [(Decimal("1234567.89"), 1234567.9), (16777217, 16777216)],
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_is_named_only_if_every_difference_fits(pattern):
    assert column_line(PATTERNS[pattern]) == f"  v: 2 ({pattern})"
    assert column_line([*PATTERNS[pattern] * 60, (17, 4)]) == "  v: 121"


def test_ignored_columns_are_left_out_before_pairing():
    names = {"names": "id loaded v", "second_names": "id v"}
    assert check([(1, "today", "a")], [(1, "a")], ignore_columns="LOADED", **names).verdict == "Passed"
    assert check([(1, "today", "a")], [(1, "b")], ignore_columns="loaded", **names).verdict == "Failed"
    assert check([(1, "a")], [(1, "a", "today")], second_names="id v loaded", ignore_columns=3).verdict == "Passed"


def test_columns_by_name():
    options = {"names": "id a b", "match_columns": "by name"}
    assert check([(1, 2, 3)], [(3, 1, 2)], second_names="B ID a", key="id", **options).verdict == "Passed"
    result = check([], [], second_names="id c a", **options)
    assert result.verdict == "Failed"
    assert result.message.splitlines()[1:3] == ["Only in the first set: b", "Only in the second set: c"]


@pytest.mark.parametrize("option", ["key", "ignore_columns", "mask_columns", "tolerance"])
def test_a_name_that_matches_no_column_is_an_error(option):
    result = check([], [], names="id price", **{option: {"prize": 1} if option == "tolerance" else "prize"})
    assert result.verdict == "Error"
    assert f"{option} 'prize' matches no column. Did you mean 'price'?" in result.message


@pytest.mark.parametrize("key", ["id", "v", None])
def test_masked_values_show_nowhere(key, tmp_path):
    path = tmp_path / "differences.csv"
    first, second = [(1, "MARKER"), (2, "MARKER"), (3, "MARKER")], [(1, "marker"), (2, "marker")]
    result = check(first, second, key=key, mask_columns="v", maximum_errors_logged=9, differences_path=str(path))
    assert result.verdict == "Failed"
    assert {row[-1] for row in marked(result)} == {"***"}
    everything = f"{result.to_json()} {path.read_text()}".lower()
    assert "marker" not in everything
    assert "letter case" not in everything


@pytest.mark.parametrize(
    ("allowed", "verdict"), [(3, "Passed"), (2, "Failed"), ("0.3%", "Passed"), ("0.29%", "Failed")]
)
def test_allowed_differences(allowed, verdict):
    rows = [(at, "a") for at in range(1000)]
    result = check(rows[3:], rows, key="id", allowed_differences=allowed)
    assert (result.verdict, result.differences) == (verdict, 3)
    assert marked(result) == [(2, "!", "0", "a")]


FIRST = [(1, "=1+1"), (2, None), (3, -5), (4, "same")]
SECOND = [(1, "@x"), (2, "NULL"), (4, "same"), (5, "a\nb")]


def test_differences_as_csv(tmp_path):
    path = tmp_path / "new folder" / "differences.csv"
    check(FIRST, SECOND, key="id", differences_path=str(path))
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["difference", "changed_columns", "first.id", "first.v", "second.id", "second.v"],
            ["changed", "v", "1", "'=1+1", "1", "'@x"],
            ["changed", "v", "2", "NULL", "2", "'NULL"],
            ["only in first", "", "3", "-5", "", ""],
            ["only in second", "", "", "", "5", "a\nb"],
        ]


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_differences_as_parquet(tmp_path, scheme):
    check(FIRST, SECOND, key="id", differences_path=f"{scheme}{tmp_path}/differences.parquet")
    (path,) = tmp_path.iterdir()
    table = pyarrow.parquet.read_table(path).to_pydict()
    assert table["first.v"] == ["=1+1", None, "-5", None]
    assert table["second.v"] == ["@x", "NULL", None, "a\nb"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_error_leaves_the_earlier_file_whole(tmp_path, suffix):
    def breaking():
        yield from ((at, "b") for at in range(500))
        raise ConnectionError("lost")

    path = tmp_path / f"differences.{suffix}"
    path.write_text("earlier")
    result = check([(at, "a") for at in range(999)], breaking(), key="id", ordered=True, differences_path=str(path))
    assert result.verdict == "Error"
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
