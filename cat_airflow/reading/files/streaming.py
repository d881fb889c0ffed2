"""CSV files of any size as batches of plain text, read by the same rules as a data source's files."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cat_airflow.reading.files.column_types import ColumnType, settle_together
from cat_airflow.reading.files.header import Numbered, read_table
from cat_airflow.reading.files.sheets import csv_sheet
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

_MOST_ROWS, _BATCH_CHARACTERS = 8192, 2 << 20
_PLAIN_NUMBER = r"^(-?(0|[1-9][0-9]*)(\.[0-9]+)?)?$"
_PLAIN_MOMENT = r"^([1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?)?)?$"


class CsvFiles:
    """One pass over the files finds the types. ``batches`` is a second."""

    def __init__(self, paths: Sequence[Any], pulse: Callable[[], None]) -> None:
        self._settings = FileSettings()
        self._sheets = [csv_sheet(path, self._settings) for path in paths]
        self._pulse = pulse
        first = self._sheets[0]
        self.names = read_table(first, self._settings)[0]
        self._types = [ColumnType(f"{first.label}, column {name}", self._settings) for name in self.names]
        for _, numbers, columns in self._pieces():
            for column_type, cells in zip(self._types, columns, strict=True):
                examples = _plain_examples(cells)
                for at in _first_of_each(cells) if examples is None else examples:
                    column_type.see(numbers[at], cells[at])
        settle_together(self._types, comma_separated=first.separator() == ",")
        self.sql_types = [column_type.sql_type() for column_type in self._types]

    def batches(self) -> Iterator[tuple[int, list[pa.Array]]]:
        """Give a file's number, and cells as text that DuckDB casts. An empty cell is NULL."""
        for file_number, _, columns in self._pieces():
            texts = [
                pa.array(_spelled(*each), pa.string())
                for each in zip(self._types, self.sql_types, columns, strict=True)
            ]
            yield file_number, [pc.if_else(pc.equal(text, ""), None, text) for text in texts]

    def _pieces(self) -> Iterator[tuple[int, Sequence[int], list[Sequence[str]]]]:
        """Give some rows at a time: their file's number, their own numbers, and their cells by column."""
        for file_number, sheet in enumerate(self._sheets):
            names, rows = read_table(sheet, self._settings)
            if sorted(names) != sorted(self.names) or (names != self.names and len(set(names)) < len(names)):
                raise CatTestError(f"{sheet.label} does not have the columns that {self._sheets[0].label} has.")
            for piece in _in_pieces(rows):
                self._pulse()
                numbers, cells = zip(*piece, strict=True)
                columns: list[Sequence[str]] = list(zip(*cells, strict=True))
                if names != self.names:
                    columns = [columns[names.index(name)] for name in self.names]
                yield file_number, numbers, columns


def _in_pieces(rows: Iterator[Numbered]) -> Iterator[list[Numbered]]:
    size = 1
    while piece := list(islice(rows, size)):
        yield piece
        widest = max(sum(map(len, cells)) + 20 * len(cells) for _, cells in piece[:: len(piece) // 16 + 1])
        size = max(1, min(2 * size, _MOST_ROWS, _BATCH_CHARACTERS // widest))


def _first_of_each(cells: Sequence[str]) -> list[int]:
    return sorted({cell: at for at, cell in reversed(list(enumerate(cells)))}.values())


def _plain_examples(cells: Sequence[str]) -> list[int] | None:
    """If all cells are plain numbers or valid ISO dates, one cell of each shape. The others read as those do."""
    texts = pa.array(cells, pa.string())
    if not pc.all(pc.match_substring_regex(texts, _PLAIN_NUMBER)).as_py() and not _are_moments(texts):
        return None
    traits = [pc.binary_length(texts), pc.find_substring(texts, "."), pc.starts_with(pc.ascii_ltrim(texts, "-"), "0")]
    length, point, zero, minus = (each.to_numpy(zero_copy_only=False) for each in [*traits, pc.starts_with(texts, "-")])
    shapes = ((length.astype(np.int64) << 32) + point + 1) * 4 + 2 * zero + minus
    return sorted(np.unique(shapes, return_index=True)[1].tolist())


def _are_moments(texts: pa.Array) -> bool:
    if not pc.all(pc.match_substring_regex(texts, _PLAIN_MOMENT)).as_py():
        return False
    try:
        texts.filter(pc.not_equal(texts, "")).cast(pa.timestamp("us"))
    except pa.ArrowInvalid:  # Such as the 31st of February
        return False
    return True


def _spelled(column_type: ColumnType, sql_type: str, cells: Sequence[str]) -> Sequence[str]:
    examples = _plain_examples(cells)
    is_moment = sql_type.startswith(("DATE", "TIMESTAMP"))
    if examples is not None and (is_moment or all(column_type.convert(cells[at]) == cells[at] for at in examples)):
        return cells
    spellings = {cell: column_type.convert(cell) for cell in set(cells)}
    return list(map(spellings.__getitem__, cells))
