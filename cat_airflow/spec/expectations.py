"""What a test can expect. Each expectation declares here what it needs and uses, when it holds, and what it says.

The fixed sentences are CAT's: alert rules know them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import NamedTuple

from cat_airflow.spec.spelling import Choice


class RowCount(NamedTuple):
    """A range of row counts. Both ends are inside; ``None`` is an open end."""

    low: int | None
    high: int | None

    def holds(self, count: int) -> bool:
        return (self.low is None or self.low <= count) and (self.high is None or count <= self.high)

    def in_words(self) -> str:
        if self.low == self.high:
            return str(self.low)
        if self.low is None or self.high is None:
            return f"of at most {self.high}" if self.low is None else f"of at least {self.low}"
        return f"of {self.low} to {self.high}"


class Evidence(NamedTuple):
    """The numbers that a verdict rests on."""

    rows: int
    differences: int
    allowed: int
    complete: bool
    expected_rows: RowCount | None


class Judgement(NamedTuple):
    holds: bool
    summary: str


@dataclass(frozen=True)
class Rule:
    judge: Callable[[Evidence], Judgement]
    #: Of the options that only some expectations use, those that this one does.
    uses: frozenset[str] = frozenset()
    #: The options that it cannot do without, besides a first set.
    needs: tuple[str, ...] = ()
    #: For each set, whether a row of it that the other set lacks is a difference.
    needs_partner: tuple[bool, bool] = (True, True)
    #: Whether the number of rows is all that it looks at, and if so how many settle the verdict.
    only_counts: bool = False
    enough_rows: int | None = None
    #: Said below the sample, where the summary does not tell what was expected.
    reminder: str = ""

    def wanted_rows(self, first: int, second: int) -> int:
        """Return the number that a share of differences is of: the rows of the largest set that needs partners."""
        return max(compress((first, second), self.needs_partner))


def _compared(agreement: str, found: Evidence) -> Judgement:
    if not found.differences:
        return Judgement(True, agreement)
    holds = found.differences <= found.allowed
    opening = "The sets are close enough." if holds else "The sets do NOT match."
    return Judgement(holds, f"{opening} {found.differences} difference{'s' * (found.differences > 1)} found.")


def _empty(found: Evidence) -> Judgement:
    if not found.differences:
        return Judgement(True, "The set is empty.")
    holds = found.differences <= found.allowed
    opening = "The set is close enough to empty:" if holds else "No row was expected, but"
    rows_exist = "1 row exists" if found.differences == 1 else f"{found.differences} rows exist"
    return Judgement(holds, f"{opening} {'exactly' if found.complete else 'at least'} {rows_exist}.")


def _not_empty(found: Evidence) -> Judgement:
    if found.rows:
        return Judgement(True, "The set is not empty.")
    return Judgement(False, "At least one row was expected but the query didn't return any results.")


def _row_count(found: Evidence) -> Judgement:
    assert found.expected_rows
    holds = found.expected_rows.holds(found.rows)
    verb = "matched" if holds else "did not match"
    expected = found.expected_rows.in_words()
    return Judgement(holds, f"The expected row count {expected} {verb} the actual row count {found.rows}.")


_FOR_ROWS = frozenset(
    {"key", "ignore_columns", "maximum_sample_column_length", "log_number_of_errors"}
    | {"allowed_differences", "warn_above", "differences_path"}
)
_FOR_TWO_SETS = _FOR_ROWS | frozenset(
    {"second_conn_id", "second_query", "second_parameters", "second_hook_params", "second_file", "second_data"}
    | {"sort_data", "tolerance", "tolerance_mode", "ignore_case", "match_columns", "rename_columns", "minimum_rows"}
    | {"first_time_zone", "second_time_zone", "allowed_lag", "repair_path", "repair_table"}
)


def _containment(whole: str, part: str) -> Rule:
    claim = f"{whole} set contains every row of the {part}"
    return Rule(
        partial(_compared, f"The {claim}."),
        _FOR_TWO_SETS,
        needs_partner=(part == "first", part == "second"),
        reminder=f"Expected: the {claim}. A repeated row counts each time.",
    )


class Expectation(Choice):
    SETS_MATCH = "sets match"
    CONTAINS = "contains"
    SECOND_CONTAINS_FIRST = "second contains first"
    EMPTY = "set is empty"
    NOT_EMPTY = "set is not empty"
    ROW_COUNT = "set row count"

    @classmethod
    def other_names(cls) -> dict[str, str]:
        return {"first contains second": cls.CONTAINS}

    @property
    def rule(self) -> Rule:
        return _RULES[self]

    @property
    def two_sets(self) -> bool:
        return self.can_use("second_query")

    @property
    def sets(self) -> int:
        return 2 if self.two_sets else 1

    @property
    def needs_partner(self) -> tuple[bool, bool]:
        return self.rule.needs_partner

    def can_use(self, option: str) -> bool:
        return option in self.rule.uses or option not in _FOR_SOME


_RULES = {
    Expectation.SETS_MATCH: Rule(partial(_compared, "The sets match."), _FOR_TWO_SETS),
    Expectation.CONTAINS: _containment("first", "second"),
    Expectation.SECOND_CONTAINS_FIRST: _containment("second", "first"),
    Expectation.EMPTY: Rule(_empty, _FOR_ROWS),
    Expectation.NOT_EMPTY: Rule(_not_empty, only_counts=True, enough_rows=1),
    Expectation.ROW_COUNT: Rule(
        _row_count, frozenset({"expected_row_count"}), needs=("expected_row_count",), only_counts=True
    ),
}
_FOR_SOME = frozenset(option for rule in _RULES.values() for option in rule.uses)
