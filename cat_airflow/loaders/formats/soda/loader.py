"""The loader of SodaCL files."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from cat_airflow.loaders.formats.other_tools import DEFAULTS, UntranslatableError, not_run, require_valid
from cat_airflow.loaders.formats.soda import validity
from cat_airflow.loaders.formats.soda.checks import SAMPLE_KEYS, Dataset, Parts, SodaCheck
from cat_airflow.loaders.formats.soda.sampler import Sampler
from cat_airflow.loaders.formats.soda.syntax import NAME, Variables, as_templates, dataset_name
from cat_airflow.loaders.formats.translation import Entry, TranslatingLoader, filled
from cat_airflow.loaders.properties import read_query
from cat_airflow.loaders.text.document import Problem, SuiteError, as_text, read_document
from cat_airflow.spec.spelling import matches

_CHECKS = re.compile(rf"checks for +({NAME})(?: +\[([^\]]+)])?")
_FILTER = re.compile(rf"filter +({NAME}) +\[([^\]]+)]")
_CONFIGURATIONS = re.compile(rf"configurations for +({NAME})")
_FOR_EACH = re.compile(r"for each (?:dataset|table) +(\w+)")
#: These sections only send what they find to Soda Cloud.
_FOR_THE_CLOUD = re.compile(r"profile columns|(discover|sample) (datasets|tables)")
#: The name of the entry for what is about no dataset and cannot run.
_NO_TABLE = "Checks of no dataset"


class SodaLoader(TranslatingLoader):
    """Reads a file of Soda's checks. docs/other-tools.md says what becomes of each."""

    patterns = ("*.soda.yml", "*.soda.yaml")
    # A suite of ours may have any name, and data under any other key.
    content = re.compile(
        r"""(?ms)\A(?!.*^(?i:tests|tables|reconcile) *:).*?"""
        r"""^["']?((checks for|for each (dataset|table)|configurations for|reconciliation(?! *:)) """
        r"""|checks *:.*(query|sql_file) *:)"""
    )
    suffixes = (".yml", ".yaml")
    how_to_add_tests = "List them under 'checks for' and a dataset's name."

    def read(self) -> None:
        document = read_document(self.file, self.problems)
        if not isinstance(document, dict):
            raise SuiteError(
                [Problem(self.file, document.line, "SodaCL is a mapping, with keys such as 'checks for'.")]
            )
        self.begin({"Data source": "soda", **DEFAULTS})
        #: The entries of the tables, by what they select.
        self._tables: dict[str, Entry] = {}
        self._names = Counter[str]()
        self._filters: dict[tuple[str, str], Any] = {}
        #: By dataset, and then by column. The settings of the whole dataset are under no name.
        self._configured: dict[str, dict[str, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
        self._used: set[str] = set()
        self._sampler = Sampler(self.file)

        given = as_text(document.pop("variables", None)) or {}
        if not (isinstance(given, dict) and all(isinstance(value, str) for value in given.values())):
            raise SuiteError([Problem(self.file, 0, "variables must be a mapping of names to texts.")])
        self._variables = Variables(given)
        for header, content in sorted(document.items(), key=lambda section: not _is_a_definition(section[0])):
            try:
                self._read_section(self._variables.known(str(header)).strip(), as_text(content), header)
            except UntranslatableError as error:
                self._add_unrun(header, str(error))
        for name in sorted(self._configured.keys() - self._used):
            self._add_unrun(f"configurations for {name}", "They hold only in their own file, which has no such checks.")
        for file, name in self._configured_elsewhere():
            if name in self._used and name not in self._configured:
                self._add_unrun(f"configurations for {name}", f"Those in {file.name} hold only there. Copy them here.")
        for entry in self._tables.values():
            if checks := entry.pop("Checks"):
                may_read_any = any("No rows" in check.get("Count", {}).get("Breaking", check) for check in checks)
                entry |= self._sampler.of("*" if may_read_any else entry["Table"]) | {"Checks": checks}
                self.add_table(entry, at_once=self.settings.checks_jinja)

    def _configured_elsewhere(self) -> Iterator[tuple[Path, str]]:
        """Yield the datasets that the folder's files have configurations for. Soda would apply those to all files."""
        for file in self.companions:
            if file.suffix.lower() in self.suffixes:
                with suppress(OSError):
                    text = file.read_text(encoding="utf-8-sig", errors="replace")
                    yield from ((file, name) for name in re.findall(rf"(?m)^{_CONFIGURATIONS.pattern} *:", text))

    def _read_section(self, header: str, content: Any, node: Any) -> None:
        if found := _CHECKS.fullmatch(header):
            self._read_checks(found[1], found[2], _listed(content), self._variables)
        elif found := _FILTER.fullmatch(header):
            self._filters[found[1], found[2]] = self._variables.known(content)
        elif found := _CONFIGURATIONS.fullmatch(header):
            self._read_configurations(found[1], self._variables.known(content))
        elif found := _FOR_EACH.fullmatch(header):
            self._read_for_each(found[1], content)
        elif header == "checks":
            for check in self._translated(_listed(content), "", SodaCheck.of_no_dataset, self._variables, {}):
                if "Expectation" in check:
                    self.add_test(check | self._sampler.of())
                else:
                    self._checks_of(_NO_TABLE, "none").append(check)
        elif _FOR_THE_CLOUD.match(header):
            self.warn(node, f"{header} is passed over, since it checks nothing.")
        elif header == "automated monitoring":
            self._add_unrun(header, "Only Soda Cloud runs it. Watch is our check for that.", could_fail=False)
        else:
            raise UntranslatableError("No such section of SodaCL is known.")

    def _read_configurations(self, name: str, content: Any) -> None:
        if not isinstance(content, dict):
            raise UntranslatableError("It must be a mapping, with keys such as valid values for status.")
        for key, value in content.items():
            setting, _, column = map(str.strip, key.partition(" for "))
            if setting not in (validity.KEYS if column else SAMPLE_KEYS):
                self._add_unrun(f"configurations for {name}", f"It is not known what {key!r} would mean here.")
            else:
                self._configured[name][column][setting] = value

    def _filter_of(self, dataset: str, name: str) -> str:
        content = self._filters.get((dataset, name))
        if not (isinstance(content, dict) and list(content) == ["where"] and isinstance(content["where"], str)):
            raise UntranslatableError(f"The file has no filter {dataset} [{name}] with just a where.")
        return content["where"].strip()

    def _read_checks(self, name: str, filter_name: str | None, items: list[Any], variables: Variables) -> None:
        self._used.add(name)
        configured, label = self._configured.get(name, {}), f"{name} [{filter_name}]" if filter_name else name

        def translate(check: SodaCheck) -> Parts:
            return check.of_dataset(Dataset(self._filter_of(name, filter_name) if filter_name else "", configured))

        checks = self._checks_of(name, as_templates(dataset_name(name)))
        checks += self._translated(items, f"{label}: ", translate, variables, configured.get("", {}))

    def _read_for_each(self, alias: str, content: Any) -> None:
        if not isinstance(content, dict) or content.keys() - {"datasets", "tables", "checks"}:
            raise UntranslatableError("It must be a mapping of datasets and checks.")
        included: list[str] = []
        excluded: list[str] = []
        for item in self._variables.known(_listed(content.get("datasets") or content.get("tables"))):
            # What stands before a dot is the data source.
            if not (found := re.fullmatch(r"(include +|exclude +)?(?:[\w-]+\.)?([\w%*$-]+)", str(item))):
                raise UntranslatableError(f"{item!r} is not the name of a dataset, or a pattern with %.")
            pattern = found[2].replace("%", "*")
            pattern = pattern.replace("_", "?") if "*" in pattern else pattern
            (excluded if str(found[1]).startswith("exclude") else included).append(pattern)
        items = _listed(content.get("checks"))
        for name in included or ["*"]:
            if "*" in name:
                self._read_pattern(name, excluded, items, self._variables.with_value(alias, "{table}"))
            elif not matches(name, excluded):
                self._read_checks(name, None, items, self._variables.with_value(alias, name))

    def _read_pattern(self, pattern: str, excluded: list[str], items: list[Any], variables: Variables) -> None:
        def translate(check: SodaCheck) -> Parts:
            if any(matches(name, [pattern]) and not matches(name, excluded) for name in self._configured):
                raise UntranslatableError("A dataset that its pattern selects has configurations. List that by name.")
            others = {key: value for key, value in check.settings.items() if not key.endswith(("query", "name"))}
            if "{table}" in f"{check.line} {others}":
                raise UntranslatableError("With a pattern, only a query and a name may have the dataset's variable.")
            return check.of_dataset(Dataset())

        entry: Entry = filled({"Table": pattern, "Name": pattern, "Except": excluded}) | {"Checks": []}
        entry = self._tables.setdefault(f"{pattern} {excluded}", entry)
        entry["Checks"] += self._translated(items, "", translate, variables, {})

    def _translated(
        self,
        items: list[Any],
        prefix: str,
        translate: Callable[[SodaCheck], Parts],
        variables: Variables,
        of_the_dataset: Mapping[str, Any],
    ) -> Iterator[Entry]:
        """Yield our checks for those of one section, each under its name."""
        for item in items:
            line, settings = next(iter(item.items())) if item and isinstance(item, dict) else (str(item), {})
            if line == "attributes" and len(item) == 1:
                continue
            is_sound = isinstance(settings, dict) and (isinstance(item, str) or len(item or ()) == 1)
            settings = settings if isinstance(settings, dict) else {}
            name = prefix + " ".join(variables.known(str(settings.get("name") or "")).split() or [line])
            read_sql = partial(self._read_sql, variables)
            check = SodaCheck(variables.known(line).strip(), variables.known(settings), self._filter_of, read_sql)
            try:
                if not is_sound:
                    raise UntranslatableError("Its settings must be a mapping that is indented further than the check.")
                parts = {part: as_templates(each) for part, each in translate(check).items()}
                for each in parts.values():
                    if "Expectation" not in each:
                        require_valid(each)
                    each |= {} if self._sampler.shows_nothing else _samples(each, of_the_dataset, settings)
            except UntranslatableError as error:
                parts = {"": not_run(str(error), could_fail=check.could_fail)}
            name = self._numbered(name.replace("{table}", "the dataset"))
            for part, each in parts.items():
                yield {"Name": f"{name} ({part})" if part and len(parts) > 1 else name, **each}

    def _numbered(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name} ({self._names[name]})"

    def _read_sql(self, variables: Variables, path: str) -> str:
        try:
            if not path.lower().endswith(".sql"):
                raise ValueError(f"The name {path} does not end in .sql.")
            return str(variables.known(read_query(path, self.file)))
        except ValueError as error:
            raise UntranslatableError(str(error)) from None

    def _checks_of(self, name: str, table: str) -> list[Entry]:
        checks: list[Entry] = self._tables.setdefault(name, {"Name": name, "Table": table, "Checks": []})["Checks"]
        return checks

    def _add_unrun(self, header: str, reason: str, *, could_fail: bool = True) -> None:
        check = {"Name": self._numbered(str(header)), **not_run(reason, could_fail=could_fail)}
        self._checks_of(_NO_TABLE, "none").append(check)


def _is_a_definition(header: str) -> bool:
    return header.startswith(("filter ", "configurations for "))


def _listed(content: Any) -> list[Any]:
    if not (content and isinstance(content, list)):
        raise UntranslatableError("A list is missing, each of whose entries starts with a dash.")
    return content


def _samples(check: Entry, *settings: Mapping[str, Any]) -> Entry:
    """Show no more rows than Soda would, and none if it would show only some of their columns."""
    if not check.keys() & {"Not null", "Meets", "Unique", "References", "No rows", "Count", "Expectation"}:
        return {}
    most = usual = DEFAULTS["Maximum errors logged"]
    for each in settings:
        limit = str(each.get("samples limit", usual))
        is_withheld = "samples columns" in each or str(each.get("collect failed rows", "true")).lower() != "true"
        most = 0 if is_withheld or not limit.isdecimal() else min(most, int(limit))
    return {"Maximum errors logged": most} if most < usual else {}
