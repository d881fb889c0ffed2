"""What Oracle's driver would round or drop is selected as text.

A query cannot write there. A read-only transaction would add nothing, and fails on a table that is seconds old.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from types import NoneType
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes, Writer
from cat_airflow.engines.dialect import Dialect, Subquery, TypeKind
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.settings import TUNING, USUAL_FIELDS, Fields, Settings
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.source import NO_RESULT, Convert, Source, unpadded
from cat_airflow.reading.tag import APPLICATION, COMMENT_FIRST
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json, Value, from_python, from_single
from cat_airflow.spec.errors import CatTestError


def _moment(text: str) -> Value:
    """Oracle has no year 0, so its -0001 is 1 BC."""
    return parse.moment(f"{text[1:]} BC" if text.startswith("-") else text.strip())


_TO_TEXT = "to_char({}, 'SYYYY-MM-DD HH24:MI:SS.FF9')"
#: By the driver's name for a type, less DB_TYPE_: its kind, the SQL that selects it whole, and its conversion.
_TYPES: dict[str, tuple[Kind, str, Convert | None]] = {
    **dict.fromkeys(("NUMBER", "BINARY_DOUBLE", "BINARY_INTEGER", "BOOLEAN"), (Kind.NUMBER, "{}", from_python)),
    "BINARY_FLOAT": (Kind.NUMBER, "{}", from_single),
    **dict.fromkeys(("CHAR", "NCHAR"), (Kind.TEXT, "{}", unpadded)),
    **dict.fromkeys(("VARCHAR", "NVARCHAR", "CLOB", "NCLOB", "LONG", "LONG_NVARCHAR"), (Kind.TEXT, "{}", None)),
    "DATE": (Kind.INSTANT, "{}", from_python),
    "TIMESTAMP": (Kind.INSTANT, _TO_TEXT, _moment),
    **dict.fromkeys(("TIMESTAMP_TZ", "TIMESTAMP_LTZ"), (Kind.INSTANT, _TO_TEXT.format("sys_extract_utc({})"), _moment)),
    **dict.fromkeys(("INTERVAL_DS", "INTERVAL_YM"), (Kind.CLOCK, "to_char({})", parse.sql_interval)),
    **dict.fromkeys(("RAW", "LONG_RAW", "BLOB"), (Kind.BINARY, "{}", None)),
    "JSON": (Kind.JSON, "json_serialize({} returning clob)", Json),
}


class OracleSource(Source):
    tagging = COMMENT_FIRST
    syntax = Syntax("oracle", reading_verbs=frozenset())
    single = True
    several_results = False
    reuses_connections = True
    interruptions = "ORA-(00028|00040|01013|03113|03114|03135|03156)|DPY-4011|DPY-4024"

    def new_cursor(self) -> Any:
        """By default the driver gives floats for decimals, and handles for large objects."""
        import oracledb

        exact = {
            oracledb.DB_TYPE_NUMBER: Decimal,
            oracledb.DB_TYPE_CLOB: oracledb.DB_TYPE_LONG,
            oracledb.DB_TYPE_NCLOB: oracledb.DB_TYPE_LONG_NVARCHAR,
            oracledb.DB_TYPE_BLOB: oracledb.DB_TYPE_LONG_RAW,
        }
        cursor = self.connection.cursor()
        cursor.outputtypehandler = lambda cursor, column: (
            cursor.var(exact[column.type_code], arraysize=cursor.arraysize) if column.type_code in exact else None
        )
        return cursor

    def execute(self) -> list[Column]:
        with self.connection.cursor() as describer:
            describer.parse(self.statement.sql)
            described = describer.description
        if not described:
            raise CatTestError(NO_RESULT)
        columns, sql = self.plan([(entry[0], entry[1].name.removeprefix("DB_TYPE_")) for entry in described])
        self.cursor = self.new_cursor()
        if self.columns_only:
            self.cursor.execute("select 1 from dual where 1 = 0")
        else:
            self.run(sql)
        return columns

    def plan(self, described: Sequence[tuple[str, str]]) -> tuple[list[Column], str]:
        """The columns, and the SQL that fetches them exactly."""
        columns, selected, converters = [], [], []
        for name, type_name in described:
            if type_name in ("OBJECT", "CURSOR", "BFILE"):  # The driver gives a handle, not the value.
                raise CatTestError(f"A column of type {type_name} cannot be compared. Select its parts.")
            kind, cell, convert = _TYPES.get(type_name, (Kind.ANY, "{}", from_python))
            columns.append(Column(name, kind, type_name))
            selected.append(cell)
            converters.append(convert)
        self.converters = converters
        if set(selected) == {"{}"}:
            return columns, self.statement.sql
        # ROWNUM keeps the optimizer from merging the subquery and dropping its order.
        cells = ", ".join(cell.format(f"c{at}") for at, cell in enumerate(selected))
        rows = Subquery("cat_rows", self.statement, columns)
        return columns, _DIALECT.select([rows], f"select {cells} from cat_rows where rownum > 0")


class OracleDialect(Dialect):
    chance = "dbms_random.value"
    takes_cells_after_star = False
    placeholders = (":1", ":{}")
    # A DATE has a time of day.
    own_types: ClassVar[Mapping[TypeKind, str]] = {
        TypeKind.TIMESTAMP: "date",
        TypeKind.TEXT: "long(_nvarchar)?",
        TypeKind.BINARY: "long.raw",
    }
    second_kinds: ClassVar[Mapping[str, TypeKind]] = {"date": TypeKind.DATE}
    nests_with = False
    zoned_literal, zoned_types = "timestamp '{} +00:00'", ".*(tz|time zone)"
    bytes_literal = "hextoraw('{}')"
    character = "unistr('\\{0:04x}')"

    def double(self, value: float) -> str:
        """Without the letter d a literal is a NUMBER, which has a smaller range."""
        digits = super().double(value)
        return digits if value == 0 or 1e-130 <= abs(value) < 1e126 else f"{digits}d"

    def limited(self, select: str, rows: int) -> str:
        return f"{select}\nfetch first {rows:d} rows only"


class OraclePredicates(Predicates):
    needs_catalog = True  # A description does not tell an integer from a decimal.
    exact_text = "utl_i18n.string_to_raw({0}, 'AL32UTF8')"
    empty_text_is_null = True
    is_nan = "{0} is nan"
    huge = "1e300d"


class OracleSideEffects(SideEffects):
    _KEYS: ClassVar[str] = """
        from all_constraints c
        join all_cons_columns k on k.owner = c.owner and k.constraint_name = c.constraint_name
        join all_cons_columns t on t.owner = c.r_owner and t.constraint_name = c.r_constraint_name
            and t.position = k.position
        where c.constraint_type = 'R' and c.status = 'ENABLED'
    """

    views_sql = "select view_name, text_vc from all_views where owner not in ('SYS', 'SYSTEM')"
    obstacles_sql = """
        select 'has the trigger ' || trigger_name as what, verb from all_triggers, (
            select 'insert' as verb from dual union select 'update' from dual union select 'delete' from dual
        ) verbs
        where table_owner = {schema} and table_name = {table} and status = 'ENABLED'
            and instr(lower(triggering_event), verb) > 0
    """
    auto_fills_sql = """
        select column_name, case when virtual_column = 'YES' then 'generated' when identity_column = 'YES'
            then 'sequence' else 'replaces_null' end as filling, '' as detail
        from all_tab_cols where owner = {schema} and table_name = {table}
            and 'YES' in (virtual_column, identity_column, default_on_null)
    """
    foreign_keys_sql = f"""
        select c.constraint_name, k.position, c.owner, c.table_name, k.column_name, t.owner as to_schema,
            t.table_name as to_table, t.column_name as to_column, 0 as defers, 0 as follows_spelling
        {_KEYS} and (
            c.owner = {{schema}} and c.table_name = {{table}} or t.owner = {{schema}} and t.table_name = {{table}}
        )
    """
    referrers_sql = f"select count(*) {_KEYS} and t.owner = {{schema}} and t.table_name = {{table}}"


class OracleChanges(Changes):
    """The script is one block, which an error undoes. Its checks are counted, since SQL*Plus drops a long line."""

    side_effects = OracleSideEffects
    begin = ("DECLARE cat_found integer; cat_checks integer := 0; BEGIN NULL",)
    commit = (
        "IF cat_checks <> {checks} THEN raise_application_error(-20000, 'Nothing was changed: a line is lost'); END IF",
        "COMMIT",
        "END",
    )
    ending = "/\n"
    fail_if = (
        "SELECT count(*) INTO cat_found FROM DUAL WHERE {condition}; "
        "IF cat_found > 0 THEN raise_application_error(-20000, {why}); END IF; cat_checks := cat_checks + 1"
    )
    outlives_errors = True
    one_row = " FROM DUAL"
    second_digits: ClassVar[Mapping[str, int]] = {"date": 0}
    utc = " +00:00"

    def writer(self, field: Field, value_type: type) -> Writer:
        """A cast of text would go by the session's formats."""
        if value_type is NoneType or field.kind is not TypeKind.TIMESTAMP:
            return super().writer(field, value_type)
        return lambda value: f"timestamp {self.dialect.literal(self.spelled(value, field))}"


class OracleCatalog(Catalog):
    default_schema_sql = "select sys_context('USERENV', 'CURRENT_SCHEMA') from dual"
    star_omits_columns = True
    tables_sql = """
        select t.table_name, case when m.mview_name is null then 'table' else 'materialized view' end as kind
        from all_tables t left join all_mviews m on m.owner = t.owner and m.container_name = t.table_name
        where t.owner = {schema} and t.nested = 'NO' and t.secondary = 'N' and t.dropped = 'NO' and t.iot_name is null
        union all select view_name, 'view' from all_views where owner = {schema}
    """
    restrictions_sql = """
        select distinct object_name as table_name, 'rows' as hides from all_policies
        where object_owner = {schema} and sel = 'YES' and enable = 'YES'
            and sys_context('USERENV', 'ISDBA') = 'FALSE'
            and not exists (select 1 from session_privs where privilege = 'EXEMPT ACCESS POLICY')
    """
    # An invisible column has no position.
    columns_sql = """
        select table_name, coalesce(column_id, 9999) as place, column_name,
            case when data_type = 'NUMBER' and data_scale = 0
                then 'NUMBER(' || coalesce(data_precision, 38) || ', 0)' else data_type end as type_name,
            case when nullable = 'Y' then 1 else 0 end as is_nullable,
            case when data_type = 'RAW' then data_length else nullif(char_length, 0) end as most,
            data_precision, data_scale
        from all_tab_columns where owner = {schema}
    """
    keys_sql = """
        select c.table_name, c.constraint_name, replace(c.constraint_type, 'R', 'F') as kind, k.position, k.column_name,
            t.owner as to_schema, t.table_name as to_table, t.column_name as to_column
        from all_constraints c
        join all_cons_columns k on k.owner = c.owner and k.constraint_name = c.constraint_name
        left join all_cons_columns t on t.owner = c.r_owner and t.constraint_name = c.r_constraint_name
            and t.position = k.position
        where c.owner = {schema} and c.constraint_type in ('P', 'U', 'R') and c.status = 'ENABLED'
    """


class OracleSettings(Settings):
    fields: ClassVar[Mapping[str, str]] = {
        name: field for name, field in USUAL_FIELDS.items() if field in ("login", "password")
    }
    # The driver takes each form of a data source as it stands: an alias, a descriptor, or tcps://host:port/service.
    extras: ClassVar[Mapping[str, str]] = {
        "datasource": "dsn",
        "dbaprivilege": "mode",
        "walletlocation": "wallet_location",
    }
    ignored = rf"{TUNING}|statementcache.*|validateconnection|selftuning|enlist"

    def finish(self, found: Fields) -> None:
        if found["extra"].get("mode", "sysdba").lower() not in ("sysdba", "sysoper", "sysasm"):
            raise ValueError("DBA Privilege in the connection string must be SYSDBA, SYSOPER or SYSASM.")


_DIALECT = OracleDialect(OracleSource.syntax)


class Oracle(Engine):
    name = "oracle"
    title = "Oracle"
    connection_types = ("oracle",)
    hook = "airflow.providers.oracle.hooks.oracle.OracleHook"
    odbc_names = "Oracle"
    requirement = "apache-airflow-providers-oracle"
    source = OracleSource
    dialect = _DIALECT
    predicates = OraclePredicates
    catalog = OracleCatalog
    changes = OracleChanges
    can = frozenset({Can.STREAM, Can.CANCEL, Can.LIST_KEYS, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})
    settings = OracleSettings()

    def default_extra(self) -> dict[str, Any]:
        return {"module": APPLICATION}
