"""Take a ``Where`` apart at its ANDs. The parts keep the text that was written."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from cat_airflow.reading.tokens import load_sqlglot

_OPENING, _CLOSING = {"L_PAREN", "L_BRACKET", "CASE"}, {"R_PAREN", "R_BRACKET", "END"}
#: They bind more loosely than AND, so no part beside one of them must hold by itself.
_ALTERNATIVES = {"OR", "XOR"}


class Part(NamedTuple):
    """A condition that must hold for the whole ``Where`` to hold."""

    text: str
    #: The names of the table's columns that stand in it, in lower case.
    columns: frozenset[str]


def parts_of(where: str, columns: Collection[str], dialect: str) -> list[Part]:
    """Take a condition on a table with these columns apart. ``dialect`` is sqlglot's name for the engine."""
    if not where:
        return []
    known, parts = {name.casefold() for name in columns}, []
    for tokens in _parts(load_sqlglot(dialect).tokenize(where, dialect), dialect):
        text = where[tokens[0].start : tokens[-1].end + 1]
        parts.append(Part(text, frozenset(known & _names(text, tokens, dialect))))
    return parts


def _parts(tokens: Sequence[Any], dialect: str) -> Iterator[Sequence[Any]]:
    """Yield the tokens of each condition that must hold for the whole to hold."""
    outermost = _outermost(tokens)
    kinds = [tokens[at].token_type.name for at in outermost]
    if kinds == ["L_PAREN"] and len(tokens) > 2 and tokens[1].token_type.name not in ("SELECT", "WITH"):
        yield from _parts(tokens[1:-1], dialect)
        return
    cuts: list[int] = []
    is_in_between = False
    for at, kind in zip(outermost, kinds, strict=True):
        if kind in _ALTERNATIVES or (kind == "DPIPE" and dialect == "mysql"):
            cuts = []
            break
        if kind == "BETWEEN":
            is_in_between = True
        elif kind == "AND" and is_in_between:
            is_in_between = False
        elif kind == "AND" or (kind == "DAMP" and dialect == "mysql"):
            cuts.append(at)
    if not cuts:
        yield from [tokens] if tokens else []
        return
    for start, end in zip([-1, *cuts], [*cuts, len(tokens)], strict=True):
        yield from _parts(tokens[start + 1 : end], dialect)


def _outermost(tokens: Sequence[Any]) -> list[int]:
    """Return the positions of the tokens that stand inside of no bracket and no CASE."""
    positions, depth = [], 0
    for at, token in enumerate(tokens):
        if not depth:
            positions.append(at)
        if token.token_type.name in _OPENING:
            depth += 1
        elif token.token_type.name in _CLOSING:
            depth = max(depth - 1, 0)
    return positions


def _names(text: str, tokens: Sequence[Any], dialect: str) -> set[str]:
    """Tell a column from a word like it, such as the unit of ``interval '1' day`` or a column of a subquery."""
    sqlglot = load_sqlglot(dialect)
    try:
        tree = sqlglot.parse_one(text, dialect=dialect)
    except sqlglot.ParseError:
        return {token.text.casefold() for token in tokens}
    columns = tree.find_all(sqlglot.exp.Column)
    return {column.name.casefold() for column in columns if not column.find_ancestor(sqlglot.exp.Select)}
