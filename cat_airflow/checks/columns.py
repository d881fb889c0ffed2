"""The check of a table's columns and their kinds."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Truth
from cat_airflow.checks.base.forms import OneValue, read_by_column
from cat_airflow.checks.table.plan import Plan
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS
from cat_airflow.reading.tokens import load_sqlglot
from cat_airflow.spec.check_findings.columns import ColumnMismatches, Mismatch, MismatchKind, NoEarlierColumns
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
        finding = self._against_list(subject, self.kinds) if self.kinds else _against_history(subject)
        return Plan(lambda _: finding, None)

    def _against_list(self, subject: "Subject", kinds: dict[str, str]) -> ColumnMismatches:
        types = _types(subject)
        found = {name: spelled(name, types) for name in kinds}
        others = [name for name in types if name not in found.values()]
        mismatches = []
        for name, column in found.items():
            if column is None:
                mismatches.append(Mismatch(MismatchKind.MISSING, name, unexpected=others))
                continue
            type_name = types[column]
            is_as_declared = name in self.types and _is_same_type(subject, type_name, self.types[name])
            if _kinds_of(subject, column, type_name).isdisjoint(kinds[name].split(" or ")) and not is_as_declared:
                kind = subject.table.dialect.type_kind(type_name)
                mismatches.append(Mismatch(MismatchKind.KIND, name, kind, kinds[name], type_name))
        if self.exact:
            mismatches += [Mismatch(MismatchKind.NOT_LISTED, name) for name in others]
        return ColumnMismatches(mismatches, len(kinds))


def _kinds_of(subject: "Subject", column: str, type_name: str) -> set[str]:
    """Return each kind that a list may give for a column of this type."""
    dialect = subject.table.dialect
    kind = dialect.type_kind(type_name)
    # An enum is of the kind other, and is read as text.
    kinds = {"any", kind, "number" if kind in NUMBERS else subject.table.field(column).kind}
    kinds.add(dialect.second_kinds.get(type_name.lower(), kind))
    if kind is TypeKind.DECIMAL and re.search(r"\(\d+(, ?0)?\)", type_name):
        kinds.add(TypeKind.INTEGER)
    return kinds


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


def _against_history(subject: "Subject") -> ColumnMismatches | NoEarlierColumns:
    """Compare the columns with those that the history keeps: the first that it saw, or the last that were accepted."""
    state, now = subject.state, _types(subject)
    state.require()
    notes = state.recall_intact([_TOPIC], dict[str, str])
    if notes is None:
        return NoEarlierColumns(saved=None)
    if not notes:
        state.keep({_TOPIC: now})
        return NoEarlierColumns(saved=len(now))
    before = notes[_TOPIC]
    mismatches = [Mismatch(MismatchKind.DROPPED, name) for name in before if name not in now]
    for name, type_name in now.items():
        if name not in before:
            mismatches.append(Mismatch(MismatchKind.ADDED, name, type_name))
        elif type_name != before[name]:
            mismatches.append(Mismatch(MismatchKind.RETYPED, name, type_name, before[name]))
    finding = ColumnMismatches(mismatches, len(now), is_against_history=True)
    if subject.accepts(finding):
        state.keep({_TOPIC: now})
    return finding


def _types(subject: "Subject") -> dict[str, str]:
    return {field.name: field.type_name for field in subject.table.declared_fields}
