"""The check that each row has a partner in another table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Self

import pydantic

from cat_airflow.checks.base.check import Check, OtherTable, listed
from cat_airflow.checks.base.collation import Collation, CollationOption
from cat_airflow.checks.base.field_types import Name, Names
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.table.plan import Plan
from cat_airflow.spec.tables import read_table_name

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _require_table_name(text: str) -> str:
    read_table_name(text)
    return text


class References(Check):
    """Each row has a partner in another table."""

    key = "References"
    form = Settings()
    options = ("collation",)
    sql_fields = ("to_where",)
    allows_lag = True

    columns: Names = pydantic.Field(description="The columns of this table.")
    table: Annotated[Name, pydantic.AfterValidator(_require_table_name)] = pydantic.Field(
        description="The other table."
    )
    to: Names = pydantic.Field((), description="The columns of the other table. By default, the same names.")
    conn_id: Name = pydantic.Field("", alias="Data source", description="If the other table lies in another database.")
    to_where: Name = pydantic.Field("", description="A condition in SQL. Only such rows of the other table count.")
    collation: CollationOption = Collation.EXACT

    @pydantic.model_validator(mode="after")
    def _require_pairs(self) -> Self:
        if self.to and len(self.to) != len(self.columns):
            raise ValueError("Columns and To must list the same number of columns.")
        return self

    @property
    def about(self) -> Sequence[str]:
        return self.columns

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        return [OtherTable.named(self.table, self.conn_id)]

    @property
    def claim(self) -> str:
        return f"{listed(self.columns)} references {'.'.join(self.other_tables[0].name)}"

    def plan(self, subject: "Subject") -> Plan:
        from cat_airflow.checks.table.orphans import OrphanSearch

        parent = subject.table.other(read_table_name(self.table), self.conn_id)
        search = OrphanSearch(self, self.collation.applied_to(subject), parent)
        return Plan(search.conclude, None, search.offence)
