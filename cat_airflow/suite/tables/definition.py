"""A table as it is written. Each of its checks is then defined like any test, with its Where in place of a query."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from cat_airflow.run.table.check import Check, Offender
from cat_airflow.run.table.checks import KINDS
from cat_airflow.spec.option_types import RowLevelSecurity
from cat_airflow.spec.options import Mistake, find_mistakes, has_jinja, hides_data
from cat_airflow.spec.spelling import did_you_mean, squash
from cat_airflow.spec.tables import ALL_ROWS, read_table_name
from cat_airflow.spec.time_zones import read_time_zone
from cat_airflow.suite import keys
from cat_airflow.suite.document import as_text
from cat_airflow.suite.masks import masks_of, with_outer_masks
from cat_airflow.suite.placeholders import from_environment, names_in
from cat_airflow.suite.tables.reading import Written, is_late, split
from cat_airflow.suite.templates import template_mistakes
from cat_airflow.suite.test_definition import DefinitionError, TestDefinition, define, read_properties

#: Unlike a test of one set, a check has rows to take a share of.
SHARES = ("allowed_differences", "warn_above")
_BUILT_IN = {"maximum_errors_logged": 10}
#: They are one test's own, and are not handed down.
_OWN = ("name", "differences_path")


class TableError(ValueError):
    def __init__(self, problems: list[tuple[Any, str]]) -> None:
        #: Each with the part of the entry that it is about, which knows its line if it came from a file.
        self.problems = problems
        super().__init__("\n".join(text for _, text in problems))


def define_table(
    entry: Mapping[Any, Any], defaults: Mapping[str, Any], project_file: Path, *, check_jinja: bool = False
) -> TestDefinition:
    """The table as one test, which holds its checks. Raises ``TableError`` with every mistake."""
    reader = _TableReader(project_file, check_jinja)
    table = reader.table(entry, defaults)
    if reader.problems or table is None:
        raise TableError(reader.problems)
    return table


def has_checks(node: Any) -> bool:
    entries = [entry for entry in (node if isinstance(node, list) else [node]) if isinstance(entry, dict)]
    return any(get_close_matches(squash(key), ["checks"], cutoff=0.8) for entry in entries for key in entry)


def other_data_sources(table: TestDefinition) -> list[str]:
    checks = [test.check.read(is_final=False) for test in table.checks if test.check]
    return [other.conn_id for check in checks for other in check.other_tables if other.conn_id]


class _Block:
    """A table's or a check's keys. Those that its kind of block does not take are left out."""

    def __init__(self, entry: Mapping[Any, Any], known: keys.Keys, problems: list[tuple[Any, str]]) -> None:
        self.entry = entry
        self.known = known
        self.problems = problems
        self.raw, self.typed, wrong = known.read(entry)
        self.is_misspelt = bool(wrong)
        problems += [(key, self._misplaced(key) or text) for key, text in wrong]
        self.values = read_properties(self.raw)

    def _misplaced(self, key: str) -> str | None:
        if self.known.name_of(key):
            return None
        if not (keys.TABLE.name_of(key) or keys.CHECK.name_of(key) or keys.TEST.name_of(key)):
            return self._unknown(key)
        if keys.TABLE.name_of(key):
            return f"{str(key)!r} belongs to the table, not to one of its checks."
        if keys.CHECK.name_of(key):
            return f"{str(key)!r} belongs to one of the table's Checks."
        return f"{str(key)!r} has no use in a table's checks."

    def _unknown(self, key: str) -> str | None:
        if self.known is not keys.CHECK:
            return None
        advice = did_you_mean(key, self.known.all_spellings())
        if self.raw.keys() & KINDS.keys():
            return f"{str(key)!r} is not a known key.{advice}"
        return f"{str(key)!r} is not a known check.{advice} The checks: {', '.join(map(self.known.label, KINDS))}."

    def complain(self, name: str, text: str) -> None:
        self.problems.append((self.typed.get(name, self.entry), f"{self.known.label(name)}: {text}"))


class _TableReader:
    def __init__(self, project_file: Path, check_jinja: bool) -> None:
        self.problems: list[tuple[Any, str]] = []
        self._project_file = project_file
        self._check_jinja = check_jinja
        self._has_wrong_setting = False

    def table(self, entry: Mapping[Any, Any], defaults: Mapping[str, Any]) -> TestDefinition | None:
        block = _Block(entry, keys.TABLE, self.problems)
        own = {name: value for name, value in block.values.items() if name not in ("table", "checks")}
        name = self._name(block)
        inherited = {key: value for key, value in defaults.items() if key in keys.TABLE.spellings and key not in _OWN}
        if "file" not in own:
            inherited.pop("file", None)
        self._check_settings(block, {**inherited, **own})
        table = self._define(block, {"name": name, **own}, {**_BUILT_IN, **inherited})
        # With something in its place, the checks' own mistakes are found too.
        whole = table or self._define(block, {"name": "?", "conn_id": "?"}, {})
        assert whole
        whole = replace(whole, spare_masks=masks_of(inherited))
        listed = block.raw.get("checks")
        if not (listed and isinstance(listed, list | tuple)):
            if "checks" in block.raw or not block.is_misspelt:
                block.complain("checks", "must be a list of checks, such as [{Not null: id}].")
            return None
        checks = [test for each in listed for test in self._checks(each, whole, block)]
        return replace(whole, table=name, checks=tuple(_told_apart(checks)))

    def _check_settings(self, block: _Block, values: Mapping[str, Any]) -> None:
        for name, read in (("time_zone", read_time_zone), ("row_level_security", RowLevelSecurity.read)):
            try:
                if name in values and not (name == "time_zone" and is_late(values[name])):
                    read(values[name])
            except ValueError as error:
                block.complain(name, str(error))
                self._has_wrong_setting = True

    def _name(self, block: _Block) -> str:
        name, file = block.values.get("table"), block.values.get("file")
        if bool(name) == bool(file) or (file and "conn_id" in block.values):
            if name or file or not block.is_misspelt:
                block.problems.append((block.entry, "needs a Table and its Data source, or else a File."))
        elif name and not is_late(name):
            try:
                read_table_name(name)
            except ValueError as error:
                block.complain("table", str(error))
        self._check_templates(block, "table", name)
        return str(name or file or "?")

    def _define(self, block: _Block, own: Mapping[str, Any], defaults: Mapping[str, Any]) -> TestDefinition | None:
        own = with_outer_masks(own, defaults)
        properties = {**defaults, **own}
        shares = {name: from_environment(properties[name]) for name in SHARES if name in properties}
        mistakes = find_mistakes(shares, whole=False)
        as_a_test = {"expectation": "set is empty", "query": own.get("where") or defaults.get("where") or ALL_ROWS}
        plain = [{key: some[key] for key in some.keys() - {*SHARES, "where"}} for some in (own, defaults)]
        for name in ("where", "conn_id", "file", "differences_path"):
            self._check_templates(block, name, block.values.get(name))
        try:
            test = define({**plain[0], **as_a_test}, plain[1], self._project_file)
        except DefinitionError as error:
            mistakes += error.mistakes
        for option, text in map(_in_a_table_s_words, mistakes):
            block.complain(option, text)
        return None if mistakes else replace(test, options={**test.options, **shares}, properties=properties)

    def _checks(self, entry: Any, table: TestDefinition, of_table: _Block) -> Iterator[TestDefinition]:
        if not isinstance(entry, Mapping):
            self.problems.append((entry or of_table.entry, "Each check is a mapping, such as {Not null: id}."))
            return
        block = _Block(entry, keys.CHECK, self.problems)
        kinds = [name for name in block.raw if name in KINDS]
        if len(kinds) != 1:
            if kinds or not block.is_misspelt:
                listed = ", ".join(map(keys.CHECK.label, kinds or KINDS))
                self.problems.append((entry, f"Each entry of Checks needs exactly one of: {listed}."))
            return
        (kind,) = kinds
        own = {name: value for name, value in block.values.items() if name not in (kind, *keys.CHECK_OPTIONS)}
        options = {name: block.values[name] for name in ("time_zone", *KINDS[kind].options) if name in block.values}
        if "time_zone" in table.properties and not self._has_wrong_setting:
            options.setdefault("time_zone", table.properties["time_zone"])
        try:
            written = split(kind, as_text(block.raw[kind]), options)
            checks = [each.read(is_final=False) for each in written]
        except ValueError as error:
            block.complain(kind, str(error))
            return
        for name in (kind, *options):
            self._check_templates(block, name, block.values.get(name))
        for name, text in _unusable(block.values, kind, checks):
            block.complain(name, text)
        for each, check in zip(written, checks, strict=True):
            if not (test := self._test(block, own, table, each, check)):
                return
            yield test

    def _test(
        self, block: _Block, own: dict[str, Any], table: TestDefinition, written: Written, check: Check
    ) -> TestDefinition | None:
        not_handed_down = _OWN if check.offender is Offender.ROW else (*_OWN, *SHARES)
        handed_down = {name: value for name, value in table.properties.items() if name not in not_handed_down}
        if not (test := self._define(block, {"name": "?", **own}, handed_down)):
            return None
        claim = check.claim if hides_data(test.options) else check.open_claim
        name = test.profile.name if "name" in own else f"{table.profile.name}: {claim}"
        return replace(
            test,
            profile=test.profile.model_copy(update={"name": name}),
            variables=tuple(sorted({*test.variables, *names_in(written.value), *names_in(written.options)})),
            inherited=table.inherited - own.keys(),
            spare_masks=table.spare_masks,
            check=written,
        )

    def _check_templates(self, block: _Block, name: str, value: Any) -> None:
        for text in template_mistakes(value) if self._check_jinja and has_jinja(value) else ():
            block.complain(name, text)


def _in_a_table_s_words(mistake: Mistake) -> Mistake:
    option = "where" if mistake.option == "query" else mistake.option
    return Mistake(option, mistake.text.replace("'set is empty'", "a table"))


def _unusable(values: Mapping[str, Any], kind: str, checks: list[Check]) -> Iterator[Mistake]:
    label = keys.CHECK.label(kind)
    for name in (*SHARES, "differences_path"):
        if name in values and KINDS[kind].offender is not Offender.ROW:
            yield Mistake(name, f"has no use for {label}, which has no offending rows.")
    if "differences_path" in values and len(checks) > 1:
        yield Mistake("differences_path", "is one test's file. Give each column a check of its own.")
    for name in values.keys() & keys.CHECK_OPTIONS.keys() - {"time_zone", *KINDS[kind].options}:
        owners = " and ".join(other.key for other in KINDS.values() if name in other.options)
        yield Mistake(name, f"belongs to {owners}, not to {label}.")
    if "where" in values and not KINDS[kind].reads_rows:
        yield Mistake("where", f"does not apply to {label}.")


def _told_apart(checks: list[TestDefinition]) -> Iterator[TestDefinition]:
    """A test that repeats an earlier one's name gets a number."""
    seen = Counter[str]()
    for test in checks:
        seen[test.title] += 1
        name = test.profile.name + (f" ({seen[test.title]})" if seen[test.title] > 1 else "")
        yield replace(test, profile=test.profile.model_copy(update={"name": name}))
