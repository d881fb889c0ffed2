"""Write a file whole or not at all, to a local path or to Airflow's object storage."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from cat_airflow.engines.airflow_api import storage_path
from cat_airflow.spec.errors import CatTestError


@contextmanager
def whole_file(path: str) -> Iterator[IO[bytes]]:
    """Give a scratch file with no name, whose content appears at ``path`` if the block ends well."""
    try:
        with tempfile.TemporaryFile(prefix="cat-airflow-") as scratch:
            yield scratch
            scratch.seek(0)
            _publish(scratch, path)
    except OSError as error:
        raise _not_written(path, error) from None


def free_path(pattern: str, placeholder: str, text: str) -> str:
    """Fill in a path's placeholder, with a number after the text if that file exists. The path is then taken."""
    for number in count(1):
        path = pattern.replace(placeholder, text if number == 1 else f"{text}-{number}")
        try:
            _target(path).touch(exist_ok=False)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise _not_written(path, error) from None
    return path


def _not_written(path: str, error: OSError) -> CatTestError:
    return CatTestError(f"Could not write {path}: {error.strerror or error}.")


def _located(path: str) -> Any:
    return storage_path(path) if "://" in path else Path(path)


def _target(path: str) -> Any:
    """Return the file at a path or a URL, with its folder made."""
    target = _located(path)
    if "://" not in path or path.startswith("file://"):  # Object stores have no folders.
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except FileExistsError as error:
            raise NotADirectoryError(error.errno, "A file stands where its folder should") from None
    return target


def remove(path: str) -> None:
    """Remove an earlier run's file, which would pass for this run's if that wrote none."""
    file = _located(path)
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            file.unlink()
    except OSError as error:
        raise _not_written(path, error) from None


def remove_numbered(start: str, end: str) -> None:
    """Remove the files whose paths are ``start``, four digits and ``end``."""
    example = _located(start)
    numbered = re.compile(rf"{re.escape(example.name)}\d{{4}}{re.escape(end)}")
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            for file in list(example.parent.iterdir()):
                if numbered.fullmatch(file.name):
                    file.unlink()
    except OSError as error:
        raise CatTestError(f"Could not remove the old files {start}*{end}: {error.strerror or error}.") from None


def _publish(content: IO[bytes], path: str) -> None:
    remote = "://" in path
    target = _target(path)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with draft.open("wb") as file:
            shutil.copyfileobj(content, file)
        if remote:
            draft.fs.mv(draft.path, target.path)
        else:
            os.replace(draft, target)
    except BaseException:
        with suppress(Exception):
            draft.unlink()
        raise
