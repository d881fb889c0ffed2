"""The checks that one row at a time can offend, and Unique."""

import re
from collections.abc import Sequence

from cat_airflow.engines.predicates import Field
from cat_airflow.report.checks import Offence, judge_rows
from cat_airflow.report.findings import plural
from cat_airflow.run.checks import conditions, samples
from cat_airflow.run.checks.plan import Plan, Scanned, Setting
from cat_airflow.run.checks.subject import Rows, bracketed
from cat_airflow.spec.checks import AcceptedValues, Between, Holds, NotNull, Pattern, Unique
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.regex import portable
from cat_airflow.spec.result import Result

_MOST_VALUES_LISTED = 20


def not_null(check: NotNull, setting: Setting) -> Plan:
    field = setting.table.field(check.columns[0])
    return _counted(setting, f"{field.sql} is null", [field], f"no {field.name}")


def accepted_values(check: AcceptedValues, setting: Setting) -> Plan:
    field, more = setting.table.field(check.columns[0]), len(check.values) - _MOST_VALUES_LISTED
    listed = ", ".join(map(repr, check.values[:_MOST_VALUES_LISTED])) + (f" and {more} more" if more > 0 else "")
    condition = conditions.outside_list(setting.table, check)
    return _counted(setting, condition, [field], f"a value of {field.name} that is not accepted", f"Accepted: {listed}")


def between(check: Between, setting: Setting) -> Plan:
    field = setting.table.field(check.columns[0])
    ends = [f"{word} {end}" for word, end in (("at least", check.low), ("at most", check.high)) if end is not None]
    condition = conditions.outside_range(setting.table, check)
    return _counted(setting, condition, [field], f"{field.name} out of range", f"Expected: {' and '.join(ends)}")


def pattern(check: Pattern, setting: Setting) -> Plan:
    field, condition = setting.table.field(check.columns[0]), conditions.outside_pattern(setting.table, check)
    what = f"a value of {field.name} that does not match its pattern"
    plan = _counted(setting, condition, [field], what, f"All of the value must match: {check.pattern}")
    predicates = setting.table.predicates
    if not (gives_up := predicates.gives_up(field, portable(check.pattern))):
        return plan

    def conclude(scanned: Scanned) -> Result:
        if undecided := int(scanned.values[-1]):
            raise CatTestError(f"The engine gave up matching {plural(undecided, 'value')}. Simplify the pattern.")
        return plan.conclude(scanned)

    return Plan(conclude, [*(plan.aggregates or ()), predicates.count_if.format(gives_up)])


def holds(check: Holds, setting: Setting) -> Plan:
    named = [
        field
        for field in setting.table.fields
        if re.search(rf"(?<!\w){re.escape(field.name)}(?!\w)", check.condition, re.IGNORECASE)
    ]
    return _counted(setting, f"not {bracketed(check.condition)}", named, "values for which the condition is false")


def unique(check: Unique, setting: Setting) -> Plan:
    table = setting.table
    fields = list(map(table.field, check.columns))
    repeated = f"{grouped(setting.rows, fields)}\nhaving {table.dialect.count_all} > 1"
    listed = f"{repeated}\norder by {len(fields) + 1} desc"

    def conclude(scanned: Scanned) -> Result:
        totals = f"select {table.dialect.count_all} as cat_values, sum(cat_rows) as cat_all from ({repeated}) cat_found"
        ((values, rows),) = table.ask(totals)
        sample = samples.of_query(setting, listed, fields, values, counted=True)
        remark = f"{plural(int(values), 'value')} {'is' if values == 1 else 'are'} repeated."
        offence = Offence(int(rows or 0), scanned.rows, f"a repeated {check.subject}", listed, remark, by_value=True)
        return judge_rows(setting.spec, sample, offence)

    return Plan(conclude)


def grouped(rows: Rows, fields: Sequence[Field]) -> str:
    """A query for each combination without a NULL, and then how many rows have it."""
    terms = list(map(rows.table.predicates.grouping, fields))
    cells = [f"{each[-1]} as cat_{at}" for at, each in enumerate(terms, start=1)]
    select = without_nulls(rows, fields).select([*cells, f"{rows.table.dialect.count_all} as cat_rows"])
    return f"{select}\ngroup by {', '.join(term for each in terms for term in each)}"


def without_nulls(rows: Rows, fields: Sequence[Field]) -> Rows:
    return rows.where(*(f"{field.sql} is not null" for field in fields))


def _counted(setting: Setting, condition: str, fields: Sequence[Field], what: str, expected: str = "") -> Plan:
    offenders = setting.rows.where(condition)
    remark = "" if any(setting.hides(field.name) for field in fields) else expected

    def conclude(scanned: Scanned) -> Result:
        count = int(scanned.values[0])
        sample = samples.of_rows(setting, offenders, fields, count)
        return judge_rows(setting.spec, sample, Offence(count, scanned.rows, what, offenders.select("*"), remark))

    return Plan(conclude, [setting.table.predicates.count_if.format(condition)])
