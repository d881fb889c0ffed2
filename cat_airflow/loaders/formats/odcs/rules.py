"""An entry of a contract's ``quality``, or its service level ``latency``, as a check."""

import re
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from itertools import product
from typing import Any

from cat_airflow.checks.base.forms import as_typed
from cat_airflow.checks.pattern import Syntax
from cat_airflow.loaders.formats.odcs.validation import OPERATORS
from cat_airflow.loaders.formats.odcs.variables import UnrunnableError, with_marks, with_variables
from cat_airflow.loaders.formats.translation import Entry, filled
from cat_airflow.spec.spelling import did_you_mean

#: An object, a property or a rule, as the contract has it.
Element = dict[str, Any]

#: For each of our marks in a query: the standard's own, and those that its examples and other tools use.
_MARKS = {"{table}": "object|table|model", "{column}": "property|column|field", "{schema}": "schema|dataset"}
#: The keys of a rule that we act on, and those that only describe it.
_RULE_KEYS = frozenset(
    {
        *OPERATORS,
        "type",
        "metric",
        "rule",
        "arguments",
        "query",
        "unit",
        "severity",
        "id",
        "name",
        "description",
        "tags",
    }
    | {"authoritativeDefinitions", "businessImpact", "customProperties", "dimension", "method", "schedule", "scheduler"}
)
_NONE_ALLOWED = ("= 0", "<= 0", "< 1", "= 0%", "<= 0%")
_ARGUMENTS = {
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
}


def physical_name(element: Element) -> str:
    return str(with_variables(element.get("physicalName") or element["name"]))


def is_prose(rule: Element) -> bool:
    """Tell whether a rule is only words, which no tool could run."""
    return rule.get("type") == "text" or rule.keys().isdisjoint(("metric", "query", "engine", "implementation"))


def why_unchecked(rule: Element) -> str:
    """Return why a rule that is not prose cannot be run as its author meant it, if it cannot."""
    if not (_is_sql(rule) or ("metric" in rule and rule.get("type", "library") == "library")):
        return f"it is a rule for {rule.get('engine') or 'another tool'}"
    known = _RULE_KEYS - {"arguments", "metric"} if _is_sql(rule) else _RULE_KEYS - {"query"}
    unknown = sorted(rule.keys() - known)
    return f"it is not known what {unknown[0]!r} does to it" if unknown else ""


def _is_sql(rule: Element) -> bool:
    return rule.get("type") == "sql" or ("query" in rule and rule.keys().isdisjoint(("type", "metric")))


def check_of(rule: Element, table: Element, column: str | None, schema: str) -> Entry:
    """Translate a rule of the library or in SQL. ``column`` is set for a rule of a property."""
    if _is_sql(rule):
        return {"Measure": _query(rule, column, schema) | {"Is": _condition(rule, "")}}
    unit = str(rule.get("unit", "rows")).lower()
    if unit not in ("rows", "percent", "%"):
        raise UnrunnableError(f"The unit {unit!r} is not known. Known are rows and percent.")
    condition = _condition(rule, "%" * (unit != "rows"))
    if rule["metric"] == "rowCount":
        if unit != "rows":
            raise UnrunnableError("rowCount is a number of rows, and cannot be in percent.")
        return {"Measure": {"Of": "count(*)", "Is": condition}}
    check = _counted(rule["metric"], _arguments(rule), table, column)
    return check if condition in _NONE_ALLOWED else {"Count": {"Breaking": check, "Is": condition}}


def pattern_check(column: str, pattern: str) -> Entry:
    """Return the check that a pattern of ECMA-262 is found in each value of a column."""
    _portable(pattern)
    return {"Pattern": {column: pattern}, "Syntax": str(Syntax.ECMA)}


@lru_cache(maxsize=1024)
def _portable(pattern: str) -> str:
    try:
        return Syntax.ECMA.portable(pattern)
    except ValueError as error:
        raise UnrunnableError(f"The pattern cannot be used: {error}") from None


def _arguments(rule: Element) -> Element:
    known, arguments = _ARGUMENTS.get(rule["metric"], ()), with_variables(rule.get("arguments") or {})
    for name, value in arguments.items():
        if name not in known:
            raise UnrunnableError(f"{rule['metric']} has no argument {name!r}.{did_you_mean(name, known)}")
        items = value if isinstance(value, list) else [value]
        if isinstance(value, list) == (name == "pattern") or any(isinstance(item, list | dict) for item in items):
            raise UnrunnableError(f"{name} must be {'text' if name == 'pattern' else 'a list of single values'}.")
    return dict(arguments)


def _counted(metric: str, arguments: Element, table: Element, column: str | None) -> Entry:
    """Return the check whose offenders the metric counts."""
    if metric == "duplicateValues" and not column:
        names = {each["name"]: physical_name(each) for each in table.get("properties", ())}
        if not (listed := arguments.get("properties")):
            raise UnrunnableError("duplicateValues of an object needs the argument properties.")
        return {"Unique": [names.get(name, name) for name in listed]}
    if not column:
        raise UnrunnableError(f"{metric} is a metric of a property, and stands on an object.")
    if metric == "duplicateValues":
        return {"Unique": [column]}
    if metric == "nullValues":
        return {"Not null": [column]}
    if metric == "missingValues":
        return {"Forbidden values": {column: as_typed(arguments.get("missingValues", [None, ""]))}}
    values, pattern = as_typed(arguments.get("validValues")), as_typed(arguments.get("pattern")) or ""
    if not (values or pattern):
        raise UnrunnableError("invalidValues needs the argument validValues or pattern.")
    if not values:
        return pattern_check(column, pattern)
    whole = re.compile(_portable(pattern), re.DOTALL)  # A valid value meets both.
    return {"Accepted values": {column: [value for value in values if value is not None and whole.fullmatch(value)]}}


def _query(rule: Element, column: str | None, schema: str) -> Entry:
    """Return a rule's query with our marks in it. They are filled in where the engine's rules for quotes are known."""
    sql = rule["query"]
    for ours, names in _MARKS.items():
        sql = re.sub(rf"\$?\{{(?:{names})}}", ours, sql)
    sql = re.sub(r"""(["`]?)\{schema}\1\.(?=["`]?\{table})""", "", sql) if not schema else sql
    if "{column}" in sql and not column:
        raise UnrunnableError("The query names {property}, and the rule stands on an object.")
    if "{schema}" in sql and not schema:
        raise UnrunnableError("The query names {schema}, and the contract's server has none.")
    sql, values = with_marks(sql)
    return filled(
        {"Query": sql, "Column": column if "{column}" in sql else "", "Schema": schema, "Values": values or None}
    )


def _condition(rule: Element, unit: str) -> str:
    """Join all of a rule's operators."""
    choices = []
    for name, form in OPERATORS.items():
        if name in rule:
            limits = rule[name] if isinstance(rule[name], list) else [rule[name]]
            if len(limits) != form.count("{"):
                raise UnrunnableError(f"{name} needs {'two numbers' if 'Between' in name else 'one number'}.")
            choices.append(form.format(*(f"{_number(name, limit):f}{unit}" for limit in limits)).split(" or "))
    if not choices:
        raise UnrunnableError("The rule needs an operator, such as mustBe.")
    return " or ".join(" and ".join(terms) for terms in product(*choices))


def _number(operator: str, limit: Any) -> Decimal:
    try:
        number = Decimal(with_variables(limit))
    except (InvalidOperation, TypeError):
        number = Decimal("NaN")
    if not number.is_finite():
        raise UnrunnableError(f"{operator} needs a number, true or false.")
    return number


_NAMES = ("latency", "ly", "freshness")
_HOUR, _DAY = 3600, 86400
#: In seconds, by a pattern for the unit's names.
_UNITS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": _HOUR,
    "d|days?": _DAY,
    "w|wks?|weeks?": 7 * _DAY,
    "y|yrs?|years?": 365 * _DAY,
}
_TERM = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?")
#: A duration of ISO 8601. Before its T an M would be months, which have no fixed length.
_ISO_DURATION = re.compile(r"p((?:[\d.]+[ywd])*)(?:t((?:[\d.]+[hms])+))?")


def is_latency(level: Element) -> bool:
    """Tell whether a service level is a latency with one value. What a second one would mean is not known."""
    return str(level["property"]).lower() in _NAMES and "valueExt" not in level


def latency_check(level: Element, column: Element) -> Entry:
    """Return the check that a column's newest value is no older than a service level allows."""
    age = _seconds(f"{with_variables(level['value'])}{level.get('unit', '')}".lower())
    zone = (column.get("logicalTypeOptions") or {}).get("defaultTimezone")
    written = f"{age:f}s" if age % _HOUR else f"{age // _HOUR}h"
    return filled({"Fresh": {physical_name(column): written}, "Time zone": with_variables(zone)})


def _seconds(written: str) -> Decimal:
    """Read a span of time such as ``4h``, ``1 day`` or ``pt1h30m``."""
    in_iso = _ISO_DURATION.fullmatch(written)
    terms = "".join(in_iso.groups("")) if in_iso else written
    unknown = UnrunnableError(f"The latency {written!r} is not known. Give it a value and a unit, such as 4 and h.")
    if not terms or _TERM.sub("", terms):
        raise unknown
    seconds = Decimal(0)
    for amount, unit in _TERM.findall(terms):
        lengths = [length for names, length in _UNITS.items() if re.fullmatch(names, unit)]
        if not lengths:
            raise unknown
        seconds += Decimal(amount) * lengths[0]
    return seconds
