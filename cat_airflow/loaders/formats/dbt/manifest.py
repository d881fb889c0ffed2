"""The parts of dbt's ``manifest.json`` that its tests need."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cat_airflow.loaders.formats.dbt.names import TABLE_NAME, column_in, stored_parts
from cat_airflow.loaders.formats.translation import table_name
from cat_airflow.loaders.text.document import Problem, SuiteError

#: A model, a seed, a snapshot, a source or a test, as the manifest has it.
Node = dict[str, Any]

#: dbt 1.3 wrote the first. Since 1.8 it writes the last.
_VERSIONS = range(7, 13)
#: The packages whose tests we know as they define them.
_KNOWN_PACKAGES = ("dbt", "dbt_utils", "dbt_expectations", "elementary")
_QUOTED = r"""['"][^'"]+['"]"""
#: A call of ``ref`` or ``source`` whose arguments are all literals
_CALL = re.compile(
    rf"""\b(?P<function>ref|source)\s*\(\s*(?P<names>{_QUOTED}(?:\s*,\s*{_QUOTED})?)"""
    r"""\s*(?:,\s*(?:v|version)\s*=\s*['"]?(?P<version>[\w.]+)['"]?\s*)?\)"""
)
_PRINTED = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}", re.DOTALL)
#: dbt renders an argument that has Jinja in it, or that is one of these calls.
_RENDERED = re.compile(r"\{[{%#]|^\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*$")


class Manifest:
    def __init__(self, path: Path) -> None:
        """Raises ``SuiteError`` for a file that is no manifest of a version that we know."""
        content = _read(path)
        self.nodes: dict[str, Node] = {**content["nodes"], **(content.get("sources") or {})}
        self.unit_tests: dict[str, Node] = content.get("unit_tests") or {}
        self.exposures: list[Node] = list((content.get("exposures") or {}).values())
        self.macros: list[Node] = list((content.get("macros") or {}).values())
        self.adapter = str(content["metadata"].get("adapter_type"))
        #: dbt 1.6 was the first to write it.
        self.project: str | None = content["metadata"].get("project_name")
        self.invocation_id = content["metadata"].get("invocation_id")
        self._groups = {group["name"]: group for group in (content.get("groups") or {}).values()}
        #: The macros that something but dbt, an adapter and the known packages defines, less an adapter's prefix.
        self.own_macros = set()
        for macro in self.macros:
            if macro["package_name"] not in (*_KNOWN_PACKAGES, f"dbt_{self.adapter}"):
                self.own_macros.add(macro["name"].rpartition("__")[2])

    def enabled(self, *resource_types: str) -> Iterator[Node]:
        return (
            node for node in self.nodes.values() if node.get("resource_type") in resource_types and is_enabled(node)
        )

    def parents(self, node: Node) -> list[Node]:
        names = dict.fromkeys([*((node.get("depends_on") or {}).get("nodes") or ()), node.get("attached_node") or ""])
        return [self.nodes[name] for name in names if name in self.nodes]

    def model_of(self, test: Node) -> Node | None:
        """Return the node that a generic test is given as its model, if the manifest leaves no doubt."""
        if attached := self.nodes.get(test.get("attached_node") or ""):
            return attached
        call, parents = _CALL.search(str(arguments_of(test).get("model"))), self.parents(test)
        return (call and self._called(test, call)) or (parents[0] if len(parents) == 1 else None)

    def model_named(self, name: str | None) -> Node | None:
        return next((node for node in self.enabled("model") if node["name"] == name), None)

    def subject(self, test: Node) -> Node | None:
        """Return the node that a test is about. A singular test is about the first table that it reads."""
        return self.model_of(test) or next((node for node in self.parents(test) if node.get("relation_name")), None)

    def referenced(self, test: Node, written: Any) -> Node | None:
        """Return the parent of a test that an argument names, if that is one ``ref`` or ``source`` and no more."""
        text = str(written).strip()
        printed = _PRINTED.fullmatch(text)
        call = _CALL.fullmatch(printed[1] if printed else text)
        return self._called(test, call) if call else None

    def rendered(self, node: Node, written: str) -> str | None:
        """Return SQL with the names of its tables filled in, or ``None`` if it has other Jinja than those."""

        def relation(printed: re.Match[str]) -> str:
            named = node if printed[1] == "this" else self.referenced(node, printed[1])
            return (named or {}).get("relation_name") or printed[0]

        sql = _PRINTED.sub(relation, written)
        return None if is_rendered(sql) else sql

    def _called(self, node: Node, call: re.Match[str]) -> Node | None:
        """Only a test's parents are sure to be all the tables that it names."""
        found = self._called_among(self.parents(node), call)
        return found if found or node.get("resource_type") == "test" else self._called_among(self.nodes.values(), call)

    @staticmethod
    def _called_among(nodes: Iterable[Node], call: re.Match[str]) -> Node | None:
        names, found = re.findall(r"""['"]([^'"]+)['"]""", call["names"]), []
        for each in nodes:
            own = [each.get("source_name") or each.get("package_name"), each.get("name")]
            if own[-len(names) :] == names and ("source_name" in each) == (call["function"] == "source"):
                found.append(each)
        if len(found) > 1:
            found = [
                each for each in found if str(each.get("version")) == str(call["version"] or each.get("latest_version"))
            ]
        return found[0] if len(found) == 1 else None

    def table_of(self, node: Node) -> str:
        """Return a node's table as a suite names it, in the letter case that the database has."""
        return table_name(stored_parts(node["relation_name"], self.adapter))

    def column_in(self, sql: str) -> str | None:
        return column_in(sql, self.adapter)

    def owner(self, nodes: Iterable[Node]) -> str:
        """Return the first owner that the ``meta`` or the group of one of these nodes names."""
        for node in nodes:
            config = config_of(node)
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
    return bool(node and TABLE_NAME.fullmatch(node.get("relation_name") or ""))


def is_enabled(node: Node) -> bool:
    return config_of(node).get("enabled") is not False


def config_of(node: Node) -> dict[str, Any]:
    return node.get("config") or {}


def arguments_of(test: Node) -> dict[str, Any]:
    """Return a generic test's arguments as they were written, with its model among them."""
    return (test.get("test_metadata") or {}).get("kwargs") or {}


def kind_of(test: Node) -> tuple[str, str]:
    """Return the package and the name of a generic test."""
    metadata = test.get("test_metadata") or {}
    return metadata.get("namespace") or "dbt", str(metadata.get("name"))


def is_rendered(value: Any) -> bool:
    """Tell whether dbt runs Jinja on some part of an argument."""
    if isinstance(value, list | dict):
        return any(map(is_rendered, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_RENDERED.search(value))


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
