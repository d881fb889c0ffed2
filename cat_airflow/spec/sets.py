"""The options that say where a test's rows come from: two sets, or a table."""

from typing import Annotated, Any

from pydantic import Field, PlainValidator

from cat_airflow.spec.holidays import Calendar, Holidays
from cat_airflow.spec.incremental import IncrementalSetting
from cat_airflow.spec.option_types import RowLevelSecurity
from cat_airflow.spec.options import (
    Block,
    ColumnNames,
    FilePath,
    Fill,
    Option,
    Options,
    Parameters,
    SetSpec,
    ShortName,
    Text,
)
from cat_airflow.spec.tables import TableName, read_table_name
from cat_airflow.spec.time_zones import TimeZone

_PARAMETERS = "Parameters | tuple[Any, ...]"
_RECONCILED = Block.RECONCILIATION | Block.OVERRIDE


class Sets(Options):
    """Where a test's two sets come from."""

    time_zone: Annotated[
        TimeZone,
        Option(
            "The zone in which days begin. In a table, also that of timestamps which have none. UTC by default.",
            Block.EVERYWHERE,
            not_inherited_by=Block.RECONCILIATION,
            fill=Fill.TEXT,
        ),
    ] = None
    first_conn_id: Annotated[
        Text | None,
        Option(
            "The connection or data source of the first set.",
            Block.COMPARISONS,
            fill=Fill.TEXT,
            keys=("First data source",),
            short_names=(ShortName("conn_id", Block.TABLE, for_both_sets=True, keys=("Data source",)),),
        ),
    ] = None
    first_query: Annotated[
        Text | None,
        Option(
            "The first set's SQL, or the name of a .sql file.",
            Block.QUERIES,
            fill=Fill.SQL,
            short_names=(ShortName("query"), ShortName("sql")),
        ),
    ] = None
    first_parameters: Annotated[
        Parameters | None,
        Option(
            "Values that the driver binds into the first query.",
            Block.COMPARISONS,
            fill=Fill.PARAMETERS,
            short_names=(ShortName("parameters"),),
            python=_PARAMETERS,
        ),
    ] = None
    first_hook_params: Annotated[
        dict[str, Any] | None,
        Option(
            "Arguments for the first set's hook.",
            Block.COMPARISONS,
            fill=Fill.SECRET,
            short_names=(ShortName("hook_params", Block.TABLE),),
            python="Mapping[str, Any]",
        ),
    ] = None
    first_file: Annotated[
        FilePath | None,
        Option(
            "Files that are the first set, or the table: a path or a URL.",
            Block.QUERIES,
            not_inherited_by=Block.TABLE,
            fill=Fill.PATH,
            short_names=(ShortName("file", Block.TABLE),),
        ),
    ] = None
    first_data: Annotated[
        Any,
        Option("A frame or an Arrow stream that is the first set.", Block.RUN_TEST, short_names=(ShortName("data"),)),
    ] = Field(None, repr=False)
    first_time_zone: Annotated[
        TimeZone, Option("The zone of the first set's timestamps that have none.", Block.COMPARISONS)
    ] = None
    second_conn_id: Annotated[
        Text | None,
        Option(
            "The connection or data source of the second set.",
            Block.COMPARISONS,
            fill=Fill.TEXT,
            keys=("Second data source",),
        ),
    ] = None
    second_query: Annotated[
        Text | None, Option("The second set's SQL, or the name of a .sql file.", Block.QUERIES, fill=Fill.SQL)
    ] = None
    second_parameters: Annotated[
        Parameters | None,
        Option(
            "Values that the driver binds into the second query.",
            Block.COMPARISONS,
            fill=Fill.PARAMETERS,
            python=_PARAMETERS,
        ),
    ] = None
    second_hook_params: Annotated[
        dict[str, Any] | None,
        Option("Arguments for the second set's hook.", Block.COMPARISONS, fill=Fill.SECRET, python="Mapping[str, Any]"),
    ] = None
    second_file: Annotated[FilePath | None, Option("Files that are the second set.", Block.QUERIES, fill=Fill.PATH)] = (
        None
    )
    second_data: Annotated[Any, Option("A frame or an Arrow stream that is the second set.", Block.RUN_TEST)] = Field(
        None, repr=False
    )
    second_time_zone: Annotated[
        TimeZone, Option("The zone of the second set's timestamps that have none.", Block.COMPARISONS)
    ] = None

    def side(self, side: str) -> SetSpec:
        """Return where the ``first`` or the ``second`` set comes from."""
        names = ("conn_id", "query", "parameters", "hook_params", "file", "data", "time_zone")
        conn_id, query, parameters, hook_params, file, data, zone = (getattr(self, f"{side}_{name}") for name in names)
        if file or data is not None:
            conn_id = f"file {file}" if file else f"{side}_data"
            query = query or "select * from data"
        return SetSpec(side, conn_id or "", query or "", parameters, hook_params, file, data, zone)


class TableOptions(Options):
    """The options of a table that is checked or reconciled, for which we write the queries ourselves."""

    table: Annotated[
        TableName,
        PlainValidator(read_table_name, json_schema_input_type=str),
        Option(
            "Its name, such as orders or sales.orders, or a pattern such as sales.*.",
            Block.TABLE,
            fill=Fill.TEXT,
            python="str",
        ),
    ] = ()
    checks: Annotated[Any, Option("A list of checks. Each is a test.", Block.TABLE)] = None
    overrides: Annotated[Any, Option("The keys of single tables, by the table's name.", Block.RECONCILIATION)] = None
    first_where: Annotated[
        Text | None,
        Option(
            "A condition in SQL. Only the rows that meet it are tested.",
            _RECONCILED,
            fill=Fill.SQL,
            short_names=(ShortName("where", Block.TABLE | Block.CHECK, for_both_sets=True),),
        ),
    ] = None
    second_where: Annotated[
        Text | None, Option("A condition in SQL for the second side.", _RECONCILED, fill=Fill.SQL)
    ] = None
    second_table: Annotated[Text | None, Option("The table's name on the second side.", Block.OVERRIDE)] = None
    rejects_path: Annotated[
        Text | None, Option("A Parquet file for each row that breaks a check.", Block.TABLE, fill=Fill.PATH)
    ] = None
    incremental: Annotated[
        IncrementalSetting,
        Option(
            "{By: day, Recheck: 30d}: checks of rows read only the days that need it. It needs the history.",
            Block.TABLE | Block.DEFAULTS,
            python="Mapping[str, Any] | bool",
        ),
    ] = None
    not_checked: Annotated[
        list[Text], Option("Rules in prose. Summaries and reports list them.", Block.TABLE, python="Sequence[str]")
    ] = Field([])
    depends_on: Annotated[
        ColumnNames,
        Option(
            "The tables that it is made from. Its failures are then put under theirs.",
            Block.TABLE,
            python="str | Sequence[str]",
        ),
    ] = ()
    exposures: Annotated[
        ColumnNames,
        Option(
            "The reports and applications that are made from it. An alert names them.",
            Block.TABLE,
            python="str | Sequence[str]",
        ),
    ] = ()
    remark: Annotated[str, Option("A sentence that ends the first line of the check's result.", Block.CHECK)] = ""
    holidays: Annotated[
        Holidays,
        Option(
            "A country such as US, or dates. They are no usual days.",
            Block.TABLE | Block.CHECK | Block.DEFAULTS,
            python="str | Sequence[date | str]",
        ),
    ] = Calendar()
    row_level_security: Annotated[
        RowLevelSecurity | None,
        PlainValidator(RowLevelSecurity.read, json_schema_input_type=str),
        Option(
            "intended: only the rows that the account's policy lets through are to be tested.",
            Block.TABLE | _RECONCILED | Block.DEFAULTS,
        ),
    ] = None
    exact_names: Annotated[
        bool, Option("Names of tables and columns count as quoted, in their letter case.", Block.TABLE)
    ] = False
