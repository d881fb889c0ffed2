"""Ids for Airflow: valid whatever a name holds, and made from the test alone, so that no other test changes them."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.text.placeholders import from_environment
from cat_airflow.spec.option_types import read_columns
from cat_airflow.spec.options import SIDES, Block

_SLUG_LENGTH = 48
_NOT_IN_AN_ID = ("first_schema", "second_schema", "tables", "except_", "where", "first_where", "second_where")


def _slug(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name[:200]).encode("ascii", "ignore").decode().lower()
    return "_".join(re.findall("[a-z0-9]+", letters))[:_SLUG_LENGTH].rstrip("_")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def suite_id(suite: str) -> str:
    """Suites that differ only in letter case are one."""
    slug = _slug(suite)
    return slug if slug == suite.casefold() else f"{slug or 'suite'}_{_digest('suite', suite.casefold())}"


def task_ids(drafts: Sequence[Draft], root: Path) -> list[tuple[str, str]]:
    """Return an id for each draft, unique in its suite, in two parts.

    The first is made of its name, so editing a query keeps it. The second is empty unless it repeats an earlier name.
    """
    ids: list[tuple[str, str]] = []
    taken = set()
    for draft in drafts:
        assert draft.properties.suite_file
        file, typed = _within(root, draft.properties.suite_file), as_typed(draft)
        suite, case, name = (str(typed.get(part, "")) for part in ("suite", "test_case", "name"))
        ending, copies = "", 0
        if draft.listing:
            plain = _list_id(draft, file, drafts, ["".join(each) for each in ids])
        else:
            plain = f"{_slug(f'{case} {name}') or 'test'}_{_digest(file, case, name)}"
            while (suite.casefold(), plain + ending) in taken:
                ending = f"_{_digest(sorted(typed.items()), copies)}"
                copies += 1
        taken.add((suite.casefold(), plain + ending))
        ids.append((plain, ending))
    return ids


def part_ending(label: str, nodes: Sequence[str]) -> str:
    """Return what is added to a table's id for those of its checks that run at another time."""
    return f"-{_slug(label)}_{_digest(*nodes)}"


def definition_of(draft: Draft) -> str:
    """Return a digest of all that a draft says, which tells it from another one with its name."""
    return _digest(sorted(as_typed(draft).items()))


def as_typed(draft: Draft) -> dict[str, Any]:
    """Return the properties that an id is made of. Variables stay as typed, since they differ between machines.

    Ids last across releases, so what this returns for a given file must never change.
    """
    if draft.listing:
        return {}
    *outer, own = draft.properties.layers
    inherited = {name: value for layer in outer for name, value in layer.values.items()}
    if "inherited_masks" in inherited:
        inherited.setdefault("mask_columns", inherited.pop("inherited_masks"))
    typed = inherited | dict(own.values)
    if draft.block is not Block.TEST and "mask_columns" in inherited and "mask_columns" in own.values:
        masks = [read_columns(from_environment(each["mask_columns"])) for each in (inherited, own.values)]
        typed["mask_columns"] = list(dict.fromkeys([*masks[0], *masks[1]]))
    if draft.block is Block.RECONCILIATION:
        for side in SIDES:
            typed[f"{side}_query"] = typed.get(f"{side}_where") or typed.get("where") or "1 = 1"
        typed["expectation"] = "sets match"
        return {name: value for name, value in typed.items() if name not in _NOT_IN_AN_ID}
    typed.pop("table", None)
    return typed


def _list_id(draft: Draft, file: str, drafts: Sequence[Draft], taken: Collection[str]) -> str:
    assert draft.listing
    source = draft.listing.source
    name = source if isinstance(source, str) else source.provider
    task_id = f"listed_tests_{_digest(file, f'{name} {draft.listing.query}')}"
    if task_id not in taken:
        return task_id
    file_path = draft.properties.suite_file
    lists = [each for each in drafts if each.listing and each.properties.suite_file == file_path]
    return f"{task_id}_{lists.index(draft)}"


def output_id(file: Path, root: Path, target: str) -> str:
    return f"suite-rows-{_digest(_within(root, file), target)}"


def _within(root: Path, file: Path) -> str:
    return "" if file == root else file.relative_to(root).as_posix()
