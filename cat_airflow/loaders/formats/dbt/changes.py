"""The models of a project that a change may have touched: those that differ, and all that are made from them."""

from collections import Counter
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path

from cat_airflow.loaders.formats.dbt.build import Build
from cat_airflow.loaders.formats.dbt.edits import Edits
from cat_airflow.loaders.formats.dbt.keys import Keys
from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, config_of, title
from cat_airflow.loaders.formats.dbt.masks import Masks
from cat_airflow.loaders.formats.dbt.names import stored_parts
from cat_airflow.loaders.formats.dbt.renamed import PersonalColumns
from cat_airflow.loaders.text.document import Problem, SuiteError
from cat_airflow.spec.model_change import Built, ModelChange


def changed_models(old_path: Path, new_path: Path) -> list[ModelChange]:
    """Return the models to compare, each after those that it is made from. Raises ``SuiteError``."""
    old, new = Manifest(old_path), Manifest(new_path)
    if old_path.samefile(new_path):
        raise SuiteError([Problem(new_path, 0, "It is given as both manifests, so no change could ever show.")])
    try:
        return list(_Changes(_Version(old), _Version(new), Build(new, new_path)))
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        text = f"It, or {old_path}, is not as dbt writes it ({type(error).__name__}: {error})."
        raise SuiteError([Problem(new_path, 0, text)]) from None


class _Version:
    """The project as one manifest has it."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.nodes = {node["unique_id"]: node for node in manifest.enabled("source", "seed", "snapshot", "model")}
        self.masks = Masks(manifest)
        self._keys = Keys(manifest)

    def parents(self, key: str) -> list[str]:
        keys = (parent["unique_id"] for parent in self.manifest.parents(self.nodes[key]))
        return [parent for parent in keys if parent in self.nodes]

    def built(self, key: str) -> Built | None:
        node = self.nodes.get(key)
        if not node or node["resource_type"] == "source" or _is_ephemeral(node):
            return None
        # Before 1.5, dbt named the relation only of what it had compiled.
        named = stored_parts(node.get("relation_name") or "", self.manifest.adapter)
        table = named or list(filter(None, [node.get("database"), node["schema"], node["alias"]]))
        return Built(tuple(table), self._keys.of(node))


class _Changes:
    """The walk through the new project, from its sources on."""

    def __init__(self, old: _Version, new: _Version, build: Build) -> None:
        self._old, self._new, self._build = old, new, build
        self._edits = Edits(old.manifest, new.manifest)
        self._personal = {
            one: PersonalColumns(one.manifest, other.manifest, (old.masks, new.masks))
            for one, other in ((old, new), (new, old))
        }
        titles = {key: title(node) for key, node in (old.nodes | new.nodes).items()}
        uses = Counter(titles.values())
        self._names = {key: name if uses[name] == 1 else key for key, name in titles.items()}

    def __iter__(self) -> Iterator[ModelChange]:
        old, new = self._old, self._new
        edits: dict[str, list[str]] = {}
        #: For each node, the changed ones among itself and all that it is made from.
        origins: dict[str, set[str]] = {}
        for key in TopologicalSorter({key: new.parents(key) for key in sorted(new.nodes)}).static_order():
            node, before, parents = new.nodes[key], old.nodes.get(key), new.parents(key)
            edits[key] = list(self._edits.certain(before, node)) if before else ["new"]
            inlined = [parent for parent in parents if edits[parent] and _is_ephemeral(new.nodes[parent])]
            edits[key] = edits[key] or [f"ephemeral {self._names[parent]}" for parent in inlined]
            reasons = edits[key] or list(self._edits.possible(old.nodes[key], node))
            upstream = set().union(*(origins[parent] for parent in parents))
            origins[key] = upstream | {key} if reasons else upstream
            if origins[key]:
                yield from self._change(key, reasons, upstream, is_edited=bool(edits[key]))
        for key in sorted(old.nodes.keys() - new.nodes.keys()):
            yield from self._change(key, ["removed"], set(), is_edited=True)

    def _change(self, key: str, reasons: list[str], upstream: set[str], *, is_edited: bool) -> Iterator[ModelChange]:
        """Yield the change of a node that has a table in one of the builds."""
        old, new = self._old.built(key), self._new.built(key)
        if new:
            absence, why = self._build.absence(self._new.nodes[key])
            new = new._replace(absence=absence, why_absent=why)
        nodes = {each: each.nodes[key] for each in (self._old, self._new) if key in each.nodes}
        if old or new:
            yield ModelChange(
                name=self._names[key],
                old=old,
                new=new,
                reasons=reasons,
                after=sorted(self._names[each] for each in upstream),
                is_edited=is_edited,
                masks=sorted({name for each, node in nodes.items() for name in self._personal[each].of(node)}),
                shows_no_data=any("Maximum errors logged" in each.masks.of_table(node) for each, node in nodes.items()),
            )


def _is_ephemeral(node: Node) -> bool:
    return config_of(node).get("materialized") == "ephemeral"
