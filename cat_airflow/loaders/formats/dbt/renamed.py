"""Follow the columns that a project marks as personal through its models' SQL, to the names that they get there."""

import re
from collections.abc import Sequence

from cat_airflow.compare.columns.lineage import Lineage
from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node
from cat_airflow.loaders.formats.dbt.masks import Masks
from cat_airflow.reading.statement import Statement
from cat_airflow.reading.tokens import Syntax
from cat_airflow.spec.errors import CatTestError

_NAMED_ALIKE = "postgres|redshift|snowflake|bigquery|databricks|spark|duckdb|trino|clickhouse|mysql|oracle|sqlite"
#: sqlglot's dialect for each adapter. Any other is read as standard SQL.
_DIALECTS = {name: name for name in _NAMED_ALIKE.split("|")} | dict.fromkeys(("sqlserver", "fabric", "synapse"), "tsql")
_PRINTS_NOTHING = re.compile(r"\{#.*?#\}|\{%.*?%\}|\{\{-?\s*config\s*\(.*?\}\}", re.DOTALL)
_RELATION = re.compile(r"\{\{-?\s*(ref|source|this)\b.*?\}\}", re.DOTALL)
_PRINTED = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)


class PersonalColumns:
    """The masks of the models in one manifest. The marks of the other count too, and it may lend compiled SQL."""

    def __init__(self, manifest: Manifest, other: Manifest, marks: Sequence[Masks]) -> None:
        self._manifest, self._other, self._marks = manifest, other, marks
        self._found: dict[str, set[str]] = {}

    def of(self, node: Node) -> set[str]:
        """Return the names to mask. ``*`` is among them if one of the node's own columns cannot be told apart."""
        key = node["unique_id"]
        if key not in self._found:
            self._found[key] = {name for each in self._marks for name in each.of_table(node).get("Mask if present", ())}
            read = {name for parent in self._manifest.parents(node) for name in self.of(parent)} - {"*"}
            self._found[key] |= self._followed(node, read) if read else set()
        return self._found[key]

    def _followed(self, node: Node, names: set[str]) -> set[str]:
        try:
            statement = Statement(self._sql(node), Syntax(_DIALECTS.get(self._manifest.adapter, "")))
        except CatTestError:  # It has no SQL, as a snapshot that is defined in YAML.
            return names
        return Lineage(statement).names_made_of(names)

    def _sql(self, node: Node) -> str:
        """A build compiles only what it selects. Without that, a call of a macro is taken to print all its words."""
        written, twin = node.get("raw_code") or "", self._other.nodes.get(node["unique_id"], {})
        compiled = node.get("compiled_code") or (twin.get("raw_code") == written and twin.get("compiled_code"))
        return str(compiled or _PRINTED.sub(_as_a_call, _RELATION.sub("cat_parent", _PRINTS_NOTHING.sub(" ", written))))


def _as_a_call(printed: re.Match[str]) -> str:
    words = " ".join(re.findall(r"\w+", printed[1]))
    return f"cat_macro('{words}')"
