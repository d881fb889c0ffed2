"""The check of a table's columns and their kinds."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Truth
from cat_airflow.checks.base.forms import OneValue, read_by_column
from cat_airflow.checks.table.plan import Plan, Seen
from cat_airflow.checks.table.state import HISTORY_IS_DOWN
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS
from cat_airflow.message.words import is_or_are, plural
from cat_airflow.reading.tokens import load_sqlglot
from cat_airflow.spec.spelling import did_you_mean, spelled, squash

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


_KINDS = [str(kind) for kind in TypeKind] + ["number", "any"]
_UNCHANGED, _TOPIC = "unchanged", "columns"


def _read_kind(value: Any) -> str:
    kinds = str(value).lower().split(" or ")
    for kind in kinds:
        if kind not in _KINDS:
            raise ValueError(
                f"{kind!r} is not a kind of column.{did_you_mean(kind, _KINDS)} Valid: {', '.join(_KINDS)}."
            )
    return " or ".join(kinds)


_WrittenKind = Annotated[
    str, pydantic.Field(pattern=f"^({'|'.join(_KINDS)})( or ({'|'.join(_KINDS)}))*$", examples=_KINDS)
]
_Kind = Annotated[str, PlainValidator(_read_kind, json_schema_input_type=_WrittenKind)]


def _read_kinds(value: Any) -> dict[str, Any] | None:
    return None if str(value).strip().lower() == _UNCHANGED else read_by_column(value)


_Kinds = Annotated[
    dict[str, _Kind] | None,
    pydantic.BeforeValidator(_read_kinds, json_schema_input_type=dict[str, _Kind] | Literal["unchanged"]),
]


class Columns(Check):
    """Each of these columns is there, and is of the kind that is listed for it. Or else all are unchanged."""

    key = "Columns"
    form = OneValue("kinds")
    options = ("exact", "types")
    offender = Offender.COLUMN
    reads_rows = False

    kinds: _Kinds
    exact: Truth = pydantic.Field(False, description="With Columns: a column that is not listed offends too.")
    types: dict[str, str] = pydantic.Field({}, description="With Columns: a type that a column may have, of any kind.")

    @property
    def claim(self) -> str:
        return f"columns are {'as listed' if self.kinds else _UNCHANGED}"

    def plan(self, subject: "Subject") -> Plan:
        seen = self._against_list(subject, self.kinds) if self.kinds else _against_history(subject)
        return Plan(lambda _: seen, None)

    def _against_list(self, subject: "Subject", kinds: dict[str, str]) -> Seen:
        types = _types(subject)
        found = {name: spelled(name, types) for name in kinds}
        others = [name for name in types if name not in found.values()]
        faults = []
        for name, column in found.items():
            if column is None:
                faults.append(f"{name} is missing.{did_you_mean(name, others)}")
                continue
            kind = subject.table.dialect.type_kind(types[column])
            # An enum is of the kind other, and is read as text.
            fitting = {"any", kind, "number" if kind in NUMBERS else subject.table.field(column).kind}
            fitting.add(subject.table.dialect.second_kinds.get(types[column].lower(), kind))
            if kind is TypeKind.DECIMAL and re.search(r"\(\d+(, ?0)?\)", types[column]):
                fitting.add(TypeKind.INTEGER)
            is_as_declared = name in self.types and _is_same_type(subject, types[column], self.types[name])
            if fitting.isdisjoint(kinds[name].split(" or ")) and not is_as_declared:
                faults.append(f"{name} is {kind} ({types[column] or 'no type'}), not {kinds[name]}.")
        if self.exact:
            faults += [f"{name} is not listed." for name in others]
        return _findings(faults, len(kinds), "as listed")


def _is_same_type(subject: "Subject", actual: str, declared: str) -> bool:
    """Tell whether two names are of one type. A size may be left out, except that of a decimal."""
    dialect = subject.table.dialect.name
    sqlglot = load_sqlglot(dialect)
    try:
        one, other = (sqlglot.exp.DataType.build(name, dialect=dialect) for name in (actual, declared))
    except sqlglot.errors.SqlglotError:
        return squash(actual) == squash(declared)
    is_unsized = not other.expressions and not other.is_type("decimal")
    return bool(one == other or (is_unsized and one.this == other.this))


def _against_history(subject: "Subject") -> Seen:
    """The history keeps the columns that it saw first, and then each set whose change was accepted."""
    test, now = subject.test, _types(subject)
    test.state.require()
    notes = test.state.recall_intact([_TOPIC], dict[str, str])
    if notes is None:
        return Seen(HISTORY_IS_DOWN, 0, lacks_past=True)
    if not notes:
        test.state.keep({_TOPIC: now})
        summary = f"The history now has its {plural(len(now), 'column')}. It needs one more run to compare them."
        return Seen(summary, 0, lacks_past=True)
    before = notes[_TOPIC]
    faults = [f"{name} was dropped." for name in before if name not in now]
    for name, type_name in now.items():
        if name not in before:
            faults.append(f"{name} was added, as {type_name or 'no type'}.")
        elif type_name != before[name]:
            faults.append(f"{name} is {type_name or 'no type'}, and was {before[name] or 'no type'}.")
    if faults and test.policy.covers(datetime.now(UTC).date(), len(faults)):
        test.state.keep({_TOPIC: now})
    return _findings(faults, len(now), "as before")


def _types(subject: "Subject") -> dict[str, str]:
    return {field.name: field.type_name for field in subject.table.declared_fields}


def _findings(faults: Sequence[str], columns: int, rule: str) -> Seen:
    summary, details = f"{is_or_are(len(faults), 'column')} not {rule}.", []
    if not faults:
        summary = f"The columns are {rule}. {columns} checked."
    elif len(faults) == 1:
        summary += f" {faults[0]}"
    else:
        details = [f"  {fault}" for fault in faults]
    return Seen(summary, len(faults), None, {"columns": columns, "offending_columns": len(faults)}, details)
