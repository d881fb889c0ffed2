"""The check of an aggregate."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Self

import pydantic

from cat_airflow.run.table.check import Check, Offender, OtherTable
from cat_airflow.run.table.field_types import Name
from cat_airflow.run.table.forms import Settings
from cat_airflow.run.table.groups import Per, per_group, per_words
from cat_airflow.run.table.measure.counterpart import plan_equality
from cat_airflow.run.table.measure.gauge import Gauge
from cat_airflow.run.table.measure.settings import (
    BetweenSetting,
    Counterpart,
    EqualsSetting,
    Usual,
    UsualSetting,
    WithinSetting,
)
from cat_airflow.run.table.measure.usual import plan_usual
from cat_airflow.run.table.seen import Plan, Scanned, Seen

if TYPE_CHECKING:
    from cat_airflow.run.table.subject import Subject


class Measure(Check):
    """An aggregate in SQL lies in a range, equals another value, or is as it usually is."""

    key = "Measure"
    form = Settings()
    options = ("per",)
    offender = Offender.TABLE
    sql_fields = ("of", "equals")

    of: Name = pydantic.Field(description="An aggregate in SQL, such as sum(total).")
    between: BetweenSetting = pydantic.Field(None, description="Two ends, which are inside. null is an open end.")
    equals: EqualsSetting = pydantic.Field(None, description="A number, or {Data source, Table, Of, Where, Per}.")
    usual: UsualSetting = pydantic.Field(None, description="{By, Day} to go by the table, or true for the history.")
    within: WithinSetting = pydantic.Field(None, description="With Equals or Usual: an amount, or a share such as 1%.")
    per: Per = ()

    @pydantic.model_validator(mode="after")
    def _require_one_rule(self) -> Self:
        if [self.between, self.equals, self.usual].count(None) != 2:
            raise ValueError("needs exactly one of Between, Equals and Usual.")
        if self.between and self.within:
            raise ValueError("Within belongs to Equals and Usual, not to Between.")
        if isinstance(self.equals, Counterpart) and not self.equals.model_fields_set:
            raise ValueError("Equals needs a Table, a Data source, an Of or a Where.")
        if self.per and isinstance(self.usual, Usual) and not self.usual.by:
            raise ValueError("with Per, Usual needs By.")
        return self

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        other = self.equals
        return [OtherTable.named(other.table, other.conn_id)] if isinstance(other, Counterpart) else []

    @property
    def claim(self) -> str:
        return self._claim_about("the measure")

    @property
    def open_claim(self) -> str:
        return self._claim_about(" ".join(self.of.split()))

    def _claim_about(self, name: str) -> str:
        rule = "in range" if self.between else "usual" if self.equals is None else "as expected"
        return f"{name}{per_words(self.per)} is {rule}"

    def plan(self, subject: "Subject") -> Plan:
        if isinstance(self.equals, Counterpart):
            return plan_equality(subject, self.of, self.per, self.equals, self.within)
        if self.usual is not None:
            return plan_usual(subject, self.of, self.per, self.usual, self.within)
        gauge = Gauge.of(subject, subject.table, self.of)

        def conclude(scanned: Scanned) -> Seen:
            value = gauge.read(scanned.values[0])
            if isinstance(self.equals, Decimal):
                return gauge.equal(value, scanned.rows, self.equals, self.within)
            assert self.between
            return gauge.between(value, scanned.rows, self.between)

        return per_group(subject, self.per, Plan(conclude, [gauge.sql]))
