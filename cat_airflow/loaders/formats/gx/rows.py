"""The expectations that each row meets or breaks."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

from cat_airflow.loaders.formats.gx.arguments import Arguments, Template, text_of
from cat_airflow.loaders.formats.other_tools import UntranslatableError, all_of, any_of, is_null, meets, opposite
from cat_airflow.loaders.formats.translation import Entry, filled

_Rule = Entry | None


def _is_filled(column: str) -> _Rule:
    return opposite(is_null(column))


def in_set(given: Arguments, column: str) -> _Rule:
    values = given.values("value_set")
    return {"Column": column, "In": values} if values else is_null(column)


def _not_in_set(given: Arguments, column: str) -> _Rule:
    if not (values := given.values("value_set")):
        raise UntranslatableError("It lists no value, so it could never fail.")
    return {"Not": {"Column": column, "In": values}}


def ends(given: Arguments, column: str) -> tuple[_Rule, _Rule]:
    """Return the rules of a range's lower end and of its upper end."""
    rules: list[_Rule] = []
    for end, keys in (("min", ("At least", "Above")), ("max", ("At most", "Below"))):
        key = keys[given.plain(f"strict_{end}", bool, False)]
        rules.append({"Column": column, key: given.end(f"{end}_value")} if given.has(f"{end}_value") else None)
    return rules[0], rules[1]


def _between(given: Arguments, column: str) -> _Rule:
    low, high = ends(given, column)
    if not (low or high):
        raise UntranslatableError("It needs a min_value or a max_value.")
    return (low or {}) | (high or {})


def _patterns(given: Arguments, column: str, *, argument: str, is_negated: bool) -> _Rule:
    test = {"Column": column}
    if argument.startswith("like"):
        test |= filled({"Escape": given.plain("escape", str, None)})
    patterns = given.names(argument) if argument.endswith("list") else [given.value(argument)]
    rules = [test | {"Like" if argument.startswith("like") else "Finds": pattern} for pattern in patterns]
    if is_negated:
        return opposite(any_of(*rules))
    match_on = given.plain("match_on", str, "any") if argument.endswith("list") else "any"
    if match_on not in ("any", "all"):
        raise UntranslatableError("match_on must be any or all.")
    return any_of(*rules) if match_on == "any" else all_of(*rules)


#: For each expectation of one column, the rule of a value that is not NULL.
_OF_A_VALUE: dict[str, Callable[[Arguments, str], _Rule]] = {
    "values_to_be_in_set": in_set,
    "values_to_not_be_in_set": _not_in_set,
    "values_to_be_between": _between,
    "value_lengths_to_be_between": lambda given, column: {"Column": column, "Length": given.condition()},
    "value_lengths_to_equal": lambda given, column: {
        "Column": column,
        "Length": Template(f"= {given.number('value')}"),
    },
    **{
        f"values_to_{negation}match_{argument}": partial(_patterns, argument=argument, is_negated=bool(negation))
        for negation in ("", "not_")
        for argument in ("regex", "regex_list", "like_pattern", "like_pattern_list")
    },
}


def _compared(first: str, key: str, second: str) -> _Rule:
    """Return a comparison of two columns that is false, and not unknown, for NULL."""
    return all_of({"Column": first, key: {"Column": second}}, _is_filled(first), _is_filled(second))


def _same(first: str, second: str, key: str = "Equals") -> _Rule:
    return any_of(_compared(first, key, second), all_of(is_null(first), is_null(second)))


def _greater(given: Arguments, columns: list[str]) -> _Rule:
    first, second = columns
    return (
        _same(first, second, "At least") if given.plain("or_equal", bool, False) else _compared(first, "Above", second)
    )


def _pair_in_set(given: Arguments, columns: list[str]) -> _Rule:
    def has(column: str, value: object) -> _Rule:
        if value is None:
            return is_null(column)
        return {"Column": column, "Equals": text_of(value, "value_pairs_set"), "Is null": False}

    pairs = given.plain("value_pairs_set", list)
    if not (pairs and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs)):
        raise UntranslatableError("value_pairs_set must be a list of pairs.")
    return any_of(*(all_of(*map(has, columns, pair)) for pair in pairs))


#: For each expectation of several columns, the rule of a row.
_OF_A_ROW: dict[str, Callable[[Arguments, list[str]], _Rule]] = {
    "column_pair_values_to_be_equal": lambda _, columns: _compared(columns[0], "Equals", columns[1]),
    "column_pair_values_a_to_be_greater_than_b": _greater,
    "column_pair_values_to_be_in_set": _pair_in_set,
    "multicolumn_sum_to_equal": lambda given, columns: {
        "Sum of": columns,
        "Equals": given.number("sum_total"),
        "Is null": False,
    },
    "multicolumn_values_to_be_equal": lambda _, columns: all_of(*(_same(columns[0], each) for each in columns[1:])),
    "select_column_values_to_be_unique_within_record": lambda _, columns: opposite(
        any_of(*(_same(*pair) for pair in combinations(columns, 2)))
    ),
}


def check_of_rows(kind: str, given: Arguments) -> Entry | None:
    """Return our check for an expectation, by its name after ``expect_``, if it is one of rows."""
    of_column = kind.removeprefix("column_")
    if of_column not in (*_OF_A_VALUE, "values_to_be_unique", "values_to_be_null", "values_to_not_be_null"):
        if kind not in (*_OF_A_ROW, "compound_columns_to_be_unique"):
            return None
        return _mostly(_of_columns(kind, given), given)
    column, among = given.plain("column", str), given.among
    if kind.endswith("_null"):
        return _mostly(meets(_is_filled(column) if "_not_" in kind else is_null(column), among), given)
    if _is_a_share(given):  # It is one of the values that are not NULL.
        among = all_of(among, _is_filled(column))
    if kind.endswith("unique"):
        return _mostly(filled({"Unique": [column], "Collation": "engine", "Among": among}), given)
    return _mostly(meets(_OF_A_VALUE[of_column](given, column), among), given)


def _of_columns(kind: str, given: Arguments) -> Entry:
    if kind.startswith("column_pair"):
        columns = [given.plain("column_A", str), given.plain("column_B", str)]
        choices = ["both_values_are_missing", "either_value_is_missing", "neither"]
    else:
        columns, choices = given.names("column_list"), ["all_values_are_missing", "any_value_is_missing", "never"]
    if len(columns) < 2:
        raise UntranslatableError("It needs at least two columns.")
    kept = dict(zip(choices, [any_of(*map(_is_filled, columns)), all_of(*map(_is_filled, columns)), None], strict=True))
    if (ignored := given.plain("ignore_row_if", str, choices[0])) not in kept:
        raise UntranslatableError(f"ignore_row_if must be one of {', '.join(choices)}.")
    among = all_of(given.among, kept[ignored])
    if kind.startswith("compound"):
        return filled({"Unique": columns, "Nulls": "equal", "Collation": "engine", "Among": among})
    return meets(_OF_A_ROW[kind](given, columns), among)


def _is_a_share(given: Arguments) -> bool:
    return given.has("mostly") and given.number("mostly") != "1"


def _mostly(check: Entry, given: Arguments) -> Entry:
    return {"Count": {"Breaking": check, "Mostly": given.number("mostly")}} if _is_a_share(given) else check
