"""How another tool's file marks a column as personal or sensitive."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cat_airflow.spec.spelling import words_in

#: Each of these words marks a column, wherever it stands in a tag, a key or a value.
_MARKS = frozenset(
    {"pii", "spii", "phi", "pci", "gdpr", "hipaa", "personal", "personally", "sensitive", "confidential", "restricted"}
    | {"secret", "private", "sensitivity", "masking", "masked", "mask"}
)
#: These are found inside a longer word too, as in containspii.
_INSIDE_A_WORD = re.compile("(pii|(?<!in)sensitive|confidential|personal(?!i[sz]|ity))")
#: One of these before a mark takes it back.
_DENIALS = frozenset({"no", "non", "not", "without", "case", "time"})
#: So does one of these after it, if only neutral words stand between.
_HARMLESS = frozenset({"false", "no", "n", "0", "off", "none", "null", "free", "public", "internal", "low"})
_NEUTRAL = frozenset(
    {"data", "info", "information", "column", "field", "flag", "type", "level", "class", "classification", "category"}
    | {"enabled", "value", "policy", "relevant", "identifiable", "is"}
)


def is_marked_personal(*labels: Any) -> bool:
    """Tell whether tags or metadata call something personal or sensitive. Each may be text, a list or a mapping.

    ``containsPII: true`` and ``pii:do-not-share`` do. ``non-pii`` and ``contains_pii: false`` do not.
    """
    return any(_has_a_mark(words_in(phrase)) for phrase in _phrases(labels, ""))


def _phrases(label: Any, keys: str) -> Iterator[str]:
    """Yield each value with the keys that lead to it."""
    if isinstance(label, Mapping):
        for key, value in label.items():
            yield from _phrases(value, f"{keys} {key}")
    elif isinstance(label, list | tuple):
        for value in label:
            yield from _phrases(value, keys)
    else:
        yield f"{keys} {label}"


def _has_a_mark(words: Sequence[str]) -> bool:
    pieces = [piece for word in words for piece in _INSIDE_A_WORD.split(word) if piece]
    for at, word in enumerate(pieces):
        if word not in _MARKS:
            continue
        is_denied = at > 0 and pieces[at - 1] in _DENIALS
        answer = [later for later in pieces[at + 1 :] if later not in _NEUTRAL]
        if not is_denied and not (answer and _is_harmless(answer)):
            return True
    return False


def _is_harmless(answer: Sequence[str]) -> bool:
    """Tell whether the words after a mark say no, as those of ``pii: false`` and ``sensitivity: non-pii`` do."""
    if len(answer) == 2:
        return answer[0] in _DENIALS and answer[1] in _MARKS
    return len(answer) == 1 and answer[0] in _HARMLESS
