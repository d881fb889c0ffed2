from datetime import date, datetime
from decimal import Decimal
from textwrap import dedent

import pytest
from wcwidth import wcswidth

from cat_airflow.message.table import fitted
from tests.support.lists import check, marked

COMPLETE = "CAT scanned both sets completely - there are no other differences."
INCOMPLETE = (
    "The scan was not complete. There may be also other errors. Raise MaximumErrorsLogged setting if necessary."
)
TREES = [(1, "oak", 31), (2, "elm", 18), (3, "yew", 9), (4, "ash", 22), (5, "fir", 40)]
NAMES = {"names": "id tree height", "second_names": "no name metres"}


def numbered(count, value="x"):
    return [(at, value) for at in range(count)]


def test_the_first_difference():
    result = check(TREES, [TREES[0], (2, "elm", 81), *TREES[2:]], **NAMES)
    assert result.message == dedent(f"""\
        The sets do NOT match. 1 difference found.
        ┌────┬────┬───┬─────┬───────┐
        │(1) │(2) │id │tree │height │
        ╞════╪════╪═══╪═════╪═══════╡
        │ <  │    │2  │elm  │! 18   │
        │    │ >  │2  │elm  │! 81   │
        ╞════╪════╪═══╪═════╪═══════╡
        │(1) │(2) │no │name │metres │
        └────┴────┴───┴─────┴───────┘
        {INCOMPLETE}""")


def test_without_a_key_a_changed_row_is_two_missing_ones():
    result = check(TREES, [TREES[0], (2, "elm", 81), TREES[2], TREES[4]], maximum_errors_logged=10, **NAMES)
    assert result.message == dedent(f"""\
        The sets do NOT match. 3 differences found.
        ┌────┬────┬───┬─────┬───────┐
        │(1) │(2) │id │tree │height │
        ╞════╪════╪═══╪═════╪═══════╡
        │ !  │    │2  │elm  │18     │
        │    │ !  │2  │elm  │81     │
        │ !  │    │4  │ash  │22     │
        ╞════╪════╪═══╪═════╪═══════╡
        │(1) │(2) │no │name │metres │
        └────┴────┴───┴─────┴───────┘
        {COMPLETE}
        Hint: Set a Key to pair the rows. A changed row then counts once, and its differing values are marked.""")


def test_with_a_key_only_the_key_and_the_differing_columns_show():
    second = [(1, "oak", 31), (2, "elm", 81), (3, "yew", 9), (5, "fir", 40)]
    result = check(TREES, second, key="NAME", maximum_errors_logged=10, **NAMES)
    assert result.message == dedent(f"""\
        The sets do NOT match. 2 differences found.
        ┌────┬────┬───────┬───────┐
        │(1) │(2) │(tree) │height │
        ╞════╪════╪═══════╪═══════╡
        │ !  │    │ash    │22     │
        │ <  │    │elm    │! 18   │
        │    │ >  │elm    │! 81   │
        ╞════╪════╪═══════╪═══════╡
        │(1) │(2) │(name) │metres │
        └────┴────┴───────┴───────┘
        {COMPLETE}""")


def test_rows_with_no_match_in_the_window_are_unsure():
    result = check(numbered(9, "a"), numbered(9, "b"), maximum_errors_logged=2)
    assert marked(result) == [(1, "?", "0", "a"), (1, "?", "1", "a"), (2, "?", "0", "b"), (2, "?", "1", "b")]
    assert INCOMPLETE in result.message


def test_a_difference_in_the_last_row_is_a_complete_scan():
    assert check(TREES, [*TREES[:4], (5, "fir", 4)], **NAMES).message.endswith(COMPLETE)


@pytest.mark.parametrize("how", [{}, {"key": "id"}, {"sort_data": True}, {"expectation": "contains"}])
def test_limit_0_shows_no_data(how):
    rows = [("MARKER", "MARKER"), ("MARKER", "MARKER"), (None, "x")]
    result = check(rows, [("MARKER", "marker")], maximum_errors_logged=0, log_number_of_errors=True, **how)
    assert "MaximumErrorsLogged is set to 0. Data related to the found problem" in result.message
    assert "marker" not in str(result.to_json()).lower()


def test_a_limit_above_50_is_50(caplog):
    result = check(numbered(80, "a"), numbered(80, "b"), key="id", maximum_errors_logged=70)
    assert result.summary == "The sets do NOT match. 50 differences found."
    assert "MaximumErrorsLogged is 70" in caplog.text


def test_set_is_empty():
    result = check(TREES, names="id tree height", expectation="set is empty", maximum_errors_logged=2)
    assert result.message == dedent(f"""\
        No row was expected, but at least 2 rows exist.
        ┌───┬─────┬───────┐
        │id │tree │height │
        ╞═══╪═════╪═══════╡
        │1  │oak  │31     │
        │2  │elm  │18     │
        └───┴─────┴───────┘
        {INCOMPLETE}""")


@pytest.mark.parametrize(
    ("rows", "options", "verdict", "summary"),
    [
        (0, {}, "Passed", "The set is empty."),
        (1, {}, "Failed", "No row was expected, but exactly 1 row exists."),
        (2, {}, "Failed", "No row was expected, but at least 1 row exists."),
        (3, {"maximum_errors_logged": 5}, "Failed", "No row was expected, but exactly 3 rows exist."),
        (700, {"log_number_of_errors": True}, "Failed", "No row was expected, but exactly 700 rows exist."),
        (3, {"allowed_differences": 3}, "Passed", "The set is close enough to empty: exactly 3 rows exist."),
        (4, {"allowed_differences": 3}, "Failed", "No row was expected, but exactly 4 rows exist. Up to 3 allowed."),
    ],
)
def test_how_many_rows_exist(rows, options, verdict, summary):
    result = check(numbered(rows), expectation="set is empty", **options)
    assert result.verdict == verdict
    assert result.summary.startswith(summary)


def test_set_is_not_empty():
    assert check([(None, None)], expectation="set is not empty").verdict == "Passed"
    result = check([], expectation="set is not empty")
    assert result.message == "At least one row was expected but the query didn't return any results."


@pytest.mark.parametrize(
    ("expected", "verdict", "words"),
    [
        (5, "Passed", "5 matched"),
        ("5", "Passed", "5 matched"),
        (0, "Failed", "0 did not match"),
        (6, "Failed", "6 did not match"),
        ("5..9", "Passed", "of 5 to 9 matched"),
        ((1, 4), "Failed", "of 1 to 4 did not match"),
        ("6..", "Failed", "of at least 6 did not match"),
        ((None, 5), "Passed", "of at most 5 matched"),
        ({"Max": 4}, "Failed", "of at most 4 did not match"),
    ],
)
def test_set_row_count(expected, verdict, words):
    result = check(numbered(5), expectation="set row count", expected_row_count=expected)
    assert (result.verdict, result.message) == (verdict, f"The expected row count {words} the actual row count 5.")


def test_contains_lists_only_the_rows_that_are_absent():
    whole, part = numbered(500), [(499, "x"), (3, "x"), (3, "x"), (900, "x")]
    result = check(whole, part, expectation="contains", maximum_errors_logged=9)
    assert marked(result) == [(2, "!", "3", "x"), (2, "!", "900", "x")]
    assert "Expected: the first set contains every row of the second." in result.message
    assert check(part[:2], whole, expectation="second contains first").verdict == "Passed"


def test_column_counts_differ():
    result = check([], [], names="a b", second_names="a b c")
    assert result.summary == "The sets do NOT match. The first has 2 columns, the second 3."
    assert "Columns of the second set: a, b, c" in result.message


@pytest.mark.parametrize(
    ("first", "second", "warning"),
    [
        ([(None, "a")], [(None, "a")], "The key is NULL in some rows of the first set"),
        ([(7, "a"), (7, "b")], [(7, "b"), (7, "a")], "The key is repeated in the second set (for example 7)"),
        (numbered(5), numbered(5)[::-1], "The sets came in different orders"),
    ],
)
def test_key_warnings(first, second, warning):
    result = check(first, second, key="id")
    assert result.verdict == "Passed"
    assert f"Warning: {warning}" in result.message


def test_a_missing_row_earns_no_warning():
    assert check(numbered(9), numbered(9)[:3] + numbered(9)[4:], key="id").warnings == []


@pytest.mark.parametrize(
    ("first", "second", "hint"),
    [
        ([(1, "Oak")], [(1, "OAK")], "Ignore case"),
        ([(1, 10.01)], [(1, 10.02)], "Tolerance"),
        (numbered(3), numbered(3)[::-1], "Sort data"),
    ],
)
def test_hints(first, second, hint):
    (text,) = check(first, second).hints
    assert hint in text


def test_a_hint_at_columns_in_another_order():
    assert "Match columns" in check([(1, "a")], [("a", 1)], second_names="V ID").hints[0]


def test_no_hint_without_a_reason():
    assert check([(1, "oak")], [(1, "elm")]).hints == []
    assert check(numbered(5), numbered(5)[1:]).hints == []


@pytest.mark.parametrize(
    ("one", "other", "shown"),
    [
        ("ox ", "ox", ('"ox "', "ox")),
        ("a\xa0b", "a b", (r'"a\u00a0b"', "a b")),
        ("a\u200bb", "ab", (r'"a\u200bb"', "ab")),
        (None, "", ("NULL", '""')),
        (None, "NULL", ("NULL", '"NULL"')),
        ("a\nb", "a\\nb", (r'"a\nb"', r"a\nb")),
        ("\xe9", "e\u0301", (r'"\u00e9"', r'"e\u0301"')),
        ("\u0410nna", "Anna", (r'"\u0410nna"', "Anna")),
        (
            "x" * 199 + "a" + "x" * 50,
            "x" * 199 + "b" + "x" * 50,
            ("…xxxxxxxxxxxxaxxxxxxxxxx…", "…xxxxxxxxxxxxbxxxxxxxxxx…"),
        ),
        ("abcdefghijklmnopqrstuvwxyz", "abcdefghijklmnopqrstuvwxy", ("…nopqrstuvwxyz", "…nopqrstuvwxy")),
        (0.1 + 0.2, 0.3, ("0.30000000000000004", "0.3")),
        (10**40 + 1, 10**40 + 2, ("…0000000000001", "…0000000000002")),
        (date(2031, 3, 4), datetime(2031, 3, 4, 0, 0, 1), ("2031-03-04", "2031-03-04 00:00:01")),
        (b"a", "0x61", ("0x61 (bytes)", "0x61 (text)")),
        (Decimal("1E+3"), 1001, ("1000", "1001")),
    ],
)
def test_a_difference_is_visible(one, other, shown):
    assert tuple(row[-1] for row in marked(check([(1, one)], [(1, other)]))) == shown


@pytest.mark.parametrize("length", [10, 25, 40])
def test_values_are_cut_to_the_sample_length(length):
    result = check([(1, "y" * 99)], expectation="set is empty", maximum_sample_column_length=length)
    assert marked(result)[0][-1] == "y" * (length - 1) + "…"


@pytest.mark.parametrize(
    "text", ["東京都", "🌳 oak", "e\u0301", "a\r\nb", "\x1b[31mred", "::group::x", "a│b", "\u202eab"]
)
def test_no_value_bends_the_table(text):
    message = check([(1, text)], [(1, "plain")]).message
    table = [line for line in message.splitlines() if line[0] in "┌│╞└"]
    assert len(table) == 8 == len(message.splitlines()) - 2
    assert len(set(map(wcswidth, table))) == 1
    assert all(line.count("│") in (0, 5) for line in table)
    assert "\x1b" not in message
    assert "::group::" not in message


def test_a_table_that_is_too_wide_becomes_blocks():
    result = check(TREES[:2], [(1, "OAK!", 13)], key="id", maximum_errors_logged=5, **NAMES)
    assert fitted(result, 100) == result.message
    assert fitted(result, 20) == dedent(f"""\
        The sets do NOT match. 2 differences found.
        1. changed: id = 1
             tree    (1) ! oak
                     (2) ! OAK!
             height  (1) ! 31
                     (2) ! 13
        2. only in the first set: id = 2
             tree    elm
             height  18
        {COMPLETE}""")


@pytest.mark.parametrize(("columns", "length"), [(2, 40_000), (600, 30)])
@pytest.mark.slow
def test_a_result_keeps_to_its_bound_however_long_or_wide_the_rows(columns, length):
    first, second = ([(at, *[f"{at}{letter * length}"] * columns) for at in range(50)] for letter in "ab")
    names = " ".join(f"c{at}" for at in range(columns + 1))
    options = {"key": 1, "maximum_errors_logged": 50, "maximum_sample_column_length": 32767}
    result = check(first, second, names=names, **options)
    assert result.differences == 50
    assert 50_000 < sum(len(cell) for row in result.sample.rows for cell in row.cells) <= 100_000
    assert (len(result.sample.rows) == 100) != ("The sample shows" in result.message)
