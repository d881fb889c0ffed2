"""Databricks SQL, read as Arrow, since only that tells the types inside of a struct, a map or an array."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from cat_airflow.engines.airflow_api import with_extra
from cat_airflow.engines.catalog import Catalog, Table, TableColumn, TableKind
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.settings import TUNING, Fields, Settings
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading.columns import Batch, Column, Kind, Parser
from cat_airflow.reading.source import Convert, Source, unpadded
from cat_airflow.reading.tag import APPLICATION, COMMENT_FIRST
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json

_KINDS = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean"), Kind.NUMBER),
    **dict.fromkeys(("date", "timestamp", "timestamp_ntz"), Kind.INSTANT),
    **dict.fromkeys(("string", "varchar", "char"), Kind.TEXT),
    "binary": Kind.BINARY,
    "variant": Kind.JSON,
}
_PARSERS: dict[str, Parser] = {"char": unpadded, "variant": Json}
_WITHOUT_INFORMATION_SCHEMA = ("hive_metastore", "spark_catalog")


class DatabricksSource(Source):
    tagging = COMMENT_FIRST
    syntax = Syntax("databricks", reading_verbs=frozenset({"show", "describe", "desc", "explain", "list"}))
    single = True
    several_results = False
    fetch_rows = 8192
    reuses_connections = True
    interruptions = "OperationalError"

    def log_in(self) -> Any:
        return self.hook.get_conn()

    def execute(self) -> list[Column]:
        columns = super().execute()
        if any(column.type_name in ("string", "timestamp") for column in columns):
            for at, type_name in enumerate(self._declared_types()):
                if type_name.startswith("char("):
                    columns[at] = replace(columns[at], type_name=type_name, parse=unpadded)
                elif type_name == "timestamp_ntz":
                    columns[at] = replace(columns[at], type_name=type_name)
        return columns

    def _declared_types(self) -> list[str]:
        """A result calls a CHAR a string, and may not tell timestamps without a zone. A view of the query does.

        Spark would take a UNION's types from its first part. It makes no view of parameters or of repeated names.
        """
        if not self.statement.is_select or self.statement.has("union") or self.parameters:
            return []
        with closing(self.connection.cursor()) as describer:
            try:
                describer.execute(f"create or replace temporary view cat_described as {self.statement.sql}")
            except Exception as error:
                if self.is_interruption(error):
                    raise
                return []
            describer.execute("describe table cat_described")
            return [row[1] for row in describer.fetchall()[: len(self.cursor.description)]]

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        size = f"({entry[4]}, {entry[5]})" if entry[1] == "decimal" else ""
        parser = _PARSERS.get(entry[1], str)
        return Column(entry[0], _KINDS.get(entry[1], Kind.ANY), entry[1] + size, parser), None

    def fetch(self, size: int) -> Batch:
        from cat_airflow.reading.arrow_cells import from_arrow

        return from_arrow(self.cursor.fetchmany_arrow(size))

    def end(self) -> None:
        self.cursor.close()  # There is no transaction.


class DatabricksDialect(Dialect):
    casts_to_any_type = True
    chance = "rand()"
    single_floats = "float"
    placeholders = ("?", ":{}")
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.JSON: "variant", TypeKind.TEXT: r"string collate \w+"}
    timestamp_literal = "timestamp_ntz '{}'"
    zoned_literal, zoned_types = "timestamp '{}Z'", "timestamp"
    # Spark replaces ${name} by a setting, even in a string. It does not know the escapes that sqlglot 27 writes.
    unquotable = r"\$\{|[\a\f\v]"
    character = "decode(unhex('{0:04x}'), 'UTF-16BE')"
    exact_text = ("cast({} as binary)",)
    hash_sum = "sum(cast({} as decimal(38, 0)))"


class DatabricksPredicates(Predicates):
    exact_text = "cast({0} as binary)"
    matches, whole_pattern = "cast(cast({0} as binary) as string) rlike {1}", r"(?s)\A({0})\z"
    is_nan = "isnan({0})"


class DatabricksForms(CommonForms):
    printed = "cast({0} as string)"
    trimmed = r"regexp_replace({0}, '(\\.[0-9]*[1-9])0+$|\\.0+$', '$1')"
    # The driver calls a timestamp without a zone by the same name. For that, the session must be in UTC.
    in_utc = "if(current_timezone() in ('UTC', 'Etc/UTC'), cast({0} as string), null)"
    text = "cast(cast({0} as binary) as string)"
    hexadecimal = "lower(hex({0}))"
    digest = "cast(conv(substr(sha2({0}, 256), 1, 15), 16, 10) as bigint)"

    def plain_text(self, field: Field) -> str:
        text = super().plain_text(field)
        return f"rtrim({text})" if self.dialect.bare_type(field.type_name) == "char" else text


class DatabricksSideEffects(SideEffects):
    database_sql = "select current_catalog()"


class DatabricksChanges(Changes):
    side_effects = DatabricksSideEffects
    begin = commit = ()
    array = "array({0})"
    json, json_text = "parse_json({0})", "to_json({0})"


class DatabricksCatalog(Catalog):
    """Databricks does not enforce keys, so it lists none. Hive's metastore is asked by SHOW, table by table."""

    default_schema_sql = "select current_schema()"
    columns_sql = Catalog.columns_sql.replace("data_type", "full_data_type")

    @cached_property
    def _is_hive(self) -> bool:
        return self._ask("select current_catalog()") in [[(name,)] for name in _WITHOUT_INFORMATION_SCHEMA]

    def tables(self, schema: str | None = None) -> list[Table]:
        if not self._is_hive:
            return super().tables(schema)
        schema = schema or self.default_schema()
        if (schema,) not in self._ask("show schemas"):
            return []
        views = self._shown("views", schema)
        names = sorted(self._shown("tables", schema))
        return [Table(schema, name, TableKind.VIEW if name in views else TableKind.TABLE) for name in names]

    def _shown(self, what: str, schema: str) -> set[str]:
        rows = self._ask(f"show {what} in {self.dialect.quote(schema)}")
        return {name for _, name, is_temporary, *_ in rows if not is_temporary}

    def columns(self, schema: str | None = None, table: str | None = None) -> list[TableColumn]:
        if not self._is_hive:
            return super().columns(schema, table)
        columns = []
        for listed in self.tables(schema):
            if table in (None, listed.name):
                columns += self._described(listed)
        return columns

    def _described(self, table: Table) -> list[TableColumn]:
        columns = []
        for name, type_name, _ in self._ask(f"describe table {self.dialect.quote(table.schema, table.name)}"):
            if not type_name:  # The heading of a section, such as that on partitions
                break
            columns.append(self.column((table.name, 0, name, type_name, True)))
        return columns


class DatabricksSettings(Settings):
    fields: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("host", "server", "serverhostname"), "host"),
        **dict.fromkeys(("pwd", "password", "token", "accesstoken"), "password"),
    }
    #: What the driver always does, by the one value that says so.
    _FIXED: ClassVar[Mapping[str, str]] = {"port": "443", "ssl": "1", "authmech": "3", "uid": "token"}
    extras: ClassVar[Mapping[str, str]] = {
        "httppath": "http_path",
        **{name: name for name in ("catalog", "schema", *_FIXED)},
    }
    ignored = rf"{TUNING}|driver|thrifttransport|sparkservertype"

    def finish(self, found: Fields) -> None:
        for name, value in self._FIXED.items():
            if found["extra"].pop(name, value).lower() != value:
                raise ValueError(f"The connection string can only have {name}={value}. Use an Airflow connection.")
        found["host"] = found.get("host", "").removeprefix("https://").rstrip("/")


class Databricks(Engine):
    name = "databricks"
    title = "Databricks"
    connection_types = ("databricks",)
    hook = "airflow.providers.databricks.hooks.databricks_sql.DatabricksSqlHook"
    odbc_names = "Spark SQL|Databricks.*"
    requirement = "apache-airflow-providers-databricks"
    driver_params = frozenset({"use_cloud_fetch", "use_inline_params", "max_download_threads", "_socket_timeout"})
    source = DatabricksSource
    dialect = DatabricksDialect(DatabricksSource.syntax)
    predicates = DatabricksPredicates
    catalog = DatabricksCatalog
    changes = DatabricksChanges
    why_no_publisher = "Its transactions cannot make the temporary tables that hold the checked rows."
    common_forms = DatabricksForms
    can = frozenset({Can.STREAM, Can.CANCEL, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})
    settings = DatabricksSettings()

    def new_hook(self, connection: Any, params: Mapping[str, Any]) -> Any:
        """Older hooks pass a catalog or a schema in the extra on twice, which is a TypeError. Newer ones let it win."""
        extra = dict(connection.extra_dejson)
        place = {name: extra.pop(name) for name in ("catalog", "schema") if name in extra}
        return super().new_hook(with_extra(connection, extra), {"caller": APPLICATION, **place, **params})
