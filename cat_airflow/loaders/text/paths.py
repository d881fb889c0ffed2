"""The paths that a suite gives."""

import os
import re
from pathlib import Path

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\\w")


def refuse_windows_path(path: str) -> None:
    """Raise ``ValueError`` for a drive or a share. As a relative path, it would make a folder named ``Z:``."""
    if os.name != "nt" and _WINDOWS_PATH.match(path):
        raise ValueError(
            f"{path} is a Windows path, and this machine has no such drive or share. "
            "Give a path on this machine, or one relative to the suite file."
        )


def beside(suite_file: Path, path: str) -> Path:
    """Locate a path that may be relative, and may hold backslashes. Raises ``ValueError``."""
    path = path.strip().strip('"')
    refuse_windows_path(path)
    return suite_file.parent / path.replace("\\", "/")


def all_beside(suite_file: Path, text: str) -> list[Path]:
    """Locate paths with commas between them. A comma in the name of a file that exists is its own."""
    whole = beside(suite_file, text)
    paths = [path for path in re.split(r"[,\n]", text) if path.strip()]
    return [whole] if os.path.exists(whole) else [beside(suite_file, path) for path in paths]


def destination(suite_file: Path, path: str) -> str:
    """Locate a file that may also be a URL of an object store."""
    return path if "://" in path else str(beside(suite_file, path))
