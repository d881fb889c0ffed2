"""Airflow's ``default_args`` as layers of a test's options."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Self

from cat_airflow.loaders.layers import Layer, merge
from cat_airflow.loaders.properties import Properties
from cat_airflow.tasks.test_task import TestTask


def defaults_around(dag: Any, group: Any, *innermost: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return the options that a task inherits from its DAG, its groups and the ``innermost`` defaults, as one layer.

    Airflow has merged each level into the next by the names alone, which would let an outer ``first_conn_id`` beat an
    inner ``conn_id``, and an inner mask replace an outer one. So each level is taken for what it changes.
    """
    levels = list(innermost)
    while group is not None:
        levels.insert(0, group.default_args)
        group = group.parent_group
    layers, outer = [], dict[str, Any]()
    for level in [dag.default_args if dag else {}, *levels]:
        changed = {name: level[name] for name in names if name in level and level[name] != outer.get(name)}
        layers.append(Layer(changed, is_default=True))
        outer |= changed
    merged = merge(layers)
    return merged.written(merged.values)


class OptionArguments(TestTask):
    """A task whose arguments are options, each of them kept in the attribute of its name."""

    option_names: ClassVar[Collection[str]]
    inherited_masks: Any = None
    _passed: frozenset[str] = frozenset()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Only here are the caller's own arguments not yet mixed with ``default_args``."""
        task = super().__new__(cls)
        if not kwargs.get("_airflow_from_mapped"):
            vars(task)["_passed"] = frozenset(kwargs)
        return task

    def take(self, received: Mapping[str, Any]) -> None:
        """Keep the options that the signature of a subclass has received."""
        for name, value in received.items():
            setattr(self, name, value)

    @property
    def options(self) -> dict[str, Any]:
        """The options as they stand now. As one layer, they mean what all layers did."""
        values = {name: self.field(name) for name in (*self.option_names, "inherited_masks")}
        return {name: value for name, value in values.items() if value is not None}

    def own_layer(self, kwargs: Mapping[str, Any]) -> Layer:
        """Return the options that the task was given itself. ``kwargs`` are those that ``BaseOperator`` got."""
        default_args = kwargs.get("default_args") or {}
        own = {}
        for name, value in self.options.items():
            if name in self._passed or default_args.get(name) is not value:
                own[name] = value
        return Layer(own)

    def layers(self, kwargs: Mapping[str, Any]) -> list[Layer]:
        """Return the task's defaults, and then its own options."""
        dag, default_args = kwargs.get("dag") or self.get_dag(), kwargs.get("default_args") or {}
        names = [name for name in self.option_names if name not in self._passed or getattr(self, name) is not None]
        inherited = defaults_around(dag, self.task_group, default_args, names=names)
        return [Layer(inherited, is_default=True), self.own_layer(kwargs)]

    def keep_only(self, properties: Properties) -> None:
        """Set the attributes to what the layers came to, and clear those that lost."""
        written = properties.merged.written(properties.values)
        for name in (*self.option_names, "inherited_masks"):
            if getattr(self, name) is not written.get(name):
                setattr(self, name, written.get(name))
