"""The check of how many rows break another check."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import REGISTRY, Check, Offender, OtherTable
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.spec.check_findings.rows import ExceptionCount
from cat_airflow.spec.limits import ConditionSetting
from cat_airflow.spec.spelling import squash

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _read_check(value: Any) -> Check:
    """Read a mapping such as ``{Not null: email}`` as the one check of rows that it names."""
    kinds = {}
    for kind in REGISTRY.values():
        if kind.offender is Offender.ROW and kind.reads_rows:
            kinds[squash(kind.key)] = kind
    entries = {squash(key): item for key, item in value.items()} if isinstance(value, dict) else {}
    named = [key for key in entries if key in kinds]
    tests = kinds[named[0]].form.split(entries.pop(named[0])) if len(named) == 1 else []
    if len(tests) != 1:
        raise ValueError("must be one check of rows, such as {Not null: email}.")
    kind = kinds[named[0]]
    options = {kind.field_called(key) or key: item for key, item in entries.items()}
    for name in options.keys() - set(kind.options):
        raise ValueError(f"{name!r} is no option of {kind.key}.")
    return kind.read(tests[0], options)


class Count(Check):
    """The number of rows that break a check, or their share, meets a condition. Unique has a number of values."""

    key = "Count"
    form = Settings()
    offender = Offender.TABLE

    breaking: Annotated[Check, PlainValidator(_read_check, json_schema_input_type=dict[str, Any])] = pydantic.Field(
        description="A check, such as {Not null: email}."
    )
    condition: ConditionSetting = pydantic.Field(alias="Is", description="Such as '< 10' or '> 1% and < 5%'.")

    @property
    def about(self) -> Sequence[str]:
        return self.breaking.about

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        return self.breaking.other_tables

    @property
    def claim(self) -> str:
        return f"exceptions to '{self.breaking.claim}' are {self.condition}"

    @property
    def needs_rows(self) -> bool:
        return True

    def plan(self, subject: "Subject") -> Plan:
        counting = self.breaking.plan(subject)

        def conclude(scanned: Scanned) -> ExceptionCount:
            counted = counting.conclude(scanned)
            finding = ExceptionCount(counted, self.condition, rows=counted.rows)
            # The rows that break the inner check are worth showing only if their number is wrong.
            return replace(finding, offenders=counted.offenders) if finding.offending else finding

        return Plan(conclude, counting.aggregates, counting.offence)
