"""A CSV file as blocks of text, a stretch of the file at a time.

Arrow's parser reads a stretch whose rows are all of one width. It cannot tell a blank line from a row of empty cells,
and passes over a stray quote, so a stretch with either, or with rows of several widths, is evened out row by row.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cat_airflow.reading.files.blocks import Block, blocks_of
from cat_airflow.reading.files.text import open_text
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

ROWS_SAMPLED = 100
_SEPARATORS = ",;\t|"
_STRETCH_CHARACTERS = 1 << 20
_LONGEST_CELL = 100 << 20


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
