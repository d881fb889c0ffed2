"""A regular expression of ECMA-262, which is JavaScript's, rewritten for Python's ``re``.

It is read by code points, as with the flag ``u``. The looser forms that JavaScript takes without that flag, such as a
hyphen after a class escape or a brace that is no count, mean what they mean there.
"""

import re
import sys
import unicodedata
from functools import cache
from itertools import groupby

from cat_airflow.spec.regex import CLASSES, REFUSED, Ranges, all_but

_LINE_BREAKS: Ranges = [(0x0A, 0x0A), (0x0D, 0x0D), (0x2028, 0x2029)]
_WIDE_SPACES = (0xA0, 0x1680, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x3000, 0xFEFF)
_CLASS_ESCAPES = {
    "d": CLASSES["DIGIT"],
    "w": CLASSES["WORD"],
    "s": CLASSES["SPACE"] + [(point, point) for point in _WIDE_SPACES],
}
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "0": "\0"}

_HEX = "[0-9A-Fa-f]"
_ESCAPE = (
    rf"\\(?:u[Dd][89ABab]{_HEX}{{2}}\\u[Dd][C-Fc-f]{_HEX}{{2}}|u{_HEX}{{4}}|u\{{{_HEX}+\}}|x{_HEX}{{2}}"
    r"|c[A-Za-z]|[pP]\{[^}]*\}|\d+|.)"
)
_MEMBER = re.compile(rf"{_ESCAPE}|.", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??)|(?P<group>\((?:\?:|\?<[A-Za-z_$][\w$]*>|(?!\?)))|(?P<other>\(\?)"
    rf"|\[(?P<members>(?:\\.|[^\\\]])*)\]|{_ESCAPE}|.",
    re.DOTALL,
)


def from_ecma(pattern: str) -> str:
    """Return a pattern for Python that finds the same texts. Raises ``ValueError``."""
    pieces, can_repeat = [], False
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["other"]:
            raise ValueError(REFUSED)
        if text in ("[", "\\") or (token["repeat"] and not can_repeat):
            raise ValueError(f"is not a regular expression: the {text} at position {token.start() + 1} stands alone.")
        can_repeat = not (token["repeat"] or token["group"] or text in ("|", "^", "$"))
        if token["group"]:
            pieces.append("(")
        elif token["repeat"] or text in ("|", "^", "$", ")"):
            pieces.append(text)
        elif token["members"] is not None:
            pieces.append(_written(_bracketed(token["members"])))
        else:
            pieces.append(_written(all_but(_LINE_BREAKS) if text == "." else _characters(text)))
    return "".join(pieces)


def _bracketed(inside: str) -> Ranges:
    """Return the characters of a class in brackets."""
    if re.search(r"\[:\w+:$", inside):
        raise ValueError("has a class such as [:alpha:], which ECMA-262 lacks. List the characters, as in [A-Za-z].")
    members = ["\b" if each == r"\b" else each for each in _MEMBER.findall(inside.removeprefix("^"))]
    ranges: Ranges = []
    while members:
        if len(members) >= 3 and members[1] == "-":
            ranges += _span(_characters(members[0]), _characters(members[2]))
            del members[:3]
        else:
            ranges += _characters(members.pop(0))
    return all_but(ranges) if inside.startswith("^") else ranges


def _span(first: Ranges, last: Ranges) -> Ranges:
    """Return what a hyphen between two members stands for. Beside a class it is only a hyphen."""
    if any(len(end) != 1 or end[0][0] != end[0][1] for end in (first, last)):
        return [*first, *_characters("-"), *last]
    if first > last:
        raise ValueError("is not a regular expression: a range of characters starts above its end.")
    return [(first[0][0], last[0][0])]


def _characters(text: str) -> Ranges:
    """Return what one character or one escape stands for."""
    name = text[1:2].lower()
    if name in _CLASS_ESCAPES or (name == "p" and len(text) > 2):
        ranges = _category(text[3:-1]) if name == "p" else _CLASS_ESCAPES[name]
        return all_but(ranges) if text[1].isupper() else ranges
    point = ord(text) if len(text) == 1 else _escaped_point(text[1:])
    return [(point, point)]


def _escaped_point(escape: str) -> int:
    """Return the code point of what follows a backslash."""
    if escape in _CONTROLS:
        return ord(_CONTROLS[escape])
    if escape[0] == "c" and len(escape) == 2:
        return ord(escape[1]) % 32
    if escape[0] in "ux" and len(escape) > 1:
        numbers = [int(digits, 16) for digits in re.findall(f"{_HEX}+", escape)]
        point = numbers[0] if len(numbers) == 1 else 0x10000 + (numbers[0] - 0xD800) * 0x400 + numbers[1] - 0xDC00
        if point <= sys.maxunicode:
            return point
    if escape in ("b", "B", "k") or escape.isdigit():
        raise ValueError(REFUSED)
    if len(escape) > 1 or (escape.isascii() and escape.isalpha()):  # Such as \Z, which other languages have
        raise ValueError(f"has \\{escape}, which means nothing in ECMA-262.")
    return ord(escape)


@cache
def _category(name: str) -> Ranges:
    """Return the characters of one of Unicode's general categories, such as L or Lu."""
    ranges, start = [], 0
    for category, run in groupby(map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))):
        end = start + sum(1 for _ in run)
        if name and category.startswith(name):
            ranges.append((start, end - 1))
        start = end
    if not ranges:
        raise ValueError(f"has the property {name!r}. Known are Unicode's categories by their short names, such as Lu.")
    return ranges


def _written(ranges: Ranges) -> str:
    if not ranges:
        raise ValueError("has a class that no character is in.")
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return f"\\U{ranges[0][0]:08x}"
    return "[" + "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in ranges) + "]"
