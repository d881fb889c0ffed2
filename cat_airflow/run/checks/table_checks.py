"""The checks of a table as a whole: Row count, Fresh, Volume and Columns."""

from datetime import UTC, date, datetime, timedelta
from statistics import median

from cat_airflow.engines.predicates import Field
from cat_airflow.reading import parse
from cat_airflow.reading.values import Value, measure, text_of
from cat_airflow.report import checks as report
from cat_airflow.report.findings import plural
from cat_airflow.run.checks.conditions import instants, midnight
from cat_airflow.run.checks.plan import Plan, Scanned, Setting
from cat_airflow.run.checks.subject import Rows, spelled
from cat_airflow.spec.checks import Columns, CountOfRows, Fresh, Volume
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Result
from cat_airflow.spec.spelling import did_you_mean


def row_count(check: CountOfRows, setting: Setting) -> Plan:
    return Plan(lambda scanned: report.judge_count(setting.spec, check.expected, scanned.rows))


def fresh(check: Fresh, setting: Setting) -> Plan:
    field, predicates = instants(setting.table, check.columns[0]), setting.table.predicates
    counted = [f"{field.sql} is not null", predicates.unreadable(field) or "1 = 0"]

    def conclude(scanned: Scanned) -> Result:
        newest, filled, unreadable = scanned.values
        _refuse_unreadable(field, unreadable)
        # Of no rows, some engines give the type's default.
        found = _newest(field, newest) if filled else None
        return report.judge_age(setting.spec, check, found, scanned.rows, hidden=setting.hides(field.name))

    return Plan(conclude, [f"max({predicates.comparable(field)})", *map(predicates.count_if.format, counted)])


def _newest(field: Field, value: Value) -> report.Newest:
    moment = parse.moment(value.rstrip("0").rstrip(".") if "." in value else value) if type(value) is str else value
    scale, seconds = measure(moment)
    _refuse_unreadable(field, int(scale != "instant"))
    return report.Newest(text_of(moment), float(measure(datetime.now(UTC))[1] - seconds))


def volume(check: Volume, setting: Setting) -> Plan:
    table, day = setting.table, check.day or datetime.now(UTC).date() - timedelta(1)
    field = instants(table, check.columns[0])
    days = [day - timedelta(back) for back in range(check.days, -2, -1)]
    starts = [midnight(table, field, each) for each in days]
    cell, unreadable = table.predicates.comparable(field), table.predicates.unreadable(field)
    within = " or ".join(filter(None, [f"{cell} >= {starts[0]} and {cell} < {starts[-1]}", unreadable]))
    # By comparing with each midnight, because a cast to a date would be in the session's time zone.
    number = " ".join(f"when cat_moment < {end} then {at}" for at, end in enumerate(starts[1:]))
    moments = Rows(table).where(within).select([f"{cell} as cat_moment"])
    numbered = f"select case {number} else -1 end as cat_day from ({moments}) cat_moments"

    def conclude(_: Scanned) -> Result:
        sql = f"select cat_day, {table.dialect.count_all} as cat_rows from ({numbered}) cat_days group by cat_day"
        found = {int(at): int(count) for at, count in table.ask(sql)}
        _refuse_unreadable(field, found.get(-1, 0))
        counts: dict[date, int] = {each: found.get(at, 0) for at, each in enumerate(days[:-1])}
        return report.judge_volume(setting.spec, check, counts, median(list(counts.values())[:-1]))

    return Plan(conclude, None)


def _refuse_unreadable(field: Field, count: int) -> None:
    if count:
        raise CatTestError(f"In {plural(count, 'row')}, {field.name} is not a valid ISO date or timestamp.")


def columns(check: Columns, setting: Setting) -> Plan:
    fields = {field.name: field for field in setting.table.declared_fields}
    listed = {name: spelled(name, fields) for name in check.kinds}
    others = [name for name in fields if name not in listed.values()]
    faults = []
    for name, wanted in check.kinds.items():
        if (found := listed[name]) is None:
            faults.append(f"{name} is missing.{did_you_mean(name, others)}")
        elif (kind := setting.table.dialect.type_kind(fields[found].type_name)) != wanted:
            faults.append(f"{name} is {kind} ({fields[found].type_name or 'no type'}), not {wanted}.")
    faults += [f"{name} is not listed." for name in others if check.exact]
    return Plan(lambda _: report.judge_columns(setting.spec, faults, len(check.kinds)), None)
