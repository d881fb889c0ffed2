"""The expectations of a column as a whole, and those of a table."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta

from cat_airflow.loaders.formats.gx.arguments import Arguments, Template, number_of
from cat_airflow.loaders.formats.gx.rows import ends, in_set
from cat_airflow.loaders.formats.other_tools import UntranslatableError, all_of, is_null, meets, opposite
from cat_airflow.loaders.formats.translation import Entry, filled, table_name

#: Our checks for one expectation, each by what tells it from the others.
Parts = dict[str, Entry]

_STATISTICS = {
    **{name: name for name in ("min", "max", "sum", "median")},
    "mean": "avg",
    "stdev": "stddev",
    "unique_value_count": "distinct values",
    "proportion_of_unique_values": "distinct share",
    "proportion_of_non_null_values": "filled share",
}
#: With no ends, an expectation only asks that there is a value.
_ANY_NUMBER = "< 0 or >= 0"
_OF_PANDAS_OR_SPARK = re.compile(
    r"(u?int|float|complex)(\d*|_)|(str|string|bool|object|bytes|unicode)_?|O|category|list|dict"
    r"|(datetime|timedelta)64.*|(U?Int|Float)\d+(Dtype)?|[A-Z]\w+(Type|Dtype)|Timestamp"
)
#: For some of SQLAlchemy's names of types, the other names that an engine has for them.
_ALSO = {
    "varchar": ["character varying"],
    "char": ["character"],
    "integer": ["int"],
    "numeric": ["decimal"],
    "double precision": ["double"],
    "timestamp": ["timestamp without time zone"],
    "time": ["time without time zone"],
}


def _measure(given: Arguments, statistic: str, condition: str | None, among: Entry | None = None) -> Entry:
    column = None if statistic == "rows" else given.plain("column", str)
    settings = {"Statistic": statistic, "Column": column, "Among": all_of(given.among, among)}
    return {"Measure": filled(settings) | {"Is": condition or _ANY_NUMBER}}


def _aggregate(given: Arguments, statistic: str) -> Parts:
    if statistic not in ("min", "max") or not (given.is_text("min_value") or given.is_text("max_value")):
        return {"": _measure(given, statistic, given.condition())}
    # The latest date lies in a range if no row is after it, and some row is not before it.
    column = given.plain("column", str)
    reached, kept = list(map(_by_whole_days, ends(given, column)))[:: 1 if statistic == "max" else -1]
    parts = {"reaches its range": _measure(given, "rows", "> 0", reached or opposite(is_null(column)))}
    return parts | ({"stays in its range": meets(kept, given.among)} if kept else {})


def _by_whole_days(end: Entry | None) -> Entry | None:
    """GX holds only the day of a min or a max against an end that has no time of day."""
    for key, of_the_next_day in (("Above", "At least"), ("At most", "Below")):
        if end and re.fullmatch(r"\d{4}-\d\d-\d\d", end.get(key, "")):
            with suppress(ValueError, OverflowError):
                return {"Column": end["Column"], of_the_next_day: str(date.fromisoformat(end[key]) + timedelta(1))}
    return end


def _quantiles(given: Arguments) -> Parts:
    given.has("allow_relative_error")  # An exact answer is within any.
    match given.plain("quantile_ranges", dict):
        case {"quantiles": [_, *_] as fractions, "value_ranges": list(ranges)} if len(fractions) == len(ranges):
            pass
        case _:
            raise UntranslatableError("quantile_ranges needs as many value_ranges as quantiles.")
    parts: Parts = {}
    for fraction, limits in zip(fractions, ranges, strict=True):
        if not (isinstance(limits, list) and len(limits) == 2) or (part := number_of(fraction, "A quantile")) in parts:
            raise UntranslatableError("Each quantile needs one range, of two ends.")
        given_ends = [(sign, end) for sign, end in zip((">=", "<="), limits, strict=True) if end is not None]
        condition = " and ".join(f"{sign} {number_of(end, 'The end of a range')}" for sign, end in given_ends)
        parts[part] = _measure(given, "percentile", condition)
        parts[part]["Measure"]["Fraction"] = part
    return parts


def _distinct_in_set(given: Arguments) -> Parts:
    return {"no others": meets(in_set(given, given.plain("column", str)), given.among)}


def _distinct_contain_set(given: Arguments) -> Parts:
    if None in given.plain("value_set", list) or not (values := given.values("value_set")):
        raise UntranslatableError("value_set must list some values, and no null.")
    listed = {"Column": given.plain("column", str), "In": values}
    return {"all of them": _measure(given, "distinct values", f"= {len(values)}", listed)}


def _schema(settings: Entry) -> Parts:
    return {"": {"Schema": filled(settings)}}


def _exists(given: Arguments) -> Parts:
    index = given.plain("column_index", int, None)
    return _schema({"Has": [given.plain("column", str)], "Position": None if index is None else index + 1})


def _of_type(given: Arguments, written: list[str]) -> Parts:
    given.has("mostly")  # A column of a table has one type.
    types = []
    for name in written:
        if not _OF_PANDAS_OR_SPARK.fullmatch(name):
            bare, bracket, size = name.lower().replace("double_", "double ").partition("(")
            types += [each + bracket + size for each in (bare, *_ALSO.get(bare, ()))]
    if not types:
        raise UntranslatableError(
            f"{written[0]} is a type of pandas or Spark. Name the database's type, or use our check Columns."
        )
    return _schema({"Type of": {given.plain("column", str): list(dict.fromkeys(types))}})


def _column_set(given: Arguments) -> Parts:
    is_exact = given.plain("exact_match", bool, False) if given.is_given("exact_match") else True
    return _schema({"Has": [name.strip('"') for name in given.names("column_set")], "Only": is_exact or None})


def _column_count(given: Arguments) -> Parts:
    limits = []
    for end, step in (("min", 1), ("max", -1)):
        value, is_strict = given.plain(f"{end}_value", int, None), given.plain(f"strict_{end}", bool, False)
        limits.append(None if value is None else value + step * is_strict)
    return _schema({"Count": limits})


def _row_count(given: Arguments, condition: str | None) -> Parts:
    if not condition:
        raise UntranslatableError("It has no limit, so it could never fail.")
    return {"": _measure(given, "rows", condition)}


def _as_many_rows(given: Arguments) -> Parts:
    other = table_name(given.plain("other_table_name", str).split("."))
    return {"": {"Measure": {"Of": "count(*)", "Equals": {"Table": other}}}}


def _unexpected_rows(given: Arguments) -> Parts:
    """The query is a format string of Python's."""
    query, marks = given.plain("unexpected_rows_query", str), {"{batch}": "{table}", "{{": "{", "}}": "}"}
    query = re.sub(r"\{\{|}}|\{batch}", lambda mark: marks[mark[0]], query)
    return {"": {"No rows": query.strip().rstrip("; \n"), "Table mark": True}}


_OTHERS: dict[str, Callable[[Arguments], Parts]] = {
    "column_quantile_values_to_be_between": _quantiles,
    "column_distinct_values_to_be_in_set": _distinct_in_set,
    "column_distinct_values_to_contain_set": _distinct_contain_set,
    "column_distinct_values_to_equal_set": lambda given: _distinct_in_set(given) | _distinct_contain_set(given),
    "column_to_exist": _exists,
    "column_values_to_be_of_type": lambda given: _of_type(given, [given.plain("type_", str)]),
    "column_values_to_be_in_type_list": lambda given: _of_type(given, given.names("type_list")),
    "table_columns_to_match_set": _column_set,
    "table_columns_to_match_ordered_list": lambda given: _schema(
        {"Has": given.names("column_list"), "Only": True, "Position": 1}
    ),
    "table_column_count_to_be_between": _column_count,
    "table_column_count_to_equal": lambda given: _schema({"Count": [given.plain("value", int)] * 2}),
    "table_row_count_to_be_between": lambda given: _row_count(given, given.condition()),
    "table_row_count_to_equal": lambda given: _row_count(given, Template(f"= {given.number('value')}")),
    "table_row_count_to_equal_other_table": _as_many_rows,
    "unexpected_rows_expectation": _unexpected_rows,
}


def checks_of_the_whole(kind: str, given: Arguments) -> Parts:
    """Return our checks for an expectation, by its name after ``expect_``."""
    if statistic := _STATISTICS.get(kind.removeprefix("column_").removesuffix("_to_be_between")):
        return _aggregate(given, statistic)
    if kind not in _OTHERS:
        raise UntranslatableError("No check of ours stands for it.")
    return _OTHERS[kind](given)
