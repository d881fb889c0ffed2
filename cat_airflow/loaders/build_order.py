"""The order in which ``dbt build`` takes a project's tables and their tests."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

from cat_airflow.loaders.draft import Draft


class Turn(NamedTuple):
    """A test's place in a build."""

    #: The ids of the nodes that must be built before it runs
    after: frozenset[str]
    #: Whether a node that is made from all of those waits for it. Freshness is no part of a build.
    holds_back: bool = True
    #: The one node that waits for it in their place, as a model does for its unit tests.
    before: str = ""


@dataclass(eq=False)
class BuildOrder:
    """What a project builds, and where its tests come in. A node is a model, a seed, a snapshot or a source."""

    #: Both by the node's id
    parents: Mapping[str, Sequence[str]]
    titles: Mapping[str, str]
    #: A table has one for each of its checks, and a test of queries has one.
    turns: dict[Draft, Sequence[Turn]] = field(default_factory=dict)

    @cached_property
    def graph(self) -> "NodeGraph":
        return NodeGraph(self.parents)


class NodeGraph:
    """Answers which nodes come just before and just after others.

    A set of nodes is an integer with a bit for each. A parent has a lower bit than its child, so the lowest node of a
    set is made from no other in it, and no other in it is made from the highest.
    """

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        """Raises ``CycleError`` if a node is made from itself."""
        self._nodes = list(TopologicalSorter(parents).static_order())
        self._bits = {node: 1 << at for at, node in enumerate(self._nodes)}
        self._ancestors = dict.fromkeys(self._nodes, 0)
        self._descendants = dict.fromkeys(self._nodes, 0)
        for node in self._nodes:
            for parent in parents[node]:
                self._ancestors[node] |= self._ancestors[parent] | self._bits[parent]
        for node in reversed(self._nodes):
            for parent in parents[node]:
                self._descendants[parent] |= self._descendants[node] | self._bits[node]

    def set_of(self, nodes: Iterable[str]) -> int:
        return sum(self._bits[node] for node in set(nodes))

    def last_up_to(self, nodes: Iterable[str], among: int = -1) -> list[str]:
        """Return the last of these nodes and their ancestors. Each other is an ancestor of one."""
        left, last = 0, []
        for node in nodes:
            left |= (self._bits[node] | self._ancestors[node]) & among
        while left:
            last.append(node := self._nodes[left.bit_length() - 1])
            left &= ~(self._bits[node] | self._ancestors[node])
        return last

    def first_after(self, nodes: Collection[str], among: int) -> list[str]:
        """Return the first of the nodes that are made from all of these. Each other such node is made from one."""
        left, first = among if nodes else 0, []
        for node in nodes:
            left &= self._descendants[node]
        while left:
            first.append(node := self._nodes[(left & -left).bit_length() - 1])
            left &= ~(self._bits[node] | self._descendants[node])
        return first
