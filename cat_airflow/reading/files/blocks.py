"""Some rows of a sheet, as a column of text for each place in a row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

_BLOCK_BYTES = 2 << 20


@dataclass(frozen=True)
class Block:
    #: Each row's number in the file, from 1, and how many cells it has. A blank line has none.
    numbers: NDArray[np.int64]
    widths: NDArray[np.int64]
    #: A row that is too short has empty text in the last ones.
    columns: Sequence[pa.Array]

    def __len__(self) -> int:
        return len(self.numbers)

    def column(self, at: int) -> pa.Array:
        return self.columns[at] if at < len(self.columns) else pa.repeat("", len(self))

    def where(self, mask: Mask) -> "Block":
        if mask.all():
            return self
        return Block(self.numbers[mask], self.widths[mask], [cells.filter(pa.array(mask)) for cells in self.columns])

    def row(self, at: int) -> list[str]:
        return [cells[at].as_py() for cells in self.columns[: self.widths[at]]]

    def is_filled(self, places: Iterable[int] | None = None) -> Mask:
        """Tell for each row whether one of its cells, or of those at these places, holds more than spaces."""
        filled = np.zeros(len(self), bool)
        for at in range(len(self.columns)) if places is None else places:
            if filled.all():
                break
            filled |= pc.binary_length(pc.utf8_trim_whitespace(self.columns[at])).to_numpy() > 0
        return filled


def blocks_of(rows: Iterable[Sequence[str]], first_number: int = 1) -> Iterator[Block]:
    """Gather rows into blocks of a bounded size."""
    gathered: list[Sequence[str]] = []
    characters = widest = 0
    for row in rows:
        gathered.append(row)
        characters, widest = characters + sum(map(len, row)), max(widest, len(row), 1)
        if characters + 50 * widest * len(gathered) > _BLOCK_BYTES:
            yield _block(gathered, first_number)
            first_number, gathered, characters, widest = first_number + len(gathered), [], 0, 0
    if gathered:
        yield _block(gathered, first_number)


def _block(rows: Sequence[Sequence[str]], first_number: int) -> Block:
    columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
    return Block(np.arange(len(rows)) + first_number, np.array(list(map(len, rows))), columns)
