"""A test's ``file`` names a file, a folder or a wildcard. The files that it stands for are found and opened here.

They may be local or in object storage, and plain or compressed by gzip.
"""

import glob
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from cat_airflow.spec.errors import CatTestError

_FORMATS = {
    "parquet": (".parquet", ".pq", ".parq"),
    "csv": (".csv", ".tsv", ".csv.gz", ".tsv.gz"),
    "json": (".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz"),
}
#: Beside one of these, a folder also holds files whose rows were deleted or replaced.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/version-hint.text": "Iceberg"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Partition(NamedTuple):
    """A partition is a column whose values stand in the names of folders, as in ``day=2031-03-04``."""

    name: str
    sql_type: str
    #: One for each file
    values: list[str | None]


class Dataset(NamedTuple):
    format: str
    #: Local paths, or those of Airflow's object storage
    paths: list[Any]
    partitions: list[Partition]


def find_dataset(pattern: str, remote_path: Callable[[str], Any]) -> Dataset:
    """Find the files that a path, a folder or a wildcard stands for.

    Only what lies below the pattern's fixed start is taken for a partition, or passed over as a writer's own file.
    """
    parts = pattern.split("/")
    fixed = next((at for at, part in enumerate(parts) if set("*?") & set(part)), len(parts))
    start, wildcard = "/".join(parts[:fixed]), "/".join(parts[fixed:])
    root = remote_path(start) if "://" in pattern else Path(start or ("/" if fixed else "."))
    if not wildcard and root.is_file():
        return Dataset(_format_of([root]), [root], [])
    below = _files_below(root, wildcard or "**/*")
    if wildcard and not below:  # It may match folders.
        below = _files_below(root, f"{wildcard}/**/*")
    if not below:
        missing = "The folder holds no file of data." if root.is_dir() else "There is no such file."
        raise CatTestError("No file matches it." if wildcard else missing)
    _refuse_table_formats(root)
    paths = [root.joinpath(*names) for names in below]
    return Dataset(_format_of(paths), paths, _partitions(below))


def _files_below(root: Any, wildcard: str) -> list[tuple[str, ...]]:
    """Give the names that lead from the root to each file of data, in order."""
    if isinstance(root, Path):
        matches = glob.glob(wildcard.replace("[", "[[]"), root_dir=root, recursive=True)
        paths = [root / match for match in matches]
    else:
        paths = list(root.glob(wildcard))
    found = set()
    for path in paths:
        names = path.parts[len(root.parts) :]
        if not _is_bookkeeping(names, wildcard.split("/")) and path.is_file():
            found.add(names)
    return sorted(found, key="/".join)


def _is_bookkeeping(names: Sequence[str], asked_for: Sequence[str]) -> bool:
    """Spark and Hive start the names of their markers, checksums and unfinished work with a dot or an underscore."""
    for name in names:
        is_data = "=" in name or _format_named(name)
        if name not in asked_for and (name.startswith(".") or (name.startswith("_") and not is_data)):
            return True
    return False


def _refuse_table_formats(root: Any) -> None:
    for log, title in _TABLE_LOGS.items():
        if root.joinpath(log).exists():
            raise CatTestError(
                f"The folder is a table in the {title} format, whose files also hold rows that are gone. "
                "Query it through an engine that reads that format."
            )


def _format_named(name: str) -> str | None:
    for file_format, suffixes in _FORMATS.items():
        if name.lower().endswith(suffixes):
            return file_format
    return None


def _format_of(paths: Sequence[Any]) -> str:
    wanted = _format_named(paths[0].name)
    for path in paths:
        if not wanted or _format_named(path.name) != wanted:
            raise CatTestError(
                f"The files must all be Parquet, all CSV or all JSON Lines, and {path.name} does not fit. "
                "Their names end in .parquet, .csv, .tsv or .jsonl, and all but Parquet may add .gz."
            )
    assert wanted
    return wanted


def _partitions(files: Sequence[Sequence[str]]) -> list[Partition]:
    values = list(map(_partition_values, files))
    for names, own in zip(files, values, strict=True):
        if own.keys() != values[0].keys():
            raise CatTestError(f"{'/'.join(names)} is not partitioned by the columns that {'/'.join(files[0])} is.")
    partitions = []
    for name in values[0]:
        texts = [own[name] for own in values]
        partitions.append(Partition(name, _sql_type([text for text in texts if text is not None]), texts))
    return partitions


def _partition_values(names: Sequence[str]) -> dict[str, str | None]:
    values = {}
    for folder in names[:-1]:
        column, equals, value = folder.partition("=")
        if column and equals:
            values[unquote(column)] = None if value == _NULL_PARTITION else unquote(value)
    return values


def _sql_type(texts: Sequence[str]) -> str:
    """A type is taken only if it prints every value as the folder does. So ``007`` stays text."""
    if texts and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return "BIGINT"
    with suppress(ValueError):
        if texts and all(date.fromisoformat(text).isoformat() == text for text in texts):
            return "DATE"
    return "VARCHAR"


def is_gzip(path: Any) -> bool:
    return bool(path.suffix.lower() == ".gz")


@contextmanager
def open_bytes(path: Any) -> Iterator[Any]:
    try:
        with path.open("rb") as stored:
            yield gzip.GzipFile(fileobj=stored) if is_gzip(path) else stored
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise CatTestError(f"{path.name} is not a whole gzip file. It is damaged, or was cut short.") from None


@contextmanager
def open_text(path: Any, encoding: str, *, advice: str) -> Iterator[IO[str]]:
    """Open a file as text. If it is in another encoding, the error ends with ``advice``."""
    try:
        with open_bytes(path) as stored, io.TextIOWrapper(stored, encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise CatTestError(f"{path.name} is not in the encoding {encoding.removesuffix('-sig')}. {advice}") from None
