"""Publishing on SQLite."""

from collections.abc import Callable, Sequence
from typing import Any

from cat_airflow.engines.predicates import Field
from cat_airflow.engines.publishers.base import Publisher
from cat_airflow.reading.values import Row


class SqlitePublisher(Publisher):
    # A page that is spilled from the cache would lock readers out until the end.
    settings = ("pragma foreign_keys = on", "pragma cache_spill = off")
    begin = ("begin immediate", "pragma defer_foreign_keys = on")
    around_reading = (("pragma query_only = on",), ("pragma query_only = off",))
    busy = "SQLITE_BUSY.*"
    index = "create index {name}_key on {name} ({columns})"
    converted = "{0}"
    equal = "{0} is {1}"
    defaults_sql = "select name, dflt_value from pragma_table_info({table}, {schema}) where dflt_value is not null"
    # The table's own ON CONFLICT might delete the row that is in the way.
    insert = "insert or abort into {table} ({names}) {select}"
    update = "update or abort {table} set {settings} from {rows} where {condition}"
    to_default = "({0})"

    def close(self, connection: Any) -> None:
        """While a cursor is left, closing alone would keep the locks."""
        connection.rollback()
        connection.close()

    def collations(self, table: str, fields: Sequence[Field], ask: Callable[[str], list[Row]]) -> dict[str, str]:
        """The catalog does not list them. A UNION compares by those of its first part, and so shows them."""

        cases = []
        for field in fields:
            values = f"select {field.sql} from {table} where 0 union select 'a' union select"
            ignores_case, ignores_blanks = (f"(select count(*) = 1 from ({values} '{a}'))" for a in ("A", "a "))
            cases.append(f"case when {ignores_case} then 'nocase' when {ignores_blanks} then 'rtrim' end")
        (found,) = ask(f"select {', '.join(cases)}")
        return {field.name: f" collate {name}" for field, name in zip(fields, found, strict=True) if name}

    def may_change(self, staged: Field, column: Field) -> bool:
        """A view's column may hold any value, whatever its declared type."""
        return True

    def keeps(self, stored: Field, given: Field) -> str:
        """A value that a column's affinity has converted is kept if it prints the same, or is the same number."""
        one, other = stored.sql, given.sql
        is_text = f"'text' in (typeof({one}), typeof({other})) and 'real' not in (typeof({one}), typeof({other}))"
        return f"(+{one} = +{other} or ({is_text} and cast({one} as text) = cast({other} as text)))"

    def exactly(self, field: Field) -> str:
        return f"+{field.sql} collate binary"
