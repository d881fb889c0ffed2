"""Ids for Airflow: valid whatever a name holds, and made from the test alone, so that no other test changes them."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from cat_airflow.suite.test_definition import TestDefinition

_SLUG_LENGTH = 48


def _slug(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name[:200]).encode("ascii", "ignore").decode().lower()
    return "_".join(re.findall("[a-z0-9]+", letters))[:_SLUG_LENGTH].rstrip("_")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def suite_id(suite: str) -> str:
    """Suites that differ only in letter case are one."""
    slug = _slug(suite)
    return slug if slug == suite.casefold() else f"{slug or 'suite'}_{_digest('suite', suite.casefold())}"


def task_ids(tests: Sequence[TestDefinition], root: Path) -> list[str]:
    """An id for each test, unique in its suite. Editing a query keeps it, unless the test repeats another's name."""
    ids, taken = [], set()
    for test in tests:
        # As typed, since a variable may have another value on another machine.
        suite, case, name = (str(test.properties.get(part, "")) for part in ("suite", "test_case", "name"))
        file = _within(root, test.path)
        task_id = plain = f"{_slug(f'{case} {name}') or 'test'}_{_digest(file, case, name)}"
        copies = 0
        while (suite.casefold(), task_id) in taken:
            task_id = f"{plain}_{_digest(sorted(test.properties.items()), copies)}"
            copies += 1
        taken.add((suite.casefold(), task_id))
        ids.append(task_id)
    return ids


def listing_id(file: Path, root: Path, query: str) -> str:
    return f"listed_tests_{_digest(_within(root, file), query)}"


def output_id(file: Path, root: Path, target: str) -> str:
    return f"suite-rows-{_digest(_within(root, file), target)}"


def _within(root: Path, file: Path) -> str:
    return "" if file == root else file.relative_to(root).as_posix()
