"""What differs in a node between two manifests of one project. In doubt, it differs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cat_airflow.loaders.formats.dbt.compiled_sql import BUILDS_ON
from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, config_of
from cat_airflow.loaders.formats.dbt.names import TABLE_NAME

#: dbt itself does not count these as a change.
_LABELS = frozenset({"tags", "group"})
#: A target may fill these in with other values, and no row is the different for it.
_OF_THE_TARGET = _LABELS | {"schema", "database", "alias", "target_schema", "target_database", "grants", "persist_docs"}
_JINJA = re.compile(r"\{#.*?#\}|\{\{(.*?)\}\}|\{%(.*?)%\}", re.DOTALL)
_CALL = re.compile(r"""\badapter\.dispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)|(?:(\w+)\.)?(\w+)\s*\(""")
_MATERIALIZATION = "materialization_"


class Edits:
    """The differences between the old and the new version of each node."""

    def __init__(self, old: Manifest, new: Manifest) -> None:
        self._macros = _ChangedMacros(old, new)
        self._nodes_by_relation = {
            node["relation_name"]: key
            for manifest in (old, new)
            for key, node in manifest.nodes.items()
            if node.get("relation_name")
        }

    def certain(self, old: Node, new: Node) -> Iterator[str]:
        """Yield what somebody has edited. A comment counts too, since only the data can show that it did no harm."""
        if new["resource_type"] == "source":
            return
        if _body(old) != _body(new):
            yield "file" if new["resource_type"] == "seed" else "code" if new.get("language") == "python" else "SQL"
        if _written_config(old) != _written_config(new):
            yield "config"
        elif _contract(old) != _contract(new):
            yield "contract"
        yield from (f"macro {name}" for name in self._macros.used_by(new))

    def possible(self, old: Node, new: Node) -> Iterator[str]:
        """Yield what differs although the node's files do not. A variable can cause that, and so can a target."""
        if new["resource_type"] == "source":
            if _source_table(old) != _source_table(new):
                yield "table"
            return
        if (new.get("checksum") or {}).get("name") == "path":
            yield "file too large to hash"
        before, after = config_of(old), config_of(new)
        if any(before[name] != after[name] for name in (before.keys() & after.keys()) - _OF_THE_TARGET):
            yield "rendered config"
        if _needs(old, "nodes") != _needs(new, "nodes"):
            yield "parents"
        elif self._compiles_differently(old, new):
            yield "compiled SQL"

    def _compiles_differently(self, old: Node, new: Node) -> bool:
        before, after, written = old.get("compiled_code"), new.get("compiled_code"), new.get("raw_code") or ""
        # Such a model compiles differently wherever its table does not exist yet.
        has_two_forms = "is_incremental" in written and not re.search(r"var\s*\(", written)
        if not before or not after or before == after or has_two_forms:
            return False
        return self._without_places(before) != self._without_places(after)

    def _without_places(self, sql: str) -> str:
        return TABLE_NAME.sub(lambda name: self._nodes_by_relation.get(name[0], name[0]), sql)


class _ChangedMacros:
    """The macros that differ, and who calls them at any depth.

    A manifest lists only the calls that dbt saw while parsing, and none of a materialization or of an override.
    So the project's own macros are also followed by their names.
    """

    def __init__(self, old: Manifest, new: Manifest) -> None:
        before, after = ({macro["unique_id"]: macro for macro in each.macros} for each in (old, new))
        adapters = {new.adapter, BUILDS_ON.get(new.adapter, new.adapter)}
        self._prefixes, self._of_dbt = {"default", *adapters}, {"dbt", *(f"dbt_{each}" for each in adapters)}
        self._project = new.project
        #: By a macro's id or its name: the ids and the names of the macros that call it.
        callers: dict[str, set[str]] = defaultdict(set)
        for key, macro in after.items():
            for needed in _needs(macro, "macros"):
                callers[needed].add(key)
            for name in _called_in(macro.get("macro_sql") or "", macro):
                callers[name].update(self._called_as(macro))
        #: By the same: the names of the changed macros that a call leads to.
        self._reached: dict[str, set[str]] = defaultdict(set)
        for key, macro in (before | after).items():
            if before.get(key, {}).get("macro_sql") != after.get(key, {}).get("macro_sql"):
                waiting = [key] if macro["package_name"] in self._of_dbt else [key, *self._called_as(macro)]
                while waiting:
                    if macro["name"] not in self._reached[caller := waiting.pop()]:
                        self._reached[caller].add(macro["name"])
                        waiting += callers[caller]

    def _called_as(self, macro: Node) -> list[str]:
        """Only the macros of the project and of dbt are found without their package's name."""
        name, package = macro["name"], macro["package_name"]
        if name.startswith(_MATERIALIZATION):
            return [name.rpartition("_")[0]]
        prefix, _, dispatched = name.partition("__")
        name = dispatched if dispatched and prefix in self._prefixes else name
        is_global = package in self._of_dbt or self._project in (None, package)
        return [f"{package}.{name}", name] if is_global else [f"{package}.{name}"]

    def used_by(self, node: Node) -> list[str]:
        config = config_of(node)
        texts = [node.get("raw_code") or "", config.get("sql_header") or ""]
        texts += [hook["sql"] for name in ("pre-hook", "post-hook") for hook in config.get(name) or ()]
        calls = {*_needs(node, "macros"), *_called_in("\n".join(texts), node)}
        calls |= {f"{_MATERIALIZATION}{config.get('materialized')}"}
        calls |= {f"get_incremental_{config.get('incremental_strategy')}_sql"}
        return sorted({name for call in calls for name in self._reached.get(call, ())})


def _called_in(template: str, owner: Node) -> Iterator[str]:
    """Yield each name that the calls in a model's or a macro's Jinja may mean."""
    code = " ".join(map("".join, _JINJA.findall(template)))
    for dispatched, package, name in _CALL.findall(code):
        if package in ("", "adapter"):
            yield from (dispatched or name, f"{owner.get('package_name')}.{dispatched or name}")
        else:
            yield f"{package}.{name}"


def _needs(node: Node, kind: str) -> set[str]:
    return set((node.get("depends_on") or {}).get(kind) or ())


def _body(node: Node) -> Any:
    return node.get("raw_code") or node.get("checksum")


def _written_config(node: Node) -> dict[str, Any]:
    return {name: value for name, value in (node.get("unrendered_config") or {}).items() if name not in _LABELS}


def _contract(node: Node) -> Any:
    """An enforced contract gives the table its types."""
    contract = node.get("contract") or {}
    return contract.get("checksum") if contract.get("enforced") else None


def _source_table(source: Node) -> list[Any]:
    """A source with no database of its own lies in the target's."""
    schema = source.get("unrendered_schema") or source.get("schema")
    return [source.get("unrendered_database"), schema, source.get("identifier"), source.get("external")]
