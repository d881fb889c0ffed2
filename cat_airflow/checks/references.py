"""The check that each row has a partner in another table."""

from typing import TYPE_CHECKING, Annotated, Self

import pydantic

from cat_airflow.checks.base.field_types import Collation, CollationOption, Name, Names
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.base.row_check import TwoTableCheck
from cat_airflow.checks.table.plan import Plan
from cat_airflow.message.words import listed
from cat_airflow.spec.tables import read_table_name

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _require_table_name(text: str) -> str:
    read_table_name(text)
    return text


class References(TwoTableCheck):
    """Each row has a partner in another table."""

    key = "References"
    form = Settings()
    options = ("collation",)
    sql_fields = ("to_where",)
    allows_lag = judges_rows_alone = True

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
    def other_conn_id(self) -> str:
        return self.conn_id

    @property
    def claim(self) -> str:
        return f"{listed(self.columns)} references {self.other_name}"

    def plan(self, subject: "Subject") -> Plan:
        from cat_airflow.checks.table.orphans import ForeignKey, OrphanSearch

        key = ForeignKey(
            columns=self.columns,
            parent=self.open_other(subject),
            parent_name=self.other_name,
            to=self.to or self.columns,
            to_where=self.to_where,
            conn_id=self.conn_id,
        )
        search = OrphanSearch(self.collation.applied_to(subject), key)
        return Plan(search.conclude, None, search.offence)
