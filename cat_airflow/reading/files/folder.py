"""A data source of files: which files its paths name, and which tables those hold."""

import glob
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cat_airflow.reading.files.sheets import Sheet, csv_sheet, excel_sheets
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings
from cat_airflow.spec.spelling import did_you_mean

_SUFFIXES = {"csv": (".csv", ".tsv", ".csv.gz", ".tsv.gz"), "excel": (".xlsx", ".xlsm")}


class FileSet(NamedTuple):
    name: str
    #: "csv" or "excel"
    format: str
    settings: FileSettings
    #: Files, folders and wildcards. They are worked out only for a source that a query reads.
    paths: Callable[[], Sequence[Path]]
    #: Whether its queries name things as OLE DB does: ``[unit price]``, ``[Sheet1$]`` and ``prices.csv``.
    bracketed: bool = False

    def sheets(self) -> list[Sheet]:
        files = dict.fromkeys(file for path in self.paths() for file in _files(path, _SUFFIXES[self.format]))
        if self.format == "csv":
            return [csv_sheet(file, self.settings) for file in files]
        return _chosen([sheet for file in files for sheet in excel_sheets(file)], self.settings.sheets)


def _files(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if path.is_dir():
        found = [file for file in path.iterdir() if file.name.lower().endswith(suffixes)]
    elif path.exists() or not set("*?") & set(str(path)):
        return [path]
    else:
        found = list(map(Path, glob.glob(str(path).replace("[", "[[]"), recursive=True)))
    # Excel keeps a lock file beside a workbook that is open.
    files = sorted(file for file in found if file.is_file() and not file.name.startswith("~$"))
    if not files:
        raise CatTestError(f"{path} holds no {suffixes[0]} file." if path.is_dir() else f"No file matches {path}.")
    return files


def _chosen(sheets: list[Sheet], wanted: Sequence[str]) -> list[Sheet]:
    names = [sheet.name for sheet in sheets]
    for name in wanted:
        if name.casefold() not in map(str.casefold, names):
            raise CatTestError(f"Sheets: no sheet is named {name!r}.{did_you_mean(name, names)}")
    return [sheet for sheet in sheets if not wanted or sheet.name.casefold() in map(str.casefold, wanted)]
