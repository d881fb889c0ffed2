"""Read YAML into plain containers that remember their lines.

Every scalar stays text, as typed. What it means is for the option that it is given to, so ``no`` and ``010`` survive
as names, and ``1e-6`` is a number where a number is wanted.
"""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from cat_airflow.spec.spelling import did_you_mean, squash

MOST_BYTES = 5 << 20
#: With every alias counted as a copy of what it names.
MOST_VALUES = 1_000_000
MOST_CHARACTERS = 50 << 20
MOST_DEPTH = 50

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?", re.ASCII)


class Text(str):
    line = 0
    quoted = False


class Items(list[Any]):
    line = 0


class Fields(dict[Text, Any]):
    line = 0


class Problem(NamedTuple):
    path: Path
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.text}"


class ProjectError(ValueError):
    """Every mistake that was found, a line each."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: problem[:2])
        super().__init__("\n".join(map(str, self.problems)))


def read_document(path: Path, problems: list[Problem]) -> Any:
    """Mistakes that leave the rest readable go to ``problems``. Others raise ``ProjectError``."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ProjectError([Problem(path, 0, f"The file is larger than the limit of {MOST_BYTES >> 20} MB.")])
        return _build(yaml.parse(content, Loader=_LOADER), path, problems)
    except OSError as error:
        problem = Problem(path, 0, f"Cannot be read: {error.strerror}.")
    except yaml.MarkedYAMLError as error:
        # The error's own text would quote the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        problem = Problem(path, line, f"Not valid YAML: {error.problem}.{_advice(content, line)}")
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        problem = Problem(path, line, f"The text cannot be read ({error.reason}). Save the file as UTF-8.")
    raise ProjectError([*problems, problem])


def _advice(content: bytes, line: int) -> str:
    text = b"".join(content.splitlines()[line - 1 : line])
    if b"\t" in text:
        return " Indent with spaces: YAML takes no tabs."
    if text.startswith(b"```"):
        return " Remove the ``` lines around it."
    if "\xa0".encode() in b"".join(content.splitlines()[max(line - 2, 0) : line]):
        return " There is a no-break space here or a line above. Type a plain one."
    if re.search(rb":\s+([%{@`*]|.*: )", text):
        return " Put quotes around a value that starts with % or {, or that holds ': '."
    return ""


def _build(events: Iterable[Any], path: Path, problems: list[Problem]) -> Any:
    documents = Items()
    open_nodes: list[tuple[Items, Any, int, int]] = []
    current = documents
    anchors: dict[str, tuple[Any, int, int]] = {}
    values = characters = 0

    def refuse(text: str) -> ProjectError:
        return ProjectError([Problem(path, event.start_mark.line + 1, text)])

    node: Any
    for event in events:
        kind, before = type(event), (values, characters)
        if kind is yaml.ScalarEvent:
            node = Text(event.value)
            node.line = event.start_mark.line + 1
            if event.style:
                node.quoted = True
            values, characters = values + 1, characters + len(node)
        elif kind in (yaml.MappingStartEvent, yaml.SequenceStartEvent):
            open_nodes.append((current, event, values, characters))
            current, values = Items(), values + 1
            if len(open_nodes) > MOST_DEPTH:
                raise refuse(f"Nested deeper than the limit of {MOST_DEPTH} levels.")
            continue
        elif kind in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
            node = current if kind is yaml.SequenceEndEvent else _fields(current, path, problems)
            current, event, *start = open_nodes.pop()
            node.line, before = event.start_mark.line + 1, (start[0], start[1])
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise refuse(f"The alias *{event.anchor} has no finished anchor above it.")
            node, more_values, more_characters = anchors[event.anchor]
            values, characters = values + more_values, characters + more_characters
        else:
            continue
        if values > MOST_VALUES or characters > MOST_CHARACTERS:
            raise refuse(f"With its aliases expanded, the file is past the limit of {MOST_VALUES:,} values or 50 MB.")
        if event.anchor and kind is not yaml.AliasEvent:
            anchors[event.anchor] = node, values - before[0], characters - before[1]
        current.append(node)
    filled = [document for document in documents if document != ""]
    if len(filled) > 1:
        raise ProjectError([Problem(path, filled[1].line, "A second YAML document starts here. Use one to a file.")])
    return filled[0] if filled else Fields()


def _fields(items: Items, path: Path, problems: list[Problem]) -> Fields:
    fields, merged = Fields(), []
    for name, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(name, Text):
            problems.append(Problem(path, name.line, "A key must be text. Put quotes around a value with {{ }}."))
        elif name == "<<" and isinstance(value, Fields | Items):
            merged += [value] if isinstance(value, Fields) else [item for item in value if isinstance(item, Fields)]
        elif name in fields:
            problems.append(Problem(path, name.line, f"The key {name!r} is repeated."))
        else:
            fields[name] = value
    for other in merged:
        fields.update({name: value for name, value in other.items() if name not in fields})
    return fields


def as_text(node: Any) -> Any:
    """Ordinary dicts, lists and text. What is left empty is ``None``."""
    return _convert(node, lambda text: None if not text.quoted and text in _NULLS else str(text))


def as_values(node: Any, fraction: Callable[[str], Any] = Decimal) -> Any:
    """As data: what is unquoted and written exactly like a number, ``true`` or ``false`` is one."""

    def value(text: Text) -> Any:
        if text.quoted:
            return str(text)
        if number := _NUMBER.fullmatch(text):
            return fraction(text) if number[2] or number[3] or len(text) > 100 else int(text)
        return None if text in _NULLS else {"true": True, "false": False}.get(text, str(text))

    return _convert(node, value)


def _convert(node: Any, scalar: Callable[[Text], Any]) -> Any:
    if isinstance(node, Text):
        return scalar(node)
    if isinstance(node, dict):
        return {str(name): _convert(item, scalar) for name, item in node.items()}
    return [_convert(item, scalar) for item in node] if isinstance(node, list) else node


def list_at(document: Any, query: str) -> Items:
    """The list that a path such as ``/Expected/Rates`` leads to. Raises ``ValueError``."""
    node = document
    for step in filter(None, query.strip().split("/")):
        names = {squash(name): name for name in node} if isinstance(node, dict) else {}
        if squash(step) not in names:
            raise ValueError(f"The file has no key {step!r} on the path {query!r}.{did_you_mean(step, names.values())}")
        node = node[step if step in node else names[squash(step)]]
    if not isinstance(node, Items):
        raise ValueError(f"The path {query!r} does not lead to a list.")
    return node
