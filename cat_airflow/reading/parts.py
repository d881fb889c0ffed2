"""Structs and maps as drivers hand them over, made into values part by part."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cat_airflow.reading.source import Convert
from cat_airflow.reading.values import Members, Value


def struct_of(names: Sequence[str | None], converters: Sequence[Convert | None], cells: Any) -> Value:
    """Unless every field has a name, the fields go by position."""
    values = tuple(map(_value, converters, cells.values() if isinstance(cells, Mapping) else cells))
    return Members.of(zip(names, values, strict=True)) if names and all(names) else values


def map_of(convert_key: Convert | None, convert_item: Convert | None, entries: Iterable[Any]) -> Members:
    pairs = entries.items() if isinstance(entries, Mapping) else entries
    return Members.of((_value(convert_key, key), _value(convert_item, item)) for key, item in pairs)


def _value(convert: Convert | None, cell: Any) -> Value:
    return cell if cell is None or convert is None else convert(cell)
