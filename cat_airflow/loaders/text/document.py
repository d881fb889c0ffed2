"""Read YAML into plain containers that remember their lines.

Every scalar stays text, as typed. What it means is for the option that it is given to, so ``no`` and ``010`` survive
as names, and ``1e-6`` is a number where a number is wanted.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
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
_FLAGS = {"true": True, "false": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?", re.ASCII)


class Text(str):
    """A scalar as it was typed."""

    line = 0
    quoted = False


class Items(list[Any]):
    """A list that knows its line."""

    line = 0


class Fields(dict[Text, Any]):
    """A mapping that knows its line."""

    line = 0


class Problem(NamedTuple):
    """A mistake or a warning, and where it stands."""

    path: Path
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.text}"


class SuiteError(ValueError):
    """Every mistake that was found, a line each."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: problem[:2])
        super().__init__("\n".join(map(str, self.problems)))


def read_document(path: Path, problems: list[Problem], values_per_byte: int = MOST_VALUES) -> Any:
    """Mistakes that leave the rest readable go to ``problems``. Others raise ``SuiteError``.

    ``values_per_byte`` limits how many values the aliases of a small file may stand for.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise SuiteError([Problem(path, 0, f"The file is larger than the limit of {MOST_BYTES >> 20} MB.")])
        return _compose(content, path, problems, min(MOST_VALUES, values_per_byte * max(len(content), 1000)))
    except OSError as error:
        problem = Problem(path, 0, f"Cannot be read: {error.strerror}.")
    except yaml.MarkedYAMLError as error:
        # The error's own text would quote the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        problem = Problem(path, line, f"Not valid YAML: {error.problem}.{_advice(content, line)}")
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        problem = Problem(path, line, f"The text cannot be read ({error.reason}). Save the file as UTF-8.")
    raise SuiteError([*problems, problem])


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


def _compose(content: bytes, path: Path, problems: list[Problem], most_values: int) -> Any:
    events = yaml.parse(content, Loader=_LOADER)
    composer = _Composer(events, path, problems, most_values)
    documents = [composer.node(event, 0).value for event in events if isinstance(event, yaml.NodeEvent)]
    filled = [document for document in documents if document != ""]
    if len(filled) > 1:
        raise SuiteError([Problem(path, filled[1].line, "A second YAML document starts here. Use one to a file.")])
    return filled[0] if filled else Fields()


def _refusal(path: Path, place: Any, text: str) -> SuiteError:
    return SuiteError([Problem(path, place.start_mark.line + 1, text)])


class _Node(NamedTuple):
    """A scalar or a container, and how large it is with its aliases expanded."""

    value: Any
    values: int
    characters: int


class _Composer:
    """Builds containers from the parser's events. What aliases name is built once, and counted each time."""

    def __init__(self, events: Iterator[Any], path: Path, problems: list[Problem], most_values: int) -> None:
        self._events = events
        self._path = path
        self._problems = problems
        self._most_values = most_values
        #: ``None`` stands for a node that is still being read.
        self._anchors: dict[str, _Node | None] = {}

    def node(self, event: Any, depth: int) -> _Node:
        """Read the node that this event opens."""
        if type(event) is yaml.AliasEvent:
            return self._aliased(event)
        node = _scalar(event) if isinstance(event, yaml.ScalarEvent) else self._collection(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _aliased(self, alias: Any) -> _Node:
        if alias.anchor not in self._anchors:
            raise _refusal(
                self._path, alias, "Not valid YAML: found undefined alias. Put quotes around a value with *."
            )
        if (node := self._anchors[alias.anchor]) is None:
            raise _refusal(self._path, alias, "An alias stands inside what its anchor names.")
        return node

    def _collection(self, start: Any, depth: int) -> _Node:
        if depth > MOST_DEPTH:
            raise _refusal(self._path, start, f"Nested deeper than the limit of {MOST_DEPTH} levels.")
        if start.anchor:
            self._anchors[start.anchor] = None
        items, values, characters = Items(), 1, 0
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            child = self.node(event, depth)
            items.append(child.value)
            values, characters = values + child.values, characters + child.characters
        if values > self._most_values or characters > MOST_CHARACTERS:
            text = f"With its aliases expanded, the file is past the limit of {self._most_values:,} values or 50 MB."
            raise _refusal(self._path, start, text)
        container = _fields(items, self._path, self._problems) if type(start) is yaml.MappingStartEvent else items
        container.line = start.start_mark.line + 1
        return _Node(container, values, characters)


def _scalar(event: Any) -> _Node:
    text = Text(event.value)
    text.line, text.quoted = event.start_mark.line + 1, bool(event.style)
    return _Node(text, 1, len(text))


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
    """Return a node as ordinary dicts, lists and text. What is left empty is ``None``."""
    return _convert(node, lambda text: None if not text.quoted and text in _NULLS else str(text))


def as_values(node: Any, fraction: Callable[[str], Any] = Decimal, flags: Mapping[str, bool] = _FLAGS) -> Any:
    """Return a node as data: what is unquoted and written exactly like a number, ``true`` or ``false`` is one."""

    def value(text: Text) -> Any:
        if text.quoted:
            return str(text)
        if number := _NUMBER.fullmatch(text):
            return fraction(text) if number[2] or number[3] or len(text) > 100 else int(text)
        return None if text in _NULLS else flags.get(text, str(text))

    return _convert(node, value)


def _convert(node: Any, scalar: Callable[[Text], Any]) -> Any:
    if isinstance(node, Text):
        return scalar(node)
    if isinstance(node, dict):
        return {str(name): _convert(item, scalar) for name, item in node.items()}
    return [_convert(item, scalar) for item in node] if isinstance(node, list) else node


def list_at(document: Any, query: str) -> Items:
    """Return the list that a path such as ``/Expected/Rates`` leads to. Raises ``ValueError``."""
    node = document
    for step in filter(None, query.strip().split("/")):
        names = {squash(name): name for name in node} if isinstance(node, dict) else {}
        if squash(step) not in names:
            raise ValueError(f"The file has no key {step!r} on the path {query!r}.{did_you_mean(step, names.values())}")
        node = node[step if step in node else names[squash(step)]]
    if not isinstance(node, Items):
        raise ValueError(f"The path {query!r} does not lead to a list.")
    return node


def as_properties(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a test's values as Python objects, less those that are left empty."""
    properties = {}
    for name, node in values.items():
        value = as_values(node, float) if name.endswith(("parameters", "hook_params")) else as_text(node)
        if value is not None:
            properties[name] = value
    return properties
