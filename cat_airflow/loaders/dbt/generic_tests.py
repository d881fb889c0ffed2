"""dbt's generic tests that we know, each as a function of the test's own arguments that gives a check of ours.

A function gives ``None`` where only the test's compiled SQL can tell what it means.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from inspect import Signature, signature
from typing import Any, TypeVar

from cat_airflow.loaders.dbt.manifest import Manifest, Node, is_a_table, table_of
from cat_airflow.loaders.dbt.thresholds import Thresholds
from cat_airflow.loaders.translation import Entry

Translate = Callable[..., Entry | None]
Known = TypeVar("Known", bound=Translate)

#: By the package and the name of the test.
KNOWN: dict[tuple[str, str], tuple[Translate, Signature]] = {}

_BY_THE_ENGINE = {"Collation": "engine"}
_COLUMN = re.compile(r"\s*(?:(?!\d)(\w+)|\"([\w ]+)\"|`([\w ]+)`)\s*")
_UNITS = {"second": "s", "minute": "m", "hour": "h", "day": "d", "week": "w"}


@dataclass(frozen=True)
class Tested:
    """A generic test, and the table that it is about."""

    manifest: Manifest
    test: Node
    model: Node
    thresholds: Thresholds

    def where(self, *conditions: str | None) -> str:
        """Join the test's own ``where`` and some more conditions."""
        given = [each for each in (self.test["config"].get("where"), *conditions) if each and each != "1=1"]
        return given[0] if len(given) == 1 else " and ".join(f"({each}\n)" for each in given)

    def rows(self, *conditions: str | None) -> str:
        """Return what follows FROM."""
        where = self.where(*conditions)
        return f"{self.model['relation_name']} where {where}\n" if where else str(self.model["relation_name"])

    def other(self, written: Any) -> Node | None:
        node = self.manifest.referenced(self.test, written)
        return node if is_a_table(node) else None


def known_as(package: str, name: str = "") -> Callable[[Known], Known]:
    def register(translate: Known) -> Known:
        KNOWN[package, name or translate.__name__] = translate, signature(translate)
        return translate

    return register


def column_in(sql: str) -> str | None:
    """Return the column that some SQL is, if it is no more than that."""
    found = _COLUMN.fullmatch(sql)
    return "".join(filter(None, found.groups())) if found else None


def _holds(tested: Tested, condition: str, row_condition: str | None = None) -> Entry:
    if re.search(r"(?i)\bselect\b", condition):  # Not every engine takes a subquery inside an aggregate.
        return {"No rows": f"select * from {tested.rows(row_condition, f'not ({condition})')}"}
    return {"Holds": condition, "Where": tested.where(row_condition)}


def _by_value(tested: Tested, cells: Sequence[str], conditions: Sequence[str | None], having: str = "") -> Entry:
    """dbt counts values where our checks count rows. A threshold needs its own count."""
    listed = ", ".join(cells)
    return {
        "No rows": f"select {listed}, count(*) as n_records from {tested.rows(*conditions)} group by {listed}{having}"
    }


def _unique(tested: Tested, cells: Sequence[str], *conditions: str | None, nulls: str | None = "equal") -> Entry:
    columns = list(map(column_in, cells))
    if all(columns) and tested.thresholds.allows_none:
        return {"Unique": columns, "Nulls": nulls, **_BY_THE_ENGINE, "Where": tested.where(*conditions)}
    filled = [] if nulls else [f"({cell}) is not null" for cell in cells]
    return _by_value(tested, cells, [*conditions, *filled], " having count(*) > 1")


def _quoted(tested: Tested, names: Sequence[str], *, quote: bool) -> list[str]:
    mark = "`" if "`" in tested.model["relation_name"] else '"'
    return [f"{mark}{name}{mark}" if quote else name for name in names]


def _within(cell: str, low: Any, high: Any, *, inclusive: bool) -> str:
    ends = [f"{cell} {sign}{'=' * inclusive} {end}" for sign, end in ((">", low), ("<", high)) if end is not None]
    return " and ".join(ends)


@known_as("dbt_expectations", "expect_column_values_to_not_be_null")
@known_as("dbt")
def not_null(tested: Tested, column_name: str, row_condition: str | None = None) -> Entry:
    if column := column_in(column_name):
        return {"Not null": column, "Where": tested.where(row_condition)}
    return _holds(tested, f"not ({column_name} is null)", row_condition)


@known_as("dbt")
def unique(tested: Tested, column_name: str) -> Entry:
    return _unique(tested, [column_name], nulls=None)


@known_as("dbt")
def accepted_values(tested: Tested, column_name: str, values: list[Any], quote: bool = True) -> Entry | None:
    texts, column = list(map(str, values)), column_in(column_name)
    if not texts:
        return None
    # dbt puts quotes around each value, and escapes nothing.
    is_inside = f"{column_name} in ({', '.join(f'{chr(39)}{text}{chr(39)}' if quote else text for text in texts)})"
    if not tested.thresholds.allows_none:
        return _by_value(tested, [column_name], [f"not ({is_inside})"])
    if column and quote and not re.search(r"['\\]", "".join(texts)):
        return {"Accepted values": {column: texts}, **_BY_THE_ENGINE, "Where": tested.where()}
    return _holds(tested, is_inside)


@known_as("dbt_utils", "relationships_where")
@known_as("dbt")
def relationships(
    tested: Tested, column_name: str, to: str, field: str, from_condition: str = "", to_condition: str = ""
) -> Entry | None:
    parent, column, its_column = tested.other(to), column_in(column_name), column_in(field)
    if not (parent and column and its_column) or re.search(r"(?i)\bor\b", f"{from_condition} {to_condition}"):
        return None  # Without brackets, an OR also undoes dbt's own condition.
    settings = {"Columns": column, "Table": table_of(parent), "To": its_column}
    if to_condition not in ("", "1=1"):
        settings["To where"] = to_condition
    return {"References": settings, **_BY_THE_ENGINE, "Where": tested.where(from_condition)}


@known_as("dbt_utils")
def unique_combination_of_columns(
    tested: Tested, combination_of_columns: list[str], quote_columns: bool = False
) -> Entry:
    return _unique(tested, _quoted(tested, combination_of_columns, quote=quote_columns))


@known_as("dbt_expectations")
def expect_compound_columns_to_be_unique(
    tested: Tested,
    column_list: list[str],
    quote_columns: bool = False,
    ignore_row_if: str = "all_values_are_missing",
    row_condition: str | None = None,
) -> Entry | None:
    cells = _quoted(tested, column_list, quote=quote_columns)
    if re.search(r"(?i)\bor\b", row_condition or ""):
        return None
    if ignore_row_if == "any_value_is_missing":
        return _unique(tested, cells, row_condition, nulls=None)
    return _unique(tested, cells, row_condition, " or ".join(f"{cell} is not null" for cell in cells))


@known_as("dbt_utils")
def expression_is_true(tested: Tested, expression: str, column_name: str = "") -> Entry:
    return _holds(tested, f"{column_name} {expression}".strip())


@known_as("dbt_utils")
def accepted_range(
    tested: Tested, column_name: str, min_value: Any = None, max_value: Any = None, inclusive: bool = True
) -> Entry | None:
    condition = _within(column_name, min_value, max_value, inclusive=bool(inclusive))
    return _holds(tested, condition) if condition else None


@known_as("dbt_expectations")
def expect_column_values_to_be_between(
    tested: Tested,
    column_name: str,
    min_value: Any = None,
    max_value: Any = None,
    row_condition: str | None = None,
    strictly: bool = False,
) -> Entry | None:
    condition = _within(column_name, min_value, max_value, inclusive=not strictly)
    return _holds(tested, condition, row_condition) if condition else None


@known_as("dbt_utils")
def not_empty_string(tested: Tested, column_name: str, trim_whitespace: bool = True) -> Entry:
    return _holds(tested, f"trim({column_name}) <> ''" if trim_whitespace is True else f"{column_name} <> ''")


@known_as("dbt_utils")
def not_null_proportion(tested: Tested, column_name: str, at_least: float, at_most: float = 1) -> Entry | None:
    if not (tested.thresholds.allows_none and at_most == 1 and type(at_least) in (int, float) and 0 <= at_least <= 1):
        return None
    share = (100 - 100 * Decimal(str(at_least))).normalize()
    return not_null(tested, column_name) | {"Allowed differences": f"{share:f}%"}


@known_as("dbt_expectations", "expect_table_row_count_to_equal_other_table")
@known_as("dbt_utils")
def equal_rowcount(
    tested: Tested,
    compare_model: str,
    factor: Any = 1,
    row_condition: str | None = None,
    compare_row_condition: str | None = None,
) -> Entry | None:
    if not ((other := tested.other(compare_model)) and tested.thresholds.allows_none):
        return None
    theirs = {"Table": table_of(other)} | ({} if factor == 1 else {"Of": f"count(*) * {factor}"})
    if condition := compare_row_condition or row_condition:
        theirs["Where"] = condition
    return {"Measure": {"Of": "count(*)", "Equals": theirs}, "Where": tested.where(row_condition)}


@known_as("dbt_utils")
def recency(
    tested: Tested, field: str, datepart: str, interval: Any, ignore_time_component: bool = False
) -> Entry | None:
    unit = _UNITS.get(datepart.lower())
    if ignore_time_component or not (unit and type(interval) is int and interval > 0 and tested.thresholds.allows_none):
        return None
    return fresh(field, f"{interval}{unit}") | {"Where": tested.where()}


def fresh(sql: str, age: str) -> Entry:
    """To dbt, a value in the future is fresh."""
    return {"Fresh": {column_in(sql) or f"({sql})": age}, "Future counts": True}


@known_as("dbt_utils")
def equality(
    tested: Tested,
    compare_model: str,
    compare_columns: list[str] | None = None,
    exclude_columns: list[str] | None = None,
) -> Entry | None:
    """It is a test of two sets, and no check. To dbt, a row that repeats counts once."""
    if not ((other := tested.other(compare_model)) and tested.thresholds.allows_none) or exclude_columns:
        return None
    cells = ", ".join(compare_columns or ["*"])
    return {
        "Expectation": "sets match",
        "First query": f"select distinct {cells} from {tested.rows()}",
        "Second query": f"select distinct {cells} from {other['relation_name']}",
        "Match columns": "by position" if compare_columns else "by name",
        "Sort data": True,
        "Pushdown": True,
    }
