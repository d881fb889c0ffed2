"""The check that text matches a regular expression."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, PlainValidator, ValidationInfo

from cat_airflow.checks.base.field_types import Scalar
from cat_airflow.checks.base.forms import ByColumn
from cat_airflow.checks.base.row_check import ColumnCheck, Offence, RowCheck, text_field
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.message.words import plural
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.check_findings.rows import Limit
from cat_airflow.spec.ecma_regex import from_ecma
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.regex import portable
from cat_airflow.spec.spelling import Choice

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class Syntax(Choice):
    """Whose regular expressions a pattern is written in."""

    PYTHON = "python"
    ECMA = "ecma-262"

    def portable(self, pattern: str) -> str:
        """Return a pattern that matches all of each good value, on any engine. Raises ``ValueError``."""
        return portable(pattern) if self is Syntax.PYTHON else portable(from_ecma(pattern), searches=True)


def _read_pattern(value: Any, info: ValidationInfo) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a regular expression. Put it in 'single quotes'.")
    if isinstance(syntax := info.data.get("syntax"), Syntax):
        syntax.portable(value)
    return value


class Pattern(RowCheck, ColumnCheck):
    """All of each value of a column matches its regular expression."""

    key = "Pattern"
    form = ByColumn("pattern")
    options = ("syntax",)

    syntax: Annotated[Syntax, PlainValidator(Syntax.read, json_schema_input_type=str)] = Field(
        Syntax.PYTHON, description="With Pattern: ecma-262 reads it as JavaScript does, and searches the value for it."
    )
    pattern: Annotated[str, PlainValidator(_read_pattern, json_schema_input_type=Scalar)]

    @property
    def claim(self) -> str:
        return f"{self.column} matches its pattern"

    def offence(self, subject: "Subject") -> Offence:
        table, field = subject.table, text_field(subject, self.column, "A pattern")
        condition = f"not ({table.predicates.match(field, self.syntax.portable(self.pattern))})"
        label = f"a value of {field.name} that does not match its pattern"
        rule = "All of the value must match" if self.syntax is Syntax.PYTHON else "This must be found in the value"
        return Offence(condition, [field], label, Limit(self.pattern, rule))

    def plan(self, subject: "Subject") -> Plan:
        """Also count the values that the engine gives up on, where it would silently call them no match."""
        table, plan = subject.table, super().plan(subject)
        gives_up = table.predicates.gives_up(table.field(self.column), self.syntax.portable(self.pattern))
        if not gives_up:
            return plan

        def conclude(scanned: Scanned) -> Finding:
            undecided = int(scanned.values[-1])
            if undecided:
                raise CatTestError(f"The engine gave up matching {plural(undecided, 'value')}. Simplify the pattern.")
            return plan.conclude(scanned)

        return Plan(conclude, [*(plan.aggregates or ()), table.count_if(gives_up)], plan.offence)
