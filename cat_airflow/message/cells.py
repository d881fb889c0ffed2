"""A value becomes the text of a cell: short, harmless in a log, and visibly unlike the value it differs from."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from os.path import commonprefix

from cat_airflow.compare.values.equality import align
from cat_airflow.engines.airflow_api import redact
from cat_airflow.reading.parse import json_structure
from cat_airflow.reading.values import Json, Value, json_text, text_of
from cat_airflow.spec.privacy import MASK, Privacy

_NAMED = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
#: Letters and marks that draw nothing, though Unicode files them as printable, and the table's own borders.
_UNSEEN = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef│]"
)
#: What Airflow's log view, and CI systems, take as a command.
_LOG_COMMAND = re.compile(r":(?=:(?:end)?group::)|#(?=#\[(?:end)?group\])", re.IGNORECASE)
_LOOK_ALIKE = str.maketrans(
    "аеорсухіјѕАВЕКМНОРСТХοΑΒΕΖΗΙΚΜΝΟΡΤΥΧν‐‑–−’‘ʼ“”", "aeopcyxijsABEKMHOPCTXoABEZHIKMNOPTYXv----'''\"\""
)


def _code(character: str) -> str:
    point = ord(character)
    return _NAMED.get(character) or (f"\\u{point:04x}" if point < 0x10000 else f"\\U{point:08x}")


def _is_unseen(character: str) -> bool:
    return not character.isprintable() or bool(_UNSEEN.match(character))


def harmless(text: str, *, keep_lines: bool = False) -> str:
    """Escape what could break a line, colour the log or open a log group. ``keep_lines`` keeps breaks and tabs."""
    if not text.isprintable() or not text.isascii():
        text = "".join(_code(c) if _is_unseen(c) and not (keep_lines and c in "\n\t") else c for c in text)
    return _LOG_COMMAND.sub(lambda match: _code(match[0]), text)


def fit_to_show(text: str) -> str:
    """Return a text without Airflow's secrets, and with nothing in it that could disturb a log."""
    return harmless(redact(text))


def concealer(privacy: Privacy) -> Callable[[str], str]:
    """Return what hides the text of a cell: Airflow's secrets in it, or all of it if it holds something masked."""
    if not privacy.masks:
        return redact
    return lambda text: MASK if privacy.holds_withheld(text) else redact(text)


@dataclass(frozen=True)
class CellWriter:
    """Writes values as the cells of a sample, each cut to at most ``length`` characters."""

    length: int
    #: Hides Airflow's secrets. It must see a value whole: cut or escaped, a secret would no longer be recognised.
    redact: Callable[[str], str] = str
    ignore_case: bool = False

    def alone(self, value: Value) -> str:
        return self._cell(value, self.redact(text_of(value)))[0]

    def pair(self, one: Value, other: Value) -> tuple[str, str]:
        """Return the cells of two values that differ, each cut around the first place where they do."""
        first, second = self._side_by_side(one, other, spell_out=False)
        if _look_alike(first, second):
            first, second = self._side_by_side(one, other, spell_out=True)
        if first == second and type(one) is not type(other):
            return f"{first} ({_type_name(one)})", f"{second} ({_type_name(other)})"
        return first, second

    def _side_by_side(self, one: Value, other: Value, *, spell_out: bool) -> tuple[str, str]:
        """Return two cells that start at the same place in their texts, so that the eye can run along them."""
        one_text, other_text = map(self.redact, _comparable_texts(one, other))
        focus = self._first_difference(one_text, other_text)
        _, one_start = self._cell(one, one_text, focus, spell_out)
        _, other_start = self._cell(other, other_text, focus, spell_out)
        start = max(one_start, other_start)
        first, _ = self._cell(one, one_text, focus, spell_out, start)
        second, _ = self._cell(other, other_text, focus, spell_out, start)
        return first, second

    def _first_difference(self, *texts: str) -> int:
        if self.ignore_case:  # A letter for a letter, so that positions stay.
            texts = tuple("".join(letter.casefold()[0] for letter in text) for text in texts)
        return len(commonprefix(texts))  # noqa: RUF071 (characters are what we want)

    def _cell(
        self, value: Value, text: str, focus: int = 0, spell_out: bool = False, start: int = 0
    ) -> tuple[str, int]:
        """Return the cell for a value, and the position in its text at which the cell starts."""

        def piece(at: int) -> str:
            character = text[at]
            if _is_unseen(character) or (spell_out and at >= focus and not character.isascii()):
                return _code(character)
            return character

        shown = self._window(text, start, focus, piece, self.length)
        escaped = any(piece(at) != text[at] for at in shown)
        quoted = type(value) is str and (
            escaped or text != text.strip() or text.upper() in ("", "NULL") or text.startswith(('"', "! "))
        )

        def quoted_piece(at: int) -> str:
            return "\\\\" if text[at] == "\\" else piece(at)

        if quoted:
            shown = self._window(text, start, focus, quoted_piece, self.length - 2)
        body = "".join(map(quoted_piece if quoted else piece, shown))
        cell = harmless(f"{'…' * (shown.start > 0)}{body}{'…' * (shown.stop < len(text))}")
        return f'"{cell}"' if quoted else cell, shown.start

    @staticmethod
    def _window(text: str, earliest: int, focus: int, piece: Callable[[int], str], room: int) -> range:
        """Return the stretch of a text that fits: from ``earliest`` if that reaches ``focus``, or else around it."""

        def fill(start: int) -> range:
            used, stop = int(start > 0), start
            while stop < len(text) and used + len(piece(stop)) + (stop + 1 < len(text)) <= room:
                used += len(piece(stop))
                stop += 1
            return range(start, stop)

        wanted = min(focus + 1, len(text))
        for start in (earliest, max(earliest, focus - room // 2), max(earliest, focus - 1)):
            if (shown := fill(start)).stop >= wanted:
                return shown
        return range(max(0, wanted - 1), wanted)


def _comparable_texts(one: Value, other: Value) -> list[str]:
    """Return the texts of two values, with JSON in one spacing and key order, since those do not count."""
    aligned = align(one, other)
    if all(type(value) is Json for value in aligned):
        with suppress(ValueError):
            return [json_text(json_structure(value.text)) for value in aligned]
    return [text_of(one), text_of(other)]


def _look_alike(*cells: str) -> bool:
    one, other = (unicodedata.normalize("NFKC", cell.removesuffix("…")).translate(_LOOK_ALIKE) for cell in cells)
    both_cut = all(cell.endswith("…") for cell in cells)
    return one == other or (both_cut and (one.startswith(other) or other.startswith(one)))


def _type_name(value: Value) -> str:
    name = type(value).__name__.lower()
    return {"str": "text", "tuple": "array"}.get(name, name)
