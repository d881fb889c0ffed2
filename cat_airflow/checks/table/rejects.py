"""A table's offending rows as Parquet: each once, in its own types, with the checks that it broke."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.table import Table
from cat_airflow.checks.table.timeline import as_moment
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.predicates import INSTANTS, Field
from cat_airflow.reading.arrays import to_rows
from cat_airflow.reading.values import NAN, Row, Value, text_of
from cat_airflow.runtime.storage import whole_file

_BROKEN = "broken_checks"
_SIMPLE_TYPES = {
    TypeKind.BOOLEAN: pa.bool_(),
    TypeKind.DATE: pa.date32(),
    TypeKind.TIME: pa.time64("us"),
    TypeKind.BINARY: pa.binary(),
}
_INTEGERS = {pa.int16(): 2**15, pa.int32(): 2**31, pa.int64(): 2**63}


class Rule(NamedTuple):
    """A check that counts rows."""

    name: str
    #: The rows that it is about.
    rows: Rows
    offence: str


class _MisfitError(Exception):
    """Parquet's type for the column at this position cannot hold one of its values."""

    def __init__(self, position: int) -> None:
        self.position = position


def write_rejects(table: Table, rules: Sequence[Rule], path: str) -> None:
    """Write each row that breaks one of the rules to a Parquet file.

    If a column has a value that its type in Parquet cannot hold, such as infinity, it is written again as text.
    """
    fields = table.declared_fields
    types = [_arrow_type(field, table.dialect) for field in fields]
    with whole_file(path) as file:
        while True:
            try:
                return _write(file, table, rules, types)
            except _MisfitError as misfit:
                types[misfit.position] = pa.string()
                file.seek(0)
                file.truncate()


def _query(table: Table, rules: Sequence[Rule]) -> str:
    """Return a query for the offending rows, with a flag for each rule. The rules may differ in their Where."""
    cells, flags = [f"{field.sql} as cat_{at}" for at, field in enumerate(table.fields)], []
    for at, rule in enumerate(rules):
        cells.append(f"case when {rule.rows.condition} and ({rule.offence}\n) then 1 else 0 end as cat_broke_{at}")
        flags.append(f"cat_broke_{at} = 1")
    selections = dict.fromkeys(rule.rows.condition for rule in rules)
    rows = Rows(table).where(f"({' or '.join(selections) or '1 = 0'})")
    return f"select * from ({rows.select(cells)}) cat_flagged where {' or '.join(flags) or '1 = 0'}"


def _write(file: IO[bytes], table: Table, rules: Sequence[Rule], types: Sequence[Any]) -> None:
    fields = table.declared_fields
    names = [field.name for field in fields]
    broken_name = _BROKEN if _BROKEN not in names else f"cat_{_BROKEN}"
    schema = pa.schema([*zip(names, types, strict=True), (broken_name, pa.list_(pa.string()))])
    query = table.query(_query(table, rules))
    with pyarrow.parquet.ParquetWriter(file, schema) as writer, table.session.read([query]) as (found,):
        for batch in found.batches:
            rows = list(to_rows(batch, found.columns))
            arrays = [_array(rows, at, field, types[at]) for at, field in enumerate(fields)]
            broken = [_broken(rules, row[len(fields) :]) for row in rows]
            writer.write_table(pa.table([*arrays, broken], schema=schema))


def _broken(rules: Sequence[Rule], flags: Iterable[Value]) -> list[str]:
    return [rule.name for rule, flag in zip(rules, flags, strict=True) if flag]


def _arrow_type(field: Field, dialect: Dialect) -> Any:
    if field.kind is TypeKind.INTEGER:
        highest = dialect.integer_range(field.type_name)[1]
        return next((each for each, limit in _INTEGERS.items() if highest < limit), pa.decimal128(38, 0))
    if field.kind is TypeKind.DECIMAL and (sizes := re.search(r"\((\d+), ?(\d+)\)", field.type_name)):
        precision, scale = map(int, sizes.groups())
        if scale <= precision <= 76:
            return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    if field.kind is TypeKind.FLOAT:
        return pa.float64()
    if field.kind is TypeKind.TIMESTAMP:
        return pa.timestamp("us", "UTC" if dialect.has_zone(field.type_name) else None)
    return _SIMPLE_TYPES.get(field.kind, pa.string())


def _array(rows: Sequence[Row], at: int, field: Field, wanted: Any) -> Any:
    try:
        return pa.array([None if row[at] is None else _cell(row[at], field, wanted) for row in rows], wanted)
    except (ValueError, TypeError, OverflowError):
        if wanted == pa.string():
            raise
        raise _MisfitError(at) from None


def _cell(value: Value, field: Field, wanted: Any) -> Any:
    """Return a value as Arrow takes it, or raise ``ValueError`` where Arrow would cut it."""
    if wanted == pa.string():
        return text_of(value).encode(errors="backslashreplace")
    if field.kind is TypeKind.FLOAT and not isinstance(value, str | bytes):
        return float("nan") if value is NAN else float(value)
    if field.kind is TypeKind.BOOLEAN and value in (0, 1):
        return bool(value)
    if field.kind in INSTANTS:
        value = as_moment(value)
        if type(value) is not (date if field.kind is TypeKind.DATE else datetime):
            raise ValueError
        return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value
    if field.kind is TypeKind.TIME and isinstance(value, timedelta) and value.days == 0:
        return (datetime.min + value).time()
    is_fraction = field.kind is TypeKind.INTEGER and isinstance(value, Decimal) and value != value.to_integral_value()
    if is_fraction or (isinstance(value, time) and value.tzinfo):
        raise ValueError
    return value
