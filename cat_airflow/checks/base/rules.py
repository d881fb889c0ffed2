"""A rule is a condition on one row that is written without SQL, and so runs on every engine.

It means what the engine's own operators mean: text is compared by its collation, and of NULL nothing is known.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.forms import as_typed
from cat_airflow.checks.table.rows import bracketed
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field
from cat_airflow.message.words import some_of
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.limits import Condition, read_condition
from cat_airflow.spec.spelling import did_you_mean, squash

if TYPE_CHECKING:
    from cat_airflow.checks.table.table import Table

MOST_IN_ONE_LIST = 1000  # Oracle's limit
#: The key of a rule that holds SQL.
SQL_KEY = "SQL"
_SIGNS = {"Equals": "=", "At least": ">=", "Above": ">", "At most": "<=", "Below": "<"}
_KEYS = (
    "Column",
    "Sum of",
    "Is null",
    "In",
    *_SIGNS,
    "Finds",
    "Like",
    "Escape",
    "Length",
    "All",
    "Any",
    "Not",
    SQL_KEY,
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_TRUTHS = {"true": True, "false": False}


class Rule:
    """A condition that is true, false or unknown for each row."""

    def sql(self, table: "Table") -> str:
        """Return it as one term of SQL."""
        raise NotImplementedError

    def words(self, *, is_negated: bool = False) -> str:
        raise NotImplementedError

    def fields(self, table: "Table") -> list[Field]:
        """Return the columns that it reads."""
        raise NotImplementedError

    @property
    def reads(self) -> str:
        """The names of its columns and the SQL that it holds, as one text."""
        raise NotImplementedError


@dataclass(frozen=True)
class _Sql(Rule):
    condition: str

    def sql(self, table: "Table") -> str:
        return bracketed(self.condition)

    def words(self, *, is_negated: bool = False) -> str:
        return f"{'not ' * is_negated}({' '.join(self.condition.split())})"

    def fields(self, table: "Table") -> list[Field]:
        return table.fields_in(self.condition)

    @property
    def reads(self) -> str:
        return self.condition


@dataclass(frozen=True)
class _Not(Rule):
    rule: Rule

    def sql(self, table: "Table") -> str:
        return f"(not {self.rule.sql(table)})"

    def words(self, *, is_negated: bool = False) -> str:
        return self.rule.words(is_negated=not is_negated)

    def fields(self, table: "Table") -> list[Field]:
        return self.rule.fields(table)

    @property
    def reads(self) -> str:
        return self.rule.reads


@dataclass(frozen=True)
class _Joined(Rule):
    rules: Sequence[Rule]
    needs_all: bool

    def sql(self, table: "Table") -> str:
        return f"({(' and ' if self.needs_all else ' or ').join(rule.sql(table) for rule in self.rules)})"

    def words(self, *, is_negated: bool = False) -> str:
        joiner, other = (" and ", " or ") if self.needs_all != is_negated else (" or ", " and ")
        parts = [rule.words(is_negated=is_negated) for rule in self.rules]
        return joiner.join(f"({part})" if other in part else part for part in parts)

    def fields(self, table: "Table") -> list[Field]:
        return list(dict.fromkeys(field for rule in self.rules for field in rule.fields(table)))

    @property
    def reads(self) -> str:
        return " ".join(rule.reads for rule in self.rules)


@dataclass(frozen=True)
class _OfColumn(Rule):
    """A test of one column, or of the sum of several."""

    columns: Sequence[str]

    def sql(self, table: "Table") -> str:
        fields = list(map(table.field, self.columns))
        if len(fields) == 1:
            return f"({self.test(table, fields[0])})"
        total = f"({' + '.join(field.sql for field in fields)})"
        return f"({self.test(table, Field(total, total, TypeKind.DECIMAL, ''))})"

    def words(self, *, is_negated: bool = False) -> str:
        return f"{' + '.join(self.columns)} {self.predicate('not ' * is_negated)}"

    def fields(self, table: "Table") -> list[Field]:
        return list(map(table.field, self.columns))

    @property
    def reads(self) -> str:
        return " ".join(self.columns)

    def test(self, table: "Table", field: Field) -> str:
        raise NotImplementedError

    def predicate(self, negation: str) -> str:
        """Return the words that follow the column's name. ``negation`` is "not " or nothing."""
        raise NotImplementedError


@dataclass(frozen=True)
class _IsNull(_OfColumn):
    def test(self, table: "Table", field: Field) -> str:
        return f"{field.sql} is null"

    def predicate(self, negation: str) -> str:
        return f"is {negation}NULL"


@dataclass(frozen=True)
class _In(_OfColumn):
    values: Sequence[str]

    def test(self, table: "Table", field: Field) -> str:
        lists = in_parts((_literal(table, field, value) for value in self.values), MOST_IN_ONE_LIST)
        return " or ".join(f"{field.sql} in ({', '.join(each)})" for each in lists)

    def predicate(self, negation: str) -> str:
        return f"is {negation}one of {some_of(self.values)}"


@dataclass(frozen=True)
class _Compared(_OfColumn):
    key: str
    value: str
    #: Whether the value is the name of another column.
    is_column: bool

    def test(self, table: "Table", field: Field) -> str:
        if self.is_column:
            return f"{field.sql} {_SIGNS[self.key]} {table.field(self.value).sql}"
        if self.key != "Equals" and field.kind is TypeKind.TEXT and _NUMBER.fullmatch(self.value):
            raise CatTestError(f"{field.name} is text, which does not sort as numbers do. Cast it in SQL.")
        return f"{field.sql} {_SIGNS[self.key]} {_literal(table, field, self.value)}"

    def predicate(self, negation: str) -> str:
        return f"is {negation}{'equal to' if self.key == 'Equals' else self.key.lower()} {self.value}"

    def fields(self, table: "Table") -> list[Field]:
        return super().fields(table) + ([table.field(self.value)] if self.is_column else [])

    @property
    def reads(self) -> str:
        return f"{super().reads} {self.value}" if self.is_column else super().reads


@dataclass(frozen=True)
class _Finds(_OfColumn):
    pattern: str

    def test(self, table: "Table", field: Field) -> str:
        return table.predicates.search(field, self.pattern)

    def predicate(self, negation: str) -> str:
        return f"has {'no' if negation else 'a'} match of {self.pattern}"


@dataclass(frozen=True)
class _Like(_OfColumn):
    pattern: str
    escape: str

    def test(self, table: "Table", field: Field) -> str:
        escape = f" escape {table.dialect.literal(self.escape)}" if self.escape else ""
        return f"{field.sql} like {table.dialect.literal(self.pattern)}{escape}"

    def predicate(self, negation: str) -> str:
        return f"is {negation}like {self.pattern!r}"


@dataclass(frozen=True)
class _Length(_OfColumn):
    condition: Condition

    def test(self, table: "Table", field: Field) -> str:
        return self.condition.sql(table.predicates.length(field))

    def predicate(self, negation: str) -> str:
        return f"is {negation}{self.condition} characters long"


def _literal(table: "Table", field: Field, text: str) -> str:
    """Write a value as the kind that its column holds. What does not look like one is left to the engine, as text."""
    value: Any = text
    if table.may_hold(field, *NUMBERS, TypeKind.BOOLEAN) or field.type_name == "money":
        if _NUMBER.fullmatch(text) and field.kind is not TypeKind.BOOLEAN:
            return f"{Decimal(text):f}"
        value = _TRUTHS.get(text.lower(), text)
    elif field.kind in INSTANTS and table.dialect.enforces_types:
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            if field.kind is TypeKind.DATE and moment.time() != time():  # An engine may cut it to its day.
                raise CatTestError(f"{field.name} holds dates, and the rule has a time of day for it. Give a date.")
            if moment.tzinfo:  # An engine would drop the offset beside a timestamp that has no zone.
                return table.dialect.literal(moment, field.type_name)
            value = date.fromisoformat(text) if len(text) <= len("2031-03-14") else moment
    return table.dialect.literal(value)


def read_rule(value: Any) -> Rule:
    """Read a mapping such as ``{Column: total, At least: 0}``, all of whose keys must hold. Raises ``ValueError``."""
    if not (value and isinstance(value, dict)):
        raise ValueError("must be a rule, such as {Column: total, At least: 0}.")
    known, given = {squash(key): key for key in _KEYS}, {}
    for key, item in value.items():
        if squash(key) not in known:
            raise ValueError(f"{key!r} is no key of a rule.{did_you_mean(key, _KEYS)} Valid: {', '.join(_KEYS)}.")
        if known[squash(key)] in given:
            raise ValueError(f"{key!r} is repeated.")
        given[known[squash(key)]] = item
    columns = _each("Sum of", given.pop("Sum of"), _text) if "Sum of" in given else []
    if "Column" in given and not columns:
        columns = [_text("Column", given.pop("Column"))]
    escape = _text("Escape", given.pop("Escape")) if {"Escape", "Like"} <= given.keys() else ""
    rules = [_read_term(key, item, columns, escape) for key, item in given.items()]
    if columns and given.keys() <= {"All", "Any", "Not", SQL_KEY}:
        raise ValueError("Column needs something to hold it to, such as In or At least.")
    return _joined(rules, needs_all=True)


def _read_term(key: str, value: Any, columns: Sequence[str], escape: str) -> Rule:
    if key in ("All", "Any"):
        return _joined(_each(key, value, lambda _, item: read_rule(item)), needs_all=key == "All")
    if key == "Not":
        return _Not(read_rule(value))
    if key == SQL_KEY:
        return _Sql(_text(key, value))
    if not columns:
        raise ValueError(f"{key} needs a Column beside it.")
    if key in _SIGNS:
        is_column = isinstance(value, dict) and list(map(squash, value)) == ["column"]
        return _Compared(columns, key, _text(key, next(iter(value.values())) if is_column else value), is_column)
    match key:
        case "Is null" if str(value).lower() in _TRUTHS:
            return _IsNull(columns) if _TRUTHS[value.lower()] else _Not(_IsNull(columns))
        case "Is null":
            raise ValueError("Is null must be true or false.")
        case "In":
            with suppress(TypeError, ValueError):  # A template gives a list as JSON.
                value = as_typed(json.loads(value))
            return _In(columns, _each(key, value, _text))
        case "Finds":
            return _Finds(columns, _text(key, value))
        case "Like":
            return _Like(columns, _text(key, value), escape)
        case "Length" if not (condition := read_condition(value)).is_share:
            return _Length(columns, condition)
    raise ValueError(f"{key} has no meaning here.")


def _joined(rules: Sequence[Rule], *, needs_all: bool) -> Rule:
    return rules[0] if len(rules) == 1 else _Joined(rules, needs_all)


def _text(key: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{key} takes plain values, and no null.")
    return value


def _each(key: str, value: Any, read: Callable[[str, Any], Any]) -> list[Any]:
    if not (value and isinstance(value, list)):
        raise ValueError(f"{key} must be a list that is not empty.")
    return [read(key, item) for item in value]


RuleSetting = Annotated[Rule | None, PlainValidator(read_rule, json_schema_input_type=dict[str, Any])]
Among = Annotated[RuleSetting, pydantic.Field(description="A rule. Only the rows for which it is true count.")]
