"""CSV files and Excel sheets as rows of cells."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from datetime import datetime, time
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from cat_airflow.reading.files.text import is_gzip, open_bytes, open_text
from cat_airflow.reading.values import from_python, text_of
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

MOST_BYTES = 100 << 20
_SEPARATORS = ",;\t|"
ROWS_SAMPLED = 100


class Typed(str):
    """The text of an Excel cell that holds a number or a date, and so needs no guess about its spelling."""


class Sheet(NamedTuple):
    name: str
    #: Names it in errors.
    label: str
    path: Path
    rows: Callable[[], Iterator[list[str]]]
    #: What stands between the cells. A workbook has nothing there.
    separator: Callable[[], str | None] = lambda: None


def csv_sheet(path: Path, settings: FileSettings) -> Sheet:
    name = Path(path.stem).stem if is_gzip(path) else path.stem
    return Sheet(name, path.name, path, partial(_csv_rows, path, settings), partial(_separator, path, settings))


def check_size(path: Path) -> None:
    with open_bytes(path) as file:
        file.seek(MOST_BYTES)
        if file.read(1):
            raise CatTestError(
                f"{path.name} holds more than the limit of {MOST_BYTES >> 20} MB. A test's File has no limit."
            )


def _text_of(path: Path, encoding: str) -> AbstractContextManager[IO[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))  # The module has one limit for the whole process.
    advice = "Save it as UTF-8, or give the data source an Encoding such as cp1252 or utf-16."
    return open_text(path, encoding, advice=advice)


def _first_lines(file: IO[str], name: str, settings: FileSettings) -> tuple[list[str], str]:
    """The lines, and the separator in them."""
    start = list(islice(file, ROWS_SAMPLED))
    if "\0" in "".join(start):
        raise CatTestError(
            f"{name} holds a NUL character, as UTF-16 and damaged files do. "
            "Save it as UTF-8, or give the data source Encoding: utf-16."
        )
    if start and start[0].lower().startswith("sep=") and len(start[0].rstrip("\r\n")) == 5:  # Excel's hint
        return ["\n", *start[1:]], start[0][4]
    return start, settings.separator or max(_SEPARATORS, key=partial(_fit, start))


def _separator(path: Path, settings: FileSettings) -> str:
    with _text_of(path, settings.encoding) as file:
        return _first_lines(file, path.name, settings)[1]


def _csv_rows(path: Path, settings: FileSettings) -> Iterator[list[str]]:
    with _text_of(path, settings.encoding) as file:
        start, separator = _first_lines(file, path.name, settings)
        # A space is part of its value, unless the file is typed with one after each separator.
        spaced = [cell[0] == " " for row in csv.reader(start, delimiter=separator) for cell in row[1:] if cell]
        is_spaced = sum(spaced) > 0.75 * len(spaced)
        reader = csv.reader(chain(start, file), delimiter=separator, skipinitialspace=is_spaced, strict=True)
        try:
            yield from reader
        except csv.Error as error:
            raise CatTestError(f"{path.name}, line {reader.line_num}: {error}. Check its quotes.") from None


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines split into the same number of cells, and into how many."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row)
    lines_fitting, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
    return (lines_fitting, width) if 2 * lines_fitting >= min(widths.total(), 3) else (0, 0)


def excel_sheets(path: Path) -> list[Sheet]:
    with closing(_open_workbook(path)) as book:
        names = [sheet.title for sheet in book.worksheets]
    return [Sheet(name, f"{path.name}, sheet {name}", path, partial(_excel_rows, path, name)) for name in names]


def _check_unzipped_size(path: Path) -> None:
    """No part can be longer than the archive says, since the reader stops there."""
    with ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MOST_BYTES:
        raise CatTestError(
            f"{path.name} holds {size >> 20:,} MB once it is unzipped, and the limit is {MOST_BYTES >> 20} MB. "
            "Save the table as CSV or Parquet, and read it as a test's File, which has no limit."
        )


def _open_workbook(path: Path, *, formulas: bool = False) -> Any:
    try:
        import openpyxl
        from openpyxl.utils.exceptions import InvalidFileException
    except ImportError:
        raise CatTestError("Reading a workbook needs openpyxl. Install the extra cat-airflow[excel].") from None

    try:
        _check_unzipped_size(path)
        return openpyxl.load_workbook(path, read_only=True, data_only=not formulas)
    except (BadZipFile, InvalidFileException, KeyError):
        raise CatTestError(f"{path.name} is not an .xlsx workbook. Save it as one, without a password.") from None


def _excel_rows(path: Path, name: str) -> Iterator[list[str]]:
    with closing(_open_workbook(path)) as values, closing(_open_workbook(path, formulas=True)) as formulas:
        for book in (values, formulas):
            book[name].reset_dimensions()  # Some programs store a wrong size, which would cut the table.
        for row, typed_in in zip(values[name].rows, formulas[name].rows, strict=True):
            for cell, source in zip(row, typed_in, strict=True):
                if cell.value is None and source.data_type == "f" and cell.data_type == "n":
                    raise CatTestError(
                        f"{path.name}, sheet {name}: the formula in {source.coordinate} has no stored result. "
                        "Open the workbook in a spreadsheet and save it."
                    )
            yield list(map(_excel_text, row))


def _excel_text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if type(value) is int and set(cell.number_format) == {"0"}:  # The format 000 shows 7 as 007.
        return Typed(f"{value:0{len(cell.number_format)}}")
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # What Excel shows. It stores 0.1 + 0.2 as 0.30000000000000004.
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return Typed(text_of(from_python(value)))
