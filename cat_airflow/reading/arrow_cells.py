"""The cells of an Arrow column as values, for a driver whose own rows lose a type's parts or its nanoseconds."""

from functools import partial
from typing import Any

from cat_airflow.reading import ticks
from cat_airflow.reading.parts import map_of, struct_of
from cat_airflow.reading.source import Convert, each
from cat_airflow.reading.values import Row, Value, from_python, from_single

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def rows_of(table: Any) -> list[Row]:
    return list(zip(*map(_values, table.columns), strict=True))


def _values(column: Any) -> tuple[Value, ...]:
    from pyarrow import types

    kind = column.type
    if types.is_timestamp(kind) or types.is_time64(kind) or types.is_duration(kind):
        from_ticks = ticks.instant if types.is_timestamp(kind) else ticks.clock
        return each(partial(from_ticks, _DIGITS[kind.unit]), column.cast("int64").to_pylist())
    return each(_converter(kind), column.to_pylist())


def _converter(kind: Any) -> Convert:
    from pyarrow import types

    if types.is_struct(kind):
        return partial(struct_of, [field.name for field in kind], [_converter(field.type) for field in kind])
    if types.is_map(kind):
        return partial(map_of, _converter(kind.key_type), _converter(kind.item_type))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return partial(each, _converter(kind.value_type))
    return from_single if types.is_float32(kind) else from_python
