"""The check that a column is never NULL."""

from typing import TYPE_CHECKING

from cat_airflow.checks.base.forms import EachColumn
from cat_airflow.checks.base.row_check import ColumnCheck, Offence, RowCheck, proved_by
from cat_airflow.checks.table.plan import Shortcut

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class NotNull(RowCheck, ColumnCheck):
    """Each of these columns is never NULL."""

    key = "Not null"
    form = EachColumn()

    @property
    def claim(self) -> str:
        return f"{self.column} is not null"

    def offence(self, subject: "Subject") -> Offence:
        field = subject.table.field(self.column)
        return Offence(f"{field.sql} is null", [field], f"no {field.name}")

    def shortcut(self, subject: "Subject") -> Shortcut | None:
        name = subject.table.field(self.column).name
        return proved_by(subject, f"NOT NULL on {name}") if name in subject.table.guarantees.not_null else None
