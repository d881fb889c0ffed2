"""The check of an aggregate."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Annotated, Self

import pydantic

from cat_airflow.checks.base.check import Check, Offender, OtherTable
from cat_airflow.checks.base.field_types import Fraction, Name, Truth
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.base.groups import Per, per_group, per_words
from cat_airflow.checks.base.rules import Among
from cat_airflow.checks.measures.aggregate import Aggregate
from cat_airflow.checks.measures.baseline import plan_usual
from cat_airflow.checks.measures.counterpart import plan_equality
from cat_airflow.checks.measures.settings import (
    BetweenSetting,
    Counterpart,
    EqualsSetting,
    Usual,
    UsualSetting,
    WithinSetting,
)
from cat_airflow.checks.measures.statistics import NamedAggregate, Statistic
from cat_airflow.checks.table.plan import Plan
from cat_airflow.checks.table.state import without_dates
from cat_airflow.reading.values import Value
from cat_airflow.spec.check_findings.measures import AgainstCondition, AgainstRange, AgainstValue, MeasureFinding
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.limits import Condition, ConditionSetting

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

_Statistic = Annotated[Statistic | None, pydantic.PlainValidator(Statistic.read, json_schema_input_type=str)]


class Measure(Check):
    """An aggregate in SQL lies in a range, equals another value, or is as it usually is."""

    key = "Measure"
    form = Settings()
    options = ("per",)
    offender = Offender.TABLE
    sql_fields = ("of", "equals", "query")

    of: Name = pydantic.Field("", description="An aggregate in SQL, such as sum(total).")
    query: Name = pydantic.Field("", description="In place of Of: a query of one value. {table} is the table's name.")
    statistic: _Statistic = pydantic.Field(None, description="In place of Of: an aggregate by name, such as median.")
    column: Name = pydantic.Field("", description="The column of a Statistic, or the one that {column} stands for.")
    fraction: Fraction = pydantic.Field(None, description="With the Statistic percentile: a part such as 0.95.")
    among: Among = None
    schema_name: Name = pydantic.Field("", alias="Schema", description="With Query: that of tables which have none.")
    values: dict[str, str] = pydantic.Field({}, description="With Query: for each name, the text of its mark {name}.")
    condition: ConditionSetting | None = pydantic.Field(None, alias="Is", description="Such as '> 0 and < 100'.")
    warn_unless: ConditionSetting | None = pydantic.Field(None, description="With Is: a second condition, which warns.")
    null_warns: Truth = pydantic.Field(False, description="With Is: a value that is NULL is only a warning.")
    between: BetweenSetting = pydantic.Field(None, description="Two ends, which are inside. null is an open end.")
    equals: EqualsSetting = pydantic.Field(None, description="A number, or {Data source, Table, Of, Where, Per}.")
    usual: UsualSetting = pydantic.Field(None, description="{By, Day} to go by the table, or true for the history.")
    within: WithinSetting = pydantic.Field(None, description="With Equals or Usual: an amount, or a share such as 1%.")
    per: Per = ()

    @pydantic.model_validator(mode="after")
    def _require_one_rule(self) -> Self:
        if sum(map(bool, (self.of, self.query, self.statistic))) != 1:
            raise ValueError("needs Of, or else Query or Statistic.")
        if (self.warn_unless or self.null_warns) and (self.per or not self.condition):
            raise ValueError("Warn unless and Null warns belong to Is, and do not go with Per.")
        if not self.query and (self.schema_name or self.values):
            raise ValueError("Schema and Values belong to Query.")
        if [self.between, self.condition, self.equals, self.usual].count(None) != 3:
            raise ValueError("needs exactly one of Between, Is, Equals and Usual.")
        if (self.between or self.condition) and self.within:
            raise ValueError("Within belongs to Equals and Usual, not to Between or Is.")
        if any(isinstance(each, Condition) and each.is_share for each in (self.condition, self.warn_unless)):
            raise ValueError("Is takes plain numbers here, and no share.")
        if self.query and (self.per or self.usual or isinstance(self.equals, Counterpart)):
            raise ValueError("Query does not go with Per, with Usual or with another table's value.")
        if isinstance(self.equals, Counterpart) and not self.equals.model_fields_set:
            raise ValueError("Equals needs a Table, a Data source, an Of or a Where.")
        if self.per and isinstance(self.usual, Usual) and not self.usual.by:
            raise ValueError("with Per, Usual needs By.")
        return self

    @pydantic.model_validator(mode="after")
    def _require_the_parts_of_a_statistic(self) -> Self:
        if self.among and not self.statistic:
            raise ValueError("Among belongs to Statistic.")
        if (self.fraction is not None) != (self.statistic is Statistic.PERCENTILE):
            raise ValueError("the Statistic percentile needs a Fraction, and nothing else takes one.")
        if isinstance(self.statistic, Statistic):
            if bool(self.column) == (self.statistic is Statistic.ROWS):
                raise ValueError("each Statistic but rows needs a Column.")
            if isinstance(self.equals, Counterpart):
                raise ValueError("Statistic does not go with another table's value. Use Of.")
            if self.statistic.needs_groups and (self.per or (isinstance(self.usual, Usual) and self.usual.by)):
                raise ValueError(f"{self.statistic} does not go with Per or By.")
        return self

    @property
    def measured(self) -> Sequence[str]:
        if self.statistic:
            among = without_dates(self.among.words()) if self.among else ""
            return [f"{self.statistic} {self.column} {self.fraction} {among}", *self.per]
        return [without_dates(self.of), *self.per]

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        other = self.equals
        return [OtherTable.named(other.table, other.conn_id)] if isinstance(other, Counterpart) else []

    @property
    def is_by_days(self) -> bool:
        return bool(self.usual and self.usual.by)

    @property
    def claim(self) -> str:
        return self._claim_about("the measure")

    @property
    def open_claim(self) -> str:
        named = self.statistic and f"{self.statistic}({self.column})"
        return self._claim_about(named or " ".join(self.of.split()) or "the query's value")

    def _claim_about(self, name: str) -> str:
        rule = "in range" if self.between else "as expected" if self.usual is None else "usual"
        return f"{name}{per_words(self.per)} is {rule}"

    def plan(self, subject: "Subject") -> Plan:
        if isinstance(self.equals, Counterpart):
            return plan_equality(subject, self.of, self.per, self.equals, self.within)
        if self.statistic:
            named = NamedAggregate(subject, self.statistic, self.column, self.fraction, self.among)
            return named.plan(partial(self._plan_of, subject))
        if "{table}" in self.query and subject.where:
            raise CatTestError(
                "Where does not reach into Query. Use Of, or put the condition into the query and the check into a "
                "table's entry with no Where."
            )
        if self.query:
            return Plan(lambda _: self._of_the_query(subject), None)
        return self._plan_of(subject, Aggregate.of(subject, subject.table, self.of))

    def _plan_of(self, subject: "Subject", aggregate: Aggregate) -> Plan:
        if self.usual is not None:
            return plan_usual(subject, aggregate, self.per, self.usual, self.within)
        plan = Plan(lambda scanned: self._finding(aggregate, scanned.values[0], scanned.rows), [aggregate.sql])
        return per_group(subject, self.per, plan)

    def _of_the_query(self, subject: "Subject") -> MeasureFinding:
        from cat_airflow.checks.measures.query import MarkedQuery

        table = subject.table
        sql = MarkedQuery(table, self.column, self.schema_name, self.values).filled(self.query)
        return self._finding(Aggregate.of_query(subject, sql), table.ask_for_value(sql), None)

    def _finding(self, aggregate: Aggregate, value: Value, rows: int | None) -> MeasureFinding:
        measured = aggregate.read(value)
        if self.condition:
            return AgainstCondition(measured, self.condition, self.warn_unless, self.null_warns, rows=rows)
        if isinstance(self.equals, Decimal):
            return AgainstValue(measured, self.equals, self.within, rows=rows)
        assert self.between
        return AgainstRange(measured, *self.between, rows=rows)
