"""Snowflake's chunks are read as the server sends them.

The connector's own conversion cuts every TIME to microseconds, and so a whole chunk's timestamps if one is in 9999.
"""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from cat_airflow.reading import parse, ticks
from cat_airflow.reading.arrays import batch_of, to_array
from cat_airflow.reading.arrow_cells import exact_array, instants
from cat_airflow.reading.columns import Batch
from cat_airflow.reading.parts import map_of, struct_of
from cat_airflow.reading.source import Convert, each
from cat_airflow.reading.values import EXACT, Json, Value, from_python, from_single
from cat_airflow.spec.errors import CatTestError

_DOCUMENTS = ("VARIANT", "OBJECT", "ARRAY", "MAP")


def read_chunks(chunks: Sequence[Any], connection: Any) -> Iterator[Batch]:
    """The next chunk is downloaded while one is being read."""
    with ThreadPoolExecutor(1, "cat-airflow") as downloader:
        coming = downloader.submit(_table, chunks[0], connection)
        for following in [*chunks[1:], None]:
            table = coming.result()
            if following is not None:
                coming = downloader.submit(_table, following, connection)
            for rows in filter(len, table.to_batches()):
                yield batch_of(list(map(_array, rows.columns, rows.schema)))


def _table(chunk: Any, connection: Any) -> pa.Table:
    data = chunk._data if chunk._local else chunk._download(connection=connection).content
    if isinstance(data, str):
        data = b64decode(data)
    table = pa.ipc.open_stream(data).read_all() if data else pa.table({})
    if len(table) != chunk.rowcount:
        raise CatTestError(f"A chunk of the result came with {len(table):,} of its {chunk.rowcount:,} rows.")
    return table


def _logical(field: pa.Field) -> tuple[str, int]:
    """Give Snowflake's name for the type, and its scale."""
    metadata = field.metadata or {}
    return metadata.get(b"logicalType", b"").decode(), int(metadata.get(b"scale", 0))


def _array(array: pa.Array, field: pa.Field) -> pa.Array:
    name, scale = _logical(field)
    if name == "FIXED" and scale and types.is_integer(array.type):
        return array.cast(pa.decimal128(38, 0)).view(pa.decimal128(38, scale))
    if name.startswith("TIMESTAMP"):
        if not types.is_struct(array.type):
            return instants(array.cast(pa.int64()), scale)
        parts = dict(zip([part.name for part in array.type], array.flatten(), strict=True))
        if "fraction" not in parts:
            return instants(parts["epoch"].cast(pa.int64()), scale)
        microseconds = pc.divide(parts["fraction"], 1000)
        if not pc.any(pc.not_equal(pc.multiply(microseconds, 1000), parts["fraction"])).as_py():
            return instants(pc.add_checked(pc.multiply_checked(parts["epoch"], 10**6), microseconds), 6)
    elif name in ("FIXED", "REAL", "BOOLEAN", "TEXT", "BINARY", "DATE") or types.is_string(array.type):
        return exact_array(array)  # The text of a document goes through its column's parser.
    return to_array(each(_converter(field), array.to_pylist()))


def _converter(field: pa.Field) -> Convert:
    name, scale = _logical(field)
    kind = field.type
    if name.startswith("TIMESTAMP"):
        return partial(_instant, scale)
    if name in _SCALARS:
        return partial(_SCALARS[name], scale)
    if types.is_struct(kind):
        return partial(struct_of, [part.name for part in kind], list(map(_converter, kind)))
    if types.is_map(kind):
        return partial(map_of, _converter(kind.key_field), _converter(kind.item_field))
    if types.is_list(kind) or types.is_fixed_size_list(kind):
        return partial(each, _converter(kind.value_field))
    if name in _DOCUMENTS:
        return Json
    return from_single if types.is_float32(kind) else from_python


def _instant(scale: int, cell: Any) -> Value:
    """An epoch is in UTC. It counts seconds if a fraction in nanoseconds comes with it, and ticks otherwise."""
    if not isinstance(cell, dict):
        return ticks.instant(scale, cell)
    if "fraction" in cell:
        return ticks.instant(9, cell["epoch"] * 10**9 + cell["fraction"])
    return ticks.instant(scale, cell["epoch"])


def _fixed(scale: int, cell: int | Decimal) -> Value:
    return EXACT.scaleb(cell, -scale) if scale and isinstance(cell, int) else cell


def _decimal_float(_: int, cell: dict[str, Any]) -> Value:
    return EXACT.scaleb(int.from_bytes(cell["significand"], signed=True), cell["exponent"])


def _months(_: int, cell: int) -> Value:
    return parse.span(f"{cell} months")


def _nanoseconds(_: int, cell: int | Decimal) -> Value:
    return ticks.clock(9, int(cell))


#: Each takes the scale and a cell.
_SCALARS: dict[str, Any] = {
    "FIXED": _fixed,
    "TIME": ticks.clock,
    "DECFLOAT": _decimal_float,
    "INTERVAL_YEAR_MONTH": _months,
    "INTERVAL_DAY_TIME": _nanoseconds,
}
