"""Structs, maps and the names of their types are taken apart here, one level at a time.

A type's name is as an engine writes it, such as ``row(x integer, y array(varchar(9)))``.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cat_airflow.reading.source import Convert
from cat_airflow.reading.values import Members, Value

_PIECE = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"]|"")*"|`(?:[^`\\]|\\.)*`|.""", re.DOTALL)
_FIELD = re.compile(
    r"""(?: (?P<name> "(?:[^"]|"")*" | `(?:[^`\\]|\\.)*` | [^(]+? ) \s+ )??
    (?P<type> interval\ \w+\ to\ \w+ | \w+ (?:\(.*\))? (?:\ with\ time\ zone)? )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def struct_of(names: Sequence[str | None], converters: Sequence[Convert | None], cells: Any) -> Value:
    """Unless every field has a name, the fields go by position."""
    values = tuple(map(_value, converters, cells.values() if isinstance(cells, Mapping) else cells))
    return Members.of(zip(names, values, strict=True)) if names and all(names) else values


def map_of(convert_key: Convert | None, convert_item: Convert | None, entries: Iterable[Any]) -> Members:
    pairs = entries.items() if isinstance(entries, Mapping) else entries
    return Members.of((_value(convert_key, key), _value(convert_item, item)) for key, item in pairs)


def _value(convert: Convert | None, cell: Any) -> Value:
    return cell if cell is None or convert is None else convert(cell)


def split_type(text: str) -> tuple[str, list[str]]:
    """Split a type's name into what stands outside of its brackets, in lower case, and the arguments inside them."""
    outside, arguments, depth = "", [""], 0
    for piece in _PIECE.findall(text):
        depth -= piece == ")"
        if depth == 1 and piece == ",":
            arguments.append("")
        elif depth:
            arguments[-1] += piece
        elif piece not in "()":
            outside += piece
        depth += piece == "("
    return outside.strip().lower(), [argument.strip() for argument in arguments if argument.strip()]


def split_field(text: str) -> tuple[str | None, str]:
    """The name of a struct's field, if it has one, and its type."""
    if not (field := _FIELD.fullmatch(text)):
        raise ValueError("The engine describes a struct's field in an unknown way. Select its fields one by one.")
    name = field["name"]
    if name and name[0] in '"`':
        name = name[1:-1].replace('""', '"') if name[0] == '"' else re.sub(r"\\(.)", r"\1", name[1:-1])
    return name, field["type"]
