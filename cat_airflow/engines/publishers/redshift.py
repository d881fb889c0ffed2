"""Publishing on Redshift."""

from collections.abc import Callable

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.publishers.warehouse import WarehousePublisher
from cat_airflow.engines.side_effects import FullName
from cat_airflow.reading.values import Row


class RedshiftPublisher(WarehousePublisher):
    # Its only lock stops readers too. Without it, two publishers that only add rows could both commit them.
    begin = ("begin", "lock {table}")
    # It has no savepoints. After an error its COMMIT rolls back without a word, and any other statement fails.
    around_changes = ((), ("select 1",))
    in_utc = "timezone('UTC', {0})"
    any_text, as_text = "cast(null as varchar(65535))", "cast({0} as varchar(65535))"
    text_from = "substring({0}, {1})"
    equal = "coalesce({0} = {1}, {0} is null and {1} is null)"
    defaults_sql = """
        select column_name, column_default from svv_columns
        where table_catalog = current_database() and table_schema = {schema} and table_name = {table}
            and column_default is not null
    """

    def obstacle(self, name: FullName, ask: Callable[[str], list[Row]]) -> str:
        schema, table = map(self.dialect.literal, name)
        listed = f"table_catalog = current_database() and table_schema = {schema} and table_name = {table}"
        if ask(f"select table_type from svv_tables where {listed}") != [("BASE TABLE",)]:
            return "is not stored in Redshift itself, so a write to it could not be rolled back"
        secured = f"datname = current_database() and relschema = {schema} and relname = {table} and is_rls_on"
        if ask(f"select relname from svv_rls_relation where {secured}"):
            return "has row-level security, which may hide rows that are to be replaced"
        return ""

    def exactly(self, field: Field) -> str:
        if field.kind is TypeKind.JSON:
            return self.predicates.exact_text.format(f"json_serialize({field.sql})")
        return super().exactly(field)
