"""Rows as lines of text, in the format of PostgreSQL's ``COPY``: tabs between cells and ``\\N`` for NULL.

Making a Python object of every cell is most of the cost of a comparison. A source that can print its rows this way
lets the comparator pass over identical lines and decode only the others.
"""

import re
from collections.abc import Callable, Sequence

from cat_airflow.reading.values import Row, Value

NULL = r"\N"
_BINARY = r"\B"  # Starts a cell of hexadecimal bytes. COPY never prints this escape.
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r", "\b": r"\b", "\f": r"\f", "\v": r"\v"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPE_TABLE = str.maketrans(_ESCAPES)
_ESCAPED = re.compile(r"\\.")

Parser = Callable[[str], Value]


def escape(cell: str | bytes) -> str:
    return cell.translate(_ESCAPE_TABLE) if isinstance(cell, str) else _BINARY + cell.hex()


def needs_escaping(text: str) -> bool:
    return any(character in text for character in _ESCAPES)


def decode(parsers: Sequence[Parser], line: str) -> Row:
    cells = zip(parsers, line.split("\t"), strict=False)  # A row of no columns is an empty line.
    return tuple([_decode_escaped(parse, cell) if "\\" in cell else parse(cell) for parse, cell in cells])


def _decode_escaped(parse: Parser, cell: str) -> Value:
    if cell == NULL:
        return None
    if cell.startswith(_BINARY):
        return bytes.fromhex(cell[2:])
    return parse(_ESCAPED.sub(lambda match: _UNESCAPES[match[0]], cell))
