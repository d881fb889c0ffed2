"""``%NAME%``: an environment variable, or a column of a test's metadata."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

# The closing % is not consumed, so that the name in `like '%x%NAME%'` is still found.
_PLACEHOLDER = re.compile(r"%(?=([^%\s'\"]+(?: [^%\s'\"]+)*)%)")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\\w")


def names_in(value: Any) -> set[str]:
    if isinstance(value, str):
        return set(_PLACEHOLDER.findall(value)) if "%" in value else set()
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {name for item in items for name in names_in(item)}


def fill(value: Any, look_up: Callable[[str], str | None]) -> Any:
    """Replace the placeholders that have a value. The others stay as typed, and no replacement is read again."""
    if isinstance(value, dict):
        return {name: fill(item, look_up) for name, item in value.items()}
    if isinstance(value, list):
        return [fill(item, look_up) for item in value]
    if not isinstance(value, str) or "%" not in value:
        return value
    pieces, done = [], 0
    for match in _PLACEHOLDER.finditer(value):
        if match.start() >= done and (replacement := look_up(match[1])) is not None:
            pieces += [value[done : match.start()], replacement]
            done = match.end(1) + 1
    return "".join([*pieces, value[done:]])


def from_environment(value: Any, only: Collection[str] | None = None) -> Any:
    return fill(value, lambda name: os.environ.get(name) if only is None or name in only else None)


def refuse_windows_path(path: str) -> None:
    """Raises ``ValueError``. Read as a relative path, ``Z:\\reports`` would make a folder named ``Z:``."""
    if os.name != "nt" and _WINDOWS_PATH.match(path):
        raise ValueError(
            f"{path} is a Windows path, and this machine has no such drive or share. "
            "Give a path on this machine, or one relative to the project file."
        )


def beside(project_file: Path, path: str) -> Path:
    """A path as a project gives it: perhaps relative, with backslashes or variables. Raises ``ValueError``."""
    path = str(from_environment(path)).strip().strip('"')
    refuse_windows_path(path)
    return project_file.parent / path.replace("\\", "/")


def all_beside(project_file: Path, text: str) -> list[Path]:
    """Like ``beside``, for paths with commas between them. A comma in the name of a file that exists is its own."""
    whole = beside(project_file, text)
    paths = [path for path in re.split(r"[,\n]", from_environment(text)) if path.strip()]
    return [whole] if os.path.exists(whole) else [beside(project_file, path) for path in paths]


def destination(project_file: Path, path: str) -> str:
    """Like ``beside``, for a file to write, which may also be a URL of an object store."""
    return path if "://" in path else str(beside(project_file, path))
