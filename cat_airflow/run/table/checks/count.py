"""The check of how many rows break another check."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.run.table.check import REGISTRY, Check, Offender, OtherTable
from cat_airflow.run.table.conditions import ConditionSetting
from cat_airflow.run.table.forms import Settings
from cat_airflow.run.table.seen import Plan, Scanned, Seen, Shown
from cat_airflow.spec.spelling import squash

if TYPE_CHECKING:
    from cat_airflow.run.table.subject import Subject


def _read_check(value: Any) -> Check:
    kinds = {squash(kind.key): kind for kind in REGISTRY.values() if kind.offender is Offender.ROW and kind.reads_rows}
    ((key, written),) = value.items() if isinstance(value, dict) and len(value) == 1 else [("", None)]
    kind = kinds.get(squash(key))
    if not kind or len(tests := kind.form.split(written)) != 1:
        raise ValueError("must be one check of rows, such as {Not null: email}.")
    return kind.read(tests[0], {})


class Count(Check):
    """The number of rows that break a check, or their share, meets a condition. Of Unique, the values are counted."""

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

        def conclude(scanned: Scanned) -> Seen:
            seen = counting.conclude(scanned)
            count = Decimal(seen.extent or seen.offending)
            holds = self.condition.holds(100 * count / (seen.rows or 1) if self.condition.is_share else count)
            counted = f" {' '.join(seen.details)}" if seen.extent else ""
            summary = f"{seen.summary}{counted} Expected: {self.condition}."
            if holds:
                return replace(seen, summary=summary, offending=0, details=(), shown=Shown())
            return replace(
                seen, summary=summary, offending=1, extent=int(count), details=() if counted else seen.details
            )

        return Plan(conclude, counting.aggregates)
