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
from cat_airflow.run.query.repair.mending import Mending
from cat_airflow.run.query.repair.target import RefusedError
from cat_airflow.run.query.repair.ties import Place, Reason, Tie

#: Rows go before others come, so that a unique value is free even where no tie says so.
_TURNS = {"delete": 0, "update": 1, "insert": 2}


class Order:
    """The changes of some tables, each after those that it is tied to. Making one raises if there is no such order."""

    def __init__(self, mendings: Sequence[Mending], ties: Sequence[Tie]) -> None:
        self._mendings = mendings
        #: The values that a row takes at the start, to get out of the way, and those that it has until the end.
        self._early: dict[Place, dict[int, Value]] = defaultdict(dict)
        self._until_the_end: dict[Place, dict[int, Value]] = defaultdict(dict)
        self._spares: dict[tuple[int, int], Iterator[Value]] = {}
        self._referred_to = {tie.later for tie in ties if tie.reason is Reason.STOPS_REFERRING}
        self._waits: dict[Place, list[Tie]] = defaultdict(list)
        for tie in ties:
            self._waits[tie.later].append(tie)
        #: How long the longest chain of ties before a change is.
        self._depths: dict[Place, int] = {}
        for place in list(self._waits):
            self._measure(place)

    def _measure(self, start: Place) -> None:
        """Find the depth of a change and of all before it, depth first. ``path`` holds the ties that are followed."""
        path: list[Tie] = []
        steps = {start: 0}
        deepest: dict[Place, list[Tie]] = defaultdict(list)
        while start not in self._depths:
            place = path[-1].earlier if path else start
            waits = self._waits.get(place, [])
            while waits and waits[-1].earlier in self._depths:
                deepest[place].append(waits.pop())
            if not waits:
                self._depths[place] = max((self._depths[tie.earlier] + 1 for tie in deepest.pop(place, ())), default=0)
                del steps[place]
                del path[-1:]
                continue
            path.append(waits[-1])
            if waits[-1].earlier not in steps:
                steps[waits[-1].earlier] = len(path)
                continue
            loosened = self._loosen(path, steps[waits[-1].earlier])
            self._waits[path[loosened].later].pop()
            for tie in path[loosened:-1]:
                del steps[tie.earlier]
            del path[loosened:]
        for place, ties in deepest.items():  # Those that were left halfway are measured later.
            self._waits[place] += ties

    def _loosen(self, path: Sequence[Tie], start: int) -> int:
        """Find a detour for one tie of the circle that begins there, and return the tie's place in the path."""
        for at in reversed(range(start, len(path))):
            if path[at].is_deferrable or self._detour(path[at]):
                return at
        tie = path[-1]
        if tie.earlier == tie.later and tie.reason is Reason.STOPS_REFERRING:  # Such a row can be deleted as it is.
            return len(path) - 1
        titles = dict.fromkeys(self._mendings[each.later[0]].target.title for each in path[start:])
        raise RefusedError(
            f"rows of {' and '.join(titles)} wait for each other's {', '.join(tie.columns)} in a circle, and none of "
            "them can hold NULL or a spare value meanwhile."
        )

    def _detour(self, tie: Tie) -> bool:
        is_late = tie.reason is Reason.IS_REFERRED_TO
        place = tie.later if is_late else tie.earlier
        mending = self._mendings[place[0]]
        target, detours = mending.target, self._until_the_end if is_late else self._early
        referenced = {name for key in target.incoming for name in key.to_columns}
        referring = {name for key in target.outgoing for name in key.columns}
        for at in mending.positions(tie.columns):
            name = mending.fields[at].name
            is_needed = name in referenced and (is_late or place in self._referred_to)
            if at in mending.key or at in mending.generated or is_needed:
                continue
            if target.columns[name].nullable:
                detours[place][at] = None
                return True
            if tie.reason is Reason.FREES_A_VALUE and name not in referring:
                spares = self._spares.setdefault((place[0], at), _spare_values(mending, at))
                if (spare := next(spares, None)) is not None:
                    detours[place][at] = spare
                    return True
        return False

    def changes(self, space: Workspace) -> Iterator[tuple[Mending, Change]]:
        if self._waits:
            for _, (_, number, change) in sort(space, self._steps(), lambda step: step[0]):
                yield self._mendings[number], change
            return
        for verb, mending in product(_TURNS, self._mendings):  # Without ties, a pass for each verb is quicker.
            if verb in mending.verbs:
                yield from ((mending, change) for change in mending.changes if change.verb == verb)

    def _steps(self) -> Iterator[tuple[tuple[int, int, int], int, Change]]:
        """Yield each change, in up to three steps, with what to sort by and the number of its table."""
        for number, mending in enumerate(self._mendings):
            for at, change in enumerate(mending.changes):
                if early := self._early.get((number, at)):
                    aside = with_values(change.old, early.items())
                    yield (0, 0, 0), number, Change(change.old, aside, tuple(early))
                    columns = tuple(sorted({*change.columns, *early})) if change.new else ()
                    change = Change(aside, change.new, columns, tuple(set(change.respelled) - set(early)))
                if late := self._until_the_end.get((number, at)):
                    for_now = with_values(change.new, late.items())
                    yield (2, 0, 0), number, Change(for_now, change.new, tuple(late))
                    columns = tuple(sorted({*change.columns, *late}))
                    change = Change(change.old, for_now, columns, tuple(set(change.respelled) - set(late)))
                if change.old != change.new:
                    yield (1, self._depths.get((number, at), 0), _TURNS[change.verb]), number, change


def _spare_values(mending: Mending, at: int) -> Iterator[Value]:
    """Yield values of a unique column that no row has or will get."""
    field, target = mending.fields[at], mending.target
    if field.kind in (TypeKind.INTEGER, TypeKind.DECIMAL):
        ((highest,),) = target.table.ask(f"select max({field.sql}) from {target.sql}")
        coming = (change.new[at] for change in mending.changes if change.new)
        yield from count(int(max(each for each in chain([highest], coming) if isinstance(each, int | Decimal))) + 1)
    while field.kind is TypeKind.UUID:
        yield uuid4()
    is_listed = target.table.dialect.bare_type(field.type_name) in ("enum", "set")
    for number in count() if field.kind is TypeKind.TEXT and not is_listed else ():
        spare = f"~{number:x}" if number else "~"
        if len(spare) > (target.columns[field.name].length or len(spare)):
            return
        yield spare
