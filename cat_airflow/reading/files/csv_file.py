"""A CSV file is read a stretch at a time, as blocks. A block has a column of text for each place in a row.

Arrow's parser reads a stretch whose rows are all of one width. It cannot tell a blank line from a row of empty cells,
and passes over a stray quote, so a stretch with either, or with rows of several widths, is evened out row by row.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from cat_airflow.reading.files.dataset import open_text
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

Mask = NDArray[np.bool_]
_BLOCK_BYTES = 2 << 20
ROWS_SAMPLED = 100
_SEPARATORS = ",;\t|"
_STRETCH_CHARACTERS = 1 << 20
_LONGEST_CELL = 100 << 20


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


class _Start(NamedTuple):
    """A file's first lines, and how they are written."""

    lines: list[str]
    separator: str
    #: Whether it is typed with a space after each separator. If not, a space is part of its value.
    is_spaced: bool


def separator_of(path: Path, settings: FileSettings) -> str:
    with _text_of(path, settings.encoding) as file:
        return _read_start(file, path.name, settings).separator


def csv_blocks(path: Path, settings: FileSettings) -> Iterator[Block]:
    with _text_of(path, settings.encoding) as file:
        start = _read_start(file, path.name, settings)
        reader, stretch = _Reader(file, path.name, start), "".join(start.lines)
        while stretch:
            yield from reader.blocks(stretch)
            stretch = _next_stretch(file)


def _text_of(path: Path, encoding: str) -> AbstractContextManager[IO[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))  # The module has one limit for the whole process.
    advice = "Save it as UTF-8, or give the data source an Encoding such as cp1252 or utf-16."
    return open_text(path, encoding, advice=advice)


def _read_start(file: IO[str], name: str, settings: FileSettings) -> _Start:
    lines = list(islice(file, ROWS_SAMPLED))
    if "\0" in "".join(lines):
        raise CatTestError(
            f"{name} holds a NUL character, as UTF-16 and damaged files do. "
            "Save it as UTF-8, or give the data source Encoding: utf-16."
        )
    if lines and lines[0].lower().startswith("sep=") and len(lines[0].rstrip("\r\n")) == 5:  # Excel's hint
        lines, separator = ["\n", *lines[1:]], lines[0][4]
    else:
        separator = settings.separator or max(_SEPARATORS, key=partial(_fit, lines))
    spaced = [cell[0] == " " for row in csv.reader(lines, delimiter=separator) for cell in row[1:] if cell]
    return _Start(lines, separator, sum(spaced) > 0.75 * len(spaced))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines split into the same number of cells, and into how many."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row)
    lines_fitting, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
    return (lines_fitting, width) if 2 * lines_fitting >= min(widths.total(), 3) else (0, 0)


def _next_stretch(file: IO[str]) -> str:
    """Read whole lines, and a few more if that closes a quote."""
    pieces = [file.read(_STRETCH_CHARACTERS) + file.readline()]
    quotes = pieces[0].count('"')
    while quotes % 2 and len(pieces) < ROWS_SAMPLED:
        pieces.append(file.readline())
        quotes += pieces[-1].count('"')
    return "".join(pieces)


class _Reader:
    """Reads the stretches of one file in turn, and counts its rows and lines."""

    def __init__(self, file: IO[str], name: str, start: _Start) -> None:
        self._file = file
        self._name = name
        self._start = start
        self._rows = self._lines = 0
        #: That of the last row, which the next stretch is likely to keep.
        self._width = 0
        between = rf"\x{{{ord(start.separator):x}}}"
        cell = rf"""(?:"(?:[^"]|"")*"|[^"\r\n{between}][^\r\n{between}]*)"""
        row = rf"(?:{cell}|(?:{cell}?{between})+{cell}?)"
        self._even_rows = rf"^(?:{row}(?:\r\n|\n|\r|$))*$"

    def blocks(self, stretch: str) -> Iterator[Block]:
        if block := self._by_arrow(stretch):
            self._lines += stretch.count("\n") or stretch.count("\r")
            blocks = iter([block])
        else:
            blocks = blocks_of(self._row_by_row(stretch), self._rows + 1)
        for block in blocks:
            self._rows, self._width = self._rows + len(block), int(block.widths.max())
            yield block

    def _by_arrow(self, stretch: str) -> Block | None:
        start, text = self._start, pa.array([stretch])
        # Arrow would drop a byte order mark at the start.
        is_plain = self._width and start.separator.isascii() and not (start.is_spaced or stretch.startswith("\ufeff"))
        if not (is_plain and pc.match_substring_regex(text, self._even_rows)[0].as_py()):
            return None
        names, data = list(map(str, range(self._width))), text[0].as_buffer()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=start.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:  # A row of another width
            return None
        numbers = np.arange(len(table)) + self._rows + 1
        return Block(numbers, np.full(len(table), self._width), [cells.combine_chunks() for cells in table.columns])

    def _row_by_row(self, stretch: str) -> Iterator[list[str]]:
        """A quote that is open at the end of the stretch takes more lines from the file."""
        lines, start = io.StringIO(stretch, newline="").readlines(), self._start
        reader = csv.reader(
            chain(lines, self._file), delimiter=start.separator, skipinitialspace=start.is_spaced, strict=True
        )
        try:
            while reader.line_num < len(lines):
                yield next(reader)
        except csv.Error as error:
            line = self._lines + reader.line_num
            raise CatTestError(f"{self._name}, line {line}: {error}. Check its quotes.") from None
        self._lines += reader.line_num
