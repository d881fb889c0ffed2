r"""A regular expression, rewritten in the few forms that every engine reads alike.

It means what Python's ``re.fullmatch`` does with ``re.ASCII | re.DOTALL``. Engines disagree on what ``\d``, ``\w`` and
``\s`` hold, so each class is spelled out as its characters.
"""

import re
from collections.abc import Iterable
from importlib import import_module
from typing import Any

#: The first and the last code point of each run of characters.
Ranges = list[tuple[int, int]]

_LAST = 0x10FFFF
CLASSES: dict[str, Ranges] = {
    "DIGIT": [(48, 57)],
    "SPACE": [(9, 13), (32, 32)],
    "WORD": [(48, 57), (65, 90), (95, 95), (97, 122)],
}
_SPECIAL, _SPECIAL_IN_BRACKETS = r"\.^$*+?()[]{}|", r"\^-[]&:${}~"
#: In a portable pattern: a class, a count, or any other character.
_TOKEN = re.compile(r"\[(?:\\.|[^]])*]|\{(?P<least>\d+)(?:,(?P<most>\d*))?}|.", re.DOTALL)
REFUSED = (
    "engines differ on flags, look-arounds, back-references, word boundaries and anchors inside a pattern. "
    "Write it without them, or use Holds with your engine's own function."
)


def portable(pattern: str, *, searches: bool = False) -> str:
    """Without anchors, and for an engine whose dot matches a line break too. Raises ``ValueError``.

    With ``searches``, the result matches all of any text in which the pattern is found.
    """
    if re.search(r"\[:\w+:\]", pattern):
        raise ValueError("engines differ on classes such as [:alpha:]. List the characters, as in [A-Za-z].")
    try:
        parsed = import_module("re._parser").parse(pattern, re.ASCII | re.DOTALL)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {getattr(error, 'msg', 'it is too large')}.") from None
    if parsed.state.flags != re.ASCII | re.DOTALL:
        raise ValueError(REFUSED)
    return _sequence(parsed, at_start=True, at_end=True, before=".*" * searches, after=".*" * searches)


def with_short_repeats(pattern: str, longest: int) -> str:
    """Rewrite a portable pattern for an engine that counts no higher: ``a{300}`` is ``a{255}a{45}``."""
    pieces: list[str] = []
    groups: list[int] = []
    for token in _TOKEN.finditer(pattern):
        if token["least"]:
            pieces[-1] = _repeated(pieces[-1], token["least"], token["most"], longest)
            continue
        if token[0] == "(":
            groups.append(len(pieces))
        pieces.append(token[0])
        if token[0] == ")":
            start = groups.pop()
            pieces[start:] = ["".join(pieces[start:])]
    return "".join(pieces)


def _repeated(piece: str, least: str, most: str | None, longest: int) -> str:
    """``most`` is ``None`` for an exact count, and empty for no limit."""
    needed = int(least)
    optional = int(most or least) - needed
    if needed + optional <= longest:
        return piece + ("{" + least + "}" if most is None else "{" + f"{least},{most}" + "}")
    runs = []
    for count, form in ((needed, "{{{}}}"), (optional, "{{0,{}}}")):
        for done in range(0, count, longest):
            runs.append(piece + form.format(min(longest, count - done)))
    if most == "":
        runs.append(f"{piece}*")
    return "".join(runs)


def _sequence(
    nodes: Iterable[Any], *, at_start: bool = False, at_end: bool = False, before: str = "", after: str = ""
) -> str:
    """An anchor at an end of the whole pattern is left out. An end without one gets ``before`` or ``after``."""
    items = [(str(operator), argument) for operator, argument in nodes]
    if at_start and items and str(items[0][1]) in ("AT_BEGINNING", "AT_BEGINNING_STRING"):
        items, before = items[1:], ""
    if at_end and items and str(items[-1][1]) in ("AT_END", "AT_END_STRING"):
        items, after = items[:-1], ""
    pieces = []
    for at, (operator, argument) in enumerate(items):
        is_first, is_last = at == 0, at == len(items) - 1
        edges = {"at_start": at_start and is_first, "at_end": at_end and is_last}
        pads = {"before": before * is_first, "after": after * is_last}
        piece = _node(operator, argument, **edges, **pads)
        # A group hands them on, since each of its branches may have an anchor.
        pieces.append(piece if operator in ("BRANCH", "SUBPATTERN") else f"{pads['before']}{piece}{pads['after']}")
    return "".join(pieces) if pieces else before or after


def _node(operator: str, argument: Any, **edges: Any) -> str:
    match operator:
        case "ANY":
            return "."
        case "LITERAL":
            return _class([(argument, argument)]) if chr(argument) in _SPECIAL else chr(argument)
        case "NOT_LITERAL":
            return _class(all_but([(argument, argument)]))
        case "IN":
            ranges = [each for kind, member in argument for each in _members(str(kind), member)]
            return _class(all_but(ranges) if str(argument[0][0]) == "NEGATE" else ranges)
        case "BRANCH":
            return f"({'|'.join(_sequence(branch, **edges) for branch in argument[1])})"
        case "SUBPATTERN" if not any(argument[1:3]):
            return f"({_sequence(argument[3], **edges)})"
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, body = argument
            is_one_piece = len(body) == 1 and not str(body[0][0]).endswith("REPEAT")
            return (_sequence(body) if is_one_piece else f"({_sequence(body)})") + _times(least, most)
    raise ValueError(REFUSED)


def _times(least: int, most: int) -> str:
    if str(most) == "MAXREPEAT":
        return {0: "*", 1: "+"}.get(least, f"{{{least},}}")
    return f"{{{least}}}" if least == most else f"{{{least},{most}}}"


def _members(kind: str, member: Any) -> Ranges:
    if kind == "CATEGORY":
        ranges = CLASSES[str(member).rpartition("_")[2]]
        return all_but(ranges) if "_NOT_" in str(member) else ranges
    return {"LITERAL": [(member, member)], "RANGE": [member]}.get(kind, [])


def all_but(ranges: Ranges) -> Ranges:
    """Return the characters that are in none of these ranges."""
    gaps, start = [], 0
    for first, last in [*sorted(ranges), (_LAST + 1, _LAST + 1)]:
        gaps += [(start, first - 1)] if first > start else []
        start = max(start, last + 1)
    return gaps


def _class(ranges: Ranges) -> str:
    """SQL cannot hold a NUL character, so a class with it is written by what it lacks."""
    if not ranges:
        raise ValueError("has a class that no character is in.")
    if not (others := all_but(ranges)):
        return "."
    is_negated = others[0][0] > 0
    listed = others if is_negated else all_but(others)
    spelled = ("-".join(map(_in_brackets, dict.fromkeys(ends))) for ends in listed)
    return f"[{'^' * is_negated}{''.join(spelled)}]"


def _in_brackets(point: int) -> str:
    return "\\" * (chr(point) in _SPECIAL_IN_BRACKETS) + chr(point)
