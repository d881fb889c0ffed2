"""SQL Server, through pymssql. The server is asked for the columns' types, which the driver lumps together."""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from types import NoneType
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes, Writer
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.settings import TUNING, USUAL_FIELDS, Fields, Settings, is_on
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.source import Convert, Source, to_rows, unpadded
from cat_airflow.reading.statement import Statement
from cat_airflow.reading.tag import APPLICATION, COMMENT_FIRST
from cat_airflow.reading.tokens import Syntax, in_quotes
from cat_airflow.reading.values import Json, Value, from_python, from_single
from cat_airflow.spec.options import Parameters

#: Drivers drop the seventh digit after the second, so these are fetched as text.
_SEVEN_DIGITS = r"(datetime2|datetimeoffset|time)\(7\)"
_TYPES: dict[str, tuple[Kind, Convert | None]] = {
    r"(datetime2|datetimeoffset)\(7\)": (Kind.INSTANT, parse.moment),
    r"time\(7\)": (Kind.CLOCK, parse.span),
    r"(tiny|small|big)?int|bit|(decimal|numeric).*|(small)?money|float": (Kind.NUMBER, from_python),
    "real": (Kind.NUMBER, from_single),
    r"n?char.*": (Kind.TEXT, unpadded),
    r"n?varchar.*|n?text|xml": (Kind.TEXT, None),
    r"date.*|smalldatetime": (Kind.INSTANT, from_python),
    r"time\(.*": (Kind.CLOCK, from_python),
    "uniqueidentifier": (Kind.UUID, lambda value: parse.uuid(str(value))),
    r"(var)?binary.*|image|timestamp": (Kind.BINARY, bytes),
    "json": (Kind.JSON, Json),
}
#: Synapse and Fabric have this procedure, and not the function that does the same.
_DESCRIBE = "exec sp_describe_first_result_set {}"
_NAME, _TYPE_NAME = 2, 5
_OLD_TEXT = ("text", "ntext")


def run_exactly(source: Source, sql: str) -> list[Column] | None:
    """Start a query that needs no parameters. ``None`` if the server cannot foretell its columns, as for a script
    that makes a temporary table; then nothing has been started."""
    source.cursor = source.new_cursor()
    try:
        source.cursor.execute(_DESCRIBE.format(_DIALECT.literal(sql)))
        described = [(row[_NAME] or "", row[_TYPE_NAME] or "varbinary(max)") for row in source.cursor.fetchall()]
    except Exception as error:
        if source.is_interruption(error):
            raise
        return None
    if not described:
        return None
    columns, converters = [], []
    for name, type_name in described:
        matching = (found for names, found in _TYPES.items() if re.fullmatch(names, type_name))
        kind, convert = next(matching, (Kind.ANY, from_python))
        columns.append(Column(name, kind, type_name))
        converters.append(convert)
    source.converters = converters
    exact = "select 1 where 1 = 0" if source.columns_only else _with_all_digits(sql, columns)
    source.cursor.execute(source.tagged(exact))
    return columns


def _with_all_digits(sql: str, columns: Sequence[Column]) -> str:
    """WITH RESULT SETS converts columns and keeps the query's order, which a subquery would not."""
    types = [column.type_name for column in columns]
    fetched = [re.sub(_SEVEN_DIGITS, "varchar(40)", type_name) for type_name in types]
    if fetched == types:
        return sql
    listed = ", ".join(f"c{at} {type_name}" for at, type_name in enumerate(fetched))
    return f"exec sp_executesql {_DIALECT.literal(sql)} with result sets (({listed}))"


def _bound(statement: Statement, parameters: Parameters) -> str:
    """Bind parameters into the text, as the driver would. It drops a timestamp's zone and cuts it to milliseconds."""
    from pymssql import _mssql

    literals = {}

    def stand_in(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(stand_in, value))
        if not isinstance(value, datetime) or not (value.tzinfo or value.microsecond % 1000):
            return value
        if not statement.is_select:  # A procedure takes no expression, and reads text as its parameter's type.
            return value.isoformat()
        mark = uuid.uuid4().hex
        literals[f"N'{mark}'"] = f"cast('{value.isoformat()}' as {'datetimeoffset' if value.tzinfo else 'datetime2'})"
        return mark

    if isinstance(parameters, Mapping):
        given = {name: stand_in(value) for name, value in parameters.items()}
    else:
        given = stand_in(parameters)
    sql: str = _mssql.substitute_params(statement.sql, given).decode()
    for mark, literal in literals.items():
        sql = sql.replace(mark, literal)
    return sql


class SqlServerSource(Source):
    tagging = COMMENT_FIRST
    syntax = Syntax("tsql")
    reuses_connections = True
    # A deadlock, a wait for a lock, and FreeTDS's words for a timeout and for a lost connection
    interruptions = "1205|1222|2000[34569]|20017|20047"
    _ended = False

    def new_cursor(self) -> Any:
        return self.connection.cursor(as_dict=False)

    def execute(self) -> list[Column]:
        sql = self.statement.sql
        if self.parameters:
            sql = _bound(self.statement, self.parameters)
            self.statement, self.parameters = Statement(sql, self.syntax), None
        return run_exactly(self, sql) or super().execute()

    def fetch(self, size: int) -> Batch:
        """After a short fetch, the driver would go on with the next result's rows."""
        rows = [] if self._ended else self.cursor.fetchmany(size)
        if not self._ended and len(rows) < size:
            self._ended = True
            self.refuse_more_results()
        return to_rows(rows, self.converters)


class SqlServerDialect(Dialect):
    chance = "rand(checksum(newid()))"
    placeholders = ("%s", "%({})s")
    doubles_percent = False  # The driver replaces its placeholders and leaves any other % alone.
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.BOOLEAN: "bit", TypeKind.BINARY: "timestamp|rowversion"}
    own_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"tinyint": (0, 255)}
    nests_with = False
    procedure_call, procedure_schema = "exec {} {}", "schema_name()"
    date_literal = "cast('{}' as date)"
    time_literal = "cast('{}' as time)"
    timestamp_literal = "cast('{}' as datetime2)"
    bytes_literal = "0x{}"
    booleans = ("0", "1")
    character, joined = "nchar({0})", "(cast({0} as nvarchar(max)) + {1})"
    count_all = "count_big(*)"
    count_column = "count_big(datalength({}))"
    # Bytes too are compared as if they were padded, so their length goes along.
    exact_text = ("cast(cast({} as nvarchar(max)) as varbinary(max))", "datalength({})")

    def text(self, value: str) -> str:
        # The server drops a backslash with the line break after it, so such a pair is written after a doubled one.
        return "N" + in_quotes(re.sub(r"\\(\r?\n)", r"\\\\\1\1", value))

    def limited(self, select: str, rows: int) -> str:
        return re.sub(r"(?i)^\s*select( distinct)?", rf"\g<0> top {rows:d}", select, count=1)


class SqlServerPredicates(Predicates):
    count_if = "count_big(case when {0} then 1 end)"
    # Bytes are compared as if they were padded with zeros, so a last character marks the end.
    exact_text = "cast(cast({0} as nvarchar(max)) + N'.' as varbinary(max))"
    orders_text = False
    count_distinct, logarithm = "count_big(distinct {0})", "log({0})"
    plain_text = "cast({0} as nvarchar(max)) collate database_default"
    start = "left(cast({0} as nvarchar(max)), {1})"
    # LEN leaves out trailing spaces, and only such a collation counts a pair of surrogates as one.
    characters = "(len((cast({0} as nvarchar(max)) + N'.') collate Latin1_General_100_CI_AS_SC) - 1)"
    remainder = "({0} % {1})"
    aggregates: ClassVar[Mapping[str, str]] = {
        **Predicates.aggregates,
        "avg": "avg({0} * 1.0)",  # That of whole numbers would be whole.
        "stddev": "stdev({0})",
        "stddev pop": "stdevp({0})",
        "variance": "var({0})",
        "variance pop": "varp({0})",
    }
    rounded = "round({0}, 0)"
    joins_by_index = True

    def text(self, field: Field) -> str:
        """The old types of long text can be neither grouped nor compared."""
        return f"cast({field.sql} as nvarchar(max))" if field.type_name in _OLD_TEXT else super().text(field)

    def comparable(self, field: Field) -> str:
        return self.text(field) if field.type_name in _OLD_TEXT and not self.is_exact else super().comparable(field)


class SqlServerSideEffects(SideEffects):
    _OWN: ClassVar[str] = "object_id(quotename({schema}) + '.' + quotename({table}))"
    _KEYS: ClassVar[str] = """
        from sys.foreign_keys f join sys.foreign_key_columns k on k.constraint_object_id = f.object_id
        where f.is_disabled = 0
    """

    database_sql = "select db_name()"
    obstacles_sql = f"""
        select 'has the trigger ' + t.name as what, lower(e.type_desc) as verb
        from sys.triggers t join sys.trigger_events e on e.object_id = t.object_id
        where t.parent_id = {_OWN} and t.is_disabled = 0
        union all
        select 'has an index that ignores repeated keys', 'insert' from sys.indexes
        where object_id = {_OWN} and ignore_dup_key = 1
    """
    # The type 189 is rowversion.
    auto_fills_sql = f"""
        select name, case when is_identity = 1 then 'identity' else 'generated' end as filling, '' as detail
        from sys.columns where object_id = {_OWN}
            and (is_identity = 1 or is_computed = 1 or generated_always_type > 0 or system_type_id = 189)
        union all select name, 'fixed', '' from sys.columns where object_id = {_OWN} and is_identity = 1
        union all
        select col_name(parent_object_id, parent_column_id), 'sequence', '' from sys.default_constraints
        where parent_object_id = {_OWN} and lower(definition) like '%next value for%'
    """
    foreign_keys_sql = f"""
        select f.object_id, k.constraint_column_id,
            object_schema_name(f.parent_object_id) as child_schema, object_name(f.parent_object_id) as child,
            col_name(f.parent_object_id, k.parent_column_id) as child_column,
            object_schema_name(f.referenced_object_id) as parent_schema, object_name(f.referenced_object_id) as parent,
            col_name(f.referenced_object_id, k.referenced_column_id) as parent_column,
            0 as defers, f.update_referential_action
        {_KEYS} and {_OWN} in (f.parent_object_id, f.referenced_object_id)
    """
    referrers_sql = f"select count(*) {_KEYS} and f.referenced_object_id = {_OWN}"


class SqlServerChanges(Changes):
    side_effects = SqlServerSideEffects
    # Without the warnings, the server would cut text that is too long.
    begin = (
        "SET XACT_ABORT, ANSI_WARNINGS, QUOTED_IDENTIFIER ON",
        "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
        "BEGIN TRANSACTION",
    )
    commit = ("COMMIT TRANSACTION",)
    fail_if = "IF {condition} THROW 50000, {why}, 1"
    around_identity = ("SET IDENTITY_INSERT {table} ON", "SET IDENTITY_INSERT {table} OFF")
    odd_types = "(small)?datetime|varchar|char|text"  # The last three may lack some characters.

    def writer(self, field: Field, value_type: type) -> Writer:
        """Only the newer types read ISO text alike in every language."""
        if value_type is NoneType or field.type_name not in ("datetime", "smalldatetime"):
            return super().writer(field, value_type)
        newer = super().writer(replace(field, type_name="datetime2"), value_type)
        return lambda value: self.typed.format(newer(value), field.type_name)

    def as_assigned(self, value: Value, field: Field) -> str:
        """The catalog gives a type without its length, and a cast to that would cut."""
        type_name = "varchar(max)" if field.kind is TypeKind.TEXT else field.type_name
        return super().as_assigned(value, replace(field, type_name=type_name))

    def equals(self, written: str, field: Field, value_type: type) -> str:
        """These types have no =."""
        if field.type_name in (*_OLD_TEXT, "xml", "image"):
            exact = "cast({0} as varbinary(max))" if field.type_name == "image" else self.predicates.exact_text
            return f"{exact.format(field.sql)} = {exact.format(written)}"
        return super().equals(written, field, value_type)


class SqlServerCatalog(Catalog):
    star_omits_columns = True
    default_schema_sql = "select schema_name()"
    # A collation that tells letter case apart knows these views only in capitals.
    tables_sql = """
        select TABLE_NAME as table_name, TABLE_TYPE from INFORMATION_SCHEMA.TABLES where TABLE_SCHEMA = {schema}
    """
    columns_sql = """
        select TABLE_NAME as table_name, ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE,
            case when IS_NULLABLE = 'YES' then 1 else 0 end as nullable,
            CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, coalesce(NUMERIC_SCALE, DATETIME_PRECISION) as scale
        from INFORMATION_SCHEMA.COLUMNS where TABLE_SCHEMA = {schema}
    """
    # A policy's filter applies to every account, the owner's too.
    restrictions_sql = """
        select distinct object_name(f.target_object_id) as table_name, 'rows' as hides
        from sys.security_predicates f join sys.security_policies p on p.object_id = f.object_id
        where p.is_enabled = 1 and f.predicate_type = 0 and object_schema_name(f.target_object_id) = {schema}
    """
    keys_sql = """
        select t.name as table_name, i.index_id, case when i.is_primary_key = 1 then 'P' else 'U' end as kind,
            k.key_ordinal, col_name(t.object_id, k.column_id) as column_name,
            null as to_schema, null as to_table, null as to_column
        from sys.tables t
        join sys.indexes i on i.object_id = t.object_id and i.is_unique = 1 and i.has_filter = 0 and i.is_disabled = 0
        join sys.index_columns k on k.object_id = i.object_id and k.index_id = i.index_id and k.key_ordinal > 0
        where t.schema_id = schema_id({schema})
        union all
        select t.name, k.constraint_object_id, 'F', k.constraint_column_id, col_name(t.object_id, k.parent_column_id),
            object_schema_name(k.referenced_object_id), object_name(k.referenced_object_id),
            col_name(k.referenced_object_id, k.referenced_column_id)
        from sys.tables t join sys.foreign_key_columns k on k.parent_object_id = t.object_id
        where t.schema_id = schema_id({schema})
    """


class SqlServerSettings(Settings):
    fields: ClassVar[Mapping[str, str]] = {**USUAL_FIELDS, "addr": "host", "networkaddress": "host"}
    extras: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("applicationname", "app"), "appname"),
        **dict.fromkeys(("integratedsecurity", "trustedconnection"), "integrated"),
        "applicationintent": "read_only",
        "authentication": "authentication",
        "encrypt": "encryption",
        "trustservercertificate": "trusted",
    }
    ignored = rf"{TUNING}|multipleactiveresultsets|multisubnetfailover|connectretry.*|packetsize|workstationid"

    def finish(self, found: Fields) -> None:
        extra = found["extra"]
        integrated, method = extra.pop("integrated", "no"), extra.pop("authentication", "sqlpassword")
        if integrated.lower() not in ("no", "false") or method.lower().replace(" ", "") != "sqlpassword":
            raise ValueError("Only a user name and a password can sign in here. For other ways, use ODBC.")
        trusted = is_on("TrustServerCertificate", extra.pop("trusted", "no"))
        encrypt = extra.pop("encryption", "optional").lower()
        if encrypt in ("mandatory", "strict") or (encrypt != "optional" and is_on("Encrypt", encrypt)):
            if encrypt == "strict" or not trusted:
                raise ValueError(
                    "Encrypt asks for the server's certificate to be checked, and pymssql does not check it. "
                    "Use ODBC, or add TrustServerCertificate=True to encrypt without the check."
                )
            extra["encryption"] = "require"
        if "read_only" in extra:
            extra["read_only"] = extra["read_only"].lower() == "readonly"
        host = re.sub(r"(?i)^tcp:", "", found.get("host", ""))
        found["host"] = re.sub(r"(?i)^(\.|\(local\))(?=$|[\\,])", "localhost", host)
        found.setdefault("port", 1433)  # The hook would pass on the word None.


_DIALECT = SqlServerDialect(SqlServerSource.syntax)


class SqlServer(Engine):
    name = "mssql"
    title = "SQL Server"
    connection_types = ("mssql",)
    hook = "airflow.providers.microsoft.mssql.hooks.mssql.MsSqlHook"
    odbc_names = "Microsoft SQL Server"
    requirement = "apache-airflow-providers-microsoft-mssql"
    source = SqlServerSource
    dialect = _DIALECT
    predicates = SqlServerPredicates
    catalog = SqlServerCatalog
    changes = SqlServerChanges
    can = frozenset({Can.STREAM, Can.LIST_KEYS, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})
    settings = SqlServerSettings()

    def default_extra(self) -> dict[str, Any]:
        return {"appname": APPLICATION}
