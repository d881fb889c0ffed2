"""What a manifest's graph says about a tested table: which others it is made from, and what is made from it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, is_enabled


class Lineage:
    """The graph of a project, as far as its tested tables need it."""

    def __init__(self, manifest: Manifest, tested: Iterable[Node]) -> None:
        self._manifest = manifest
        self._tested = {node["unique_id"] for node in tested}
        self._exposures: dict[str, list[str]] = defaultdict(list)
        for exposure in filter(is_enabled, manifest.exposures):
            for node in self._ancestors(exposure, stop_at=()):
                self._exposures[node["unique_id"]].append(exposure.get("label") or exposure["name"])

    def tested_sources(self, node: Node) -> list[Node]:
        """Return the tested tables that a node is made from, directly or through untested ones alone."""
        return [each for each in self._ancestors(node, self._tested) if each["unique_id"] in self._tested]

    def exposures_after(self, node: Node) -> list[str]:
        return self._exposures.get(node["unique_id"], [])

    def _ancestors(self, node: Node, stop_at: Collection[str]) -> Iterator[Node]:
        """Yield each node that this one is made from, once. The walk goes no further than those in ``stop_at``."""
        waiting, seen = [node], {node.get("unique_id")}
        while waiting:
            for parent in self._manifest.parents(waiting.pop()):
                if parent["unique_id"] not in seen:
                    seen.add(parent["unique_id"])
                    yield parent
                    if parent["unique_id"] not in stop_at:
                        waiting.append(parent)
