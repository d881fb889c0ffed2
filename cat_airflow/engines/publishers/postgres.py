"""Publishing on PostgreSQL."""

from collections.abc import Sequence

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.publishers.base import Publisher


class PostgresPublisher(Publisher):
    # The lock keeps out writers and no reader. At this level a cascade fails where it would reach a row that is new.
    begin = (
        "rollback",
        "begin isolation level repeatable read",
        "set local idle_in_transaction_session_timeout = 0; set local jit = off; set local row_security = off",
        "set local extra_float_digits = 3; set local datestyle = iso; set local temp_buffers = '64MB'",
        "lock table {table} in share row exclusive mode",
        "set constraints all deferred",
    )
    around_changes = ((), ("set constraints all immediate",))
    around_reading = (("savepoint cat_read",), ("rollback to savepoint cat_read; release savepoint cat_read",))
    refusals = f"{Publisher.refusals}|42846"  # There is no cast between the two types.
    in_utc = "timezone('UTC', {0})"
    scratch = "create temporary table {name} on commit drop as {select}"
    defaults_sql = """
        select a.attname::text, coalesce(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(y.typdefaultbin, 0))
        from pg_catalog.pg_attribute a
        join pg_catalog.pg_class t on t.oid = a.attrelid
        join pg_catalog.pg_namespace s on s.oid = t.relnamespace
        join pg_catalog.pg_type y on y.oid = a.atttypid
        left join pg_catalog.pg_attrdef d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
        where s.nspname = {schema} and t.relname = {table} and coalesce(d.adbin, y.typdefaultbin) is not null
    """
    insert = "insert into {table} ({names}) overriding system value {select}"

    def keeps(self, stored: Field, given: Field) -> str:
        """A float becomes a decimal, and a decimal a float, by 15 digits only. Their text has them all."""
        if {stored.kind, given.kind} in ({TypeKind.FLOAT, TypeKind.DECIMAL}, {TypeKind.FLOAT, TypeKind.INTEGER}):
            return f"{stored.sql}::text::numeric = {given.sql}::text::numeric"
        if stored.kind is TypeKind.TEXT and given.kind is not TypeKind.TEXT:  # What was cut may not convert back.
            return f'{stored.sql}::text = {given.sql}::text collate "C"'
        return super().keeps(stored, given)

    def identical(self, ours: Sequence[Field], theirs: Sequence[Field]) -> str:
        """``*=`` compares the stored bytes of any type."""
        rows = (f"row({', '.join(field.sql for field in side)})::record" for side in (ours, theirs))
        return f"({' *= '.join(rows)})"

    def exactly(self, field: Field) -> str:
        is_plain = field.kind in (TypeKind.INTEGER, TypeKind.BOOLEAN, TypeKind.DATE, TypeKind.TIMESTAMP, TypeKind.UUID)
        return field.sql if is_plain else f'{field.sql}::text collate "C"'
