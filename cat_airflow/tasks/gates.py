"""``gates``: a dbt project's tests between the tasks that build its models, as ``dbt build`` has them."""

import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, NoReturn

from cat_airflow.loaders.build_order import Turn
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.suite import Suite
from cat_airflow.spec.options import InvalidOptionsError, Mistake
from cat_airflow.spec.spelling import did_you_mean
from cat_airflow.tasks.compat import TaskGroup
from cat_airflow.tasks.entries import Part
from cat_airflow.tasks.task_ids import part_ending

#: The trigger rules under which a task does not run after a failure.
_HEEDS_FAILURES = ("all_success", "none_failed", "none_failed_min_one_success")
_FOR_COSMOS = (
    " With Cosmos, choose TestBehavior.NONE, and an execution mode in which each model's own task builds it"
    " and no other task is added."
)


class _Builder(NamedTuple):
    """The first and the last tasks of what builds a node, and the group that it is a member of."""

    roots: list[Any]
    leaves: list[Any]
    group: TaskGroup

    @property
    def path(self) -> list[str]:
        """The ids of the groups around it, the outermost first, and then that of its first task."""
        return [*(group.group_id or "" for group in _lineage(self.group)), self.roots[0].task_id]


class Gates:
    """Ties the tasks of a group's tests to those that build the nodes.

    A test joins the group of the model that it follows. In its own group it would put two groups each after the other,
    which Airflow 3.3 cannot always draw, and 3.4 deprecates.
    """

    def __init__(self, group: TaskGroup, suites: Sequence[Suite], builders: Mapping[str, Any]) -> None:
        """Raises ``ValueError`` unless the suites are one manifest, and ``builders`` has tasks for nodes of that."""
        self._group = group
        if not (order := suites[0].build_order):
            self._refuse("needs dbt's manifest as the path, since only that tells which table is made from which.")
        if not (isinstance(builders, Mapping) and builders):
            self._refuse("must map the ids of dbt's nodes to their tasks, such as {'model.shop.orders': task}.")
        self._order = order
        self._builders = {node: self._builder(node, tasks) for node, tasks in builders.items()}
        try:
            self._graph = order.graph
        except CycleError as error:
            self._refuse(f"in the manifest, a model is made from itself: {' > '.join(error.args[1])}.")
        self._built = self._graph.set_of(self._builders)

    def parts(self, draft: Draft) -> Iterator[Part]:
        """Yield a table's checks by their turns. Those of the table alone keep its task, and share one scan."""
        turns = self._order.turns[draft]
        positions = defaultdict[Turn, list[int]](list)
        for at, turn in enumerate(turns):
            positions[turn._replace(after=frozenset(self._graph.last_up_to(turn.after)))].append(at)

        def rank(turn: Turn) -> tuple[bool, int, list[str]]:
            return not turn.holds_back, min(len(turns[at].after) for at in positions[turn]), sorted(turn.after)

        own, *others = sorted(positions, key=rank)
        if not others:
            yield Part(draft, "", own)
            return
        assert draft.unread
        yield Part(replace(draft, unread=draft.unread.part(positions[own])), "", own)
        for turn in others:
            titles = sorted({self._order.titles[node] for node in turn.after} - {draft.title})
            label = f"with {', '.join(titles) or 'no other table'}" if turn.holds_back else "freshness"
            part = replace(draft, unread=draft.unread.part(positions[turn])).renamed(f"{draft.title} ({label})")
            yield Part(part, part_ending(label, sorted(turn.after)), turn)

    def tie(self, tests: Sequence[tuple[Turn, Any]]) -> None:
        """Put each node after its parents, and each test's task between what it reads and what is made from that."""
        steps = [(each, child) for node, each in self._builders.items() for child in self._first_after([node])]
        for parent, child in steps:
            for root in child.roots if child != parent else ():
                root.set_upstream(parent.leaves)
        places = _places(self._builders.values(), steps)
        around_all = _common_group(self._builders.values())
        for turn, test in tests:
            earlier = [self._builders[node] for node in self._graph.last_up_to(turn.after, self._built)]
            later = self._held_back_by(turn)
            if earlier:
                last = max(earlier, key=lambda builder: [places.get(each, 0) for each in builder.path])
                self._move(test, last.group)
                test.set_upstream([leaf for builder in earlier for leaf in builder.leaves])
            else:  # Its table is loaded by whatever the models' group waits for.
                home = _common_group(later) if later else around_all
                self._move(test, home)
                test.set_upstream(_tasks_before(home))
            test.set_downstream([root for builder in later for root in builder.roots])
        self._refuse_what_cannot_hold([test for _, test in tests])

    def _held_back_by(self, turn: Turn) -> list[_Builder]:
        if turn.before:
            return [self._builders[turn.before]] if turn.before in self._builders else self._first_after([turn.before])
        return self._first_after(turn.after) if turn.holds_back else []

    def _first_after(self, nodes: Collection[str]) -> list[_Builder]:
        return [self._builders[node] for node in self._graph.first_after(nodes, self._built)]

    def _move(self, test: Any, home: TaskGroup) -> None:
        """Make a task a member of another group, under the id that it has. Airflow has no call for that."""
        if _mapped_groups(home) == _mapped_groups(self._group):  # Or else it would run another number of times.
            del test.task_group.children[test.task_id]
            home.children[test.task_id] = test
            test.task_group = home if isinstance(home, weakref.ProxyType) else weakref.proxy(home)

    def _builder(self, node: str, tasks: Any) -> _Builder:
        if node not in self._order.parents:
            advice = did_you_mean(str(node), self._order.parents) if str(node).partition(".")[2] else _FOR_COSMOS
            self._refuse(f"the manifest has no model, seed, snapshot or source {node!r}.{advice}")
        roots, leaves = list(getattr(tasks, "roots", ())), list(getattr(tasks, "leaves", ()))
        if not (roots and leaves and roots[0].get_dag() is self._group.dag):
            self._refuse(f"{node!r} needs a task of this DAG, or a group that already has its tasks.")
        return _Builder(roots, leaves, getattr(tasks, "parent_group", None) or roots[0].task_group)

    def _refuse_what_cannot_hold(self, tests: Sequence[Any]) -> None:
        tasks = self._group.dag.task_dict
        try:
            TopologicalSorter({task_id: task.upstream_task_ids for task_id, task in tasks.items()}).prepare()
        except CycleError as error:
            self._refuse(
                f"a task would wait for itself: {' >> '.join(error.args[1])}. "
                "A tested model and one that is made from it need a task each, in the manifest's order."
            )
        held, waiting = set[str](), list(tests)
        while waiting:
            later = waiting.pop().downstream_task_ids - held
            held |= later
            waiting += [tasks[task_id] for task_id in later]
        for node, builder in self._builders.items():
            for root in builder.roots:
                if root.task_id in held and root.trigger_rule not in _HEEDS_FAILURES:
                    self._refuse(
                        f"the trigger rule of {root.task_id!r} would build {node!r} after a failed test. "
                        f"Give it one of {', '.join(_HEEDS_FAILURES)}."
                    )

    def _refuse(self, text: str) -> NoReturn:
        raise InvalidOptionsError([Mistake("gates", text)], f"Task group {self._group.group_id!r}: ") from None


def _lineage(group: TaskGroup | None) -> list[TaskGroup]:
    """Return a group and those around it, the outermost first."""
    return [] if group is None else [*_lineage(group.parent_group), group]


def _places(builders: Iterable[_Builder], steps: Iterable[tuple[_Builder, _Builder]]) -> dict[str, int]:
    """Number the builders and their groups, each higher than the members of its group that it comes after."""
    before: dict[str, dict[str, None]] = {each: {} for builder in builders for each in builder.path}
    for parent, child in steps:
        for earlier, later in zip(parent.path, child.path, strict=False):
            if earlier != later:
                before[later][earlier] = None
                break
    try:
        return {each: place for place, each in enumerate(TopologicalSorter(before).static_order())}
    except CycleError:  # The models' own groups wait for each other, so no place for a test is better than another.
        return {}


def _common_group(builders: Iterable[_Builder]) -> TaskGroup:
    levels = zip(*(_lineage(builder.group) for builder in builders), strict=False)
    common: list[TaskGroup] = [level[0] for level in levels if len({group.group_id for group in level}) == 1]
    return common[-1]


def _mapped_groups(group: TaskGroup) -> list[str | None]:
    return [each.group_id for each in group.iter_mapped_task_groups()]


def _tasks_before(home: TaskGroup) -> list[Any]:
    """Return the tasks that ``>>`` has so far put before a group, or before one around it."""
    tasks: list[Any] = []
    for group in _lineage(home):
        tasks += [home.dag.get_task(task_id) for task_id in group.upstream_task_ids]
        if group.upstream_group_ids:
            groups: Mapping[Any, TaskGroup] = home.dag.task_group_dict
            tasks += [leaf for group_id in group.upstream_group_ids for leaf in groups[group_id].leaves]
    return tasks
