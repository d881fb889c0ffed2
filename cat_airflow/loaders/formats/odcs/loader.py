"""The loader of contracts of the Open Data Contract Standard."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

from cat_airflow.loaders.formats.odcs import properties
from cat_airflow.loaders.formats.odcs.rules import (
    Element,
    check_of,
    is_latency,
    is_prose,
    latency_check,
    physical_name,
    why_unchecked,
)
from cat_airflow.loaders.formats.odcs.validation import Place, flaws_of
from cat_airflow.loaders.formats.odcs.variables import UnrunnableError, with_variables
from cat_airflow.loaders.formats.translation import Entry, TranslatingLoader, as_data, filled, table_name
from cat_airflow.loaders.text.document import as_values, read_document
from cat_airflow.spec.spelling import did_you_mean

_MILD = ("info", "warn", "warning")
_LONGEST_RULE = 120
#: Every value is held against the standard's schema, so aliases may make no more of them for each byte of the file.
_ALIASES_PER_BYTE = 10
#: The name of the entry for the rules that are about no object.
_WHOLE_CONTRACT = "The contract"
_FLAGS = {spell(str(flag)): flag for flag in (True, False) for spell in (str.lower, str.title, str.upper)}

#: An object, and one of its properties.
_Column = tuple[Element, Element]


class ContractLoader(TranslatingLoader):
    """Reads a data contract. docs/contracts.md says what becomes of each of its keys."""

    patterns = ("*.odcs.yaml", "*.odcs.yml", "odcs.yaml")
    how_to_add_tests = "Give an object of its schema properties, or rules under quality."

    def read(self) -> None:
        self._document = read_document(self.file, self.problems, _ALIASES_PER_BYTE)
        self._contract = as_values(self._document, flags=_FLAGS)
        for place, text, is_allowed in flaws_of(self._contract):
            (self.warn if is_allowed else self.complain)(self._node(place), text)
        if self.problems:
            return
        self._objects: list[Element] = self._contract.get("schema", [])
        #: By the identity of their object, since two objects may have one name.
        self._checks: dict[int, list[Entry]] = defaultdict(list)
        self._prose: dict[int, list[str]] = defaultdict(list)
        #: The object and the property, by each pair of names that a reference may give them.
        self._columns = _by_names(self._objects)
        #: What holds the rules that are about no object.
        self._whole: Element = {"name": _WHOLE_CONTRACT}
        self._server = self._choose_server()
        for table in self._objects:
            self._read_object(table)
        self._read_service_levels()

        self.begin(
            filled(
                {"Data source": str(self._server["server"]), "Owner": self._owner(), "Mask if present": self._masks()}
            )
        )
        for at, table in enumerate([*self._objects, self._whole]):
            if self._checks[id(table)] or self._prose[id(table)]:
                self.add_table(self._entry(table), self._node(["schema", at]), at_once=self.settings.checks_jinja)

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
            entry["Table"] = as_data(self._table_name(table))
        except UnrunnableError as error:
            entry["Table"], checks = "none", [{"To do": str(error)}]
        checks = checks or [{"Not checked": "all of its rules are in prose"}]
        return filled(entry | {"Tags": self._tags(table), "Not checked": self._prose[id(table)], "Checks": checks})

    def _read_object(self, table: Element) -> None:
        columns = []
        for each in table.get("properties", ()):
            if each.get("semanticType") == "measure":
                self._add_unchecked([table, each], "a measure", "it is no column")
            else:
                columns.append(each)
        if columns:
            self._add_check([table], partial(properties.columns_check, columns, self._contract["apiVersion"]))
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
            self._add_relationship([table], relationship)

    def _read_property(self, table: Element, column: Element, name: str) -> None:
        for make in properties.constraints(column, name):
            self._add_check([table, column], make)
        for key in properties.unchecked(column):
            self._add_unchecked([table, column], key, f"no check covers the {key} of a property")
        self._read_rules([table, column], name)
        for relationship in column.get("relationships", ()):
            self._add_relationship([table, column], relationship)

    def _read_rules(self, around: Sequence[Element], column: str | None) -> None:
        table, where = around[0], _path(around)
        for rule in around[-1].get("quality", ()):
            name = rule.get("name") or rule.get("id")
            words = " ".join((name or rule.get("description") or "a rule").split())[:_LONGEST_RULE].rstrip(".")
            if is_prose(rule):
                self._prose[id(table)].append(f"{where}: {words} (prose)")
            elif reason := why_unchecked(rule):
                self._add_unchecked([*around, {"tags": rule.get("tags", ())}], words, reason)
            else:
                labels = {"Name": name and f"{where}: {name}", "Description": rule.get("description")}
                labels["Severity"] = "warn" if str(rule.get("severity")).lower() in _MILD else None
                self._add_check([*around, rule], lambda rule=rule: check_of(rule, table, column, self._schema), labels)

    def _add_relationship(self, around: Sequence[Element], relationship: Element) -> None:
        """``around`` is the object, and also the property if the relationship stands on one."""
        table = around[0]
        try:
            own = [(table, around[1])] if around[1:] else self._resolve(relationship["from"], table)
            theirs = self._resolve(relationship["to"], table)
        except UnrunnableError as error:
            self._checks[id(table)].append({"To do": as_data(str(error))})
            return
        if not (own and theirs):
            what = f"the relationship to {', '.join(_listed(relationship['to']))}"
            self._add_unchecked(around, what, "it leads to no column of this contract")
            return

        def check() -> Entry:
            if len(own) != len(theirs) or any(parent is not side[0][0] for side in (own, theirs) for parent, _ in side):
                raise UnrunnableError(
                    "A relationship needs as many properties in from as in to, and those of one object."
                )
            columns, to = ([physical_name(column) for _, column in side] for side in (own, theirs))
            return {"References": {"Columns": columns, "Table": self._table_name(theirs[0][0]), "To": to}}

        self._add_check([own[0][0], *around[1:]], check)

    def _resolve(self, references: str | list[str], home: Element | None) -> list[_Column]:
        """Return the object and the property that each reference names, or nothing if one names no column here.

        Raises ``UnrunnableError`` for a property that an object of this contract lacks.
        """
        found = []
        for reference in _listed(references):
            by_id = re.fullmatch(r"#?/?schema/([^/]+)/properties/([^/]+)", reference)
            owner, _, name = (by_id[1], "", by_id[2]) if by_id else reference.strip().rpartition(".")
            matches = [each for each in self._columns.get((owner, name), ()) if owner or not home or each[0] is home]
            if len(matches) == 1:
                found += matches
                continue
            for table in self._objects if owner and not matches else ():
                if owner in _names(table):
                    advice = did_you_mean(name, [column["name"] for column in table.get("properties", ())])
                    raise UnrunnableError(f"{reference} is no property.{advice}")
            return []
        return found

    def _read_service_levels(self) -> None:
        for level in self._contract.get("slaProperties", ()):
            elements = level.get("element") or self._contract.get("slaDefaultElement") or ""
            try:
                columns = self._resolve(elements.split(","), None) if is_latency(level) else []
            except UnrunnableError as error:
                self._checks[id(self._whole)].append({"To do": as_data(str(error))})
                continue
            for table, column in columns:
                labels = {"Description": level.get("description")}
                self._add_check([table, column], partial(latency_check, level, column), labels)
            if not columns:
                reason = "its element names no column" if is_latency(level) else "no check covers it"
                self._add_unchecked([self._whole], f"the service level {level['property']}", reason)

    def _add_unchecked(self, around: Sequence[Element], rule: str, reason: str) -> None:
        self._add_check(around, lambda: {"Not checked": reason}, {"Name": f"{_path(around)}: {rule}"})

    def _add_check(self, around: Sequence[Element], make: Callable[..., Entry], labels: Entry | None = None) -> None:
        """``around`` is the object, and what the check stands on in it."""
        try:
            check = as_data(make())
        except UnrunnableError as error:
            check = {"To do": as_data(f"{_path(around[:2])}: {error}")}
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


def _path(elements: Sequence[Element]) -> str:
    return ".".join(element["name"] for element in elements if "name" in element)


def _by_names(objects: Sequence[Element]) -> dict[tuple[str, str], list[_Column]]:
    """Index the properties by each name of their object, or none, and each name of their own."""
    columns = defaultdict(list)
    for table in objects:
        for column in table.get("properties", ()):
            for names in product({"", *_names(table)}, set(_names(column))):
                columns[names].append((table, column))
    return columns


def _listed(references: str | list[str]) -> list[str]:
    return [references] if isinstance(references, str) else references


def _names(element: Element) -> list[str]:
    return [element[key] for key in ("name", "id", "physicalName") if key in element]
