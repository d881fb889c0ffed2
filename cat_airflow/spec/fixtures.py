"""Rows that a test brings along: in the place of tables, or as what its query must return."""

import re
from collections.abc import Callable, Mapping, Sequence
from os import PathLike, fspath
from typing import Annotated, Any, NamedTuple

from pydantic import Field, PlainValidator

from cat_airflow.spec.options import Block, Fill, Option, Options
from cat_airflow.spec.tables import TableName, read_table_name

MOST_ROWS = 10_000
TOO_MANY_ROWS = f"has more rows than the limit of {MOST_ROWS:,}."
_SQL = re.compile(r"\s*(\(|--|/\*|\{[{%#]|(select|with|values|from)\b\s*[^./\\\s])", re.IGNORECASE)
_Written = list[dict[str, Any]] | str


class Fixture(NamedTuple):
    """Some rows, in one of three forms."""

    #: Each maps the names of columns to values.
    rows: Sequence[Mapping[str, Any]] = ()
    sql: str = ""
    file: str = ""


def is_sql(text: str) -> bool:
    """Tell a query from the path of a file."""
    return bool(_SQL.match(text)) and not re.fullmatch(r"\S+|\{\{.*\}\}\S*", text)


def each_fixture(written: Any, change: Callable[[Any], Any]) -> Any:
    """Apply a function to a fixture as it was written, or to that of each table."""
    if isinstance(written, Mapping):
        return {table: change(rows) for table, rows in written.items()}
    return change(written)


def read_fixture(value: Any) -> Fixture:
    if isinstance(value, PathLike):
        value = fspath(value)
    if isinstance(value, str) and is_sql(value):
        return Fixture(sql=value)
    if isinstance(value, str) and len(value.strip().splitlines()) == 1:
        return Fixture(file=value.strip())
    if not (isinstance(value, list | tuple) and all(isinstance(row, Mapping) for row in value)):
        raise ValueError("must be a list of rows such as [{id: 1, total: 5}], a SELECT, or the path of a file.")
    if len(value) > MOST_ROWS:
        raise ValueError(TOO_MANY_ROWS)
    return Fixture(rows=[{str(name): cell for name, cell in row.items()} for row in value])


def _read_given(value: Any) -> dict[TableName, Fixture]:
    if not (isinstance(value, Mapping) and value):
        raise ValueError("must map tables to their rows, as in {orders: [{id: 1, total: 5}]}.")
    given = {}
    for table, rows in value.items():
        try:
            given[read_table_name(table)] = read_fixture(rows)
        except ValueError as error:
            raise ValueError(f"{table}: {error}") from None
    return given


class Fixtures(Options):
    """The options that make a test one of code, and not of data."""

    given: Annotated[
        dict[TableName, Fixture],
        PlainValidator(_read_given, json_schema_input_type=dict[str, _Written]),
        Option(
            "For each of some tables, the rows that the queries read in its place: a list, a SELECT or a file.",
            Block.TEST,
            fill=Fill.ROWS,
            python="Mapping[str, Any]",
        ),
    ] = Field({}, repr=False)
    expected_rows: Annotated[
        Fixture | None,
        PlainValidator(read_fixture, json_schema_input_type=_Written),
        Option(
            "The second set, as a list, a SELECT or a file. Only its columns are compared, in any order of the rows.",
            Block.TEST,
            fill=Fill.ROWS,
            python="str | Sequence[Mapping[str, Any]]",
        ),
    ] = Field(None, repr=False)
    round_expected_rows: Annotated[
        bool, Option("An expected value is first rounded to its column's type, as dbt does.", Block.TEST)
    ] = False
    unit_test: Annotated[bool, Option("It is an Error if a query reads a table that Given lacks.", Block.TEST)] = False
