"""The check of a table's columns and their kinds."""

from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.message.words import is_or_are
from cat_airflow.run.table.check import Check, Offender
from cat_airflow.run.table.field_types import Truth
from cat_airflow.run.table.forms import OneValue, read_by_column
from cat_airflow.run.table.seen import Plan, Seen
from cat_airflow.spec.spelling import did_you_mean, spelled

if TYPE_CHECKING:
    from cat_airflow.run.table.subject import Subject


_KINDS = [str(kind) for kind in TypeKind]


def _read_kind(value: Any) -> str:
    kind = str(value).lower()
    if kind not in _KINDS:
        raise ValueError(f"{value!r} is not a kind of column.{did_you_mean(kind, _KINDS)} Valid: {', '.join(_KINDS)}.")
    return kind


_WrittenKind = Annotated[str, pydantic.Field(json_schema_extra={"enum": [*_KINDS]})]
_Kind = Annotated[str, PlainValidator(_read_kind, json_schema_input_type=_WrittenKind)]


class Columns(Check):
    """Each of these columns is there, and is of the kind that is listed for it."""

    key = "Columns"
    form = OneValue("kinds")
    options = ("exact",)
    offender = Offender.COLUMN
    reads_rows = False

    kinds: Annotated[dict[str, _Kind], pydantic.BeforeValidator(read_by_column)]
    exact: Truth = pydantic.Field(False, description="With Columns: a column that is not listed offends too.")

    @property
    def claim(self) -> str:
        return "columns are as listed"

    def plan(self, subject: "Subject") -> Plan:
        faults = self._faults(subject)
        summary, details = f"{is_or_are(len(faults), 'column')} not as listed.", []
        if not faults:
            summary = f"The columns are as listed. {len(self.kinds)} checked."
        elif len(faults) == 1:
            summary += f" {faults[0]}"
        else:
            details = [f"  {fault}" for fault in faults]
        measurements = {"columns": len(self.kinds), "offending_columns": len(faults)}
        return Plan(lambda _: Seen(summary, len(faults), None, measurements, details), None)

    def _faults(self, subject: "Subject") -> list[str]:
        types = {field.name: field.type_name for field in subject.table.declared_fields}
        found = {name: spelled(name, types) for name in self.kinds}
        others = [name for name in types if name not in found.values()]
        faults = []
        for name, column in found.items():
            if column is None:
                faults.append(f"{name} is missing.{did_you_mean(name, others)}")
                continue
            kind = subject.table.dialect.type_kind(types[column])
            if kind != self.kinds[name]:
                faults.append(f"{name} is {kind} ({types[column] or 'no type'}), not {self.kinds[name]}.")
        if self.exact:
            faults += [f"{name} is not listed." for name in others]
        return faults
