"""Find the table among a sheet's rows. A title above it, and the empty rows and columns around it, are left out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cat_airflow.reading.files.csv_file import ROWS_SAMPLED, Block, Mask
from cat_airflow.reading.files.sheets import TYPED, Sheet
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

#: A row's number in the file, and its cells
Numbered = tuple[int, list[str]]

_NUMERIC = re.compile(r"\s*[-+.]?\d")
#: A year, perhaps with its month or quarter: the one kind of number that commonly names a column.
_PERIOD = re.compile(r"\s*(19|20)\d\d(?![\d.,])")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*|```", re.IGNORECASE)


def read_table(sheet: Sheet, settings: FileSettings) -> tuple[list[str], Iterator[Block]]:
    """The columns' names, and the rows below them."""
    filled = (block.where(block.is_filled()) for block in _from_row(sheet, settings.header_row or 1))
    start = list(islice((_row(block, at) for block in filled for at in range(len(block))), ROWS_SAMPLED))
    if not start:
        raise CatTestError(f"{sheet.label} is empty. It needs at least a header.")
    if settings.header_row == 0:
        start.insert(0, (start[0][0] - 1, [""] * len(start[0][1])))
    elif settings.header_row is None:
        start = start[_find_header(sheet, start) :]
    header_number, header = start[0]
    kept = sorted({column for _, row in start for column in _filled(row) if column < len(header)})
    names = [header[column].strip() or f"column{column + 1}" for column in kept]

    rows = _data_rows(sheet, _from_row(sheet, header_number + 1), settings.empty_rows, one_column=len(header) == 1)
    if settings.header_row is None:
        rows = _without_doubts(sheet, header_number, rows)
    return names, _cut_to(kept, sheet, header_number, rows)


def _row(block: Block, at: int) -> Numbered:
    return int(block.numbers[at]), [cell.removeprefix(TYPED) for cell in block.row(at)]


def _from_row(sheet: Sheet, first: int) -> Iterator[Block]:
    return (block.where(block.numbers >= first) for block in sheet.blocks())


def _data_rows(sheet: Sheet, blocks: Iterable[Block], empty: str | None, *, one_column: bool) -> Iterator[Block]:
    """An empty row between two others is a spacer or a row of NULLs, and only the setting ``empty`` can tell which.

    A blank line is no row, unless the file has one column: many programs write NULL so. There, ``""`` is NULL.
    """
    is_text = sheet.separator() is not None
    #: The numbers of the empty rows that no other row has followed yet.
    held = np.zeros(0, np.int64)
    for block in blocks:
        is_row = block.is_filled()
        if is_text and empty != "skip" and not is_row.all():
            is_quoted = (block.widths == 1) & (pc.binary_length(block.column(0)).to_numpy() == 0)
            is_row |= is_quoted if one_column else (block.widths > 1) & (empty == "keep")
        is_empty = ~is_row & (empty != "skip") & ((block.widths > 1) | one_column | (not is_text))
        is_followed = block.numbers < block.numbers[is_row].max(initial=0)
        if is_row.any():
            if (len(held) or (is_empty & is_followed).any()) and not empty:
                raise CatTestError(
                    f"{sheet.label}: row {[*held[:1], *block.numbers[is_empty][:1]][0]} is empty, and may be a spacer "
                    "or a row of NULLs. Give the data source Empty rows: skip, or Empty rows: keep."
                )
            if len(held):
                yield Block(held, np.zeros_like(held), [])
            held = held[:0]
            yield _emptied(block, is_empty).where(is_row | (is_empty & is_followed))
        held = np.concatenate([held, block.numbers[is_empty & ~is_followed]])


def _emptied(block: Block, rows: Mask) -> Block:
    if not rows.any():
        return block
    return replace(block, columns=[pc.if_else(pa.array(rows), "", cells) for cells in block.columns])


def _without_doubts(sheet: Sheet, header_number: int, blocks: Iterable[Block]) -> Iterator[Block]:
    """Units below the header and a total at the end may or may not be meant as data."""

    def doubt(number: int, what: str) -> CatTestError:
        return CatTestError(
            f"{sheet.label}: row {number} looks like {what}, not like data. Remove it, or keep it as a row by "
            f"giving the data source Header row: {header_number}."
        )

    first_two: list[Numbered] = []
    number, row, widths = 0, [""], Counter[int]()
    for block in blocks:
        first_two += [_row(block, at) for at in range(min(len(block), 2 - len(first_two)))]
        if len(first_two) == 2 and _holds_units(first_two[0][1], first_two[1][1]):
            raise doubt(first_two[0][0], "units")
        number, row = _row(block, len(block) - 1)
        widths.update(dict(zip(*np.unique(block.widths, return_counts=True), strict=True)))
        yield block
    if _filled(row) and _TOTAL.fullmatch(row[_filled(row)[0]]):
        raise doubt(number, "a total or a footer")
    is_the_only_short_row = widths[len(row)] == 1 and min(widths) == len(row) and widths[max(widths)] > 1
    if is_the_only_short_row and sheet.separator() is not None:
        raise doubt(number, "a footer, or the end of a file that was cut off")


def _cut_to(kept: Sequence[int], sheet: Sheet, header_number: int, blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        strays = block.numbers[block.is_filled(set(range(len(block.columns))) - set(kept))]
        if len(strays):
            raise CatTestError(
                f"{sheet.label}, row {strays[0]}: a value has no column in the header, which is row {header_number}. "
                "Name the column, or quote a value that holds the separator."
            )
        yield replace(block, columns=list(map(block.column, kept)))


def _filled(row: Sequence[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


def _numeric(row: Sequence[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if _NUMERIC.match(cell)]


def _holds_units(row: Sequence[str], below: Sequence[str]) -> bool:
    """Nothing but words, each above a number."""
    return bool(_filled(row)) and not _numeric(row) and set(_filled(row)) <= set(_numeric(below))


def _find_header(sheet: Sheet, start: Sequence[Numbered]) -> int:
    if _has_unnamed_index(start):
        return 0
    # A title fills fewer cells than the header, which names most of the columns that the rows below use.
    filled = [_filled(row) for _, row in start]
    widest = max(map(len, filled))
    at = next(at for at, cells in enumerate(filled) if len(cells) >= min(widest, 2) and 2 * len(cells) > widest)
    number, header = start[at]
    follows_title = at > 0 and start[at - 1][0] == number - 1
    if any(_is_like(header, below) for _, below in start[at + 1 : at + 2]) and (_numeric(header) or follows_title):
        raise CatTestError(
            f"{sheet.label}: row {number} may be the header or data. "
            "Give the data source a Header row: its number, or 0 if there is none."
        )
    return at


def _has_unnamed_index(start: Sequence[Numbered]) -> bool:
    """pandas and R leave the first column without a name. With one more column, that could pass for a title."""
    (number, first), *below = start
    if _filled(first) != [1] or not below or any(len(_filled(row[2:])) for _, row in below):
        return False
    second_is_header = not _numeric(below[0][1]) and len(below) > 1 and all(1 in _numeric(row) for _, row in below[1:])
    return below[0][0] == number + 1 and not second_is_header


def _is_like(header: Sequence[str], below: Sequence[str]) -> bool:
    """Whether the two have numbers in the same places, other than years above numbers that are not years."""
    numbers = _numeric(header)
    if len(header) != len(below) or numbers != _numeric(below):
        return False
    header_periods, periods_below = (all(_PERIOD.match(row[at]) for at in numbers) for row in (header, below))
    return periods_below or not header_periods
