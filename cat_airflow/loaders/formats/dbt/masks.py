"""The columns that a project marks as personal. A mark holds for that name in all later models."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, arguments_of, config_of
from cat_airflow.loaders.formats.dbt.names import unquoted
from cat_airflow.loaders.formats.personal_data import is_marked_personal
from cat_airflow.loaders.formats.translation import Entry, filled

_LABELS = ("tags", "meta", "source_meta", "databricks_tags")
#: A warehouse's own guard of a column. Its name is often a number, so any counts.
_GUARDS = ("policy_tags", "masking_policy", "column_mask")


class Masks:
    """What the tests of a manifest must not show."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        #: By the node's key in the manifest
        self._names: dict[str, set[str]] = defaultdict(set)
        #: The nodes that are marked as a whole, with no word on which of their columns is meant.
        self._marked_whole: set[str] = set()
        tables = [node for node in manifest.nodes.values() if node.get("resource_type") != "test"]
        children = defaultdict(list)
        for node in tables:
            for parent in manifest.parents(node):
                children[parent.get("unique_id", "")].append(node.get("unique_id", ""))
        for node in tables:
            key, names = node.get("unique_id", ""), set(_marked_columns(node))
            says_which = bool(names)
            for meta in (node.get("meta"), config_of(node).get("meta")):
                for keys, listed in _marked_lists(meta):
                    names.update(listed)
                    says_which = says_which or bool(listed and re.search("(?i)column|field", keys))
            if not says_which and is_marked_personal(*_labels(node)):
                self._marked_whole.add(key)
                names.update(map(_root, node.get("columns") or ()))
            self._hand_down(key, names, children)

    def _hand_down(self, start: str, names: set[str], children: Mapping[str, list[str]]) -> None:
        waiting = [start]
        while waiting:
            if not names <= self._names[key := waiting.pop()]:
                self._names[key] |= names
                waiting += children.get(key, ())

    def of_table(self, node: Node) -> Entry:
        return self._options([node], set())

    def of_test(self, test: Node) -> Entry:
        """A test withholds what any table that it reads does. So does a column that refers to a marked one."""
        parents, arguments = self._manifest.parents(test), arguments_of(test)
        own, theirs = (_root(str(arguments.get(name, ""))) for name in ("column_name", "field"))
        refers = own and any(theirs in self._names.get(node.get("unique_id", ""), ()) for node in parents)
        return self._options(parents, {own} if refers else set())

    def _options(self, nodes: list[Node], more: set[str]) -> Entry:
        keys = [node.get("unique_id", "") for node in nodes]
        names = more.union(*(self._names.get(key, ()) for key in keys))
        shown = None if self._marked_whole.isdisjoint(keys) else 0
        return filled({"Mask if present": sorted(names), "Maximum errors logged": shown})


def _marked_columns(node: Node) -> Iterator[str]:
    for key, column in (node.get("columns") or {}).items():
        holders = [column, config_of(column), column.get("meta") or {}]
        if is_marked_personal(*_labels(column)) or any(holder.get(name) for holder in holders for name in _GUARDS):
            name = column.get("name") or key
            yield from (_root(name), unquoted(name.rpartition(".")[2]).casefold())


def _marked_lists(meta: Any, keys: str = "") -> Iterator[tuple[str, list[str]]]:
    """Yield each list in a model's meta whose keys have a mark, as ``pii_columns: [email]`` does, with those keys."""
    if isinstance(meta, Mapping):
        for key, value in meta.items():
            yield from _marked_lists(value, f"{keys} {key}")
    elif isinstance(meta, list) and is_marked_personal(keys):
        yield keys, [_root(name) for name in meta if isinstance(name, str) and _root(name)]


def _labels(node: Node) -> list[Any]:
    return [holder[name] for holder in (node, config_of(node)) for name in _LABELS if holder.get(name)]


def _root(name: str) -> str:
    """A field of a struct, such as address.street, is masked with the column that holds it."""
    return unquoted(name.partition(".")[0]).casefold()
