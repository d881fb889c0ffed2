"""When a test's compiled SQL is not the test. Such SQL would pass whatever became of the data."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, arguments_of, config_of, is_a_table, kind_of
from cat_airflow.loaders.formats.dbt.names import TABLE_NAME, stored_parts

_AGAIN = "and use the manifest that it writes"
#: The macros and methods that ask the database while dbt compiles. The last line is of dbt-utils.
_LOOK_UPS = frozenset(
    {"run_query", "statement", "load_result", "execute", "get_columns_in_relation", "get_columns_in_query"}
    | {"get_column_schema_from_query", "get_missing_columns", "get_relation", "load_relation", "load_cached_relation"}
    | {"list_relations_without_caching", "list_schemas", "check_schema_exists", "date_spine", "get_intervals_between"}
    | {"get_column_values", "get_single_value", "get_query_results_as_dict", "get_filtered_columns_in_relation"}
    | {"star", "unpivot", "union_relations", "get_relations_by_pattern", "get_relations_by_prefix", "nullcheck_table"}
)
#: The tests of dbt-expectations that look at the table's columns while dbt compiles.
_OF_COLUMNS = re.compile(r"expect_(column_to_exist|table_column.*|column_values_to_be_(of_type|in_type_list))")
_CLOCK = re.compile(r"\brun_started_at\b|\b(datetime|date)\.(now|utcnow|today)\b")
#: An adapter also takes the macros of the one that it builds on.
BUILDS_ON = {"redshift": "postgres", "databricks": "spark", "sqlserver": "fabric"}

_JINJA = re.compile(r"\{#.*?#\}|\{%-?\s*raw\b.*?endraw\s*-?%\}|\{[{%](.*?)[}%]\}", re.DOTALL)
_CALLED = re.compile(r"""(?:(\w+)\.)?(\w+)\s*\(\s*(?:['"](\w+)['"])?""")
_NO_CODE = re.compile(r"""("[^"]*"|`[^`]*`)|--[^\n]*|/\*.*?\*/|'[^']*'""", re.DOTALL)
_READ = re.compile(rf"(?i)(?:\b(from|join|table|only)\b[\s(]*|[,(]\s*)(?=({TABLE_NAME.pattern}))")
_CATALOG = re.compile(r"(?i)\b(information_schema|pg_catalog)\b")

#: What dbt's adapters put in place of a table under --empty, and under --sample.
_SUBQUERY = rf"\(\s*select\s+\*\s+from\s+(?:{TABLE_NAME.pattern})\s+"
_EMPTIED = re.compile(
    rf"(?i)_dbt_limit_subq|{_SUBQUERY}(where\s+(false|1\s*=\s*0)(\s+limit\s+0)?|limit\s+0)\s*\)(?! dbt_subq)"
)
_MOMENT = r"[\w(]*'(?P<moment>\d{4}-\d\d-\d\d[^']*)'"
_WINDOW = re.compile(rf"(?i){_SUBQUERY}where\s+(?P<field>[^\n'<>]+?)\s*(>=|<)\s*{_MOMENT}")


class Distrust:
    """Finds the reason, if there is one, why a test of a manifest must not run as it was compiled."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        prefixes = ("", "default", manifest.adapter, BUILDS_ON.get(manifest.adapter))
        #: By their names without an adapter's prefix. Those of dbt itself that look things up are known by name.
        self._macros: dict[str, list[Node]] = defaultdict(list)
        for macro in manifest.macros:
            prefix, _, name = macro["name"].rpartition("__")
            if macro["package_name"] not in ("dbt", *(f"dbt_{each}" for each in prefixes)):
                self._macros[macro["name"]].append(macro)
                if prefix and prefix in prefixes:
                    self._macros[name].append(macro)
        self._findings: dict[tuple[str, str], str] = {}

    def reason(self, test: Node, model: Node | None) -> str:
        """Return why the test's SQL must not run, or nothing."""
        sql, (package, name) = test.get("compiled_code") or "", kind_of(test)
        if package == "elementary":
            advice = " A test of anomalies needs a timestamp_column, and no Jinja." * name.endswith("_anomalies")
            return f"Elementary's {name} runs only inside dbt, and no check of ours stands for it as written.{advice}"
        if reason := self.of_the_compiling(test, "this test"):
            return reason
        if call := self._frozen_by(test):
            return f"Its SQL holds what dbt saw while compiling, through {call}, so it would miss what changed since."
        if not self._reads_its_tables(test, model, sql):
            return "Its compiled SQL never reads the table that it tests, so it cannot tell whether the data is right."
        return ""

    def of_the_compiling(self, node: Node, title: str) -> str:
        """Return why a node has no SQL that reads all rows of its tables, or nothing."""
        sql = node.get("compiled_code") or ""
        if not sql.strip():
            return f"The manifest has no compiled SQL for {title}. Run dbt compile, {_AGAIN}."
        if _EMPTIED.search(sql):
            return f"Its SQL was compiled with --empty, and reads no row. Run dbt compile without that, {_AGAIN}."
        if self._is_sampled(node, sql):
            return (
                f"Its SQL was compiled with --sample, and reads only some rows. Run dbt compile without that, {_AGAIN}."
            )
        return ""

    def _is_sampled(self, test: Node, sql: str) -> bool:
        """A sample is a window on a table's event_time, in UTC. One that the project spells out is its author's."""
        if "_dbt_et_filter_subq" in sql:
            return True
        for window in _WINDOW.finditer(sql):
            fields = [config_of(parent).get("event_time") for parent in self._manifest.parents(test)]
            is_like_one = window["field"] in fields or window["moment"].endswith("+00:00")
            if is_like_one and window["moment"] not in f"{list(self._sources(test))} {config_of(test).get('where')}":
                return True
        return False

    def _reads_its_tables(self, test: Node, model: Node | None, sql: str) -> bool:
        """A generic test must read its model. A singular one with parents must read them, or name another table."""
        is_generic = bool(test.get("test_metadata"))
        tables = [model] if is_generic and model else self._manifest.parents(test)
        code = without_comments(sql)
        read = [(bool(keyword), _folded(name)) for keyword, name in _READ.findall(code)]
        if not (is_generic or tables) or (not is_generic and any(follows and len(name) > 1 for follows, name in read)):
            return True
        for table in tables:
            if not is_a_table(table):
                if (table.get("relation_name") or f"__dbt__cte__{table.get('alias') or table['name']}") in sql:
                    return True
                continue
            own = _folded(table["relation_name"])
            if any((follows or len(name) > 1) and name[-len(own) :] == own[-len(name) :] for follows, name in read):
                return True
            if _CATALOG.search(code) and f"'{own[-1]}'" in sql.casefold():
                return True
        return False

    def _frozen_by(self, test: Node) -> str:
        """Return what the test calls to look at the database or the clock while dbt compiles, if anything."""
        (package, name), arguments = kind_of(test), arguments_of(test)
        for source in self._sources(test):
            if found := self._first_look_up(source):
                return found
        # After a run, a test's macros include those that ran it, so they are the last resort.
        if not test.get("raw_code") and (found := self._look_up_among(test, but=("statement", f"test_{name}"))):
            return found
        if not test.get("test_metadata"):
            return ""
        if name == "equality" and package == "dbt_utils":
            is_listed = arguments.get("compare_columns") and not arguments.get("precision")
            return "" if is_listed else "get_columns_in_relation"
        if name == "expect_row_values_to_have_data_for_every_n_datepart":
            ends = [arguments.get("test_start_date"), arguments.get("test_end_date")]
            return "" if all(ends) else "run_query"
        if _OF_COLUMNS.fullmatch(name) and f"test_{name}" not in self._manifest.own_macros:
            return "get_columns_in_relation"
        return self._look_up_in("" if package == "dbt" else package, f"test_{name}")

    def _sources(self, node: Node) -> Iterator[str]:
        """Yield the text that dbt compiled: a test's own, and that of the ephemeral models which became part of it."""
        waiting, seen = [node], set()
        while waiting:
            node = waiting.pop()
            yield node.get("raw_code") or ""
            yield from _texts(arguments_of(node).values())
            for parent in self._manifest.parents(node):
                if config_of(parent).get("materialized") == "ephemeral" and id(parent) not in seen:
                    seen.add(id(parent))
                    waiting.append(parent)

    def _first_look_up(self, source: str) -> str:
        code = _code_in(source)
        if clock := _CLOCK.search(code):
            return clock[0]
        for package, name, first_argument in _CALLED.findall(code):
            if found := self._look_up_in("", first_argument) if name == "dispatch" else self._look_up_in(package, name):
                return found
        return ""

    def _look_up_of(self, macro: Node) -> str:
        return self._first_look_up(macro["macro_sql"]) if macro.get("macro_sql") else self._look_up_among(macro)

    def _look_up_among(self, node: Node, but: Collection[str] = ()) -> str:
        """Follow the macros that the manifest lists for a node."""
        for macro in (node.get("depends_on") or {}).get("macros") or ():
            _, package, name = macro.split(".", 2)
            if name not in but and (found := self._look_up_in(package, name)):
                return found
        return ""

    def _look_up_in(self, package: str, name: str) -> str:
        """Follow a call into the macros that it may mean. Elementary's are meant only by their package's name."""
        if name in _LOOK_UPS:
            return name
        if (package, name) not in self._findings:
            self._findings[package, name] = ""  # A macro may call itself.
            for macro in self._macros.get(name, ()):
                is_meant = macro["package_name"] == package or (not package and macro["package_name"] != "elementary")
                if is_meant and (found := self._look_up_of(macro)):
                    self._findings[package, name] = found
                    break
        return self._findings[package, name]


def without_comments(sql: str) -> str:
    """Return SQL less its comments and its strings."""
    return _NO_CODE.sub(lambda found: found[1] or " ", sql)


def _code_in(source: str) -> str:
    """Return the Jinja of a template, less its comments and the heads of the macros that it defines."""
    return re.sub(r"\b(macro|test)\s+\w+\s*\(", "", " ".join(_JINJA.findall(source)))


def _texts(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, list | dict):
            yield from _texts(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, str):
            yield value


def _folded(name: str) -> list[str]:
    return ".".join(stored_parts(name, "")).casefold().split(".")
