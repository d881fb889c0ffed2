"""References: in the database where it can compare the columns exactly, and through the comparator otherwise."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing

from cat_airflow.compare.algorithms.orphans import orphans
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field, InexactError
from cat_airflow.reading.reader import SourceError
from cat_airflow.reading.values import Row
from cat_airflow.report.checks import Offence, judge_rows
from cat_airflow.report.findings import plural
from cat_airflow.run import strategy
from cat_airflow.run.checks import samples
from cat_airflow.run.checks.plan import Plan, Scanned, Setting
from cat_airflow.run.checks.row_checks import grouped, without_nulls
from cat_airflow.run.checks.subject import Rows, Table
from cat_airflow.run.session import explain
from cat_airflow.spec.checks import References
from cat_airflow.spec.options import SetSpec
from cat_airflow.spec.result import Result

_EXACT_NUMBERS = {TypeKind.INTEGER, TypeKind.DECIMAL}


def references(check: References, setting: Setting) -> Plan:
    return Plan(_Reference(check, setting).conclude)


class _Reference:
    def __init__(self, check: References, setting: Setting) -> None:
        self._setting = setting
        self._child = child = setting.table
        self._is_elsewhere = bool(check.conn_id)
        name, database = ".".join(check.table), child.database
        if check.conn_id:
            database = child.session.query(SetSpec("referenced table's", check.conn_id, "", None, None)).database
        where = f", on connection {check.conn_id!r}" if check.conn_id else ""
        self._parent = Table(child.session, database, check.table, f"the table {name}{where}")
        self._columns = list(map(child.field, check.columns))
        self._to = list(map(self._parent.field, check.to))
        self._what = f"a value of {check.subject} that is not in {name}"

    def conclude(self, scanned: Scanned) -> Result:
        try:
            if self._is_elsewhere:
                reason = "the tables lie in two databases"
            elif not all(map(self._are_alike, self._columns, self._to)):
                reason = "the columns' types differ"
            else:
                offenders = without_nulls(self._setting.rows, self._columns).where(self._has_no_partner())
                ((count,),) = self._child.ask(offenders.select([self._child.dialect.count_all]))
                sample = samples.of_rows(self._setting, offenders, self._columns, count)
                offence = Offence(int(count), scanned.rows, self._what, offenders.select("*"))
                return judge_rows(self._setting.spec, sample, offence)
        except (InexactError, SourceError) as error:  # Such as two collations that do not mix
            reason = f"the database could not join the tables: {explain(error, private=self._setting.spec.private)}"
        strategy.log(self._child.session, "streaming", reason)
        return self._through_the_comparator(scanned)

    def _are_alike(self, one: Field, other: Field) -> bool:
        """Floats of two widths, or timestamps with and without a zone, are converted as the engine sees fit."""
        if one.kind in (TypeKind.FLOAT, TypeKind.TIMESTAMP, TypeKind.TIME):
            return one.type_name == other.type_name
        return one.kind is other.kind or {one.kind, other.kind} == _EXACT_NUMBERS

    def _has_no_partner(self) -> str:
        predicates, quote = self._child.predicates, self._child.dialect.quote
        if not predicates.correlates:
            own, others = (
                ", ".join(predicates.member.format(predicates.grouping(field)[0]) for field in fields)
                for fields in (self._columns, self._to)
            )
            return f"({own}) not in ({without_nulls(Rows(self._parent), self._to).select([others])})"
        terms = []
        for column, to in zip(self._columns, self._to, strict=True):
            pair = [to.of("cat_parent"), column.of(quote(self._child.name[-1]))]
            terms += [" = ".join(field.sql for field in pair)] * predicates.joins_by_index
            terms.append(" = ".join(map(predicates.comparable, pair)))
        return f"not exists (select 1 from {self._parent.sql} cat_parent where {' and '.join(dict.fromkeys(terms))})"

    def _through_the_comparator(self, scanned: Scanned) -> Result:
        setting, session = self._setting, self._child.session
        try:
            children, is_grouped = grouped(setting.rows, self._columns), True
        except InexactError:
            cells = [*(field.sql for field in self._columns), "1 as cat_rows"]
            children, is_grouped = without_nulls(setting.rows, self._columns).select(cells), False
        parents = without_nulls(Rows(self._parent), self._to).select(field.sql for field in self._to)
        queries = [self._child.query(children), self._parent.query(parents)]
        values = rows = 0

        def counting(found: Iterator[Row]) -> Iterator[Row]:
            nonlocal values, rows
            for row in found:
                values, rows = values + 1, rows + int(row[-1])
                yield row

        with session.read(queries) as sets, closing(Workspace(session.pulse)) as space:
            found = counting(orphans(sets[0], sets[1], setting.spec, space))
            sample = samples.of_values(setting, found, self._columns, counted=True)
            deque(found, 0)
        remark = f"{plural(values, 'value')} {'is' if values == 1 else 'are'} missing there." if is_grouped else ""
        offence = Offence(rows, scanned.rows, self._what, "", remark, by_value=True)
        return judge_rows(setting.spec, sample, offence)
