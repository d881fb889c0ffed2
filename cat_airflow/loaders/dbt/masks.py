"""The columns that a project marks as personal. A mark holds for that name in all later models."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from cat_airflow.loaders.dbt.manifest import Manifest, Node, arguments_of, config_of
from cat_airflow.loaders.dbt.names import unquoted
from cat_airflow.loaders.personal_data import is_marked_personal
from cat_airflow.loaders.translation import Entry, filled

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
            if names := set(_marked_columns(node)):
                self._hand_down(node.get("unique_id", ""), names, children)
            elif is_marked_personal(*_labels(node)):
                self._marked_whole.add(node.get("unique_id", ""))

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
    for meta in (node.get("meta"), config_of(node).get("meta")):
        yield from _listed_columns(meta)


def _listed_columns(meta: Any) -> Iterator[str]:
    """Yield the names in a model's own list of marked columns, as in ``pii_columns: [email]``."""
    for key, value in meta.items() if isinstance(meta, Mapping) else ():
        if "column" in str(key).lower() and isinstance(value, list) and is_marked_personal(key):
            yield from (_root(name) for name in value if isinstance(name, str) and _root(name))
        else:
            yield from _listed_columns(value)


def _labels(node: Node) -> list[Any]:
    return [holder[name] for holder in (node, config_of(node)) for name in _LABELS if holder.get(name)]


def _root(name: str) -> str:
    """A field of a struct, such as address.street, is masked with the column that holds it."""
    return unquoted(name.partition(".")[0]).casefold()
