"""Names as people type them."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Self


@lru_cache(maxsize=1024)
def squash(name: str) -> str:
    """Return the form in which ``First query``, ``FirstQuery`` and ``first_query`` are one name."""
    return "".join(name.split()).replace("_", "").casefold()


def words_in(name: str) -> list[str]:
    """Return the words of a name in lower case, however it joins them, as in containsPII or birth_date2."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)]


def nearest(name: str, valid: Iterable[str]) -> str | None:
    spellings = {squash(candidate): candidate for candidate in valid}
    matches = get_close_matches(squash(name), spellings, n=1)
    return spellings[matches[0]] if matches else None


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    """Return a sentence to append to an error, or nothing."""
    match = nearest(name, valid)
    return f" Did you mean {match!r}?" if match else ""


class Choice(StrEnum):
    """One of a few words, in any spelling."""

    @classmethod
    def other_names(cls) -> dict[str, str]:
        return {}

    @classmethod
    def read(cls, value: Any) -> Self:
        typed, valid = squash(str(value)), [member.value for member in cls]
        for name, member in [*zip(valid, valid, strict=True), *cls.other_names().items()]:
            if squash(name) == typed:
                return cls(member)
        raise ValueError(f"{value!r} is not known.{did_you_mean(str(value), valid)} Valid: {', '.join(valid)}.")


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]")) for pattern in patterns)


def spelled(name: str, names: Iterable[str]) -> str | None:
    """Return the name as it is, or else the only one that differs from it in letter case."""
    alike = spelled_like(name, list(names))
    return alike[0] if len(alike) == 1 else None


def spelled_like(name: str, names: Collection[str]) -> list[str]:
    """Return the name itself, or else those that differ from it in letter case alone."""
    return [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
