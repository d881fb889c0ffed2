"""The order of a script's changes. Where they wait for each other in a circle, one takes a detour."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, count, product
from uuid import uuid4

from cat_airflow.compare.rows.spill import Workspace, sort
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.reading.values import Value
from cat_airflow.run.query.repair.change import Change, with_values
from cat_airflow.run.query.repair.dependencies import Dependency, Place, Reason
from cat_airflow.run.query.repair.table_repair import TableRepair
from cat_airflow.run.query.repair.target import RefusedError

#: Rows go before others come, so that a unique value is free even where no dependency says so.
_TURNS = {"delete": 0, "update": 1, "insert": 2}


class Order:
    """The changes of some tables, each after those that it depends on. Making one raises if there is no such order."""

    def __init__(self, repairs: Sequence[TableRepair], dependencies: Sequence[Dependency]) -> None:
        self._repairs = repairs
        #: The values that a row takes at the start, to get out of the way, and those that it has until the end.
        self._early: dict[Place, dict[int, Value]] = defaultdict(dict)
        self._until_the_end: dict[Place, dict[int, Value]] = defaultdict(dict)
        self._spares: dict[tuple[int, int], Iterator[Value]] = {}
        self._referred_to = {each.later for each in dependencies if each.reason is Reason.STOPS_REFERRING}
        self._waits: dict[Place, list[Dependency]] = defaultdict(list)
        for dependency in dependencies:
            self._waits[dependency.later].append(dependency)
        #: How long the longest chain of dependencies before a change is.
        self._depths: dict[Place, int] = {}
        for place in list(self._waits):
            self._measure(place)

    def _measure(self, start: Place) -> None:
        """Find the depth of a change and of all before it. ``path`` holds the dependencies that are being followed."""
        path: list[Dependency] = []
        steps = {start: 0}
        deepest: dict[Place, list[Dependency]] = defaultdict(list)
        while start not in self._depths:
            place = path[-1].earlier if path else start
            waits = self._waits.get(place, [])
            while waits and waits[-1].earlier in self._depths:
                deepest[place].append(waits.pop())
            if not waits:
                depths_before = [self._depths[each.earlier] for each in deepest.pop(place, ())]
                self._depths[place] = max(depths_before, default=-1) + 1
                del steps[place]
                del path[-1:]
                continue
            path.append(waits[-1])
            if waits[-1].earlier not in steps:
                steps[waits[-1].earlier] = len(path)
                continue
            loosened = self._loosen(path, steps[waits[-1].earlier])
            self._waits[path[loosened].later].pop()
            for dependency in path[loosened:-1]:
                del steps[dependency.earlier]
            del path[loosened:]
        for place, dependencies in deepest.items():  # Those that were left halfway are measured later.
            self._waits[place] += dependencies

    def _loosen(self, path: Sequence[Dependency], start: int) -> int:
        """Find a detour for one dependency of the cycle that begins there, and return its place in the path."""
        for at in reversed(range(start, len(path))):
            if path[at].is_deferrable or self._detour(path[at]):
                return at
        dependency = path[-1]
        waits_for_itself = dependency.earlier == dependency.later
        if waits_for_itself and dependency.reason is Reason.STOPS_REFERRING:  # Such a row can be deleted as it is.
            return len(path) - 1
        titles = dict.fromkeys(self._repairs[each.later[0]].target.title for each in path[start:])
        raise RefusedError(
            f"rows of {' and '.join(titles)} wait for each other's {', '.join(dependency.columns)} in a circle, "
            "and none of them can hold NULL or a spare value meanwhile."
        )

    def _detour(self, dependency: Dependency) -> bool:
        is_late = dependency.reason is Reason.IS_REFERRED_TO
        place = dependency.later if is_late else dependency.earlier
        repair = self._repairs[place[0]]
        target, detours = repair.target, self._until_the_end if is_late else self._early
        referenced = {name for key in target.incoming for name in key.to_columns}
        referring = {name for key in target.outgoing for name in key.columns}
        for at in repair.positions(dependency.columns):
            name = repair.fields[at].name
            is_needed = name in referenced and (is_late or place in self._referred_to)
            if at in repair.key or at in repair.generated or is_needed:
                continue
            if target.columns[name].nullable:
                detours[place][at] = None
                return True
            if dependency.reason is Reason.FREES_A_VALUE and name not in referring:
                spares = self._spares.setdefault((place[0], at), _spare_values(repair, at))
                if (spare := next(spares, None)) is not None:
                    detours[place][at] = spare
                    return True
        return False

    def changes(self, space: Workspace) -> Iterator[tuple[TableRepair, Change]]:
        if self._waits:
            for _, (_, number, change) in sort(space, self._steps(), lambda step: step[0]):
                yield self._repairs[number], change
            return
        for verb, repair in product(_TURNS, self._repairs):
            for change in repair.changes.by_verb.get(verb, ()):
                yield repair, change

    def _steps(self) -> Iterator[tuple[tuple[int, int, int], int, Change]]:
        """Yield each change, in up to three steps, with what to sort by and the number of its table."""
        for number, repair in enumerate(self._repairs):
            for at, change in enumerate(repair.changes):
                if early := self._early.get((number, at)):
                    assert change.old
                    aside = with_values(change.old, early.items())
                    yield (0, 0, 0), number, Change(change.old, aside, tuple(early))
                    columns = tuple(sorted({*change.columns, *early})) if change.new else ()
                    change = Change(aside, change.new, columns, tuple(set(change.respelled) - set(early)))
                if late := self._until_the_end.get((number, at)):
                    assert change.new
                    for_now = with_values(change.new, late.items())
                    yield (2, 0, 0), number, Change(for_now, change.new, tuple(late))
                    columns = tuple(sorted({*change.columns, *late}))
                    change = Change(change.old, for_now, columns, tuple(set(change.respelled) - set(late)))
                if change.old != change.new:
                    yield (1, self._depths.get((number, at), 0), _TURNS[change.verb]), number, change


def _spare_values(repair: TableRepair, at: int) -> Iterator[Value]:
    """Yield values of a unique column that no row has or will get."""
    field, target = repair.fields[at], repair.target
    if field.kind in (TypeKind.INTEGER, TypeKind.DECIMAL):
        ((highest,),) = target.table.ask(f"select max({field.sql}) from {target.sql}")
        coming = (change.new[at] for change in repair.changes if change.new)
        yield from count(int(max(each for each in chain([highest], coming) if isinstance(each, int | Decimal))) + 1)
    while field.kind is TypeKind.UUID:
        yield uuid4()
    is_listed = target.table.dialect.bare_type(field.type_name) in ("enum", "set")
    for number in count() if field.kind is TypeKind.TEXT and not is_listed else ():
        spare = f"~{number:x}" if number else "~"
        if len(spare) > (target.columns[field.name].length or len(spare)):
            return
        yield spare
