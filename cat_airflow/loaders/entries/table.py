"""Read a table as it is written, with its checks, and find every mistake in it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cat_airflow.checks import KINDS
from cat_airflow.checks.base.check import HANDED_DOWN, Check, Offender
from cat_airflow.loaders import keys
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries import contradictions
from cat_airflow.loaders.entries.checks import masks_of, named, told_apart, with_masks, written
from cat_airflow.loaders.layers import TEN_ROWS_SHOWN, Layer
from cat_airflow.loaders.properties import Properties
from cat_airflow.loaders.text.document import Fields, as_properties, as_text
from cat_airflow.loaders.text.placeholders import names_in
from cat_airflow.loaders.written_check import split
from cat_airflow.spec.all_options import WITH_JINJA, AllOptions, inherited_by
from cat_airflow.spec.options import Block, Mistake
from cat_airflow.spec.spelling import did_you_mean

#: Only a check with offending rows can use these.
_SHARES = ("allowed_differences", "warn_above")
_INHERITED = inherited_by(Block.TABLE)


class TableError(ValueError):
    """Every mistake in a table's entry."""

    def __init__(self, problems: Iterable[tuple[Any, str]]) -> None:
        #: Each with the part of the entry that it is about, which knows its line if it came from a file.
        self.problems = list(problems)
        super().__init__("\n".join(text for _, text in self.problems))


def read_table(
    entry: Mapping[Any, Any],
    defaults: Sequence[Layer] = (),
    suite_file: Path | None = None,
    jinja_mistakes: Callable[[Any], Iterable[str]] | None = None,
    data: Any = None,
) -> Draft:
    """Return the draft of a table, or raise ``TableError`` with every mistake. ``data`` is its frame, if any."""
    reader = _TableReader(entry, defaults, suite_file, jinja_mistakes, data)
    table = reader.table()
    if reader.problems:
        raise TableError(reader.problems)
    return table


class _Entry:
    """A table's or a check's keys. Those that its kind of block does not take are left out."""

    def __init__(self, entry: Mapping[Any, Any], known: keys.Keys, problems: list[tuple[Any, str]]) -> None:
        self.entry = entry
        self.known = known
        self.problems = problems
        self.raw, self.typed, wrong = known.read(entry)
        self.is_misspelt = bool(wrong)
        problems += [(key, self._misplaced(key) or text) for key, text in wrong]
        self.values = as_properties(self.raw)

    def layer(self, *left_out: str) -> Layer:
        return Layer(self.values, is_in_file=isinstance(self.entry, Fields)).without(*left_out)

    def _misplaced(self, key: str) -> str | None:
        if self.known.name_of(key):
            return None
        if keys.TABLE.name_of(key):
            return f"{str(key)!r} belongs to the table, not to one of its checks."
        if keys.CHECK.name_of(key):
            return f"{str(key)!r} belongs to one of the table's Checks."
        if keys.TEST.name_of(key):
            return f"{str(key)!r} has no use in a table's checks."
        advice = did_you_mean(key, self.known.all_spellings())
        if self.known is keys.CHECK and not self.raw.keys() & KINDS.keys():
            return f"{str(key)!r} is not a known check.{advice} The checks: {', '.join(map(self.known.label, KINDS))}."
        return f"{str(key)!r} is not a known key.{advice}"

    def complain(self, name: str, text: str) -> None:
        self.problems.append((self.typed.get(name, self.entry), f"{self.known.label(name)}: {text}"))


class _TableReader:
    """Reads one table. A mistake in the table's own properties is told once, and not again for each check."""

    def __init__(
        self,
        entry: Mapping[Any, Any],
        defaults: Sequence[Layer],
        suite_file: Path | None,
        jinja_mistakes: Callable[[Any], Iterable[str]] | None,
        data: Any,
    ) -> None:
        self.problems: list[tuple[Any, str]] = []
        self._jinja_mistakes = jinja_mistakes
        self._block = block = _Entry(entry, keys.TABLE, self.problems)
        if data is not None:
            block.values["data"] = data
        own = block.layer("checks")
        name = str(block.values.get("table") or block.values.get("file") or "data" * (data is not None))
        own = replace(own, values={"name": name, **own.values} if name else own.values)
        self._properties = Properties(
            [TEN_ROWS_SHOWN, *(layer.only(_INHERITED) for layer in defaults), own], suite_file
        )
        self._told: set[Mistake] = set()

    def table(self) -> Draft:
        block, values = self._block, self._block.values
        places = values.keys() & {"table", "file", "data"}
        has_one_place = places == {"table"} or (len(places) == 1 and "conn_id" not in values)
        if has_one_place:
            self._check_options(block, self._properties)
        else:
            self._told = set(self._mistakes(self._properties))
            if places or not block.is_misspelt:
                self.problems.append((block.entry, "needs a Table and its Data source, or else a File."))
        listed = block.raw.get("checks")
        if not (listed and isinstance(listed, list | tuple)):
            listed = []
            if "checks" in block.raw or not block.is_misspelt:
                block.complain("checks", "must be a list of checks, such as [{Not null: id}].")
        checks = [draft for entry in listed for draft in self._checks(entry)]
        table = Draft(Block.TABLE, self._properties, self._properties.profile, checks=told_apart(checks))
        table = with_masks(table, masks_of(table))
        for name, text in _unfit_for(table):
            block.complain(name, text)
        return table

    @staticmethod
    def _mistakes(properties: Properties) -> list[Mistake]:
        mistakes = [*properties.mistakes, *contradictions.mistakes_in(Block.CHECK, properties.values, properties.later)]
        return properties.merged.as_given(mistakes)

    def _check_options(self, block: _Entry, properties: Properties) -> None:
        for mistake in self._mistakes(properties):
            if mistake not in self._told:
                block.complain(*mistake)
                if block is self._block:
                    self._told.add(mistake)
        self._check_templates(block, WITH_JINJA)

    def _check_templates(self, block: _Entry, names: Iterable[str]) -> None:
        for name in block.values.keys() & names:
            for text in self._jinja_mistakes(block.values[name]) if self._jinja_mistakes else ():
                block.complain(name, text)

    def _checks(self, entry: Any) -> Iterator[Draft]:
        if not isinstance(entry, Mapping):
            self.problems.append((entry or self._block.entry, "Each check is a mapping, such as {Not null: id}."))
            return
        block = _Entry(entry, keys.CHECK, self.problems)
        kinds = [name for name in block.raw if name in KINDS]
        if len(kinds) != 1:
            if kinds or not block.is_misspelt:
                listed = ", ".join(map(keys.CHECK.label, kinds or KINDS))
                self.problems.append((entry, f"Each entry of Checks needs exactly one of: {listed}."))
            return
        (kind,) = kinds
        options = {name: block.values[name] for name in KINDS[kind].options if name in block.values}
        properties = self._properties_of(block, kind)
        self._check_options(block, properties)
        self._check_templates(block, (kind, *options))
        handed = {name: value for name, value in properties.values.items() if name in HANDED_DOWN}
        if AllOptions.mistakes_in(handed, properties.later):
            handed = {}
        profile = properties.profile
        try:
            parts = split(kind, as_text(block.raw[kind]), handed | options, self._properties.profile.name)
            tests = [named(Draft(Block.CHECK, properties, profile, check=part)) for part in parts]
        except ValueError as error:
            block.complain(kind, str(error))
            return
        for name, text in _unusable(block.values, kind, len(tests)):
            block.complain(name, text)
        yield from tests

    def _properties_of(self, block: _Entry, kind: str) -> Properties:
        """Return a check's own properties, with those that its table hands down."""
        kept_back = ["name"] if KINDS[kind].offender is Offender.ROW else ["name", *_SHARES]
        outer = [layer.without(*kept_back) for layer in self._properties.layers]
        if KINDS[kind].severity != Check.severity:
            outer.insert(0, Layer({"severity": KINDS[kind].severity}, is_default=True))
        own = block.layer(kind, *keys.CHECK_OPTIONS.keys() - {*HANDED_DOWN})
        filled_later = [value for name, value in block.values.items() if name not in own.values]
        variables = sorted(names_in(filled_later)) if own.is_in_file else []
        return Properties([*outer, own], self._properties.suite_file, variables=variables)


def _unusable(values: Mapping[str, Any], kind: str, tests: int) -> Iterator[Mistake]:
    label = keys.CHECK.label(kind)
    for name in (*_SHARES, "differences_path", "known_rows"):
        if name in values and KINDS[kind].offender is not Offender.ROW:
            yield Mistake(name, f"has no use for {label}, which has no offending rows.")
    if "differences_path" in values and tests > 1:
        yield Mistake("differences_path", "is one test's file. Give each column a check of its own.")
    if "known_rows" in values and tests > 1:
        yield Mistake("known_rows", "lists the rows of one test. Give each column a check of its own.")
    for name in values.keys() & keys.CHECK_OPTIONS.keys() - {*HANDED_DOWN, *KINDS[kind].options}:
        owners = " and ".join(other.key for other in KINDS.values() if name in other.options)
        yield Mistake(name, f"belongs to {owners}, not to {label}.")
    if "allowed_lag" in values and not KINDS[kind].allows_lag:
        yield Mistake("allowed_lag", f"has no use for {label}, which reads no copy.")
    if "where" in values and not KINDS[kind].reads_rows:
        yield Mistake("where", f"does not apply to {label}.")


def _unfit_for(table: Draft) -> Iterator[Mistake]:
    values = table.properties.values
    if "except_" in values and not table.is_listed:
        yield Mistake("except_", "needs a pattern in Table, such as sales.*.")
    if "rejects_path" in values and table.is_listed:
        yield Mistake("rejects_path", "is one table's file, and Table is a pattern.")
    if "rejects_path" in values and any(check.hides_data for check in table.checks):
        yield Mistake(
            "rejects_path", "holds whole rows, so it is refused with Mask columns or Maximum errors logged: 0."
        )
    offenders = {KINDS[written(check).kind].offender for check in table.checks}
    if "rejects_path" in values and Offender.ROW not in offenders:
        yield Mistake("rejects_path", "has no use, since none of the checks has offending rows.")
    for check in table.checks:
        if "differences_path" in check.properties.values and (table.is_listed or written(check).column_pattern):
            yield Mistake("checks", "Differences path is one test's file, and a pattern makes many tests.")
        if "known_rows" in check.properties.values and (table.is_listed or written(check).column_pattern):
            yield Mistake("checks", "Known rows lists the rows of one test, and a pattern makes many tests.")
