"""CSV files and Excel sheets as rows of cells."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from cat_airflow.reading.files.csv_file import Block, blocks_of, csv_blocks, separator_of
from cat_airflow.reading.files.dataset import is_gzip
from cat_airflow.reading.values import from_python, text_of
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

#: Of a workbook, once it is unzipped.
MOST_BYTES = 100 << 20
#: It opens the text of an Excel cell that holds a number or a date, and so needs no guess about its spelling.
#: No workbook can hold this character.
TYPED = "\ufffe"


class Sheet(NamedTuple):
    name: str
    #: Names it in errors.
    label: str
    path: Path
    blocks: Callable[[], Iterator[Block]]
    #: What stands between the cells. A workbook has nothing there.
    separator: Callable[[], str | None] = lambda: None


def csv_sheet(path: Path, settings: FileSettings) -> Sheet:
    name = Path(path.stem).stem if is_gzip(path) else path.stem
    return Sheet(name, path.name, path, partial(csv_blocks, path, settings), partial(separator_of, path, settings))


def excel_sheets(path: Path) -> list[Sheet]:
    with closing(_open_workbook(path)) as book:
        names = [sheet.title for sheet in book.worksheets]
    return [Sheet(name, f"{path.name}, sheet {name}", path, partial(_excel_blocks, path, name)) for name in names]


def _check_unzipped_size(path: Path) -> None:
    """No part can be longer than the archive says, since the reader stops there."""
    with ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MOST_BYTES:
        raise CatTestError(
            f"{path.name} holds {size >> 20:,} MB once it is unzipped, and the limit is {MOST_BYTES >> 20} MB. "
            "Save the table as CSV or Parquet, which have no limit."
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


def _excel_blocks(path: Path, name: str) -> Iterator[Block]:
    return blocks_of(_excel_rows(path, name))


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
        return f"{TYPED}{value:0{len(cell.number_format)}}"
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # What Excel shows. It stores 0.1 + 0.2 as 0.30000000000000004.
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return TYPED + text_of(from_python(value))
