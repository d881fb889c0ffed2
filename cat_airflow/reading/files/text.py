"""A file of text is opened here, whether it is local or in object storage, plain or compressed by gzip."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from cat_airflow.spec.errors import CatTestError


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
    """``advice`` is for a file that is in another encoding."""
    try:
        with open_bytes(path) as stored, io.TextIOWrapper(stored, encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise CatTestError(f"{path.name} is not in the encoding {encoding.removesuffix('-sig')}. {advice}") from None
