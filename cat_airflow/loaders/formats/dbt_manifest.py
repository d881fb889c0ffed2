"""The loader of dbt's ``manifest.json``."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cat_airflow.loaders.dbt.generic_tests import KNOWN, Tested, fresh
from cat_airflow.loaders.dbt.manifest import Manifest, Node, is_a_table, table_of, title
from cat_airflow.loaders.dbt.thresholds import Thresholds
from cat_airflow.loaders.translation import Entry, TranslatingLoader, as_data, filled
from cat_airflow.message.words import plural

_UNCOMPILED = "The manifest has no compiled SQL for this test. Run dbt compile, and use the manifest that it writes."
#: dbt renders an argument that has Jinja in it, or that is one of these calls.
_RENDERED = re.compile(r"\{[{%]|^\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*$")
_TABLE_ARGUMENTS = ("to", "compare_model")
#: These two count their failures in a way of their own, which is 0 exactly when ours is.
_OWN_FAIL_CALC = ("equal_rowcount", "equality")
_MINUTES = {"minute": 1, "hour": 60, "day": 24 * 60}
#: The name of the entry for tests that read no table of the project and have no SQL.
_NO_TABLE = "Tests of no table"


class ManifestLoader(TranslatingLoader):
    """Reads the data tests and the source freshness of a dbt project. docs/dbt.md says what becomes of each."""

    patterns = ("*manifest*.json",)
    is_searched_for = False
    how_to_add_tests = "Give the project's models or sources data tests, and run dbt compile again."

    def read(self) -> None:
        self._manifest = Manifest(self.file)
        self._tables: dict[str, Entry] = {}
        self.begin({"Data source": "dbt", "Maximum errors logged": 10, "Minimum rows": 0})
        for test in self._manifest.enabled("test"):
            with self._reading(test):
                self._read_test(test)
        for source in self._manifest.enabled("source"):
            with self._reading(source):
                self._read_freshness(source)
        if count := self._manifest.unit_tests:
            reason = f"{plural(count, 'unit test')}, which only dbt can run"
            self._table(None)["Checks"].append({"Name": "unit tests", "Not checked": reason})
        for table in self._tables.values():
            self.add_table(table, at_once=self.settings.checks_jinja)

    @contextmanager
    def _reading(self, node: Node) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            where = f"{node.get('unique_id')}, in {node.get('original_file_path')}"
            self.complain(None, f"{where}: it is not as dbt writes it ({type(error).__name__}: {error}).")

    def _read_test(self, test: Node) -> None:
        model, thresholds = self._manifest.subject(test), Thresholds.of(test)
        has_table = is_a_table(model)
        written = self._translated(Tested(self._manifest, test, model, thresholds)) if model and has_table else None
        entry = self._labels(test["name"], test, model) | as_data(written or _compiled(test, thresholds))
        if "No rows" in entry and not has_table:
            entry |= {"Expectation": "set is empty", "Query": entry.pop("No rows"), "Log number of errors": True}
        if "Expectation" in entry:
            self.add_test(entry)
        else:
            self._table(model if has_table else None)["Checks"].append(entry)

    def _translated(self, tested: Tested) -> Entry | None:
        """Return a generic test as a check of ours, if it is one that we know, and as its package defines it."""
        metadata, thresholds = tested.test.get("test_metadata") or {}, tested.thresholds
        name, own_macros = metadata.get("name"), self._manifest.own_macros
        known = KNOWN.get((metadata.get("namespace") or "dbt", str(name)))
        is_redefined = f"test_{name}" in own_macros or (tested.where() and "get_where_subquery" in own_macros)
        if (
            not known
            or is_redefined
            or not (thresholds.is_plain and (thresholds.counts_rows or name in _OWN_FAIL_CALC))
        ):
            return None
        arguments = {
            key: value for key, value in metadata["kwargs"].items() if key != "model" and value not in (None, [])
        }
        if any(_is_rendered(value) for key, value in arguments.items() if key not in _TABLE_ARGUMENTS):
            return None
        translate, accepts = known
        try:
            accepts.bind(tested, **arguments)
        except TypeError:  # Such as group_by_columns
            return None
        check = translate(tested, **arguments)
        return check and filled(check) | thresholds.options

    def _read_freshness(self, source: Node) -> None:
        rules = source.get("freshness") or {}
        warn_after, error_after = (_minutes(rules.get(name)) for name in ("warn_after", "error_after"))
        if warn_after is None and error_after is None:
            return
        if not (is_a_table(source) and source.get("loaded_at_field")) or source.get("loaded_at_query"):
            what = f"the freshness of {title(source)}, which is no table with a loaded_at_field"
            self._table(None)["Checks"].append(self._labels(title(source), {}, source) | {"Not checked": what})
            return
        check = fresh(source["loaded_at_field"], _age(warn_after if error_after is None else error_after))
        if error_after is None:
            check["Severity"] = "warn"
        elif warn_after is not None and warn_after < error_after:
            check["Warn after"] = _age(warn_after)
        labels = self._labels(f"source_freshness_{title(source).replace('.', '_')}", {}, source)
        self._table(source)["Checks"].append(labels | as_data(filled(check | {"Where": rules.get("filter")})))

    def _labels(self, name: str, test: Node, model: Node | None) -> Entry:
        """A test has its model's tags too, since dbt selects it by them."""
        nodes = [test, model or {}]
        tags = list(dict.fromkeys(tag for node in nodes for tag in node.get("tags") or ()))
        owner = self._manifest.owner(nodes)
        return filled({"Name": name, "Description": test.get("description"), "Owner": owner, "Tags": tags})

    def _table(self, node: Node | None) -> Entry:
        key = node["unique_id"] if node else ""
        if key not in self._tables:
            place = {"Name": title(node), "Table": table_of(node)} if node else {"Name": _NO_TABLE, "Table": "none"}
            self._tables[key] = filled(place | {"Owner": self._manifest.owner([node or {}])}) | {"Checks": []}
        return self._tables[key]


def _compiled(test: Node, thresholds: Thresholds) -> Entry:
    sql = (test.get("compiled_code") or "").strip().removesuffix(";")
    if not sql:
        return {"To do": _UNCOMPILED}
    if thresholds.is_plain and thresholds.counts_rows:
        return {"No rows": sql, **thresholds.options}
    query, options = thresholds.as_query(sql)
    return {"No rows": query, **options}


def _is_rendered(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_is_rendered, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_RENDERED.search(value))


def _minutes(limit: Any) -> int | None:
    is_set = limit and limit.get("count") is not None and limit.get("period")
    return int(limit["count"]) * _MINUTES[limit["period"]] if is_set else None


def _age(minutes: int | None) -> str:
    assert minutes is not None
    return f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"
