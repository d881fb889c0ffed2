"""Snowflake, read as Arrow, since the connector's rows stop at microseconds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Predicates
from cat_airflow.engines.settings import TUNING, Fields, Settings, is_on
from cat_airflow.reading.arrow_cells import rows_of
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.source import Convert, Source, to_rows
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json, Value, from_python

_KINDS = {
    **dict.fromkeys(("FIXED", "REAL", "BOOLEAN"), Kind.NUMBER),
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "TIMESTAMP_TZ"), Kind.INSTANT),
    **dict.fromkeys(("VARIANT", "OBJECT", "ARRAY", "MAP"), Kind.JSON),
    "TEXT": Kind.TEXT,
    "TIME": Kind.CLOCK,
    "BINARY": Kind.BINARY,
}
#: The result's names for types that SQL calls something else.
_SQL_NAMES = {"FIXED": "NUMBER", "REAL": "FLOAT"}
#: These answer in JSON.
_REPORTS = frozenset({"show", "describe", "desc", "explain", "list", "ls"})


def _document(value: Any) -> Value:
    return Json(value) if isinstance(value, str) else from_python(value)


class SnowflakeSource(Source):
    syntax = Syntax("snowflake", reading_verbs=_REPORTS | {"call"})
    single = True
    several_results = False
    binds_by_percent = True
    fetch_rows = 1024

    def connect(self) -> None:
        super().connect()
        self.connection.arrow_number_to_decimal_setter = True  # Or a NUMBER with a scale would be a float.

    def execute(self) -> list[Column]:
        # Blocking, because before version 5 the connector reads an asynchronous result in no promised order.
        columns = super().execute()
        self._batches = self._arrow_batches() if self.statement.verb not in _REPORTS else None
        return columns

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        name = FIELD_ID_TO_NAME[entry[1]]
        kind = _KINDS.get(name, Kind.ANY)
        size = f"({entry[4]}, {entry[5]})" if name == "FIXED" else ""
        column = Column(entry[0], kind, _SQL_NAMES.get(name, name) + size)
        return column, _document if kind is Kind.JSON else from_python

    def _arrow_batches(self) -> Iterator[Any]:
        for table in self.cursor.fetch_arrow_batches():
            yield from filter(len, table.to_batches(self.fetch_rows))

    def fetch(self, size: int) -> Batch:
        if self._batches is None:
            return super().fetch(size)
        batch = next(self._batches, None)
        return [] if batch is None else to_rows(rows_of(batch), self.converters)

    def cancel(self) -> None:
        with self.connection.cursor() as canceller:
            canceller.execute(f"select system$cancel_all_queries({int(self.connection.session_id)})")


class SnowflakeDialect(Dialect):
    placeholders = ("%s", "%({})s")
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.JSON: "variant|object|array"}
    zoned_literal, zoned_types = "'{} +00:00'::timestamp_tz", "timestamp_l?tz"
    exact_text = ("to_binary({}, 'UTF-8')",)

    def type_kind(self, type_name: str) -> TypeKind:
        """Every integer is a NUMBER without a scale."""
        is_whole = type_name.upper().startswith("NUMBER") and type_name.endswith(", 0)")
        return TypeKind.INTEGER if is_whole else super().type_kind(type_name)


class SnowflakePredicates(Predicates):
    exact_text = "to_binary({0}, 'UTF-8')"
    matches, whole_pattern = "regexp_like(collate({0}, ''), {1}, 's')", "({0})"
    is_nan = "{0} = 'NaN'"


class SnowflakeCatalog(Catalog):
    """Snowflake does not enforce keys, so it lists none."""

    default_schema_sql = "select current_schema()"
    columns_sql = Catalog.columns_sql.replace(
        "data_type,",
        "iff(data_type = 'NUMBER', concat('NUMBER(', numeric_precision, ', ', numeric_scale, ')'), data_type) as t,",
    )


class SnowflakeSettings(Settings):
    fields: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("user", "uid", "userid", "username"), "login"),
        **dict.fromkeys(("password", "pwd", "privatekeypwd"), "password"),
        "schema": "schema",
    }
    extras: ClassVar[Mapping[str, str]] = {
        **{name: name for name in ("account", "warehouse", "role", "host", "port", "authenticator", "database")},
        "db": "database",
        "privatekeyfile": "private_key_file",
        "insecuremode": "insecure_mode",
    }
    ignored = rf"{TUNING}|poolingenabled|application|maxhttpretries|clientsessionkeepalive"

    def finish(self, found: Fields) -> None:
        if "insecure_mode" in found["extra"]:
            found["extra"]["insecure_mode"] = is_on("InsecureMode", found["extra"]["insecure_mode"])


class Snowflake(Engine):
    name = "snowflake"
    title = "Snowflake"
    connection_types = ("snowflake",)
    hook = "airflow.providers.snowflake.hooks.snowflake.SnowflakeHook"
    requirement = "apache-airflow-providers-snowflake"
    source = SnowflakeSource
    dialect = SnowflakeDialect(SnowflakeSource.syntax)
    predicates = SnowflakePredicates
    catalog = SnowflakeCatalog
    can = frozenset({Can.STREAM, Can.CANCEL, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})
    settings = SnowflakeSettings()
