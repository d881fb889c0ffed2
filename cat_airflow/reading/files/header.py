"""Find the table among a sheet's rows. Empty rows and columns, and a title above, are left out."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from cat_airflow.reading.files.sheets import ROWS_SAMPLED, Sheet
from cat_airflow.spec.errors import CatTestError

#: A row's number in the file, and its cells
Numbered = tuple[int, list[str]]

_NUMERIC = re.compile(r"\s*[-+.]?\d")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*|```", re.IGNORECASE)


def read_table(sheet: Sheet, header_row: int | None) -> tuple[list[str], Iterator[Numbered]]:
    """The columns' names, and the rows below them. A ``header_row`` of 0 says that there is none."""
    numbered = enumerate(sheet.rows(), start=1)
    rows = ((number, row) for number, row in numbered if _filled(row) and number >= (header_row or 0))
    start = list(islice(rows, ROWS_SAMPLED))
    if not start:
        raise CatTestError(f"{sheet.label} is empty. It needs at least a header.")
    if header_row == 0:
        start.insert(0, (0, [""] * len(start[0][1])))
    elif header_row is None:
        start = start[_find_header(sheet, start) :]
    (header_number, header), *first_rows = start
    kept = sorted({column for _, row in start for column in _filled(row) if column < len(header)})
    names = [header[column].strip() or f"column{column + 1}" for column in kept]

    def doubt(number: int, what: str) -> None:
        if header_row is None:
            raise CatTestError(
                f"{sheet.label}: row {number} looks like {what}, not like data. Remove it, or keep it as a row by "
                f"giving the data source Header row: {header_number}."
            )

    def body() -> Iterator[Numbered]:
        if len(first_rows) > 1 and _holds_units(first_rows[0][1], first_rows[1][1]):
            doubt(first_rows[0][0], "units")
        row: list[str] = []
        for number, row in chain(first_rows, rows):
            cells = [row[column] if column < len(row) else "" for column in kept]
            if len(_filled(row)) != len(_filled(cells)):
                raise CatTestError(
                    f"{sheet.label}, row {number}: a value has no column in the header, which is row {header_number}. "
                    "Name the column, or quote a value that holds the separator."
                )
            yield number, cells
        if row and _TOTAL.fullmatch(row[_filled(row)[0]]):
            doubt(number, "a total or a footer")

    return names, body()


def _filled(row: Sequence[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


def _holds_units(row: Sequence[str], below: Sequence[str]) -> bool:
    """Nothing but words, each above a number."""
    return all(not _NUMERIC.match(row[at]) and at < len(below) and _NUMERIC.match(below[at]) for at in _filled(row))


def _find_header(sheet: Sheet, start: Sequence[Numbered]) -> int:
    filled = [_filled(row) for _, row in start]
    if filled[:2] == [[1], [0, 1]] and _NUMERIC.match(start[1][1][0]):  # pandas leaves its index without a name.
        return 0
    # A title fills fewer cells than the header, which names most of the columns that the rows below use.
    widest = max(map(len, filled))
    at = next(at for at, cells in enumerate(filled) if len(cells) >= min(widest, 2) and 2 * len(cells) > widest)
    number = start[at][0]
    header, *below = ([bool(_NUMERIC.match(cell)) for cell in row] for _, row in start[at : at + 2])
    follows_title = at > 0 and start[at - 1][0] == number - 1
    if [header] == below and (any(header) or follows_title):
        raise CatTestError(
            f"{sheet.label}: row {number} may be the header or data. "
            "Give the data source a Header row: its number, or 0 if there is none."
        )
    return at
