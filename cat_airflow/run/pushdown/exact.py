"""For each engine, SQL whose results are equal only for identical values.

A database's own ``=`` will not do. It may ignore letter case and trailing spaces, or take a month for 30 days.
"""

from collections.abc import Sequence

from cat_airflow.reading.rowset import Column, Kind
from cat_airflow.run.pushdown.sql import CannotProveError

Cells = Sequence[tuple[Column, str]]

#: Text as bytes, by connection type. From the engines' manuals; none of these has been run.
_TEXT_AS_BYTES = {
    "clickhouse": ["{}"],
    "databricks": ["cast({} as binary)"],
    "gcpbigquery": ["cast({} as bytes)"],
    "mssql": ["cast(cast({} as nvarchar(max)) as varbinary(max))", "datalength({})"],
    "snowflake": ["to_binary({}, 'UTF-8')"],
    "trino": ["to_utf8({})"],
}


def postgres_bytes(cells: Cells, extra: Sequence[str] = ()) -> str:
    """The row's binary form, which holds each column's type and length, and tells NULL from everything else."""
    from cat_airflow.engines.postgres import spelled

    return f"record_send(row({', '.join([*extra, *(spelled(column, name) for column, name in cells)])}))"


def mysql_digest(cells: Cells, salt: int = 0) -> str:
    parts = []
    for column, name in cells:
        if column.kind in (Kind.TEXT, Kind.JSON):
            # The same bytes are other text in another character set. A digest cannot outgrow max_allowed_packet.
            name = f"concat(charset({name}), md5({name}))"
        elif column.type_name in ("float", "bit"):
            name += " + 0e0" if column.type_name == "float" else " + 0"
        parts.append(f"ifnull(concat({name}), 'N')")
    return f"md5(concat_ws('|', {salt}, {', '.join(parts)}))"


def exact_terms(engine: str, cells: Cells) -> list[str]:
    """Expressions to group by, so that only identical rows fall together."""
    if engine == "postgres":
        return [postgres_bytes(cells)]
    if engine == "mysql":
        return [mysql_digest(cells)]
    return [term.format(name) for column, name in cells for term in _column_terms(engine, column)]


def _column_terms(engine: str, column: Column) -> list[str]:
    if engine == "sqlite":
        return ["typeof({0}) || case typeof({0}) when 'real' then quote({0}) else hex({0}) end"]
    if column.kind in (Kind.NUMBER, Kind.INSTANT):
        return ["{}"]
    if engine == "duckdb" and column.kind is not Kind.ANY:
        return ["encode({}::json::varchar)" if column.kind is Kind.JSON else "encode({}::varchar)"]
    if column.kind is Kind.TEXT and engine in _TEXT_AS_BYTES:
        return _TEXT_AS_BYTES[engine]
    raise CannotProveError(f"this engine has no known way to compare column {column.name!r} exactly")
