"""Cut many items into as few at a time as one statement may name."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
#: Under the limit that older versions of SQLite set on a statement's parameters.
AT_ONCE = 450


def in_parts(items: Iterable[Item], size: int = AT_ONCE) -> Iterator[list[Item]]:
    listed = list(items)
    for at in range(0, len(listed), size):
        yield listed[at : at + size]
