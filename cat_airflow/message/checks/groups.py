"""The words for the findings of a check that is run for each group of a table's rows."""

from cat_airflow.message.checks.base import Context, describe
from cat_airflow.message.words import Wording, listed, plural
from cat_airflow.spec.check_findings.groups import Groups, LostGroup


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
