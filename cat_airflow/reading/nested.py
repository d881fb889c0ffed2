"""Arrays, records, ranges and maps in PostgreSQL's text form. Each reader takes the parsers of the parts."""

import re
from collections.abc import Callable, Sequence

from cat_airflow.reading.values import EMPTY_RANGE, Members, Range, Value

Parser = Callable[[str], Value]

_QUOTED = r'"(?:[^"\\]|\\.|"")*"'
_END = rf'{_QUOTED}|[^,"()\[\]]*'
_ARRAY_TOKEN = re.compile(rf"[{{}}]|{_QUOTED}|[^,{{}}]+", re.DOTALL)
_FIELD = re.compile(rf"[(,]({_QUOTED}|[^,)]*)", re.DOTALL)
_RANGE = re.compile(rf"([\[(])({_END}),({_END})([\])])", re.DOTALL)
_ENTRY = re.compile(rf"({_QUOTED})=>({_QUOTED}|NULL)", re.DOTALL)
_ESCAPE = re.compile(r'\\(.)|"(")', re.DOTALL)


def array_of(parse_item: Parser, text: str) -> Value:
    open_arrays: list[list[Value]] = [[]]
    for token in _ARRAY_TOKEN.findall(text, text.index("{")):
        if token == "{":
            open_arrays.append([])
        elif token == "}":
            finished = tuple(open_arrays.pop())
            open_arrays[-1].append(finished)
        else:
            open_arrays[-1].append(_part(parse_item, token, null="NULL"))
    return open_arrays[0][0]


def record_of(fields: Sequence[tuple[str, Parser]], text: str) -> Members:
    tokens = _FIELD.findall(text) if fields else []
    return Members.of((name, _part(parse, token)) for (name, parse), token in zip(fields, tokens, strict=True))


def range_of(parse_end: Parser, text: str) -> Range:
    if text == "empty":
        return EMPTY_RANGE
    if not (parts := _RANGE.fullmatch(text)):
        raise ValueError("not a range")
    return Range(_part(parse_end, parts[2]), _part(parse_end, parts[3]), parts[1] + parts[4])


def ranges_of(parse_range: Parser, text: str) -> Value:
    return tuple(parse_range(found[0]) for found in _RANGE.finditer(text))


def text_map(text: str) -> Members:
    return Members.of((_part(str, key), _part(str, item, null="NULL")) for key, item in _ENTRY.findall(text))


def _part(parse: Parser, token: str, null: str = "") -> Value:
    if token.startswith('"'):
        return parse(_ESCAPE.sub(lambda match: match[1] or match[2], token[1:-1]))
    return None if token == null else parse(token)
