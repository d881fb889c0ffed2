"""The loader of dbt's ``manifest.json``."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from cat_airflow.loaders.build_order import BuildOrder, Turn
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.formats.dbt import elementary
from cat_airflow.loaders.formats.dbt.compiled_sql import Distrust
from cat_airflow.loaders.formats.dbt.freshness import Freshness
from cat_airflow.loaders.formats.dbt.generic_tests import Tested, translated
from cat_airflow.loaders.formats.dbt.lineage import Lineage
from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, config_of, is_a_table, is_enabled, title
from cat_airflow.loaders.formats.dbt.masks import Masks
from cat_airflow.loaders.formats.dbt.thresholds import Thresholds
from cat_airflow.loaders.formats.dbt.unit_tests import CannotRunError, UnitTests
from cat_airflow.loaders.formats.translation import Entry, TranslatingLoader, as_data, filled, stand_in
from cat_airflow.message.words import plural

_LEAVE_OUT = "To leave it to dbt, give it a tag there, and name that in exclude_tags (--exclude-tags)."
_NOT_STORED = "Its store_failures is not followed, so no table of failures is written."
#: The name of the entry for tests that read no table of the project and have no SQL.
_NO_TABLE = "Tests of no table"
_not_run = partial(stand_in, how_to_leave_out=_LEAVE_OUT)


class ManifestLoader(TranslatingLoader):
    """Reads the tests and the freshness of a dbt project. docs/dbt.md says what becomes of each."""

    patterns = ("*manifest*.json",)
    is_searched_for = False
    how_to_add_tests = "Give the project's models or sources data tests, and run dbt compile again."

    def read(self) -> None:
        self._manifest = manifest = Manifest(self.file)
        self._tables: dict[str, Entry] = {}
        #: The node of each of those entries, by the same key
        self._nodes: dict[str, Node] = {}
        #: The turn of each of their checks
        self._turns: dict[str, list[Turn]] = defaultdict(list)
        self.begin({"Data source": "dbt", "Maximum errors logged": 10, "Minimum rows": 0})
        with self._reading({"unique_id": "A column or a macro", "original_file_path": self.file.name}):
            self._distrust, self._masks = Distrust(manifest), Masks(manifest)
            self._unit_tests = UnitTests(manifest, self._distrust)
            self.suite.build_order = _build_order(manifest)
        if self.problems:
            return
        tests = list(manifest.enabled("test"))
        for test in tests:
            with self._reading(test):
                self._read_test(test)
        for node in manifest.enabled("source", "model", "seed", "snapshot"):
            with self._reading(node):
                self._read_freshness(node)
        unit_tests: list[tuple[Entry, Turn]] = []
        for key, unit_test in manifest.unit_tests.items():
            with self._reading(unit_test):
                unit_tests += self._read_unit_test(key, unit_test)
        if storing := sum(map(_stores_failures, tests)):
            self.warn(None, f"store_failures is set for {plural(storing, 'test')}. No table of failures is written.")
        with self._reading({"unique_id": "A dependency or an exposure", "original_file_path": self.file.name}):
            self._add_lineage()
        for key, table in self._tables.items():
            self._place(self.add_table(table, at_once=self.settings.checks_jinja), self._turns[key])
        for entry, turn in unit_tests:  # Last, so that one with a model's name does not get that model's task id.
            self._place(self.add_test(entry), [turn])

    @contextmanager
    def _reading(self, node: Node) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            where = f"{node.get('unique_id')}, in {node.get('original_file_path')}"
            self.complain(None, f"{where}: it is not as dbt writes it ({type(error).__name__}: {error}).")

    def _read_test(self, test: Node) -> None:
        subject = self._manifest.subject(test)
        labels, check = self._labels(test["name"], test, subject), as_data(self._check(test))
        masks, turn = self._masks.of_test(test), _turn_after(*self._manifest.parents(test))
        if "No rows" in check and not is_a_table(subject):
            query = {"Expectation": "set is empty", "Query": check.pop("No rows"), "Log number of errors": True}
            self._place(self.add_test(labels | query | check | masks), [turn])
            return
        if _stores_failures(test):
            check["Remark"] = f"{check.get('Remark', '')} {_NOT_STORED}".strip()
        # A comparison reads two tables whole, so it gets a task of its own.
        key = self._table(subject, test if "Same rows" in check else None)
        own_masks = {name: value for name, value in masks.items() if value != self._tables[key].get(name)}
        self._add_check(key, labels | check | own_masks, turn)

    def _add_check(self, key: str, check: Entry, turn: Turn) -> None:
        self._tables[key]["Checks"].append(check)
        self._turns[key].append(turn)

    def _place(self, draft: Draft | None, turns: Sequence[Turn]) -> None:
        if draft and self.suite.build_order:
            self.suite.build_order.turns[draft] = turns

    def _check(self, test: Node) -> Entry:
        """Return our own check if there is one, or else the compiled SQL if that can be trusted."""
        model, thresholds = self._manifest.model_of(test), Thresholds.of(test)
        if config_of(test).get("sql_header"):
            return _not_run("It has a sql_header, which only dbt runs.", could_fail=bool(thresholds.error_if))
        if model and is_a_table(model):
            tested = Tested(self._manifest, test, model, thresholds)
            if check := translated(tested) or elementary.our_check(tested):
                return check
        if reason := self._distrust.reason(test, model):
            return _not_run(reason, could_fail=bool(thresholds.error_if))
        sql = test["compiled_code"].strip().removesuffix(";")
        if thresholds.is_plain and thresholds.counts_rows:
            return {"No rows": sql, **thresholds.options}
        query, options = thresholds.as_query(sql)
        return {"No rows": query, **options}

    def _read_freshness(self, node: Node) -> None:
        if not (freshness := Freshness.of(node)):
            return
        check = freshness.check(self._manifest, node)
        if isinstance(check, str):
            check = _not_run(check, could_fail=freshness.error_after is not None)
        name = f"{node['resource_type']}_freshness_{title(node).replace('.', '_')}"
        turn = _turn_after(node)._replace(holds_back=False)
        self._add_check(self._table(node), self._labels(name, {}, node) | as_data(check), turn)

    def _read_unit_test(self, key: str, unit_test: Node) -> Iterator[tuple[Entry, Turn]]:
        """Yield its test of queries. One that cannot run becomes a check of its model instead."""
        if not is_enabled(unit_test):
            return
        manifest = self._manifest
        model = next(iter(manifest.parents(unit_test)), None) or manifest.model_named(unit_test.get("model"))
        name = unit_test.get("name") or key.rpartition(".")[2]
        labels = self._labels(f"{name}_v{unit_test['version']}" if unit_test.get("version") else name, unit_test, model)
        labels["Tags"] = list(dict.fromkeys([*labels.get("Tags", ()), "unit_test"]))
        try:
            entry = self._unit_tests.entry(unit_test, model)
        except CannotRunError as reason:
            self._add_check(self._table(model), labels | {"Not checked": as_data(str(reason))}, _turn_after(model))
        else:
            assert model
            yield labels | as_data(entry), _turn_after(*manifest.parents(model))._replace(before=model["unique_id"])

    def _add_lineage(self) -> None:
        """Give each entry the nearest tested tables that it is made from, and the exposures that lie after it."""
        lineage = Lineage(self._manifest, self._nodes.values())
        for key, node in self._nodes.items():
            sources = [self._manifest.table_of(source) for source in lineage.tested_sources(node)]
            entry, checks = self._tables[key], self._tables[key].pop("Checks")
            entry |= filled({"Depends on": sources, "Exposures": lineage.exposures_after(node)}) | {"Checks": checks}

    def _labels(self, name: str, test: Node, model: Node | None) -> Entry:
        """A test has its model's tags too, since dbt selects it by them."""
        nodes = [test, model or {}]
        listed = [holder.get("tags") or () for node in nodes for holder in (node, config_of(node))]
        tags = list(dict.fromkeys(tag for each in listed for tag in ([each] if isinstance(each, str) else each)))
        owner = self._manifest.owner(nodes)
        return filled({"Name": name, "Description": test.get("description"), "Owner": owner, "Tags": tags})

    def _table(self, node: Node | None, test: Node | None = None) -> str:
        """Return the key of the entry of a node's table. With ``test``, it is that test's own, under its name."""
        node = node if is_a_table(node) else None
        key: str = (test or node or {}).get("unique_id", "")
        if key not in self._tables:
            entry: Entry = {"Name": _NO_TABLE, "Table": "none"}
            if node:
                self._nodes[key] = node
                table = as_data(self._manifest.table_of(node))
                entry = {"Name": title(test or node), "Table": table, "Exact names": True}
                entry |= {"Owner": self._manifest.owner([test or {}, node])} | self._masks.of_table(node)
            self._tables[key] = filled(entry) | {"Checks": []}
        return key


def _build_order(manifest: Manifest) -> BuildOrder:
    nodes = {node["unique_id"]: node for node in manifest.nodes.values() if node.get("resource_type") != "test"}
    parents = {key: [parent["unique_id"] for parent in manifest.parents(node)] for key, node in nodes.items()}
    return BuildOrder(parents, {key: title(node) for key, node in nodes.items()})


def _turn_after(*nodes: Node | None) -> Turn:
    return Turn(frozenset(node["unique_id"] for node in nodes if node))


def _stores_failures(test: Node) -> bool:
    config = config_of(test)
    return bool(config.get("store_failures") or config.get("store_failures_as") in ("table", "view"))
