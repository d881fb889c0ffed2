"""Publishing on MySQL and MariaDB."""

import re
from collections.abc import Callable, Sequence

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS, Field
from cat_airflow.engines.publishers.base import Publisher
from cat_airflow.engines.side_effects import FullName
from cat_airflow.reading.values import Row

_A_YEAR = 31536000
#: InnoDB indexes no more characters of a text.
_INDEXED = 191
_THE_CLOCK = re.compile(r"(current_timestamp|now|curdate|curtime)(\(\d?\))?", re.IGNORECASE)
_GRANT = re.compile(r"(GRANT|REVOKE) (.+?) ON (.+?) (?:TO|FROM) ")


class MySqlPublisher(Publisher):
    # At this level INSERT … SELECT reads one moment of the staged rows, and locks none of them.
    settings = (
        "set session transaction isolation level read committed",
        "set autocommit = 0, foreign_key_checks = 1, unique_checks = 1, sql_safe_updates = 0,"
        " sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')",
    )
    # With this MariaDB prefers a hash join even to a primary key.
    hash_joins = ("/*M! set join_cache_level = 4, join_buffer_size = 33554432 */ ",)
    # A setting that is refused is the way to raise an error outside of a procedure.
    begin = ("rollback", f"set autocommit = if(get_lock({{lock}}, {_A_YEAR}), 'OFF', 'the lock was not granted')")
    refusals = f"{Publisher.refusals}|1048|1062|1264|1265|1292|1364|1366|1406|1451|1452|1526|3140|3819|4025"
    index = "alter table {name} add index ({columns})"
    checks_row_by_row = sees_other_writers = True
    lock_rows = "select count(*) {rows} for update"
    without_default = "coalesce({0})"
    # IGNORE would let a value that does not fit through too, but it also turns an error of a staged view into NULL.
    take_snapshot = (
        "set @cat_mode = @@sql_mode, sql_mode ="
        " replace(replace(replace(@@sql_mode, 'STRICT_ALL_TABLES', ''), 'STRICT_TRANS_TABLES', ''), 'TRADITIONAL', '')",
        "insert into {name} {select}",
        "set sql_mode = @cat_mode",
    )
    converted = "{0}"
    # A window function would copy all rows once more. The top byte is the server's id, and may not fit a signed number.
    row_number = "uuid_short() % (1 << 56)"
    any_text = "convert(space(70000) using utf8mb4)"
    equal = "{0} <=> {1}"
    # MariaDB gives each default as SQL, and MySQL a constant as its bare text.
    defaults_sql = """
        select column_name, case
            when version() like '%MariaDB%' or extra like '%DEFAULT_GENERATED%' or data_type = 'bit' then column_default
            when data_type like '%binary' then column_default else quote(column_default) end
        from information_schema.columns
        where table_schema = {schema} and table_name = {table} and column_default is not null
    """
    update = "update {table}, {rows} set {settings} where {condition}"
    joins_compute_defaults = False  # It stores NULL, unless the table happens to lead the join.
    delete = "delete {table} from {table}, {rows} where {condition}"

    def obstacle(self, name: FullName, ask: Callable[[str], list[Row]]) -> str:
        """The catalog hides a trigger from an account without TRIGGER, and a child from one with no right on it."""
        grants = [found.groups() for (line,) in ask("show grants") if (found := _GRANT.match(line))]

        def is_granted(privilege: str, *scopes: str) -> bool:
            names = {privilege, "ALL PRIVILEGES"}
            rights = {(verb, on.replace("\\", "")) for verb, what, on in grants if names & set(what.split(", "))}
            is_everywhere = ("GRANT", "*.*") in rights and all(verb == "GRANT" for verb, _ in rights)
            return is_everywhere or any(("GRANT", scope) in rights for scope in scopes)

        table, lacking = self.dialect.quote(*name), []
        if not is_granted("TRIGGER", table, f"{self.dialect.quote(name[0])}.*"):
            lacking.append(f"TRIGGER on {table}")
        if not (is_granted("REFERENCES") or is_granted("SELECT")):
            lacking.append("REFERENCES on *.*")
        if not lacking:
            return ""
        unseen = "may have triggers or child tables that this account cannot see, and that a write would reach"
        return f"{unseen}. Grant it {' and '.join(lacking)}"

    def local_default(self, column: Field, default: str) -> str:
        """Our session is in UTC. A column without a zone must get the server's own time, as it does from others."""
        found = re.match(r"(datetime|date|time)\b(\(\d\))?", column.type_name)
        if not (found and _THE_CLOCK.fullmatch(default)):
            return ""
        return f"cast(convert_tz(now{found[2] or '()'}, '+00:00', @@global.time_zone) as {found[0]})"

    def may_change(self, staged: Field, column: Field) -> bool:
        """A type's name does not tell its character set."""
        return column.kind is TypeKind.TEXT or super().may_change(staged, column)

    def keeps(self, stored: Field, given: Field) -> str:
        kinds = {stored.kind, given.kind}
        if len(others := [each for each in (stored, given) if not each.type_name.startswith("bit")]) < 2:
            are_numbers = all(each.kind in (*NUMBERS, TypeKind.BOOLEAN) for each in others)  # It takes '1' for 49.
            return f"{stored.sql} + 0 = {given.sql} + 0" if are_numbers else "1 = 0"
        if kinds <= {*NUMBERS, TypeKind.BOOLEAN}:
            as_decimals = " and cast({0} as decimal(65, 30)) = cast({1} as decimal(65, 30))"
            return ("{0} = {1}" + as_decimals * (TypeKind.FLOAT in kinds)).format(stored.sql, given.sql)
        if kinds <= {TypeKind.DATE, TypeKind.TIMESTAMP} or kinds == {TypeKind.TIME}:
            return f"{stored.sql} = {given.sql}"
        as_text = self.predicates.exact_text
        texts = [each.sql if each.kind is TypeKind.BINARY else as_text.format(each.sql) for each in (stored, given)]
        if self.dialect.is_single(given.type_name):  # It prints with six digits only.
            return f"{' = '.join(texts)} and cast({stored.sql} as float) = {given.sql}"
        return " = ".join(texts)

    def identical(self, ours: Sequence[Field], theirs: Sequence[Field]) -> str:
        """Two texts of one character set are compared by their bytes, which is quicker than to make them sortable."""

        def comparable(field: Field) -> str:
            return f"cast({field.sql} as binary)" if field.kind is TypeKind.TEXT else self.exactly(field)

        return f"({' and '.join(map(self.equal.format, map(comparable, ours), map(comparable, theirs)))})"

    def exactly(self, field: Field) -> str:
        """The server sorts a long value by its start alone."""
        if field.kind in (TypeKind.TEXT, TypeKind.JSON, TypeKind.BINARY, TypeKind.OTHER):
            return f"if(length({field.sql}) > 63, sha2({field.sql}, 512), hex({field.sql}))"
        return field.sql

    def index_part(self, field: Field) -> str:
        bare, _, length = field.type_name.rstrip(")").partition("(")
        is_long = bare.endswith(("text", "blob")) or (bare.startswith("var") and int(length) > _INDEXED)
        return f"{field.sql}({_INDEXED})" if is_long else field.sql
