"""Which changes must wait for which, by the foreign keys and the unique keys of their tables."""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import closing
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from cat_airflow.engines.side_effects import ForeignKey, FullName
from cat_airflow.reading.values import Row, text_of
from cat_airflow.run.query.repair.change import Change, exact_form, loose_form, picked
from cat_airflow.run.query.repair.table_repair import TableRepair
from cat_airflow.run.query.repair.target import RefusedError
from cat_airflow.runtime.key_filter import KEYS_AT_ONCE, key_filter
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.query_test import QueryTest

#: A change: the number of its table in the script, and its own among that table's.
Place = tuple[int, int]


class Reason(Enum):
    #: The earlier row holds a unique value that the later one takes.
    FREES_A_VALUE = auto()
    #: The earlier row refers to a value that the later one gives up.
    STOPS_REFERRING = auto()
    #: The earlier row gets a value that the later one refers to.
    IS_REFERRED_TO = auto()


class Dependency(NamedTuple):
    earlier: Place
    later: Place
    reason: Reason
    #: The unique key, or the child's columns of the foreign key.
    columns: tuple[str, ...]
    is_deferrable: bool = False


class Dependencies:
    """Finds which changes of a script must wait for which others.

    The script has the test's own table, and each other table of the reconciliation that must change along with it.
    """

    def __init__(self, first: TableRepair, compare: Callable[[QueryTest], TableRepair]) -> None:
        self.repairs = [first]
        self.all: list[Dependency] = []
        self._compare = compare
        self._keys: dict[int, dict[Hashable, tuple[int, tuple[int, ...] | None]]] = {}
        for number, repair in enumerate(self.repairs):  # The list grows meanwhile.
            if repair.changes:
                for key in repair.target.incoming:
                    self.all += self._with_children(number, key)
                for key in repair.target.outgoing:
                    if key.parent in first.test.fellows and self._lacks_a_parent(repair, key):
                        self._number_of(key.parent)
        for number, repair in enumerate(self.repairs):
            if repair.changes:
                for names in repair.target.unique_keys:
                    self.all += self._with_unique_values(number, names)
                for key in repair.target.outgoing:
                    self.all += self._with_parents(number, key)

    def _find(self, name: FullName) -> int | None:
        return next((at for at, each in enumerate(self.repairs) if each.target.name == name), None)

    def _number_of(self, name: FullName) -> int | None:
        """Return a table's number in the script, after taking it in if it is a fellow on the same connection."""
        own = self.repairs[0].test
        fellow = own.fellows.get(name)
        if self._find(name) is None and fellow and not fellow.privacy.hides_data:
            places = [(test.sets[1].conn_id, test.sets[1].hook_params) for test in (own, fellow)]
            if places[0] == places[1]:
                self.repairs.append(self._compare(fellow))
        return self._find(name)

    def _with_children(self, number: int, key: ForeignKey) -> Iterator[Dependency]:
        """The server is asked who refers to a value that goes, since only it knows what its collation calls equal."""
        parent = self.repairs[number]
        going = {}
        for at, change in enumerate(parent.changes):
            if change.old and parent.vacates(change, key):
                going[exact_form(picked(change.old, parent.key))] = at, picked(change.old, parent.key)
        values, width = [each[1] for each in going.values()], len(parent.key)
        with closing(_referrers(parent, key, values, [])) as referred_to:
            example = next((row for row in referred_to if exact_form(row) in going), None)
        if example is None:
            return
        if not parent.target.changes.frees_referenced_rows:
            raise RefusedError(
                f"{parent.target.engine.title} does not let one transaction delete a row of {parent.target.title}, or "
                f"change its keys, while or after a row of {'.'.join(key.child)} refers to it. Mend that row first."
            )
        child = self._number_of(key.child)
        if child is None or not self.repairs[child].changes:
            raise _in_use(parent, key, example)
        children = self.repairs[child]
        moving = set(children.positions(key.columns))
        for row in _referrers(parent, key, values, [children.fields[at].sql for at in children.key]):
            if not (found := going.get(exact_form(row[:width]))):
                continue
            at, changed = self._changed_keys(child).get(exact_form(row[width:]), (-1, ()))
            if changed is not None and moving.isdisjoint(changed):
                raise _in_use(parent, key, row[:width])
            yield Dependency((child, at), (number, found[0]), Reason.STOPS_REFERRING, key.columns)

    def _changed_keys(self, number: int) -> dict[Hashable, tuple[int, tuple[int, ...] | None]]:
        """Return, by a row's key, the number of its change and the columns that get another value. ``None``: all."""
        if number not in self._keys:
            repair, self._keys[number] = self.repairs[number], {}
            for at, change in enumerate(repair.changes):
                if change.old:
                    changed = change.columns if change.new else None
                    self._keys[number][exact_form(picked(change.old, repair.key))] = at, changed
        return self._keys[number]

    def _lacks_a_parent(self, repair: TableRepair, key: ForeignKey) -> bool:
        if self._find(key.parent) is not None:
            return False
        wanted = (values for _, values in _taken(repair, key.columns))
        parent = repair.target.table.other(key.parent, None)
        fields = list(map(parent.field, key.to_columns))
        while values := set(islice(wanted, KEYS_AT_ONCE)):
            condition = key_filter(parent.predicates, fields, values) or "1 = 1"
            lookup = f"select {', '.join(field.sql for field in fields)} from {parent.source} where {condition}"
            missing = set(map(exact_form, values))
            with parent.session.read([parent.query(lookup)]) as (held,):
                missing.difference_update(map(exact_form, held.decoded()))
            if missing:
                return True
        return False

    def _with_unique_values(self, number: int, names: tuple[str, ...]) -> Iterator[Dependency]:
        repair = self.repairs[number]
        if set(repair.key) <= set(repair.positions(names)):  # No other row could have held such a value.
            return
        freed = _Index(_given_up(repair, names))
        for later, values in _taken(repair, names) if freed else ():
            for earlier in freed.find(values):
                if earlier != later:
                    yield Dependency((number, earlier), (number, later), Reason.FREES_A_VALUE, names)

    def _with_parents(self, number: int, key: ForeignKey) -> Iterator[Dependency]:
        if (parent := self._find(key.parent)) is None or not self.repairs[parent].changes:
            return
        repair = self.repairs[number]
        for at, change in enumerate(repair.changes if parent == number else ()):
            own = repair.positions(key.columns)
            sets_reference = set(change.columns).intersection(own) and None not in picked(change.new or (), own)
            if sets_reference and repair.vacates(change, key):  # The cascade could reach the row's own new reference.
                yield Dependency((number, at), (number, at), Reason.IS_REFERRED_TO, key.columns)
        providers = _Index(_taken(self.repairs[parent], key.to_columns))
        for later, values in _taken(repair, key.columns) if providers else ():
            for earlier in providers.find(values):
                if (parent, earlier) != (number, later):
                    yield Dependency(
                        (parent, earlier), (number, later), Reason.IS_REFERRED_TO, key.columns, key.is_deferrable
                    )


class _Index:
    """An index of the numbers of changes, by some of their values.

    A wrong match costs a needless dependency, and a missed one an error that undoes the script.
    """

    def __init__(self, entries: Iterator[tuple[int, Row]]) -> None:
        self._entries: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for at, values in entries:
            self._entries[hash(loose_form(values))].append((at, hash(repr(exact_form(values)))))

    def __bool__(self) -> bool:
        return bool(self._entries)

    def find(self, values: Row) -> list[int]:
        """Return the numbers of the changes with exactly these values, or else with values that may collate alike."""
        alike = self._entries.get(hash(loose_form(values)), [])
        if not alike:
            return []
        exact = hash(repr(exact_form(values)))
        identical = [at for at, form in alike if form == exact]
        return identical or [at for at, _ in alike]


def _taken(repair: TableRepair, names: Sequence[str]) -> Iterator[tuple[int, Row]]:
    return _values(repair, names, lambda change: change.new)


def _given_up(repair: TableRepair, names: Sequence[str]) -> Iterator[tuple[int, Row]]:
    return _values(repair, names, lambda change: change.old)


def _values(
    repair: TableRepair, names: Sequence[str], state: Callable[[Change], Row | None]
) -> Iterator[tuple[int, Row]]:
    """Yield each change that touches these columns, with their values if all are compared and none is NULL."""
    positions = repair.positions(names)
    for at, change in enumerate(repair.changes if len(positions) == len(names) else ()):
        row = state(change)
        if row and (change.new is None or not set(positions).isdisjoint(change.columns)):
            values = picked(row, positions)
            if None not in values:
                yield at, values


def joined(repair: TableRepair, key: ForeignKey) -> str:
    """Return what follows FROM to pair a table's rows, as cat_row, with those that refer to them, as cat_child."""
    quote = repair.target.table.dialect.quote
    pairs = [
        f"cat_row.{quote(to)} = cat_child.{quote(name)}" for name, to in zip(key.columns, key.to_columns, strict=True)
    ]
    return f"{repair.target.rows_sql} cat_row JOIN {quote(*key.child)} cat_child ON {' AND '.join(pairs)}"


def _referrers(
    parent: TableRepair, key: ForeignKey, values: Sequence[Row], child_key: Sequence[str]
) -> Generator[Row, None, None]:
    """Yield a parent's key, and then a child's, for each row that refers to one of these rows. There may be more."""
    table, fields = parent.target.table, [parent.fields[at].of("cat_row") for at in parent.key]
    conditions = [key_filter(table.predicates, fields, some) for some in in_parts(values, KEYS_AT_ONCE)]
    cells = [*(field.sql for field in fields), *(f"cat_child.{name}" for name in child_key)]
    listed = ", ".join(f"{cell} as c{at}" for at, cell in enumerate(cells))
    for condition in conditions if all(conditions) else ["1 = 1"]:
        with table.session.read([table.query(f"select {listed} from {joined(parent, key)} where {condition}")]) as sets:
            yield from sets[0].decoded()


def _in_use(parent: TableRepair, key: ForeignKey, values: Row) -> RefusedError:
    shown = ", ".join(text_of(value)[:60] for value in values)
    return RefusedError(
        f"the row of {parent.target.title} with the key {shown} would go, or lose its {', '.join(key.to_columns)}, "
        f"while a row of {'.'.join(key.child)} that the script does not mend refers to it. Mend that row first, or "
        "compare both tables in one reconciliation."
    )
