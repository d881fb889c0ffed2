"""The loader of contracts of the Open Data Contract Standard."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from cat_airflow.loaders.document import as_values, read_document
from cat_airflow.loaders.odcs import properties
from cat_airflow.loaders.odcs.rules import Element, check_of, is_runnable, physical_name
from cat_airflow.loaders.odcs.validation import Place, flaws_of
from cat_airflow.loaders.odcs.variables import UnrunnableError, with_variables
from cat_airflow.loaders.translation import Entry, TranslatingLoader, as_data, filled, table_name
from cat_airflow.spec.spelling import did_you_mean

_LATENCY = ("latency", "ly", "freshness")
#: In seconds, by a pattern for the unit's names.
_UNITS = {
    "s|sec|seconds?": 1,
    "m|min|minutes?": 60,
    "h|hr|hours?": 3600,
    "d|days?": 86400,
    "w|wk|weeks?": 7 * 86400,
    "y|yr|years?": 365 * 86400,
}
_MILD = ("info", "warn", "warning")
_LONGEST_RULE = 120
_FLAGS = {spell(str(flag)): flag for flag in (True, False) for spell in (str.lower, str.title, str.upper)}


class ContractLoader(TranslatingLoader):
    """Reads a data contract. docs/contracts.md says what becomes of each of its keys."""

    patterns = ("*.odcs.yaml", "*.odcs.yml", "odcs.yaml")
    how_to_add_tests = "Give an object of its schema properties, or rules under quality."

    def read(self) -> None:
        self._document = read_document(self.file, self.problems)
        self._contract = as_values(self._document, flags=_FLAGS)
        for place, text, is_allowed in flaws_of(self._contract):
            (self.warn if is_allowed else self.complain)(self._node(place), text)
        if self.problems:
            return
        self._objects: list[Element] = self._contract.get("schema", [])
        #: By the identity of their object, since two objects may have one name.
        self._checks: dict[int, list[Entry]] = defaultdict(list)
        self._unchecked: dict[str, list[str]] = defaultdict(list)
        self._server = self._choose_server()
        for table in self._objects:
            self._read_object(table)
        self._read_service_levels()

        self.begin(
            filled({"Data source": str(self._server["server"]), "Owner": self._owner(), "Mask columns": self._masks()})
        )
        tables = {at: self._entry(table) for at, table in enumerate(self._objects) if self._checks[id(table)]}
        self.list_unchecked(list(tables.values()), self._unchecked)
        for at, entry in tables.items():
            self.add_table(entry, self._node(["schema", at]))

    def _node(self, place: Place) -> Any:
        """Return the part of the file at a place, or the nearest around it. A key knows its line best."""
        node = found = self._document
        for step in place:
            try:
                found = next(key for key in node if key == step) if isinstance(node, dict) else node[step]
                node = node[step]
            except (StopIteration, LookupError, TypeError):
                break
        return found

    def _choose_server(self) -> Element:
        """Take the server that the caller gave a connection, or else the first."""
        servers: list[Element] = self._contract.get("servers") or [{"server": "contract"}]
        chosen = [server for server in servers if str(server["server"]).casefold() in self.suite.sources] or servers
        if len(chosen) > 1:
            text = (
                f"The tests run on the server {chosen[0]['server']!r}. For another, give that one alone a connection."
            )
            self.warn(self._node(["servers"]), text)
        return chosen[0]

    @property
    def _schema(self) -> str:
        return str(with_variables(self._server.get("schema") or self._server.get("dataset") or ""))

    def _table_name(self, table: Element) -> str:
        parts = physical_name(table).split(".")
        return table_name([self._schema, *parts] if self._schema and len(parts) == 1 else parts)

    def _entry(self, table: Element) -> Entry:
        entry, checks = {"Name": table["name"]}, self._checks[id(table)]
        try:
            entry["Table"] = self._table_name(table)
        except UnrunnableError as error:
            entry["Table"], checks = "none", [{"To do": str(error)}]
        return filled(entry | {"Tags": self._tags(table), "Checks": checks})

    def _read_object(self, table: Element) -> None:
        columns = []
        for each in table.get("properties", ()):
            if each.get("semanticType") == "measure":
                self._unchecked[table["name"]].append(f"{table['name']}.{each['name']}: a measure, which is no column")
            else:
                columns.append(each)
        version = self._contract["apiVersion"]
        if columns:
            self._add_check(
                [table],
                lambda: {"Columns": {physical_name(each): properties.kind_of(each, version) for each in columns}},
            )
        key = sorted(
            (each for each in columns if each.get("primaryKey")), key=lambda each: each.get("primaryKeyPosition", 0)
        )
        if len(key) > 1 or (key and not key[0].get("unique")):
            self._add_check([table], lambda: {"Unique": list(map(physical_name, key))})
        for column in columns:
            try:
                self._read_property(table, column, physical_name(column))
            except UnrunnableError as error:
                self._checks[id(table)].append({"To do": str(error)})
        self._read_rules([table], None)
        for relationship in table.get("relationships", ()):
            self._read_relationship([table], relationship, self._resolve(relationship["from"], table))

    def _read_property(self, table: Element, column: Element, name: str) -> None:
        for make in properties.constraints(column, name):
            self._add_check([table, column], make)
        if keys := list(properties.unchecked(column)):
            self._unchecked[table["name"]].append(f"{table['name']}.{column['name']}: {', '.join(keys)}")
        self._read_rules([table, column], name)
        for relationship in column.get("relationships", ()):
            self._read_relationship([table, column], relationship, [(table, column)])

    def _read_rules(self, around: Sequence[Element], column: str | None) -> None:
        table, where = around[0], ".".join(element["name"] for element in around)
        for rule in around[-1].get("quality", ()):
            name = rule.get("name") or rule.get("id")
            if not is_runnable(rule):
                words = " ".join((name or rule.get("description") or "a rule").split())[:_LONGEST_RULE].rstrip(".")
                self._unchecked[table["name"]].append(f"{where}: {words} ({rule.get('engine') or 'prose'})")
                continue
            labels = {"Name": name and f"{where}: {name}", "Description": rule.get("description")}
            labels["Severity"] = "warn" if str(rule.get("severity")).lower() in _MILD else None
            self._add_check([*around, rule], lambda rule=rule: check_of(rule, table, column, self._schema), labels)

    def _read_relationship(
        self, around: Sequence[Element], relationship: Element, own: Sequence[tuple[Element, Element]]
    ) -> None:
        table, theirs = around[0], self._resolve(relationship["to"], around[0])
        if not (own and theirs):
            targets = ", ".join(_listed(relationship["to"]))
            self._unchecked[table["name"]].append(
                f"{table['name']}: the relationship to {targets}, which is no column here"
            )
            return

        def check() -> Entry:
            if len(own) != len(theirs) or any(parent is not theirs[0][0] for parent, _ in theirs):
                raise UnrunnableError(
                    "A relationship needs as many properties in from as in to, and those of one object."
                )
            columns, to = ([physical_name(column) for _, column in side] for side in (own, theirs))
            return {"References": {"Columns": columns, "Table": self._table_name(theirs[0][0]), "To": to}}

        self._add_check([own[0][0], *around[1:]], check)

    def _resolve(self, references: str | list[str], home: Element | None) -> list[tuple[Element, Element]]:
        """Return the object and the property that each reference names, or nothing if one names no column here."""
        found = []
        for reference in _listed(references):
            by_id = re.fullmatch(r"#?/?schema/([^/]+)/properties/([^/]+)", reference)
            owner, _, name = (by_id[1], "", by_id[2]) if by_id else reference.strip().rpartition(".")
            tables = [each for each in self._objects if owner in _names(each) or (not owner and home in (None, each))]
            matches = [
                (each, column) for each in tables for column in each.get("properties", ()) if name in _names(column)
            ]
            if owner and tables and not matches:  # It can be no other contract's, and no nested one.
                advice = did_you_mean(name, [column["name"] for column in tables[0].get("properties", ())])
                self._checks[id(tables[0])].append({"To do": as_data(f"{reference} is no property.{advice}")})
            if len(matches) != 1:
                return []
            found += matches
        return found

    def _read_service_levels(self) -> None:
        others = []
        for level in self._contract.get("slaProperties", ()):
            elements = level.get("element") or self._contract.get("slaDefaultElement") or ""
            columns = self._resolve(elements.split(","), None) if level["property"].lower() in _LATENCY else []
            others += [] if columns else [level["property"]]
            for table, column in columns:
                self._add_check(
                    [table, column], partial(_latency, level, column), {"Description": level.get("description")}
                )
        if others:
            self._unchecked[""].append(f"the service levels {', '.join(dict.fromkeys(others))}")

    def _add_check(self, around: Sequence[Element], make: Callable[..., Entry], labels: Entry | None = None) -> None:
        """``around`` is the object, and what the check stands on in it."""
        try:
            check = as_data(make())
        except UnrunnableError as error:
            check = {"To do": as_data(f"{'.'.join(each['name'] for each in around[:2] if 'name' in each)}: {error}")}
        tags = self._tags(*around) if any(element.get("tags") for element in around[1:]) else None
        self._checks[id(around[0])].append(check | filled({**(labels or {}), "Tags": tags}))

    def _tags(self, *elements: Element) -> list[str]:
        return list(dict.fromkeys(tag for element in (self._contract, *elements) for tag in element.get("tags", ())))

    def _owner(self) -> str:
        team = self._contract.get("team") or {}
        members = team if isinstance(team, list) else team.get("members", ())
        owners = [
            each["username"] for each in members if "owner" in each.get("role", "").lower() and "dateOut" not in each
        ]
        return ", ".join(owners) or (team.get("name", "") if isinstance(team, dict) else "")

    def _masks(self) -> list[str]:
        """They are for all tables, since a rule in SQL or a relationship may read another's column."""
        return list(dict.fromkeys(self._sensitive_columns()))

    def _sensitive_columns(self) -> Iterator[str]:
        for table in self._objects:
            for column in table.get("properties", ()):
                if properties.is_marked(table) or properties.is_sensitive(column):
                    # A variable that has no value here may have one where the test runs.
                    for name in (column["name"], column.get("physicalName") or column["name"]):
                        yield re.sub(r"\$\{.*?}", "*", name.strip('"`[]'))


def _listed(references: str | list[str]) -> list[str]:
    return [references] if isinstance(references, str) else references


def _names(element: Element) -> list[str]:
    return [element[key] for key in ("name", "id", "physicalName") if key in element]


def _latency(level: Element, column: Element) -> Entry:
    written = f"{with_variables(level['value'])}{level.get('unit', '')}".lower()
    found = re.fullmatch(r"(?:pt|p(?=.*[dwy]$))?(\d+(?:\.\d+)?) ?([a-z]+)", written)
    seconds = next((length for names, length in _UNITS.items() if found and re.fullmatch(names, found[2])), None)
    if not (found and seconds):
        raise UnrunnableError(f"The latency {written!r} is not known. Give it a value and a unit, such as 4 and h.")
    age = Decimal(found[1]) * seconds
    zone = (column.get("logicalTypeOptions") or {}).get("defaultTimezone")
    return filled(
        {
            "Fresh": {physical_name(column): f"{age:f}s" if age % 3600 else f"{age // 3600}h"},
            "Time zone": with_variables(zone),
        }
    )
