"""How a test's own options and the layers of defaults around it become one set of values."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from cat_airflow.spec.all_options import FOR_BOTH_SETS, FULL_NAMES
from cat_airflow.spec.option_types import read_columns
from cat_airflow.spec.options import Mistake

#: For each set, the options that say where it comes from, of which only the last needs a query.
#: An inner layer's one replaces an outer layer's other.
SOURCES = {
    "first": ("first_file", "first_data", "first_conn_id"),
    "second": ("second_file", "second_data", "expected_rows", "second_conn_id"),
}
_MASKS = ("mask_columns", "inherited_masks")


@dataclass(frozen=True)
class Layer:
    """The options that one place gives: ``default_args``, a group's arguments, ``Defaults``, a table, a test."""

    values: Mapping[str, Any] = field(repr=False)
    #: Whether it is meant for other tests too. What a test cannot use of it is then no mistake.
    is_default: bool = False
    #: Only in a suite file is ``%NAME%`` a placeholder.
    is_in_file: bool = False

    def without(self, *names: str) -> Self:
        return replace(self, values={name: value for name, value in self.values.items() if name not in names})

    def only(self, names: Collection[str]) -> Self:
        return replace(self, values={name: value for name, value in self.values.items() if name in names})


#: The outermost layer of tables and reconciliations.
TEN_ROWS_SHOWN = Layer({"maximum_errors_logged": 10}, is_default=True)


@dataclass
class Merged:
    """One test's options under their full names."""

    values: dict[str, Any] = field(default_factory=dict)
    #: The name that each was given under.
    given_as: dict[str, str] = field(default_factory=dict)
    #: The options that come from defaults.
    inherited: set[str] = field(default_factory=set)
    mistakes: list[Mistake] = field(default_factory=list)

    def set(self, name: str, value: Any, given_as: str, *, is_default: bool) -> None:
        self.values[name], self.given_as[name] = value, given_as
        self.inherited.discard(name)
        if is_default:
            self.inherited.add(name)

    def written(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return values under the names that the user wrote. As one layer, they mean what all the layers did."""
        return {name if name in _MASKS else self.given_as[name]: value for name, value in values.items()}

    def as_given(self, mistakes: Sequence[Mistake]) -> list[Mistake]:
        """Return the mistakes under the names that the user wrote, without repeats."""
        renamed = [Mistake(self.given_as.get(option, option), text) for option, text in mistakes]
        return list(dict.fromkeys(renamed))


def merge(layers: Sequence[Layer]) -> Merged:
    """Merge layers, the outermost first. The nearest value wins, except that masks add up."""
    merged = Merged()
    for layer in layers:
        names = _full_names(layer, merged)
        for rivals in SOURCES.values():
            if not names.keys().isdisjoint(rivals):
                for name in rivals:
                    merged.values.pop(name, None)
        for name, given_as in names.items():
            value = layer.values[given_as]
            if name in _MASKS:
                name = "inherited_masks" if layer.is_default else name
                value = _union(merged.values.get(name), value)
            elif name == "mask_if_present":
                value = _union(merged.values.get(name), value)
            merged.set(name, value, given_as, is_default=layer.is_default)
    return merged


def _full_names(layer: Layer, outer: Merged) -> dict[str, str]:
    """Return the full name of each option in a layer, with the name that it has there."""
    names: dict[str, str] = {}
    for given_as, value in layer.values.items():
        name = FULL_NAMES.get(given_as, given_as)
        if value is None or given_as in FOR_BOTH_SETS:
            continue
        if name in names:
            outer.mistakes.append(Mistake(given_as, f"is the same option as {names[name]}. Give one of them."))
        names.setdefault(name, given_as)
    if layer.values.get("where") is not None:
        for side in SOURCES:
            names.setdefault(f"{side}_where", "where")
    if layer.values.get("conn_id") is not None:
        for side in _sides_for_conn_id(names, outer):
            names[f"{side}_conn_id"] = "conn_id"
    return names


def _sides_for_conn_id(names: Mapping[str, str], outer: Merged) -> list[str]:
    """``conn_id`` serves each set that its layer names no source for.

    Defaults that name the second set's source alone leave the first to each test, so ``conn_id`` is then only that.
    """
    sides = [side for side, rivals in SOURCES.items() if names.keys().isdisjoint(rivals)]
    named = set()
    for side, rivals in SOURCES.items():
        if any(name in outer.values and outer.given_as[name] != "conn_id" for name in rivals):
            named.add(side)
    if named == {"second"} and "first" in sides:
        return ["first"]
    return sides


def _union(outer: Any, inner: Any) -> Any:
    """Join two lists of columns. One that cannot be read is kept as it is, so that it is reported."""
    if outer is None:
        return inner
    for masks in (outer, inner):
        with suppress(ValueError):
            read_columns(masks)
            continue
        return masks
    return list(dict.fromkeys([*read_columns(outer), *read_columns(inner)]))
