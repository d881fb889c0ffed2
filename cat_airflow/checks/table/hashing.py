"""The hash of a row's cells, by which a check tells that rows have not changed without reading them."""

from collections.abc import Sequence
from contextlib import suppress

from cat_airflow.checks.table.table import Table
from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.engines.predicates import Field


def row_hash(table: Table, fields: Sequence[Field], seed: int) -> str:
    """Return SQL for the engine's quickest exact hash of these cells of a row, or nothing if it has none."""
    columns = {column.name: column for column in table.columns}
    if all(field.name in columns for field in fields):
        with suppress(CannotProveError):
            return table.dialect.own_row_hash([(columns[field.name], field.sql) for field in fields], seed)
    if not (common_forms := table.database.engine.common_forms):
        return ""
    writer = common_forms(table.dialect)
    forms = [writer.form(field, field) for field in fields]
    return writer.row_hash(list(zip(fields, forms, strict=True)), seed) if all(forms) else ""
