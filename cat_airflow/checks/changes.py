"""The check of how much a publish changes."""

from typing import TYPE_CHECKING, Annotated, Self

import pydantic

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Scalar
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.table.plan import Plan
from cat_airflow.spec.check_findings.publishing import LimitedChanges
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import Allowance, read_allowance

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

_Limit = Annotated[
    Allowance | None,
    pydantic.PlainValidator(read_allowance, json_schema_input_type=Scalar),
    pydantic.Field(description="The most rows: a number, or a share of those being replaced, such as 1%."),
]


class Changes(Check):
    """A publish adds, removes and changes no more rows than this. It is for CatPublishOperator alone."""

    key = "Changes"
    form = Settings()
    offender = Offender.TABLE
    reads_rows = False

    added: _Limit = None
    removed: _Limit = None
    changed: _Limit = None

    @pydantic.model_validator(mode="after")
    def _require_a_limit(self) -> Self:
        if (self.added, self.removed, self.changed) == (None, None, None):
            raise ValueError("needs Added, Removed or Changed.")
        return self

    @property
    def claim(self) -> str:
        return "few rows change"

    def plan(self, subject: "Subject") -> Plan:
        if not (changes := subject.changes):
            raise CatTestError("It limits what a publish does, so it runs only in CatPublishOperator.")
        if not changes.is_paired:
            raise CatTestError("It needs a key that is neither NULL nor repeated, in the staged rows and in the old.")
        allowances = {"added": self.added, "removed": self.removed, "changed": self.changed}
        limits = {name: each.of(changes.replaced) for name, each in allowances.items() if each}
        return Plan(lambda _: LimitedChanges(changes=changes, limits=limits), None)
