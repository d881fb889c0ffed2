"""The aggregates that a ``Measure`` can name, and their SQL on each engine."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from cat_airflow.checks.base.rules import Rule
from cat_airflow.checks.measures.aggregate import Aggregate
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS, Field
from cat_airflow.reading.values import NAN, Value
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import Choice

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class Statistic(Choice):
    """An aggregate that has the same name on every engine. All but the first two pass over NULL."""

    ROWS = "rows"
    FILLED_SHARE = "filled share"
    MIN = "min"
    MAX = "max"
    SUM = "sum"
    AVG = "avg"
    STDDEV = "stddev"
    STDDEV_POP = "stddev pop"
    VARIANCE = "variance"
    VARIANCE_POP = "variance pop"
    MIN_LENGTH = "min length"
    MAX_LENGTH = "max length"
    AVG_LENGTH = "avg length"
    DISTINCT_VALUES = "distinct values"
    DISTINCT_SHARE = "distinct share"
    REPEATED_VALUES = "repeated values"
    MEDIAN = "median"
    PERCENTILE = "percentile"

    @property
    def needs_groups(self) -> bool:
        """Whether it takes a query of its own, which groups the column's values."""
        return self in _OF_COUNTS or self in (Statistic.MEDIAN, Statistic.PERCENTILE)


#: Each is computed from the number of rows that each value has.
_OF_COUNTS = (Statistic.DISTINCT_VALUES, Statistic.DISTINCT_SHARE, Statistic.REPEATED_VALUES)
_OF_LENGTHS = {Statistic.MIN_LENGTH: "min", Statistic.MAX_LENGTH: "max", Statistic.AVG_LENGTH: "avg"}


@dataclass(frozen=True)
class NamedAggregate:
    """A statistic of the rows that a rule selects. Values are told apart by the engine's own =."""

    subject: "Subject"
    statistic: Statistic
    column: str
    #: For a percentile: the least part of the values that lie at or below it.
    fraction: Decimal | None
    among: Rule | None

    def plan(self, judge: Callable[[Aggregate], Plan]) -> Plan:
        """``judge`` plans what becomes of an aggregate that the scan computes."""
        subject, table = self.subject, self.subject.table
        fields = ([self._field] if self.column else []) + (self.among.fields(table) if self.among else [])
        is_hidden = not subject.test.privacy.sample_size or any(subject.hides(field.name) for field in fields)
        if not self.statistic.needs_groups:
            return judge(Aggregate(self._in_the_scan(), self._name, is_hidden, as_float=True))
        plan = judge(Aggregate("", self._name, is_hidden, as_float=True))
        return Plan(lambda _: plan.conclude(self._of_groups()), None)

    @property
    def _field(self) -> Field:
        return self.subject.table.field(self.column)

    @property
    def _name(self) -> str:
        name = f"{self.statistic}({self.column}{f', {self.fraction}' if self.fraction is not None else ''})"
        if self.statistic is Statistic.ROWS:
            name = "The number of rows"
        if self.among:
            name += " (of some rows)" if self.subject.withholds_sql else f" (where {self.among.words()})"
        return name

    def _numbers(self) -> str:
        field, table = self._field, self.subject.table
        if not table.may_hold(field, *NUMBERS, TypeKind.OTHER):
            raise CatTestError(f"{self.statistic} needs numbers, and {field.name} is of type {field.type_name}.")
        return field.sql

    def _in_the_scan(self) -> str:
        table, statistic = self.subject.table, self.statistic
        among = self.among.sql(table) if self.among else ""
        rows = table.count_if(among) if among else table.dialect.count_all
        if statistic is Statistic.ROWS:
            return rows
        if statistic is Statistic.FILLED_SHARE:
            filled = table.count_if(" and ".join(filter(None, [among, f"{self._field.sql} is not null"])))
            return f"coalesce({table.predicates.as_float.format(filled)} / nullif({rows}, 0), 0)"
        cell = table.predicates.length(self._field) if statistic in _OF_LENGTHS else self._numbers()
        function = table.predicates.aggregates[_OF_LENGTHS.get(statistic, statistic)]
        return function.format(f"case when {among} then {cell} end" if among else cell)

    def _of_groups(self) -> Scanned:
        """Group all rows, so that they are counted too. Those that the statistic passes over fall in with NULL."""
        table, rows = self.subject.table, self.subject.rows
        cell = self._field.sql if self.statistic in _OF_COUNTS else self._numbers()
        cell = f"case when {self.among.sql(table)} then {cell} end" if self.among else cell
        groups = (
            f"select cat_value, {table.dialect.count_all} as cat_rows"
            f" from ({rows.select([f'{cell} as cat_value'])}) cat_values group by cat_value"
        )
        filled = "case when cat_value is null then 0 else cat_rows end"
        if self.statistic not in _OF_COUNTS:
            return self._of_ranks(groups, filled)
        cells = ["sum(cat_rows)", f"sum({filled})", table.count_if(f"{filled} > 0"), table.count_if(f"{filled} > 1")]
        count, values, distinct, repeated = (int(number or 0) for number in self._ask(cells, groups))
        if self.statistic is Statistic.DISTINCT_SHARE:
            return Scanned(count, (Decimal(distinct) / (values or 1),))
        return Scanned(count, (distinct if self.statistic is Statistic.DISTINCT_VALUES else repeated,))

    def _of_ranks(self, groups: str, filled: str) -> Scanned:
        """Find the first value whose rank reaches a part of all, as percentile_disc does. A median may need two."""
        ranked = (
            f"select cat_value, cat_rows, sum({filled}) over (order by cat_value rows unbounded preceding) as cat_rank,"
            f" sum({filled}) over () as cat_all from ({groups}) cat_counted"
        )
        part = self.subject.table.dialect.literal(0.5 if self.fraction is None else float(self.fraction))
        part = self.subject.table.predicates.as_float.format(part)
        firsts = [f"min(case when cat_rank {sign} cat_all * {part} then cat_value end)" for sign in (">=", ">")]
        count, lower, upper = self._ask(["sum(cat_rows)", *firsts], ranked)
        value = lower
        if self.statistic is Statistic.MEDIAN and lower is not None:
            value = NAN if NAN in (lower, upper) else (Decimal(lower) + Decimal(upper)) / 2
        return Scanned(int(count or 0), (value,))

    def _ask(self, cells: list[str], query: str) -> tuple[Value, ...]:
        named = ", ".join(f"{cell} as cat_{at}" for at, cell in enumerate(cells))
        return tuple(self.subject.table.ask(f"select {named} from ({query}) cat_groups")[0])
