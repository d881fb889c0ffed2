"""Snowflake, read from its own chunks of Arrow, since the connector stops at microseconds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import INSTANTS, Field, Predicates
from cat_airflow.engines.publishers.snowflake import SnowflakePublisher
from cat_airflow.engines.settings import TUNING, Fields, Settings, is_on
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.source import Convert, Source
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json
from cat_airflow.spec.errors import CatTestError

_KINDS = {
    **dict.fromkeys(("FIXED", "REAL", "DECFLOAT", "BOOLEAN"), Kind.NUMBER),
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "TIMESTAMP_TZ"), Kind.INSTANT),
    **dict.fromkeys(("VARIANT", "OBJECT", "ARRAY", "MAP"), Kind.JSON),
    "TEXT": Kind.TEXT,
    **dict.fromkeys(("TIME", "INTERVAL_YEAR_MONTH", "INTERVAL_DAY_TIME"), Kind.CLOCK),
    "BINARY": Kind.BINARY,
}
#: The result's names for types that SQL calls something else.
_SQL_NAMES = {"FIXED": "NUMBER", "REAL": "FLOAT"}
_REPORTS = frozenset({"show", "describe", "desc", "explain", "list", "ls"})


def _has_nanoseconds(entry: Sequence[Any]) -> bool:
    from snowflake.connector.constants import FIELD_ID_TO_NAME

    return bool(FIELD_ID_TO_NAME[entry[1]].startswith("TIME") and (entry[5] or 0) > 6)


class SnowflakeSource(Source):
    syntax = Syntax("snowflake", reading_verbs=_REPORTS | {"call"})
    tagging = "{sql}\n{comment}"  # The history drops a comment at the start.
    single = True
    several_results = False
    binds_by_percent = True
    reuses_connections = True
    # A statement's time limit, a cancel, an expired session, and the connector's words for a lost connection
    interruptions = "604|630|390114|OperationalError"
    _batches: Iterator[Batch] | None = None

    def execute(self) -> list[Column]:
        from cat_airflow.engines.snowflake_chunks import read_chunks

        # Blocking, because before version 5 the connector reads an asynchronous result in no promised order.
        columns = super().execute()
        chunks = self.cursor.get_result_batches()
        if chunks and type(chunks[0]).__name__ == "ArrowResultBatch":
            self._batches = read_chunks(chunks, self.connection)
        elif self.statement.is_select and self.cursor.rowcount and any(map(_has_nanoseconds, self.cursor.description)):
            raise CatTestError("The result does not come as Arrow, so its times would be cut. Cast them to text.")
        return columns

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        name = FIELD_ID_TO_NAME[entry[1]]
        kind = _KINDS.get(name, Kind.ANY)
        size = f"({entry[4]}, {entry[5]})" if name == "FIXED" else ""
        return Column(entry[0], kind, _SQL_NAMES.get(name, name) + size, Json if kind is Kind.JSON else str), None

    def fetch(self, size: int) -> Batch:
        return super().fetch(size) if self._batches is None else next(self._batches, [])

    def cancel(self) -> None:
        with self.connection.cursor() as canceller:
            canceller.execute(f"select system$cancel_all_queries({int(self.connection.session_id)})")


class SnowflakeDialect(Dialect):
    casts_to_any_type = True
    chance = "uniform(0::float, 1::float, random())"
    placeholders = ("%s", "%({})s")
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.JSON: "variant|object|array"}
    zoned_literal, zoned_types = "'{} +00:00'::timestamp_tz", "timestamp_l?tz"
    unquotable = r"[\a\v]"  # It does not know the escapes that sqlglot 27 writes for these.
    exact_text = ("to_binary({}, 'UTF-8')",)


class SnowflakePredicates(Predicates):
    exact_text = "to_binary({0}, 'UTF-8')"
    matches, whole_pattern = "regexp_like(collate({0}, ''), {1}, 's')", "({0})"
    is_nan = "{0} = 'NaN'"


class SnowflakeForms(CommonForms):
    trimmed = "case when contains({0}, '.') then rtrim(rtrim({0}, '0'), '.') else {0} end"
    text = "collate({0}, '')"
    hexadecimal = "lower(hex_encode({0}))"
    digest = "to_number(substr(sha2({0}, 256), 1, 15), 'XXXXXXXXXXXXXXX')"

    def form(self, field: Field, partner: Field) -> str:
        """A cast prints a date as the session's settings say."""
        if field.kind is TypeKind.DATE and partner.kind in INSTANTS:
            clock = " 00:00:00" if partner.kind is TypeKind.TIMESTAMP else ""
            return self.join([f"to_varchar({field.sql}, 'YYYY-MM-DD')", f"'{clock}'"])
        return super().form(field, partner)

    def of_time(self, field: Field) -> str:
        if field.kind is TypeKind.TIME:
            return ""
        moment = f"convert_timezone('UTC', {field.sql})" if self.dialect.has_zone(field.type_name) else field.sql
        return self.trimmed.format(f"to_varchar({moment}, 'YYYY-MM-DD HH24:MI:SS.FF9')")


class SnowflakeSideEffects(SideEffects):
    auto_fills_sql = """
        select column_name, 'sequence' as filling, '' as detail from information_schema.columns
        where table_schema = {schema} and table_name = {table}
            and (is_identity = 'YES' or column_default ilike '%.nextval')
    """


class SnowflakeChanges(Changes):
    side_effects = SnowflakeSideEffects
    # By default a statement that fails is undone alone, and its client goes on to the COMMIT.
    begin = ("ALTER SESSION SET TRANSACTION_ABORT_ON_ERROR = TRUE", "BEGIN")
    json, json_text = "parse_json({0})", "to_json({0})"
    utc = " +00:00"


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
    odbc_names = "Snowflake"
    requirement = "apache-airflow-providers-snowflake"
    source = SnowflakeSource
    dialect = SnowflakeDialect(SnowflakeSource.syntax)
    predicates = SnowflakePredicates
    catalog = SnowflakeCatalog
    changes = SnowflakeChanges
    publisher = SnowflakePublisher
    common_forms = SnowflakeForms
    can = frozenset({Can.STREAM, Can.CANCEL, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})
    settings = SnowflakeSettings()
