"""The place of a rule that nothing here can run."""

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Name
from cat_airflow.checks.base.forms import OneValue
from cat_airflow.spec.check_findings.base import SkippedRule


class NotChecked(Check):
    """A rule that is not run. It is a warning with this reason, so that nobody takes the rule to hold."""

    key = "Not checked"
    form = OneValue("reason")
    offender = Offender.TABLE
    reads_rows = False

    reason: Name

    @property
    def claim(self) -> str:
        return "a rule is not checked"

    @property
    def known_finding(self) -> SkippedRule:
        return SkippedRule(self.reason)
