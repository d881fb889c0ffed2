"""Publishing on DuckDB."""

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.publishers.base import Publisher


class DuckDbPublisher(Publisher):
    # After an error its COMMIT rolls back without a word, and any other statement fails.
    around_changes = ((), ("select 1",))
    # Another process has the file, or this one has it open only to read.
    busy = "IOException: .*Could not set lock.*|ConnectionException: .*different configuration.*"
    refusals = "(Constraint|Conversion|OutOfRange)Exception"
    checks_row_by_row = True
    in_utc = "timezone('UTC', {0})"
    converted = "try_cast({0} as {1})"
    defaults_sql = f"{Publisher.defaults_sql} and table_catalog = current_database()"

    def convert(self, value: Field, to: Field) -> str:
        """Between a float and a decimal, its own cast makes up digits."""
        if {value.kind, to.kind} == {TypeKind.FLOAT, TypeKind.DECIMAL}:
            return self.converted.format(f"{value.sql}::varchar", to.type_name)
        return super().convert(value, to)

    def exactly(self, field: Field) -> str:
        """Its = takes a month for 30 days, and follows a collation."""
        is_inexact = field.kind in (TypeKind.TEXT, TypeKind.JSON, TypeKind.OTHER)
        return f"encode({field.sql}::varchar)" if is_inexact else field.sql
