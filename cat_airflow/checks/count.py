"""The check of how many rows break another check."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Self

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import REGISTRY, Check, Offender, OtherTable
from cat_airflow.checks.base.field_types import Fraction, Truth
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.check_findings.rows import ExceptionCount
from cat_airflow.spec.limits import Condition, ConditionSetting
from cat_airflow.spec.spelling import squash

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _read_check(value: Any, info: pydantic.ValidationInfo) -> Check:
    """Read a mapping such as ``{Not null: email}`` as the one check of rows that it names."""
    kinds = {}
    for kind in REGISTRY.values():
        if kind.offender is Offender.ROW:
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
    return kind.read(tests[0], options, info.context)


class Count(Check):
    """The number of rows that break a check, or their share, meets a condition. Unique has a number of values."""

    key = "Count"
    form = Settings()
    offender = Offender.TABLE

    breaking: Annotated[Check, PlainValidator(_read_check, json_schema_input_type=dict[str, Any])] = pydantic.Field(
        description="A check, such as {Not null: email}."
    )
    condition: ConditionSetting | None = pydantic.Field(
        None, alias="Is", description="Such as '< 10' or '> 1% and < 5%'."
    )
    warn_unless: ConditionSetting | None = pydantic.Field(None, description="With Is: a second condition, which warns.")
    mostly: Fraction = pydantic.Field(None, description="In place of Is: the least part of the rows that must pass.")
    places: int | None = pydantic.Field(None, ge=0, le=9, description="A share is rounded to so many decimal places.")
    share_of_values: Truth = pydantic.Field(False, description="With Unique: a share counts each repeated value once.")

    @pydantic.model_validator(mode="after")
    def _require_one_limit(self) -> Self:
        if (self.condition is None) == (self.mostly is None) or (self.warn_unless and not self.condition):
            raise ValueError("needs Is, or else Mostly. Warn unless goes with Is.")
        units = {each.is_share for each in (self.condition, self.warn_unless) if isinstance(each, Condition)}
        if len(units) > 1:
            raise ValueError("either both Is and Warn unless are shares, or neither is.")
        if (True in units or self.mostly is not None) and not getattr(self.breaking, "reads_rows", True):
            raise ValueError(f"{self.breaking.key} has no rows to take a share of.")
        return self

    @property
    def has_among(self) -> bool:
        return self.breaking.has_among

    @property
    def about(self) -> Sequence[str]:
        return self.breaking.about

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        return self.breaking.other_tables

    @property
    def claim(self) -> str:
        return f"exceptions to '{self.breaking.claim}' are {self.condition or 'few'}"

    @property
    def needs_rows(self) -> bool:
        return self.breaking.needs_rows

    def plan(self, subject: "Subject") -> Plan:
        counting = self.breaking.plan(subject)

        def conclude(scanned: Scanned) -> ExceptionCount:
            counted = counting.conclude(scanned)
            finding = self._finding(counted)
            # The rows that break the inner check are worth showing only if their number is wrong.
            is_wrong = counted.offending and (finding.offending or finding.is_past_warning_limit)
            return replace(finding, offenders=counted.offenders, sql=counted.sql) if is_wrong else finding

        return Plan(conclude, counting.aggregates, counting.offence)

    def _finding(self, counted: Finding) -> ExceptionCount:
        rows, condition = counted.rows or 1, self.condition
        number = Decimal(counted.extent or counted.offending)
        if not condition:
            assert self.mostly is not None
            condition = Condition(((("<=", ((1 - self.mostly) * 100).normalize()),),), is_share=True)
            # As a float, five in six is the 0.8333333333333334 that a program would have written for it.
            number = (1 - Decimal(repr((rows - counted.offending) / rows))) * 100
        elif condition.is_share:
            number = 100 * (number if self.share_of_values else Decimal(counted.offending)) / rows
            if self.places is not None:
                number = Decimal(repr(round(float(number), self.places)))
        is_of_values = self.share_of_values and condition.is_share
        return ExceptionCount(counted, condition, number, self.warn_unless, is_of_values, rows=counted.rows)
