"""Compare the tables that two builds of a project made of one model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Context, Decimal
from enum import Enum, auto

from cat_airflow.checks.table.table import Table
from cat_airflow.engines.catalog import Key, KeyKind, TableColumn
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.message.cells import fit_to_show
from cat_airflow.message.sums import MOST_SUMS_LISTED, moved_sums
from cat_airflow.message.words import some_rows
from cat_airflow.reading.source import SourceError
from cat_airflow.run import steps
from cat_airflow.run.judge import judge
from cat_airflow.run.reconciliation.schemas import Shape
from cat_airflow.run.reconciliation.table_pair import TablePair
from cat_airflow.run.units import Unit
from cat_airflow.runtime.session import Session, StoppedError, error_text
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.model_change import Absence, Built, ModelChange
from cat_airflow.spec.option_types import Severity
from cat_airflow.spec.personal_names import suggests_personal
from cat_airflow.spec.reconciliation import TableRules
from cat_airflow.spec.result import Labels, Result
from cat_airflow.spec.spelling import matches, spelled

_BUILDS = ("old", "new")
#: The last digits of an engine's sum of floats depend on the order of the rows.
FLOAT_SUMS = Context(prec=12)


class Standing(Enum):
    """What became of a model. A report lists them in this order."""

    ERROR = auto()
    DIFFERS = auto()
    REMOVED = auto()
    NEW = auto()
    NOT_COMPARED = auto()
    SAME = auto()


@dataclass
class ModelDiff:
    """A model's result, and what a reviewer is told beside it."""

    change: ModelChange
    result: Result = field(default_factory=Result)
    standing: Standing = Standing.ERROR
    #: Why it was not compared, in a few words.
    obstacle: str = ""
    #: The columns that paired the rows. ``None`` if no rows were compared.
    key: list[str] | None = None
    added_columns: list[str] = field(default_factory=list)
    removed_columns: list[str] = field(default_factory=list)
    #: The old and the new type, by the column's name.
    retyped_columns: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: The old table's sums of the columns whose sums moved, by their positions, and whether each is exact.
    old_sums: dict[int, tuple[Decimal, bool]] = field(default_factory=dict)


def compare_builds(change: ModelChange, rules: TableRules, session: Session) -> ModelDiff:
    """Return what differs in one model. Any trouble is its Error, and is not raised."""
    comparison = _Comparison(change, rules, session)
    session.work_for(change.name)
    try:
        with session.keeping_connections():
            comparison.run()
    except (Exception, StoppedError) as error:
        comparison.fail(error_text(error, private=comparison.rules.privacy.hides_data))
    return comparison.diff


class _Comparison:
    """The steps from a model's change to its result."""

    def __init__(self, change: ModelChange, rules: TableRules, session: Session) -> None:
        self.diff = ModelDiff(change)
        self._change, self._session = change, session
        shown = 0 if change.shows_no_data else rules.privacy.maximum_errors_logged
        hidden = {"mask_if_present": tuple(change.masks), "maximum_errors_logged": shown}
        tables = [
            (side.source.conn_id, built.table)
            for side, built in zip(rules.sides, (change.old, change.new), strict=True)
            if built
        ]
        sources = tuple(f"{conn_id} ({'.'.join(table[:-1])})" for conn_id, table in tables)
        own = {
            "name": fit_to_show(change.name),
            "labels": Labels(name=fit_to_show(change.name)),
            "privacy": rules.privacy.model_copy(update=hidden),
            "provenance": rules.provenance._replace(sources=sources, tables=tuple(tables)),
        }
        self.rules = rules.model_copy(update=own)

    def run(self) -> None:
        old, new = self._change.old, self._change.new
        if not new:
            return self._settle(Standing.REMOVED, "The model was removed: the new build has no table or view of it.")
        if new.absence:
            return self._not_built("not built", new.why_absent, is_broken=new.absence is Absence.BROKEN)
        databases = [self._session.query(side.source).database for side in self.rules.sides]
        if self._has_one_name and databases[0].place == databases[1].place:
            return self._not_built("same place", f"Both builds have it in one place, {'.'.join(new.table)}.")
        first = self._open(0, old) if old else None
        try:
            second = self._open(1, new)
        except SourceError as error:
            if not error.blames_query:
                raise
            return self._not_built("not built", error_text(error, private=self.rules.privacy.hides_data))
        if old and first:
            return self._compare([first, second], [old, new])
        rows = int(second.ask_for_value(f"select {second.dialect.count_all} from {second.source}"))
        self._settle(Standing.NEW, f"The model is new, and has {some_rows(rows)}.")
        self.diff.result.second_rows = rows
        return None

    def fail(self, error: str) -> None:
        self.diff.standing, self.diff.result = Standing.ERROR, judge(self.rules.settled(), Findings(error=error))

    def _settle(self, standing: Standing, fault: str) -> None:
        rules = self.rules
        if standing is Standing.NOT_COMPARED:
            rules = rules.model_copy(update={"policy": rules.policy.model_copy(update={"severity": Severity.WARN})})
        self.diff.standing, self.diff.result = standing, judge(rules.settled(faults=[fault]), Findings())
        self.diff.result.was_not_checked = standing is Standing.NOT_COMPARED

    def _not_built(self, obstacle: str, why: str, *, is_broken: bool = False) -> None:
        """A build may leave out what only lies after a change, but not the change itself."""
        self.diff.obstacle = obstacle
        if self._change.is_edited:
            self.fail(fit_to_show(f"The model has changed, and was not compared. {why}"))
        elif is_broken:
            self.fail(fit_to_show(f"The model was not compared. {why}"))
        else:
            self._settle(Standing.NOT_COMPARED, f"The model was not compared. {why}")

    @property
    def _has_one_name(self) -> bool:
        """Whether both builds call the table the same. Most engines take no notice of letter case."""
        old, new = self._change.old, self._change.new
        return bool(old and new and list(map(str.casefold, old.table)) == list(map(str.casefold, new.table)))

    def _doubt_about_a_match(self, found: Findings, table: Table) -> tuple[str, str] | None:
        """Return why it proves nothing that no difference was found, in a few words and in a sentence."""
        if not found.first_rows:
            return "no rows", "Both builds of the model are empty, so no change could show."
        if self._has_one_name and not table.database.engine.file_of(table.database.new_hook()):
            return "same name", "No row differs, but both builds give it one name, so this may be one table."
        return None

    def _open(self, side: int, built: Built) -> Table:
        source = self.rules.sides[side].source
        label = f"the {_BUILDS[side]} table {'.'.join(built.table)}, on connection {source.conn_id!r}"
        return Table(self._session, self._session.query(source).database, built.table, label, exact_names=True)

    def _compare(self, tables: Sequence[Table], builds: Sequence[Built]) -> None:
        diff = self.diff
        first, second = (_shape(table, builds) for table in tables)
        masks = (*self._change.masks, *filter(suggests_personal, first.columns | second.columns))
        privacy = self.rules.privacy.model_copy(update={"mask_if_present": masks})
        self.rules = self.rules.model_copy(update={"privacy": privacy})
        pair = TablePair(first, second, self.rules)
        test = pair.test()
        test = test.model_copy(update={"faults": (*test.faults, *self._column_changes(first, second, pair))})
        (found,) = steps.run(Unit(test), self._session)
        found.hints = []  # They are about options that a suite has.
        diff.result = judge(test, found)
        if diff.result.passed and (doubt := self._doubt_about_a_match(found, tables[0])):
            diff.obstacle, why = doubt
            return self._settle(Standing.NOT_COMPARED, why)
        standings = {"Passed": Standing.SAME, "Failed": Standing.DIFFERS, "Error": Standing.ERROR}
        diff.standing = standings[diff.result.verdict]
        if totals := diff.result.totals:
            diff.key = list(map(fit_to_show, pair.key()))
            moved = [each.position for each in moved_sums(totals)[:MOST_SUMS_LISTED]]
            diff.old_sums = _sums(tables[0], {at: list(pair.partners)[at] for at in moved})
        return None

    def _column_changes(self, first: Shape, second: Shape, pair: TablePair) -> Iterator[str]:
        """Note how the columns differ, and yield the faults that a copy of a table would be forgiven."""
        diff, partners = self.diff, pair.partners
        kept = {old: new for old, new in partners.items() if old.casefold() == new.casefold()}
        for shape, staying, listed in (
            (first, kept, diff.removed_columns),
            (second, kept.values(), diff.added_columns),
        ):
            others = [name for name in shape.columns if name not in staying]
            listed += [fit_to_show(name) for name in others if not matches(name, self.rules.ignore_columns)]
        for old, new in partners.items():
            before, after = first.columns[old], second.columns[new]
            if old not in kept:
                yield f"Column {old} is now called {new}."
            if before.type_name != after.type_name:
                diff.retyped_columns[fit_to_show(old)] = fit_to_show(before.type_name), fit_to_show(after.type_name)
            if before.kind is not after.kind:
                yield f"Column {old} was {before.type_name}, and is now {after.type_name}."


def _shape(table: Table, builds: Sequence[Built]) -> Shape:
    """Describe a table with the keys of both builds whose columns it has. One that both declare is preferred."""
    name = table.name[-1]
    columns = {each.name: TableColumn(name, each.name, each.type_name, each.kind, False) for each in table.fields}
    old, new = builds
    keys = []
    for declared in (*new.keys, *old.keys):
        found = tuple(filter(None, (spelled(column, columns) for column in declared)))
        if len(found) == len(declared):
            is_agreed = declared in old.keys and declared in new.keys
            keys.append(Key(name, KeyKind.PRIMARY if is_agreed else KeyKind.UNIQUE, found))
    schema = ".".join(table.name[:-1])
    return Shape((schema, name), table.source, table.dialect, columns, keys, is_view=False, lists_keys=False)


def _sums(table: Table, columns: dict[int, str]) -> dict[int, tuple[Decimal, bool]]:
    """Have the database sum whole columns, so that a move has a size. No verdict rests on it, so it may fail."""
    terms: list[str] = []
    is_exact, sums = [], {}
    for each in map(table.field, columns.values()):
        is_exact.append(each.kind in (TypeKind.INTEGER, TypeKind.DECIMAL))
        number = each.sql if is_exact[-1] else table.predicates.as_float.format(each.sql)
        total = (table.dialect.hash_sum if each.kind is TypeKind.INTEGER else "sum({})").format(number)
        terms.append(f"{total} as cat_{len(terms)}")
    with suppress(SourceError):
        row = table.ask(f"select {', '.join(terms)} from {table.source}")[0] if terms else ()
        for at, value, exact in zip(columns, row, is_exact, strict=True):
            if type(value) in (int, Decimal) and Decimal(value).is_finite():
                sums[at] = Decimal(value) if exact else FLOAT_SUMS.normalize(value), exact
    return sums
