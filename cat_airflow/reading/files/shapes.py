"""Cells of text that must all read alike are found a column at a time, so that only one of them need be read."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

#: Each digit becomes 1, and the marks within a number stay. Any other byte becomes 0.
_SHAPE_OF_BYTE = np.zeros(256, np.uint8)
_SHAPE_OF_BYTE[list(b"0123456789")] = ord("1")
_SHAPE_OF_BYTE[list(b"-.,' ")] = list(b"-.,' ")
_DAY, _CLOCK = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}", r"[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?"
_MOMENTS = {None: f"^({_DAY}({_CLOCK})?)?$", "UTC": f"^({_DAY}{_CLOCK}(Z|[+-][0-9]{{2}}:?[0-9]{{2}}))?$"}


def number_shapes(texts: pa.Array) -> pa.Array | None:
    """Return the cells with every digit as 1, but for a zero that comes first.

    The shape tells whether a cell is a number, and of how many digits. ``None``: some cell holds another character.
    """
    validity, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    if starts[0] == starts[-1]:
        return texts
    written = np.frombuffer(data, np.uint8, starts[-1])
    shaped = _SHAPE_OF_BYTE[written]
    if not shaped[starts[0] :].all():
        return None
    firsts = starts[:-1][starts[:-1] < starts[1:]]
    firsts = np.minimum(firsts + (written[firsts] == ord("-")), len(written) - 1)
    shaped[firsts[written[firsts] == ord("0")]] = ord("0")
    shapes = pa.Array.from_buffers(pa.string(), len(texts), [validity, offsets, pa.py_buffer(shaped)], -1, texts.offset)
    distinct = shapes.unique()
    # Whether such a cell is a date depends on its digits.
    may_be_dates = pc.match_substring_regex(distinct, "^[01]+[-., ]+1+[-., ]+1+$")
    is_grouped = pc.match_substring_regex(distinct, "^1{1,3}[., ]111[., ]111$")
    return None if pc.any(pc.and_not(may_be_dates, is_grouped)).as_py() else shapes


def as_moments(texts: pa.Array) -> pa.Array | None:
    """Return the cells as timestamps, if all are valid dates or times in ISO's plainest form, or empty."""
    for zone, pattern in _MOMENTS.items():
        if pc.all(pc.match_substring_regex(texts, pattern), min_count=0).as_py():
            with suppress(pa.ArrowInvalid):  # Such as the 31st of February
                return pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.timestamp("us", zone))
    return None


def first_of_each(cells: pa.Array) -> list[int]:
    """Return where each distinct cell comes first."""
    numbers = cells.dictionary_encode().indices.to_numpy()
    # They are numbered as they come.
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1)).tolist()
