"""Which models the command that wrote a manifest has built. The table of any other may be left from an older commit."""

import json
from pathlib import Path
from typing import Any

from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, config_of
from cat_airflow.loaders.text.document import Problem, SuiteError
from cat_airflow.spec.model_change import Absence

#: The kinds of node that each command is about.
_BUILDS = {
    "build": ("model", "seed", "snapshot"),
    "clone": ("model", "seed", "snapshot"),
    "run": ("model",),
    "seed": ("seed",),
    "snapshot": ("snapshot",),
}
_LEFT_OUT = Absence.LEFT_OUT, "The new build did not select it, or deferred it to the old one."


class Build:
    """What a manifest, and the ``run_results.json`` of the same command beside it, tell of a build."""

    def __init__(self, manifest: Manifest, path: Path) -> None:
        run = _results_of(manifest, path.with_name("run_results.json"))
        self._arguments = run.get("args") or {}
        self._statuses = {result["unique_id"]: result["status"] for result in run.get("results") or ()}
        self._kinds_written = {node.get("resource_type") for node in manifest.nodes.values() if node.get("build_path")}

    def absence(self, node: Node) -> tuple[Absence | None, str]:
        """Return whether and why a node's table is not this build's. After ``dbt parse`` or ``compile``, none is."""
        kind, command = node["resource_type"], self._arguments.get("which", "")
        if node.get("deferred"):  # Until 1.8, dbt put the old node in its place.
            return _LEFT_OUT
        if kind not in _BUILDS.get(command, ()):
            is_in_batches = config_of(node).get("incremental_strategy") == "microbatch"
            has_no_statement = kind in self._kinds_written and not (node.get("build_path") or is_in_batches)
            return _LEFT_OUT if has_no_statement else (None, "")
        if command == "clone" or node["unique_id"] not in self._statuses:
            return _LEFT_OUT
        if (status := self._statuses[node["unique_id"]]) != "success":
            return Absence.BROKEN, f"In the new build, its status was {status!r}."
        for flag in ("empty", "sample"):
            if self._arguments.get(flag) and kind != "seed":
                return Absence.BROKEN, f"The new build ran with --{flag}, so it lacks rows."
        return None, ""


def _results_of(manifest: Manifest, path: Path) -> Any:
    if not path.exists():
        return {}
    try:
        run = json.loads(path.read_bytes())
        return run if run["metadata"]["invocation_id"] == manifest.invocation_id else {}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        text = "It cannot be read as dbt's results, which tell what the manifest beside it has built."
        raise SuiteError([Problem(path, 0, text)]) from None
