"""The check that a rule is never false."""

from dataclasses import replace
from typing import TYPE_CHECKING

from cat_airflow.checks.base.forms import OneValue
from cat_airflow.checks.base.row_check import Offence, RowCheck
from cat_airflow.checks.base.rules import Among, RuleSetting
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.message.words import listed
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.check_findings.rows import Limit

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class Meets(RowCheck):
    """This rule, such as {Column: total, At least: 0}, is false for no row."""

    key = "Meets"
    form = OneValue("rule")
    options = ("among",)

    rule: RuleSetting
    among: Among = None

    @property
    def claim(self) -> str:
        return "the rule is met"

    def offence(self, subject: "Subject") -> Offence:
        assert self.rule
        table = subject.table
        condition, fields, expected = f"not {self.rule.sql(table)}", self.rule.fields(table), self.rule.words()
        names = listed([field.name for field in fields])
        label = f"a value of {names} that breaks the rule" if len(fields) == 1 else "values that break the rule"
        if expected == f"{names} is not NULL":
            label = f"no {names}"
        if self.among:
            condition = f"{self.among.sql(table)} and {condition}"
            fields = list(dict.fromkeys([*fields, *self.among.fields(table)]))
            expected += f", among the rows where {self.among.words()}"
        return Offence(f"({condition})", fields, label, None if subject.withholds_sql else Limit(expected))

    def plan(self, subject: "Subject") -> Plan:
        """With ``among``, count those rows in the same scan, so that a share is one of them."""
        plan = super().plan(subject)
        if not self.among:
            return plan

        def conclude(scanned: Scanned) -> Finding:
            return replace(plan.conclude(scanned), rows=int(scanned.values[-1]))

        counted = subject.table.count_if(self.among.sql(subject.table))
        return Plan(conclude, [*(plan.aggregates or ()), counted], plan.offence)
