"""How the words for a finding are found by its type, and the words for the findings that any check may have."""

from collections.abc import Mapping
from functools import singledispatch
from typing import NamedTuple

from cat_airflow.message.cells import fit_to_show
from cat_airflow.message.words import Wording, listed, plural
from cat_airflow.reading.values import Value
from cat_airflow.spec.check_findings.base import ColumnValue, Finding, Groups, LostGroup, SkippedRule
from cat_airflow.spec.limits import Condition
from cat_airflow.spec.privacy import MASK
from cat_airflow.spec.result import NOT_CHECKED

HISTORY_IS_DOWN = "The history is down, so there is nothing to compare with."


class Context(NamedTuple):
    """The options of a check's test that bear on the words for its finding."""

    has_where: bool
    #: A longer value is cut.
    value_length: int
    has_among: bool = False

    @property
    def no_rows(self) -> str:
        """The sentence for a check that found no rows to look at."""
        if self.has_among:
            return "The table has none of the rows that the check is about."
        return "The table has no rows that Where selects." if self.has_where else "The table has no rows."

    def equality(self, of_value: ColumnValue) -> str:
        """Say that a column has a value, as in ``country = 'DE'``."""
        column, value, is_withheld = of_value
        if is_withheld:
            return f"{column} = {MASK}"
        if value is None:
            return f"{column} NULL"
        if isinstance(value, bool):
            return f"{column} = {str(value).lower()}"
        ellipsis = "…" if len(value) > self.value_length else ""
        return f"{column} = '{fit_to_show(value)[: self.value_length]}{ellipsis}'"


def expected(condition: Condition, warn_unless: Condition | None) -> str:
    """Say what a number is held to."""
    if warn_unless:
        return f"Expected: {warn_unless}. It fails unless it is {condition}."
    return f"Expected: {condition}."


@singledispatch
def describe(finding: Finding, context: Context) -> Wording:
    """Return the summary of a finding, and the lines that stand below its sample."""
    raise NotImplementedError(f"No function in message/checks/ describes a {type(finding).__name__}.")


@singledispatch
def group_cells(finding: Finding) -> Mapping[str, Value]:
    """Return what a sample of offending groups shows of one group's finding, by the heading of each column."""
    return {}


@describe.register
def _skipped_rule(finding: SkippedRule, context: Context) -> Wording:
    return Wording(f"{NOT_CHECKED}{finding.reason.rstrip('.')}.")


@describe.register
def _groups(finding: Groups, context: Context) -> Wording:
    """Count the groups that offend, and describe the first of them."""
    columns = listed(finding.columns)
    if not finding.groups:
        return Wording(f"There is no group by {columns}. {context.no_rows}")
    all_groups = f"{plural(finding.groups, 'group')} by {columns}"
    if finding.is_inconclusive:
        return Wording(f"{finding.inconclusive_groups:,} of {all_groups} cannot be judged. Each needs 3 earlier days.")
    if not finding.offending:
        return Wording(f"{all_groups} checked, and none breaks the rule.")

    summary = f"{finding.extent:,} of {all_groups} {'breaks' if finding.extent == 1 else 'break'} the rule."
    if not finding.first_group:
        return Wording(summary)
    first = describe(next(iter(finding.offending_groups.values())), context)
    name = " and ".join(map(context.equality, finding.first_group))
    return Wording(f"{summary} For {name}: {first.summary}", first.details)


@describe.register
def _lost_group(finding: LostGroup, context: Context) -> Wording:
    return Wording("It has no rows, and usually has some.")
