"""Databricks SQL, read as Arrow, since only that tells the types inside of a struct, a map or an array."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import APPLICATION, Can, Engine
from cat_airflow.engines.predicates import Predicates
from cat_airflow.engines.settings import TUNING, Fields, Settings
from cat_airflow.reading.arrow_cells import rows_of
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.source import Convert, Source, to_rows, unpadded
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json

_TYPES: dict[str, tuple[Kind, Convert | None]] = {
    **dict.fromkeys(
        ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "boolean"), (Kind.NUMBER, None)
    ),
    **dict.fromkeys(("date", "timestamp", "timestamp_ntz"), (Kind.INSTANT, None)),
    **dict.fromkeys(("string", "varchar"), (Kind.TEXT, None)),
    "char": (Kind.TEXT, unpadded),
    "binary": (Kind.BINARY, None),
    "variant": (Kind.JSON, Json),
}


class DatabricksSource(Source):
    syntax = Syntax("databricks", reading_verbs=frozenset({"show", "describe", "desc", "explain", "list"}))
    single = True
    several_results = False
    fetch_rows = 1024

    def connect(self) -> None:
        self.connection = self.hook.get_conn()

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        kind, convert = _TYPES.get(entry[1], (Kind.ANY, None))
        size = f"({entry[4]}, {entry[5]})" if entry[1] == "decimal" else ""
        return Column(entry[0], kind, entry[1] + size), convert

    def fetch(self, size: int) -> Batch:
        return to_rows(rows_of(self.cursor.fetchmany_arrow(size)), self.converters)


class DatabricksDialect(Dialect):
    placeholders = ("?", ":{}")
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.JSON: "variant"}
    timestamp_literal = "timestamp_ntz '{}'"
    zoned_literal, zoned_types = "timestamp '{}Z'", "timestamp"
    exact_text = ("cast({} as binary)",)


class DatabricksPredicates(Predicates):
    exact_text = "cast({0} as binary)"
    matches, whole_pattern = "cast(cast({0} as binary) as string) rlike {1}", r"(?s)\A({0})\z"
    is_nan = "isnan({0})"


class DatabricksCatalog(Catalog):
    """Of Unity Catalog, which does not enforce keys, so it lists none."""

    default_schema_sql = "select current_schema()"
    columns_sql = Catalog.columns_sql.replace("data_type", "full_data_type")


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
    requirement = "apache-airflow-providers-databricks"
    driver_params = frozenset({"use_cloud_fetch", "use_inline_params", "max_download_threads", "_socket_timeout"})
    source = DatabricksSource
    dialect = DatabricksDialect(DatabricksSource.syntax)
    predicates = DatabricksPredicates
    catalog = DatabricksCatalog
    can = frozenset({Can.STREAM, Can.CANCEL, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})
    settings = DatabricksSettings()

    def new_hook(self, connection: Any, params: Mapping[str, Any]) -> Any:
        return super().new_hook(connection, {"caller": APPLICATION, **params})
