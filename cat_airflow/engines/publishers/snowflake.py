"""Publishing on Snowflake."""

from collections.abc import Callable
from typing import Any

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.publishers.warehouse import WarehousePublisher
from cat_airflow.engines.side_effects import FullName
from cat_airflow.reading.values import Row
from cat_airflow.spec.tables import TableName

#: A hybrid table locks only rows, and the others are not written by Snowflake's transactions alone.
_SPECIAL_KINDS = ("hybrid", "dynamic", "iceberg")


class SnowflakePublisher(WarehousePublisher):
    # Should the server end our transaction, the next statement must not commit by itself.
    settings = ("alter session set autocommit = false",)
    # Making a scratch table commits, so the transaction starts only once all of them are there.
    begin = ()
    around_changes = (("commit", "begin"), ())
    sees_other_writers = True
    fingerprint = "hash_agg({0})"
    row_number = "row_number() over (order by 1)"
    in_utc = "cast(convert_timezone('UTC', {0}) as timestamp_ntz)"

    def close(self, connection: Any) -> None:
        connection.close(retry=False)

    def obstacle(self, name: FullName, ask: Callable[[str], list[Row]]) -> str:
        schema, table = map(self.dialect.literal, name)
        flags = ", ".join(f"is_{kind}" for kind in _SPECIAL_KINDS)
        listed = f"table_catalog = current_database() and table_schema = {schema} and table_name = {table}"
        for table_type, *answers in ask(f"select table_type, {flags} from information_schema.tables where {listed}"):
            kinds = [f"{kind} table" for kind, answer in zip(_SPECIAL_KINDS, answers, strict=True) if answer == "YES"]
            if kinds or table_type != "BASE TABLE":
                return f"is not a standard table ({(kinds or [table_type.lower()])[0]}), so a write cannot lock it"
        entity = f"ref_entity_name => {self.dialect.literal(self.dialect.quote(*name))}, ref_entity_domain => 'table'"
        if ask(f"select policy_name from table(information_schema.policy_references({entity}))"):
            return "has a policy, which may hide rows or values that are to be replaced"
        return ""

    def new_table_name(self, name: TableName) -> TableName:
        """A name in small letters stands for one in capitals, as it does in a user's own SQL."""
        return tuple(part.upper() if part.islower() else part for part in name)

    def exactly(self, field: Field) -> str:
        """Its = takes no notice of a timestamp's offset, or of a type inside a VARIANT."""
        if self.dialect.bare_type(field.type_name) == "timestamp_tz":
            return f"to_varchar({field.sql}, 'YYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM')"
        return f"to_json({field.sql})" if field.kind is TypeKind.JSON else super().exactly(field)
