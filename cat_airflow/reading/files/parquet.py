"""Parquet files as a relation of DuckDB's, with no value changed."""

from base64 import b64decode
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from cat_airflow.reading.files.names import quoted
from cat_airflow.spec.errors import CatTestError

_MICROSECONDS = {
    "s": "{0} * 1000000",
    "ms": "{0} * 1000",
    "us": "{0}",
    "ns": "case when {0} % 1000 <> 0 then error('{1}') else {0} // 1000 end",
}
_TOO_FINE = "A duration has parts of a microsecond, so it cannot be compared exactly."


def read_parquet(connection: Any, paths: Sequence[str]) -> Any:
    # DuckDB would read them as floats.
    if wide := connection.execute("select name from parquet_schema(?) where precision > 38", [paths]).fetchone():
        raise CatTestError(f"Column {wide[0]!r} is a decimal of over 38 digits, which cannot be read exactly.")
    units = _units_of_durations(connection, paths)
    rows = connection.read_parquet(paths, union_by_name=True, hive_partitioning=False)
    return rows.project(", ".join(_cell(name, units.get(name.lower())) for name in rows.columns))


def _cell(name: str, unit: str | None) -> str:
    cell = quoted(name)
    return f"to_microseconds({_MICROSECONDS[unit].format(cell, _TOO_FINE)}) as {cell}" if unit else cell


def _units_of_durations(connection: Any, paths: Sequence[str]) -> dict[str, str | None]:
    """Parquet stores a duration as a bare number. Its unit is only in the schema that Arrow's writers add."""
    stored = "select distinct value from parquet_kv_metadata(?) where key = 'ARROW:schema'"
    units: dict[str, set[str | None]] = defaultdict(set)
    for (encoded,) in connection.execute(stored, [paths]).fetchall():
        for field in pa.ipc.read_schema(pa.py_buffer(b64decode(encoded))):
            if _has_duration_inside(field.type):
                raise CatTestError(f"Column {field.name!r} has a duration inside it, which cannot be read exactly.")
            if not pa.types.is_null(field.type):
                units[field.name.lower()].add(field.type.unit if pa.types.is_duration(field.type) else None)
    for name, found in units.items():
        if len(found) > 1:
            raise CatTestError(f"Column {name!r} is a duration whose unit is not the same in every file.")
    return {name: found.pop() for name, found in units.items()}


def _has_duration_inside(kind: pa.DataType) -> bool:
    parts = [kind.field(at).type for at in range(kind.num_fields)]
    return any(pa.types.is_duration(part) or _has_duration_inside(part) for part in parts)
