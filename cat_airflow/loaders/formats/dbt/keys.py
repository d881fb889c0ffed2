"""The columns that tell a model's rows apart, as far as the project declares them."""

from collections import defaultdict
from collections.abc import Iterator

from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, arguments_of, config_of, kind_of

_KEY_CONSTRAINTS = ("primary_key", "unique")
#: The tests of uniqueness, each with its argument that lists the columns.
_UNIQUE_TESTS = {
    "unique": "column_name",
    "expect_column_values_to_be_unique": "column_name",
    "unique_combination_of_columns": "combination_of_columns",
    "expect_compound_columns_to_be_unique": "column_list",
}


class Keys:
    """The keys of a manifest's models. A test of only some rows, or of an expression, gives none."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._tested: dict[str, list[list[str]]] = defaultdict(list)
        for test in manifest.enabled("test"):
            arguments, model = arguments_of(test), manifest.model_of(test)
            written = arguments.get(_UNIQUE_TESTS.get(kind_of(test)[1], ""))
            if model and written and not (config_of(test).get("where") or arguments.get("row_condition")):
                self._tested[model["unique_id"]].append(written if isinstance(written, list) else [written])

    def of(self, model: Node) -> list[list[str]]:
        """Return each key as the engine names its columns: a primary key first, then the shorter before the longer."""
        declared = {kind: list(_constrained(model, kind)) for kind in _KEY_CONSTRAINTS}
        others = sorted([*self._tested.get(model["unique_id"], ()), *declared["unique"]], key=len)
        keys: list[list[str]] = []
        for written in [*declared["primary_key"], *others]:
            columns = [name for each in written if (name := self._manifest.column_in(str(each)))]
            if len(columns) == len(written) and columns not in keys:
                keys.append(columns)
        return keys


def _constrained(model: Node, kind: str) -> Iterator[list[str]]:
    for constraint in model.get("constraints") or ():
        if constraint.get("type") == kind and constraint.get("columns"):
            yield constraint["columns"]
    for name, column in (model.get("columns") or {}).items():
        if any(constraint.get("type") == kind for constraint in column.get("constraints") or ()):
            yield [f'"{name}"' if column.get("quote") else name]
