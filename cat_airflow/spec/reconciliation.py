"""What a reconciliation is told besides the properties of a test, and what the catalogs say about one table."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from cat_airflow.spec.options import ColumnNames, Text


class Wheres(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True)

    where: Text | None = Field(None, description="A SQL condition: only these rows are compared.")
    first_where: Text | None = Field(None, description="Where, for the first side alone.")
    second_where: Text | None = Field(None, description="Where, for the second side alone.")


class Override(Wheres):
    second_table: Text | None = Field(None, description="The table's name on the second side.")


class Scope(Wheres):
    first_schema: Text | None = Field(None, description="By default, the connection's own.")
    second_schema: Text | None = Field(None, description="By default, the connection's own.")
    tables: ColumnNames = Field(("*",), description="Names, or patterns with * and ?. A lone * takes no view.")
    except_: ColumnNames = Field((), description="Names or patterns of tables to leave out.")
    overrides: dict[str, dict[str, Any]] = Field(
        {}, description="By table: its own Where, Key, Second table and so on."
    )

    @property
    def has_own_tags(self) -> bool:
        return any("tags" in block or "categories" in block for block in self.overrides.values())


@dataclass(frozen=True)
class Structure:
    #: Each fails the table.
    faults: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    loosened_by: tuple[str, ...] = ()
    #: Whether there are rows to compare. If not, the faults or the error say why.
    is_comparable: bool = False
    error: str = ""
