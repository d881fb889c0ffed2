"""dbt's generic tests that we know, each as a function of the test's own arguments that gives a check of ours.

A function gives ``None`` where only the test's compiled SQL can tell what it means.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from inspect import Signature, signature
from typing import Any, TypeVar

from cat_airflow.loaders.formats.dbt.manifest import (
    Manifest,
    Node,
    arguments_of,
    config_of,
    is_a_table,
    is_rendered,
    kind_of,
)
from cat_airflow.loaders.formats.dbt.names import unquoted
from cat_airflow.loaders.formats.dbt.thresholds import Thresholds
from cat_airflow.loaders.formats.translation import Entry, as_data, filled

Translate = Callable[..., Entry | None]
Known = TypeVar("Known", bound=Translate)

#: By the package and the name of the test.
KNOWN: dict[tuple[str, str], tuple[Translate, Signature]] = {}

_BY_THE_ENGINE = {"Collation": "engine"}
_TABLE_ARGUMENTS = ("to", "compare_model")
#: These two count their failures in a way of their own, which is 0 exactly when ours is.
_OWN_FAIL_CALC = ("equal_rowcount", "equality")
#: A name with its table before it, or the subquery as a whole row
_QUALIFIED = re.compile(r"""(?i)([a-z_]\w*|["`\]])\.[a-z_"`\[*]|\bdbt_subquery\b""")
#: What may follow a condition in a query, and not in brackets
_CLAUSE = re.compile(r"(?i)\b(group\s+by|order\s+by|qualify|limit|fetch|union|except|intersect)\b")
#: The adapters whose engines have no time zone of a session.
_ALWAYS_IN_UTC = ("bigquery", "sqlite")
_UNITS = {"second": "s", "minute": "m", "hour": "h", "day": "d", "week": "w"}


@dataclass(frozen=True)
class Tested:
    """A generic test, and the table that it is about."""

    manifest: Manifest
    test: Node
    model: Node
    thresholds: Thresholds

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments that the test was given, without the one that names its model."""
        given = arguments_of(self.test).items()
        return {name: value for name, value in given if name != "model" and value not in (None, [])}

    @property
    def own_where(self) -> str:
        return config_of(self.test).get("where") or ""

    @cached_property
    def needs_subquery(self) -> bool:
        """Whether it matters that dbt puts the test's ``where`` into a subquery, which it calls dbt_subquery."""
        if not self.own_where:
            return False
        sql = [value for name, value in self.arguments.items() if name not in (*_TABLE_ARGUMENTS, "values")]
        return bool(_QUALIFIED.search(" ".join(map(str, sql))) or _CLAUSE.search(self.own_where))

    def column(self, sql: str) -> str | None:
        """Return the column that some SQL is, if a check of the table itself can take it."""
        return None if self.needs_subquery else self.manifest.column_in(sql)

    def where(self, *conditions: str | None) -> str:
        """Join the test's own ``where`` and some more conditions."""
        return all_of(self.own_where, *conditions)

    def rows(self, *conditions: str | None) -> str:
        """Return what follows FROM, as dbt writes it."""
        rows = str(self.model["relation_name"])
        if self.own_where:
            rows = f"(select * from {rows} where {self.own_where}\n) dbt_subquery"
        return f"{rows} where {where}\n" if (where := all_of(*conditions)) else rows

    def other(self, written: Any) -> str | None:
        """Return the table that an argument is, if it is no more than one of the project's."""
        node = self.manifest.referenced(self.test, written)
        return self.manifest.table_of(node) if node and is_a_table(node) else None


def translated(tested: Tested) -> Entry | None:
    """Return a generic test as a check of ours, if it is one that we know, and as its package defines it."""
    (package, name), thresholds, own_macros = kind_of(tested.test), tested.thresholds, tested.manifest.own_macros
    known, arguments = KNOWN.get((package, name)), dict(tested.arguments)
    is_redefined = f"test_{name}" in own_macros or (tested.own_where and "get_where_subquery" in own_macros)
    if not known or is_redefined or not (thresholds.is_plain and (thresholds.counts_rows or name in _OWN_FAIL_CALC)):
        return None
    if name.endswith("_with_context"):  # A sample has its own columns for context.
        arguments.pop("context_columns", None)
    if any(is_rendered(value) for key, value in arguments.items() if key not in _TABLE_ARGUMENTS):
        return None
    translate, accepts = known
    try:
        accepts.bind(tested, **arguments)
    except TypeError:  # Such as group_by_columns
        return None
    check = translate(tested, **arguments)
    if not check or (tested.needs_subquery and check.get("Where")):
        return None
    return filled(check) | thresholds.options


def known_as(package: str, name: str = "") -> Callable[[Known], Known]:
    def register(translate: Known) -> Known:
        KNOWN[package, name or translate.__name__] = translate, signature(translate)
        return translate

    return register


def all_of(*conditions: str | None) -> str:
    given = [each for each in conditions if each and each != "1=1"]
    return given[0] if len(given) == 1 else " and ".join(f"({each}\n)" for each in given)


def _holds(tested: Tested, condition: str, row_condition: str | None = None) -> Entry:
    # Not every engine takes a subquery inside an aggregate.
    if tested.needs_subquery or re.search(r"(?i)\bselect\b", condition):
        return {"No rows": f"select * from {tested.rows(row_condition, f'not ({condition})')}"}
    return {"Holds": condition, "Where": tested.where(row_condition)}


def _by_value(tested: Tested, cells: Sequence[str], conditions: Sequence[str | None], having: str = "") -> Entry:
    """dbt counts values where our checks count rows. A threshold needs its own count."""
    listed = ", ".join(cells)
    return {
        "No rows": f"select {listed}, count(*) as n_records from {tested.rows(*conditions)} group by {listed}{having}"
    }


def _unique(tested: Tested, cells: Sequence[str], *conditions: str | None, nulls: str | None = "equal") -> Entry:
    columns = list(map(tested.column, cells))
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


@known_as("elementary", "expect_column_values_to_not_be_null_with_context")
@known_as("elementary", "not_null_with_context")
@known_as("dbt_expectations", "expect_column_values_to_not_be_null")
@known_as("dbt")
def not_null(tested: Tested, column_name: str, row_condition: str | None = None) -> Entry:
    if column := tested.column(column_name):
        return {"Not null": column, "Where": tested.where(row_condition)}
    return _holds(tested, f"not ({column_name} is null)", row_condition)


@known_as("dbt")
def unique(tested: Tested, column_name: str) -> Entry:
    return _unique(tested, [column_name], nulls=None)


@known_as("dbt")
def accepted_values(tested: Tested, column_name: str, values: list[Any], quote: bool = True) -> Entry | None:
    texts, column = list(map(str, values)), tested.column(column_name)
    if not texts:
        return None
    # dbt puts quotes around each value, and escapes nothing.
    is_inside = f"{column_name} in ({', '.join(f'{chr(39)}{text}{chr(39)}' if quote else text for text in texts)})"
    if not tested.thresholds.allows_none:
        return _by_value(tested, [column_name], [f"not ({is_inside})"])
    if column and quote and not re.search(r"['\\]", "".join(texts)):
        return {"Accepted values": {column: texts}, **_BY_THE_ENGINE, "Where": tested.where()}
    return _holds(tested, is_inside)


@known_as("elementary", "relationships_with_context")
@known_as("dbt_utils", "relationships_where")
@known_as("dbt")
def relationships(
    tested: Tested, column_name: str, to: str, field: str, from_condition: str = "", to_condition: str = ""
) -> Entry | None:
    parent, column, its_column = tested.other(to), tested.column(column_name), tested.column(field)
    if not (parent and column and its_column) or re.search(r"(?i)\bor\b", f"{from_condition} {to_condition}"):
        return None  # Without brackets, an OR also undoes dbt's own condition.
    settings = {"Columns": column, "Table": parent, "To": its_column}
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


@known_as("elementary", "accepted_range_with_context")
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
    check = not_null(tested, column_name)
    if "No rows" in check:  # A query of the offenders does not tell their share.
        return None
    return check | {"Allowed differences": f"{share:f}%"}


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
    theirs = {"Table": other} | ({} if factor == 1 else {"Of": f"count(*) * {factor}"})
    if condition := compare_row_condition or row_condition:
        theirs["Where"] = condition
    return {"Measure": {"Of": "count(*)", "Equals": theirs}, "Where": tested.where(row_condition)}


@known_as("dbt_utils")
def recency(
    tested: Tested, field: str, datepart: str, interval: Any, ignore_time_component: bool = False
) -> Entry | None:
    unit, adapter = _UNITS.get(datepart.lower()), tested.manifest.adapter
    if ignore_time_component or not (unit and type(interval) is int and interval > 0 and tested.thresholds.allows_none):
        return None
    check = fresh(tested.manifest, field, f"{interval}{unit}") | {"Where": tested.where()}
    if adapter in ("postgres", "duckdb"):
        return check | {"Cutoff": f"cast(now() - interval '{interval} {datepart}' as timestamp)"}
    return check if adapter in _ALWAYS_IN_UTC else None


def fresh(manifest: Manifest, sql: str, age: str) -> Entry:
    """To dbt, a value in the future is fresh."""
    return {"Fresh": {manifest.column_in(sql) or as_data(f"({sql})"): age}, "Future counts": True}


@known_as("dbt_utils")
def equality(
    tested: Tested,
    compare_model: str,
    compare_columns: list[str] | None = None,
    exclude_columns: list[str] | None = None,
    precision: Any = None,
) -> Entry | None:
    columns = list(map(tested.column, compare_columns or ()))
    if not (tested.thresholds.allows_none and all(columns)) or (columns and exclude_columns):
        return None
    settings: Entry = {"Columns": columns, "Leave out": exclude_columns}
    if other := tested.other(compare_model):
        settings["Table"] = other
    elif sql := tested.manifest.rendered(tested.test, compare_model):
        settings["Query"] = f"select * from {sql}"
    else:
        return None
    if precision:
        numeric = "numeric" if tested.manifest.adapter == "bigquery" else "numeric(28, 6)"
        settings["Fractions"] = f"round(cast({{column}} as {numeric}), {precision})"
    return {"Same rows": filled(settings), "Where": tested.where()}


@known_as("dbt_expectations")
def expect_row_values_to_have_data_for_every_n_datepart(
    tested: Tested, date_col: str, date_part: str = "day", row_condition: str | None = None
) -> Entry | None:
    if date_part.lower() != "day" or not tested.thresholds.allows_none:
        return None
    # dbt cannot compile it for a table without a date.
    where = tested.where(row_condition, f"{date_col} is not null")
    return {"No gaps": [f"(cast({date_col} as date))"], "Where": where, "Minimum rows": 1}


def _schema(tested: Tested, settings: Entry, transform: str = "upper") -> Entry | None:
    """dbt-expectations puts the names of both sides through ``transform``."""
    is_known = transform in ("upper", "lower") and tested.thresholds.allows_none
    return {"Schema": filled(settings)} if is_known else None


@known_as("dbt_expectations")
def expect_column_to_exist(
    tested: Tested, column_name: str, column_index: Any = None, transform: str = "upper"
) -> Entry | None:
    position = max(column_index, 1) if column_index else None
    return _schema(tested, {"Has": [unquoted(column_name)], "Position": position}, transform)


@known_as("dbt_expectations")
def expect_table_columns_to_contain_set(
    tested: Tested, column_list: list[str], transform: str = "upper"
) -> Entry | None:
    return _schema(tested, {"Has": column_list}, transform)


@known_as("dbt_expectations")
def expect_table_columns_to_not_contain_set(
    tested: Tested, column_list: list[str], transform: str = "upper"
) -> Entry | None:
    return _schema(tested, {"Lacks": column_list}, transform)


@known_as("dbt_expectations")
def expect_table_columns_to_match_set(tested: Tested, column_list: list[str], transform: str = "upper") -> Entry | None:
    return _schema(tested, {"Has": column_list, "Only": True}, transform)


@known_as("dbt_expectations")
def expect_table_columns_to_match_ordered_list(
    tested: Tested, column_list: list[str], transform: str = "upper"
) -> Entry | None:
    return _schema(tested, {"Has": column_list, "Only": True, "Position": 1}, transform)


@known_as("dbt_expectations")
def expect_table_column_count_to_equal(tested: Tested, value: Any) -> Entry | None:
    return _schema(tested, {"Count": [value, value]}) if str(value).isdigit() else None


@known_as("dbt_expectations")
def expect_table_column_count_to_be_between(tested: Tested, min_value: Any = 0, max_value: Any = 0) -> Entry | None:
    """To dbt-expectations, an end of 0 is open."""
    is_known = f"{min_value}{max_value}".isdigit() and (not max_value or int(min_value) <= int(max_value))
    return _schema(tested, {"Count": [min_value, max_value or None]}) if is_known else None


@known_as("dbt_expectations")
def expect_table_column_count_to_equal_other_table(tested: Tested, compare_model: str) -> Entry | None:
    other = tested.other(compare_model)
    return _schema(tested, {"As many as": other}) if other else None


@known_as("dbt_expectations")
def expect_column_values_to_be_in_type_list(
    tested: Tested, column_name: str, column_type_list: list[str]
) -> Entry | None:
    return _schema(tested, {"Has": [unquoted(column_name)], "Types": column_type_list})


@known_as("dbt_expectations")
def expect_column_values_to_be_of_type(tested: Tested, column_name: str, column_type: str) -> Entry | None:
    return expect_column_values_to_be_in_type_list(tested, column_name, [column_type])
