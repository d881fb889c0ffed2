"""What a test of queries can expect. Each expectation declares here which options it needs and uses."""

from dataclasses import dataclass
from typing import NamedTuple

from cat_airflow.spec.spelling import Choice


class RowCount(NamedTuple):
    """A range of row counts. Both ends are inside; ``None`` is an open end."""

    low: int | None
    high: int | None

    def holds(self, count: int) -> bool:
        return (self.low is None or self.low <= count) and (self.high is None or count <= self.high)


@dataclass(frozen=True)
class Rule:
    """What one expectation needs, and what it counts as a difference."""

    #: Of the options that only some expectations use, those that this one does.
    uses: frozenset[str] = frozenset()
    #: The options that it cannot do without, besides a first set.
    needs: tuple[str, ...] = ()
    #: For each set, whether a row of it that the other set lacks is a difference.
    needs_partner: tuple[bool, bool] = (True, True)
    #: Whether the number of rows is all that it looks at, and if so how many settle the verdict.
    only_counts: bool = False
    enough_rows: int | None = None
    #: The number of rows that it expects, if that is not for the test to say.
    row_count: RowCount | None = None


_FOR_ROWS = frozenset(
    {"key", "ignore_columns", "maximum_sample_column_length", "log_number_of_errors"}
    | {"allowed_differences", "warn_above", "differences_path", "known_rows"}
)
_FOR_TWO_SETS = _FOR_ROWS | frozenset(
    {"second_conn_id", "second_query", "second_parameters", "second_hook_params", "second_file", "second_data"}
    | {"sort_data", "tolerance", "tolerance_mode", "ignore_case", "match_columns", "rename_columns", "minimum_rows"}
    | {"first_time_zone", "second_time_zone", "allowed_lag", "repair_path", "repair_table", "expected_rows"}
)


class Expectation(Choice):
    """What must be true of the one or two sets of rows that a test reads."""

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
    Expectation.SETS_MATCH: Rule(_FOR_TWO_SETS),
    Expectation.CONTAINS: Rule(_FOR_TWO_SETS, needs_partner=(False, True)),
    Expectation.SECOND_CONTAINS_FIRST: Rule(_FOR_TWO_SETS, needs_partner=(True, False)),
    Expectation.EMPTY: Rule(_FOR_ROWS),
    Expectation.NOT_EMPTY: Rule(only_counts=True, enough_rows=1, row_count=RowCount(1, None)),
    Expectation.ROW_COUNT: Rule(frozenset({"expected_row_count"}), needs=("expected_row_count",), only_counts=True),
}
_FOR_SOME = frozenset(option for rule in _RULES.values() for option in rule.uses)
