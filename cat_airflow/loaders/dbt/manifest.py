"""The parts of dbt's ``manifest.json`` that its tests need."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cat_airflow.loaders.document import Problem, SuiteError
from cat_airflow.loaders.translation import table_name

#: A model, a seed, a snapshot, a source or a test, as the manifest has it.
Node = dict[str, Any]

#: dbt 1.3 wrote the first. Since 1.8 it writes the last.
_VERSIONS = range(7, 13)
_REFERENCE = re.compile(r"\b(ref|source)\s*\((.*?)\)")
_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|\[([^]]+)]|([\w$-]+)')
_TABLE_NAME = re.compile(rf"(?:{_NAME_PART.pattern})(?:\.(?:{_NAME_PART.pattern}))*")


class Manifest:
    def __init__(self, path: Path) -> None:
        """Raises ``SuiteError`` for a file that is no manifest of a version that we know."""
        content = _read(path)
        self.nodes: dict[str, Node] = {**content["nodes"], **(content.get("sources") or {})}
        self.unit_tests: int = len(content.get("unit_tests") or ())
        self._groups = {group["name"]: group for group in (content.get("groups") or {}).values()}
        #: The macros that something but dbt, an adapter and the two packages defines, less an adapter's prefix.
        self.own_macros = set()
        adapter = f"dbt_{content['metadata'].get('adapter_type')}"
        for macro in (content.get("macros") or {}).values():
            if macro["package_name"] not in ("dbt", "dbt_utils", "dbt_expectations", adapter):
                self.own_macros.add(macro["name"].rpartition("__")[2])

    def enabled(self, resource_type: str) -> Iterator[Node]:
        for node in self.nodes.values():
            if node.get("resource_type") == resource_type and (node.get("config") or {}).get("enabled") is not False:
                yield node

    def parents(self, test: Node) -> list[Node]:
        return [self.nodes[name] for name in (test.get("depends_on") or {}).get("nodes", ()) if name in self.nodes]

    def subject(self, test: Node) -> Node | None:
        """Return the node that a test is about. A singular test is about the first table that it reads."""
        if attached := self.nodes.get(test.get("attached_node") or ""):
            return attached
        written = (test.get("test_metadata") or {}).get("kwargs", {}).get("model", "")
        tables = [node for node in self.parents(test) if node.get("relation_name")]
        return self.referenced(test, written) or next(iter(tables), None)

    def referenced(self, test: Node, written: Any) -> Node | None:
        """Return the one parent of a test that a ``ref`` or a ``source`` names."""
        if not (call := _REFERENCE.search(str(written))):
            return None
        names = re.findall(r"""(?<![=\s])\s*['"]([^'"]+)['"]""", f"({call[2]}")
        found = []
        for node in self.parents(test):
            own = [node.get("source_name") or node.get("package_name"), node["name"]]
            if names and own[-len(names) :] == names and ("source_name" in node) == (call[1] == "source"):
                found.append(node)
        return found[0] if len({node["unique_id"] for node in found}) == 1 else None

    def owner(self, nodes: Iterable[Node]) -> str:
        """Return the first owner that the ``meta`` or the group of one of these nodes names."""
        for node in nodes:
            config = node.get("config") or {}
            group = self._groups.get(node.get("group") or config.get("group"), {})
            for holder in (config.get("meta"), node.get("meta"), node.get("source_meta"), group):
                if owner := (holder or {}).get("owner"):
                    return _as_text(owner)
        return ""


def title(node: Node) -> str:
    """Return what a project calls a model or a source."""
    name = ".".join(filter(None, [node.get("source_name"), node["name"]]))
    return f"{name}.v{node['version']}" if node.get("version") else name


def is_a_table(node: Node | None) -> bool:
    """An ephemeral model has no relation, and that of an external source may be a file or a function."""
    return bool(node and _TABLE_NAME.fullmatch(node.get("relation_name") or ""))


def table_of(node: Node) -> str:
    parts = ["".join(found).replace('""', '"') for found in _NAME_PART.findall(node["relation_name"])]
    return table_name(parts)


def _as_text(owner: Any) -> str:
    if isinstance(owner, dict):
        return _as_text(owner.get("name") or owner.get("email") or "")
    return ", ".join(map(_as_text, owner)) if isinstance(owner, list) else str(owner)


def _read(path: Path) -> Any:
    line = 0
    try:
        content = json.loads(path.read_bytes())
        schema = content["metadata"]["dbt_schema_version"]
        kind, version = re.findall(r"([\w-]+)/v(\d+)", schema)[-1]
        if kind == "manifest" and int(version) in _VERSIONS and isinstance(content["nodes"], dict):
            return content
        known = f"v{_VERSIONS[0]} to v{_VERSIONS[-1]}"
        text = f"It is dbt's {kind} v{version}, which is not known. Known are the manifests {known}."
    except OSError as error:
        text = f"Cannot be read: {error.strerror}. dbt compile writes it, into the project's folder target."
    except (ValueError, RecursionError) as error:
        line, text = getattr(error, "lineno", 0), f"Not valid JSON: {getattr(error, 'msg', 'it is not UTF-8')}."
    except (LookupError, TypeError):
        text = "It is no manifest of dbt's, which has nodes, and a dbt_schema_version in its metadata."
    raise SuiteError([Problem(path, line, text)])
