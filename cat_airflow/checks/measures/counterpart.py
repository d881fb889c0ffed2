"""A measure that must equal one of another table, or of other rows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING

from cat_airflow.checks.base.groups import key_of, of_groups, put
from cat_airflow.checks.measures.aggregate import Aggregate
from cat_airflow.checks.measures.settings import Counterpart
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.checks.table.rows import Rows, bracketed
from cat_airflow.spec.check_findings.base import Groups, Key
from cat_airflow.spec.check_findings.measures import AgainstValue, Measured, OneSidedGroup, OtherSource
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.limits import Margin
from cat_airflow.spec.tables import read_table_name

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def plan_equality(subject: "Subject", of: str, per: Sequence[str], other: Counterpart, margin: Margin | None) -> Plan:
    """Plan to compare the aggregate ``of`` with its counterpart, for the whole table or for each group."""
    if other.per and len(other.per) != len(per):
        raise CatTestError("Per must list the same number of columns for both sides.")
    table = subject.table.other(read_table_name(other.table) if other.table else subject.table.name, other.conn_id)
    their_rows = Rows(table, (bracketed(other.where),) if other.where else ())
    ours, theirs = Aggregate.of(subject, subject.table, of), Aggregate.of(subject, table, other.of or of)
    is_alike = (other.where, theirs.sql, other.per or per) == (subject.where, ours.sql, per)
    if is_alike and subject.is_own(table, other.conn_id):
        raise CatTestError("It could never fail. Equals names this very measure: give it another table or Of.")
    ours = replace(ours, is_hidden=ours.is_hidden or theirs.is_hidden)
    source = OtherSource(".".join(table.name), other.conn_id)

    def conclude_whole(scanned: Scanned) -> AgainstValue:
        expected = table.ask(their_rows.select([f"{table.dialect.count_all} as cat_rows", theirs.sql]))[0][1]
        measured = ours.read(scanned.values[0])
        return AgainstValue(measured, theirs.read(expected).value, margin, source, rows=scanned.rows)

    def conclude_groups(_: Scanned) -> Groups:
        own = _by_group(subject.rows, per, ours, subject.zone)
        expected = _by_group(their_rows, other.per or per, theirs, subject.zone)
        groups: dict[Key, AgainstValue] = {}
        for key in own.keys() | expected.keys():
            rows, measured = own.get(key) or (0, ours.read(None))
            wanted = expected[key][1].value if key in expected else None
            if key in own and key in expected:
                groups[key] = AgainstValue(measured, wanted, margin, source, rows=rows)
            else:
                groups[key] = OneSidedGroup(measured, wanted, margin, source, is_in_own_table=key in own, rows=rows)
        fields = list(map(subject.table.field, per))
        for at, name in enumerate(other.per):  # A value of theirs is shown under our name for it.
            if subject.hides(table.field(name).name):
                fields[at] = table.field(name)
        return of_groups(subject, fields, groups, subject.rows)

    return Plan(conclude_groups, None) if per else Plan(conclude_whole, [ours.sql])


def _by_group(rows: Rows, per: Sequence[str], aggregate: Aggregate, zone: tzinfo) -> dict[Key, tuple[int, Measured]]:
    """Return the number of rows and the aggregate's value of each group."""
    fields = list(map(rows.table.field, per))
    groups: dict[Key, tuple[int, Measured]] = {}
    for row in rows.table.ask_for_groups(rows.grouped(fields, aggregate.sql)):
        put(groups, key_of(fields, row, zone), (int(row[-2]), aggregate.read(row[-1])))
    return groups
