"""Follow columns through a query, to the output columns that are made of them.

The tables' columns are not known, so a name stands for every column of that name. That can hide too much, and never
too little.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

from cat_airflow.reading.statement import Statement
from cat_airflow.reading.syntax_tree import function_name, parse

#: It stands for a name that the query's text does not tell.
_ANY_NAME = "*"
#: The nodes that stand for columns without naming them, such as DuckDB's ``#3`` and ``columns('s.*')``.
_NAMELESS = ("Star", "PositionalColumn", "Columns")
#: The functions that turn each key of a document into a row, where its value has lost its name.
_KEYS_TO_ROWS = re.compile(r"jsonb?_(each|each_text|tree|table)|openjson|flatten|each|svals|avals|map_values", re.I)


class Lineage:
    """The flow of values from name to name in one query."""

    def __init__(self, statement: Statement) -> None:
        self._tree = parse(statement)
        #: The names that the query mentions, in lower case.
        self.names = statement.names
        if self._tree is not None:
            self.names = {node.name.lower() for node in self._find("Column")}
            self.names |= {name for name, _ in self._definitions()}
            self.names |= {key for node in self._tree.walk() for key in _keys_named_by(node)}

    def made_of(self, hidden: Collection[str], outputs: Sequence[str], values: Collection[str] = ()) -> set[int]:
        """Return the positions of the ``outputs`` that may be made of a ``hidden`` column, or of one of ``values``."""
        tainted = {name.lower() for name in hidden}
        everything = set(range(len(outputs)))
        if self._tree is None:  # It cannot be followed, so whatever it does with the column is hidden.
            return everything if values or tainted & self.names else set()
        for literal in self._find("Literal"):
            if any(value == literal.name or (literal.is_string and value in literal.name) for value in values):
                tainted.add(literal.sql())
        tainted |= self._copied_to(tainted)
        tainted = self._spread(tainted)
        if _ANY_NAME in tainted:
            return everything

        found = {at for at, name in enumerate(outputs) if name.lower() in tainted}
        for select in _branches(self._tree):
            for at, value in _by_position(select.selects, len(outputs)):
                if _shows(value, tainted, self._tables):
                    found |= everything if at is None else {at}
        return found

    def names_made_of(self, hidden: Collection[str]) -> set[str]:
        """Return the ``hidden`` names, and those that the query gives to what it makes of them.

        If it mentions one and loses track of it, these are all of its names, and ``*`` for those that it does not tell.
        """
        tainted = {name.lower() for name in hidden}
        is_mentioned, is_lost = not tainted.isdisjoint(self.names), self._tree is None
        if self._tree is not None:
            tainted = self._spread(tainted)
            values = [value for select in _branches(self._tree)[:1] for value in select.selects]
            unnamed = [value for value in values if not value.output_name]
            is_lost = _ANY_NAME in tainted or any(_shows(value, tainted, self._tables) for value in unnamed)
        return tainted | self.names | {_ANY_NAME} if is_mentioned and is_lost else tainted - {_ANY_NAME}

    def _spread(self, tainted: set[str]) -> set[str]:
        """Add each name whose value is made of one of these, at any distance."""
        definitions, tables = list(self._definitions()), self._tables
        while more := {name for name, value in definitions if name not in tainted and _shows(value, tainted, tables)}:
            tainted = tainted | more
        return tainted

    @cached_property
    def _tables(self) -> set[str]:
        return {node.alias_or_name.lower() for node in self._find("Table", "Subquery")}

    def _find(self, *kinds: str) -> list[Any]:
        from sqlglot import exp

        return list(self._tree.find_all(*(getattr(exp, kind) for kind in kinds)))

    def _copied_to(self, names: set[str]) -> set[str]:
        """Return the columns that are selected unchanged under one of these names."""
        from sqlglot import exp

        sources = set()
        for alias in self._find("Alias"):
            if alias.alias.lower() in names and isinstance(alias.this, exp.Column):
                sources.add(alias.this.name.lower())
        return sources

    def _definitions(self) -> Iterator[tuple[str, Any]]:
        """Yield each name that the query gives to a value, with an expression that the value comes from."""
        for alias in self._find("Alias"):
            yield alias.alias.lower(), alias.this
        for union in self._find("Union", "Except", "Intersect"):
            first, *others = _branches(union)
            names = [value.alias_or_name for value in first.selects]
            for other in others:
                yield from _renamed(names, other)
            if _may_move_columns(union):
                yield _ANY_NAME, _whole_row()
        for alias in self._find("TableAlias"):
            yield from self._named_by(alias)
        for source in self._sources():
            yield from ((_ANY_NAME, value) for value in _unnamed_values(source))
        for pivot in self._find("Pivot"):
            yield _ANY_NAME, pivot

    def _sources(self) -> list[Any]:
        """Return all that a SELECT may read its rows from."""
        return [*self._find("CTE"), *(clause.this for clause in self._find("From", "Join"))]

    @staticmethod
    def _named_by(alias: Any) -> Iterator[tuple[str, Any]]:
        """Yield what the column list of an alias such as ``t(a, b)`` stands for."""
        from sqlglot import exp

        names, source = [column.name for column in alias.columns], alias.parent
        if isinstance(source, exp.CTE | exp.Subquery) and isinstance(source.this, exp.Query):
            for select in _branches(source.this):
                yield from _renamed(names, select)
        elif isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier):
            yield from ((name.lower(), _whole_row()) for name in names)
        else:  # A function that returns rows, such as unnest(…)
            yield from ((name.lower(), source) for name in (*names, alias.name))


def _may_move_columns(query: Any) -> bool:
    """Tell whether a UNION lays one ``*`` under another, so that a column may come out under any of the names."""
    from sqlglot import exp

    if type(query) is not exp.Union or query.args.get("by_name"):
        return False
    sides = [_branches(side)[0] for side in (query.this, query.expression)]
    if not all(any(value.is_star for value in side.selects) for side in sides):
        return False
    first, second = ((side.selects, list(side.find_all(exp.From, exp.Join))) for side in sides)
    return first != second


def _keys_named_by(node: Any) -> list[str]:
    """Return the words of a path into a document, such as ``$.person.ssn``, if this node is or could be one."""
    from sqlglot import exp

    if isinstance(node, exp.JSONPathKey) or (isinstance(node, exp.Identifier) and isinstance(node.parent, exp.Dot)):
        return [node.name.lower()]
    is_an_argument = isinstance(node.parent, exp.Func | exp.Bracket | exp.Array) and not isinstance(node.parent, exp.If)
    if isinstance(node, exp.Literal) and node.is_string and is_an_argument:
        return re.findall(r"\w+", node.name.lower())
    return []


def _unnamed_values(source: Any) -> Iterator[Any]:
    """Yield the values of a source whose names the engine makes up, such as ``max`` for ``max(ssn)``."""
    from sqlglot import exp

    listed = len(source.alias_column_names)
    if isinstance(source.this, exp.Query):
        first, *others = _branches(source.this)
        for at, value in enumerate(first.selects):
            if at >= listed and not (isinstance(value, exp.Alias | exp.Column) or value.is_star):
                yield value
                for other in others:
                    yield from other.selects[at : at + 1]
    elif not listed and not isinstance(source.this, exp.Identifier | exp.Table):  # A function that returns rows
        yield source


def _branches(query: Any) -> list[Any]:
    """Return the SELECTs whose rows a query returns."""
    from sqlglot import exp

    found, waiting = [], [query]
    while waiting:
        query = waiting.pop().unnest()
        if isinstance(query, exp.Union | exp.Except | exp.Intersect):
            waiting += [query.expression, query.this]
        else:
            found.append(query)
    return found


def _renamed(names: Sequence[str], select: Any) -> Iterator[tuple[str, Any]]:
    """Pair new names with the values of a SELECT. What a ``*`` brings in could get any of them."""
    values = select.selects
    if _ANY_NAME in names:
        yield from ((_ANY_NAME, value) for value in values if not value.is_star)
    elif any(value.is_star for value in values):
        yield from ((name.lower(), _whole_row()) for name in names)
    else:
        yield from zip(map(str.lower, names), values, strict=False)


def _by_position(values: Sequence[Any], width: int) -> Iterator[tuple[int | None, Any]]:
    """Yield each selected value that is no ``*`` with its position, or with ``None`` between two of those."""
    stars = [at for at, value in enumerate(values) if value.is_star]
    for at, value in enumerate(values):
        if value.is_star:
            continue
        if not stars and len(values) != width:  # One of them stands for several columns.
            yield None, value
        elif not stars or at < stars[0]:
            yield at, value
        elif at > stars[-1]:
            yield width - len(values) + at, value
        else:
            yield None, value


def _whole_row() -> Any:
    from sqlglot import exp

    return exp.Paren(this=exp.Star())


def _shows(value: Any, tainted: set[str], tables: set[str]) -> bool:
    """Tell whether an expression's result is made of a tainted name. Counting or sorting by one does not show it."""
    from sqlglot import exp

    def is_harmless(node: Any) -> bool:
        is_window_clause = isinstance(node.parent, exp.Window) and node.arg_key != "this"
        return is_window_clause or isinstance(node, exp.Count | exp.Exists | exp.Where | exp.Group)

    for node in value.walk(prune=is_harmless):
        if is_harmless(node):
            continue
        if type(node).__name__ in _NAMELESS or not tainted.isdisjoint(_keys_named_by(node)):
            return True
        if isinstance(node, exp.Literal) and node.sql() in tainted:
            return True
        if isinstance(node, exp.Func) and _KEYS_TO_ROWS.fullmatch(function_name(node)):
            return True
        if isinstance(node, exp.Column):
            parts = [part.name.lower() for part in node.parts]
            is_whole_row = len(parts) == 1 and parts[0] in tables
            if is_whole_row or not tainted.isdisjoint(parts):
                return True
    return False
