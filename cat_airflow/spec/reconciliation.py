"""A test of every table of one schema against its copy in another."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field, SkipValidation

from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.options import Block, ColumnNames, Fill, Option, Options, SetSpec, Text
from cat_airflow.spec.query_test import Comparison


class Scope(Options):
    """Which tables a reconciliation takes."""

    first_schema: Annotated[
        Text | None,
        Option("The first side's schema. By default, the connection's own.", Block.RECONCILIATION, fill=Fill.TEXT),
    ] = None
    second_schema: Annotated[
        Text | None,
        Option("The second side's schema. By default, the connection's own.", Block.RECONCILIATION, fill=Fill.TEXT),
    ] = None
    tables: Annotated[
        ColumnNames, Option("Names, or patterns with * and ?. A lone * takes no plain view.", Block.RECONCILIATION)
    ] = ("*",)
    except_: Annotated[
        ColumnNames,
        Option(
            "Names or patterns of tables to leave out.",
            Block.RECONCILIATION | Block.TABLE,
            keys=("Except",),
            python="str | Sequence[str]",
        ),
    ] = ()


class Side(NamedTuple):
    """One of a reconciliation's two databases, and the rows that are wanted of a table in it."""

    #: Its query is empty.
    source: SetSpec
    where: str | None


class TableRules(BaseTest, Comparison):
    """How a reconciliation compares a table."""

    sides: SkipValidation[tuple[Side, Side]] = Field(repr=False)
    second_table: str | None = None
    partitions: int = 1
    #: Whether the rows that a policy of row-level security shows are the ones to compare.
    policy_is_intended: bool = False
    #: The options that were given for this table alone. The columns that those name must exist in it.
    own: dict[str, Any] = Field(default_factory=dict, repr=False)


class Reconciliation(BaseTest, Scope):
    """A test that stands for a test of each table. The catalogs say which those are."""

    rules: TableRules
    #: By the name of a table on the first side
    overrides: dict[str, TableRules] = Field(default_factory=dict)
