"""The drafts of a table and of its checks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator

from cat_airflow.loaders import contradictions, keys
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.option_names import Sets
from cat_airflow.loaders.placeholders import each_text
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.written_checks import Written
from cat_airflow.run.table.checks import KINDS
from cat_airflow.run.table.table_test import CheckTest, TableTest
from cat_airflow.spec.base_test import Provenance, SettledTest
from cat_airflow.spec.option_types import RowLevelSecurityOption
from cat_airflow.spec.options import InvalidOptionsError, Mistake, SetSpec, Text, has_jinja
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.query_test import Comparison
from cat_airflow.spec.result import Labels
from cat_airflow.spec.tables import TableName, read_table_name
from cat_airflow.spec.time_zones import TimeZone


class CheckOptions(Sets, Comparison, Policy, Privacy):
    """The options that a table or one of its checks takes."""

    table: Annotated[TableName, PlainValidator(read_table_name, json_schema_input_type=str)] = Field(
        (), description="Its name, such as orders or sales.orders."
    )
    first_where: Text | None = Field(None, description="A condition in SQL. Only the rows that meet it are checked.")
    time_zone: TimeZone = None
    row_level_security: RowLevelSecurityOption = None


def mistakes_of_a_check(values: Mapping[str, Any], later: Collection[str] = ()) -> list[Mistake]:
    return [
        *CheckOptions.mistakes_in(values, later),
        *contradictions.missing_sources(values, {}, 1, "a table"),
        *contradictions.in_comparison(values, later),
    ]


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckDraft(Draft):
    """One check of a table, with the table's properties handed down to it."""

    written: Written = field(repr=False)
    table_name: str
    #: Set if its name would not find it again among the checks of its table.
    identity: str = ""

    @property
    def labels(self) -> Labels:
        """Without a Suite, its table is its suite."""
        return self.profile.labels.model_copy(update={"suite": self.profile.suite or self.table_name})

    def broken(self, error: BaseException) -> SettledTest:
        return super().broken(error).model_copy(update={"identity": self.identity})

    def build(self, around: Surroundings) -> CheckTest:
        rendered = self.properties.rendered(around.render)
        values = self.properties.filled(rendered)
        if mistakes := mistakes_of_a_check(values):
            raise InvalidOptionsError(mistakes)
        options = CheckOptions(**values)
        source = options.side("first")
        try:
            check = self.written.read(partial(self._filled, source=source, around=around))
        except ValueError as error:
            raise InvalidOptionsError([Mistake(self.written.kind, str(error))]) from None
        sources = (source.conn_id, *(other.conn_id for other in check.other_tables if other.conn_id))
        return CheckTest(
            **values | self.common_fields(values, rendered) | {"table": options.table},
            where=self.sql(options.first_where or "", source, around).filled(),
            check=check,
            identity=self.identity,
            source=source,
            policy_is_intended=options.row_level_security is not None,
            inherited=frozenset(self.properties.merged.inherited),
            provenance=Provenance(check.key.lower(), sources, left_out=options.ignore_columns),
            warnings=tuple(contradictions.idle_threshold(options)),
        )

    def _filled(self, name: str, value: Any, source: SetSpec, around: Surroundings) -> Any:
        """Fill in a field of the check text by text: a DAG that renders native objects would make 1.10 into 1.1."""

        def fill(text: str) -> Any:
            rendered = around.render(text) if has_jinja(text) else text
            if name in KINDS[self.written.kind].sql_fields:
                return self.sql(str(rendered), source, around).filled()
            return self.properties.placeholders.fill(rendered)

        return each_text(value, fill)

    def describe(self, mistakes: Sequence[Mistake]) -> str:
        return keys.Keys({**keys.TABLE.spellings, **keys.CHECK.spellings}).describe(mistakes)


@dataclass(frozen=True, eq=False, kw_only=True)
class TableDraft(Draft):
    """An entry of ``Tables``, or the arguments of ``CatTableOperator``."""

    checks: tuple[CheckDraft, ...] = field(repr=False)

    @property
    def parts(self) -> Sequence[Draft]:
        return self.checks

    @property
    def data_sources(self) -> Collection[str]:
        others = [other for draft in self.checks for other in draft.written.read().other_tables]
        return [*super().data_sources, *(other.conn_id for other in others if other.conn_id)]

    def narrowed(self, selection: Selection) -> Self | None:
        checks = tuple(check for check in self.checks if check.narrowed(selection))
        return replace(self, checks=checks) if checks else None

    def build(self, around: Surroundings) -> TableTest:
        checks = tuple(check.compile(around) for check in self.checks)
        return TableTest(
            name=self.title, labels=self.labels, timeout=self.profile.timeout, checks=checks, due=around.due
        )
