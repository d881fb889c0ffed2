"""What sqlglot's parser can tell about a query."""

import re
from typing import Any, NamedTuple

from cat_airflow.reading.statement import Statement
from cat_airflow.reading.tokens import load_sqlglot

_BOUND_VALUE = re.compile(r"%(\(\w+\))?s\b")
#: Each of these clauses can take a row away, or add one.
_CHANGES_THE_COUNT = ("group", "having", "qualify", "offset", "settings")
#: The dialects in which a common table expression may read itself without the word RECURSIVE.
_ALWAYS_RECURSIVE = ("sqlite", "tsql", "oracle")
#: The functions that engines have for reading a table, a file or a query that is given as text.
_READS_ROWS = re.compile(
    r"query(_table)?|read_\w+|\w+_scan|(postgres|mysql|sqlite|external)_query|dblink|crosstab|open(query|rowset)", re.I
)


def parse(statement: Statement) -> Any:
    """Return the tree of a query, or ``None`` for a statement that sqlglot does not read as one."""
    if not statement.is_select or statement.verb == "table":
        return None
    sqlglot = load_sqlglot(statement.syntax.dialect)
    try:
        return sqlglot.parse_one(_BOUND_VALUE.sub(_as_a_number, statement.sql), read=statement.syntax.dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None


def _as_a_number(bound: re.Match[str]) -> str:
    """Return a value that is as long as a parameter's marker, so that all else keeps its position."""
    return "0".ljust(len(bound[0]))


def always_has_rows(statement: Statement) -> bool:
    """Tell whether a query reads data, and yet returns a row whatever that is, as an aggregate without groups does."""
    query = parse(statement) if statement.has("(") else None
    return query is not None and _always_has_rows(query, {})


def _always_has_rows(query: Any, named: dict[str, Any]) -> bool:
    """``named`` holds the common table expressions that the query may read."""
    from sqlglot import exp

    query = query.unnest()
    if any(map(query.args.get, _CHANGES_THE_COUNT)) or _may_keep_no_row(query.args.get("limit")):
        return False
    for common in getattr(query, "ctes", ()):
        named[common.alias.lower()] = common.this
    if type(query) is exp.Union:
        return any(_always_has_rows(branch, dict(named)) for branch in (query.this, query.expression))
    if not isinstance(query, exp.Select):
        return False
    selected = _selected_nodes(query)
    if any(isinstance(node, exp.UDTF | exp.GenerateSeries) for node in selected):
        return False
    if any(map(_is_aggregate, selected)):
        return True
    if any(map(query.args.get, ("where", "joins", "laterals"))):
        return False
    if not any(isinstance(clause, exp.From) for clause in query.iter_expressions()):  # As in select exists(…)
        may_return_rows = any(isinstance(node, exp.Anonymous) for node in selected)
        return not may_return_rows and any(isinstance(node, exp.Query) for node in selected)
    inner = _inner_query(query, named)
    return inner is not None and _always_has_rows(inner, named)


def _may_keep_no_row(limit: Any) -> bool:
    count = limit and (limit.args.get("expression") or limit.args.get("count"))
    return bool(limit) and not (count and count.is_int and int(count.name) > 0)


def selects_aggregate(statement: Statement) -> bool | None:
    """Tell whether a query selects an aggregate. ``None``: it cannot be read, or has a function that may be one."""
    from sqlglot import exp

    query = parse(statement)
    selected = _selected_nodes(query) if isinstance(query, exp.Select) else None
    if selected and any(map(_is_aggregate, selected)):
        return True
    return None if not selected or any(isinstance(node, exp.Anonymous) for node in selected) else False


def _selected_nodes(select: Any) -> list[Any]:
    """Return the nodes of the selected expressions, less what stands inside a window or a subquery."""
    from sqlglot import exp

    nodes = []
    for expression in select.expressions:
        nodes += expression.walk(prune=lambda node: isinstance(node, exp.Window | exp.Query))
    return nodes


def _is_aggregate(node: Any) -> bool:
    from sqlglot import exp

    is_of_two_values = isinstance(node, exp.Max | exp.Min) and bool(node.expressions)  # As SQLite's max(a, b)
    return isinstance(node, exp.AggFunc) and not is_of_two_values


def _inner_query(select: Any, named: dict[str, Any]) -> Any:
    """Return the subquery or the common table expression that a SELECT reads from."""
    from sqlglot import exp

    for clause in select.iter_expressions():
        if isinstance(clause, exp.From) and isinstance(clause.this, exp.Subquery):
            return clause.this
        if isinstance(clause, exp.From) and not clause.this.args.get("db"):
            return named.pop(clause.this.name.lower(), None)
    return None


class PlainSelect(NamedTuple):
    """A query that reads the rows of one table."""

    table: tuple[str, ...]
    #: The column behind each selected name, or ``None`` for one that is computed.
    #: ``*`` is among them if it selects more columns under their own names.
    columns: dict[str, str | None]
    #: Whether it gives every row of the table, once.
    is_whole: bool
    #: Whether it leaves out the rows of the tables that inherit from this one.
    is_only: bool
    #: The tree of its WHERE, if it has one, and what that calls the table.
    condition: Any
    alias: str

    def origin(self, name: str) -> str | None:
        """Return the table's column behind one of the query's, unless that is computed."""
        if name in self.columns:
            return self.columns[name]
        alike = [origin for selected, origin in self.columns.items() if selected.casefold() == name.casefold()]
        return alike[0] if alike else name if "*" in self.columns else None


def as_plain_select(statement: Statement) -> PlainSelect | None:
    """Return ``None`` for a query with a join, or one that reads another query."""
    from sqlglot import exp

    query = parse(_as_select(statement))
    if not isinstance(query, exp.Select) or any(map(query.args.get, ("joins", "laterals"))):
        return None
    dialect = statement.syntax.dialect
    _fold_names(query, dialect)
    table = next((clause.this for clause in query.iter_expressions() if isinstance(clause, exp.From)), None)
    if (
        not isinstance(table, exp.Table)
        or _name_of(table) not in _tables_of(query, dialect)
        or table.alias_column_names
    ):
        return None
    columns: dict[str, str | None] = {}
    for selected in query.selects:
        inner = selected.unalias()
        if any(star.args.get("replace") or star.args.get("rename") for star in inner.find_all(exp.Star)):
            return None
        is_its_own = isinstance(inner, exp.Column) and inner.table.casefold() in ("", table.alias_or_name.casefold())
        columns[selected.alias_or_name] = inner.name if is_its_own and not inner.is_star else None
    clauses = {name for name, clause in query.args.items() if clause and name != "expressions"}
    is_whole = clauses <= {"from", "from_", "order"} and not table.args.get("partition")
    condition = query.args["where"].this if "where" in clauses else None
    return PlainSelect(_name_of(table), columns, is_whole, bool(table.args.get("only")), condition, table.alias_or_name)


def _fold_names(query: Any, dialect: str) -> None:
    """Spell names as they are stored, on an engine where that tells ``Orders`` from ``"Orders"``."""
    for name in query.find_all(load_sqlglot(dialect).exp.Identifier):
        name.set("this", _as_stored(name, dialect) or name.name)


def _as_stored(name: Any, dialect: str) -> str | None:
    """Return ``None`` on an engine where quotes do not decide the letter case."""
    rules = load_sqlglot(dialect).Dialect.get_or_raise(dialect)
    folds = rules.normalization_strategy.name in ("LOWERCASE", "UPPERCASE")
    return rules.normalize_identifier(name.copy()).name if folds else None


def _as_select(statement: Statement) -> Statement:
    if statement.verb != "table":
        return statement
    return Statement(re.sub(r"(?i)\btable\b", "select * from", statement.sql, count=1), statement.syntax)


def _name_of(table: Any) -> tuple[str, ...]:
    return tuple(filter(None, (table.catalog, table.db, table.name)))


def tables_in(statement: Statement) -> list[tuple[str, ...]]:
    """Return the parts of the name of each table that a query reads. A common table expression is none."""
    query = parse(_as_select(statement))
    return [] if query is None else _tables_of(query, statement.syntax.dialect)


def bare_tables(statement: Statement) -> list[tuple[str, int]] | None:
    """Return each table that a query names without a schema, and where. ``None``: the query cannot be read."""
    query = parse(statement)
    if query is None:
        return None
    tables = _table_nodes(query, statement.syntax.dialect)
    return [(table.name, table.this.meta["start"]) for table in tables if not table.db]


class Mention(NamedTuple):
    """A place where a query reads a table, with all that must change for a subquery to stand there."""

    name: tuple[str, ...]
    start: int
    end: int
    #: What must follow the subquery, so that it goes by the table's name.
    missing_alias: str
    #: Where each schema begins and ends that stands before the table's name in that of a column.
    qualifiers: list[tuple[int, int]]


def mentions_of_tables(statement: Statement) -> list[Mention] | None:
    """Return ``None`` if the query cannot be read."""
    from sqlglot import exp

    query = parse(statement)
    if query is None:
        return None
    _fold_names(query, statement.syntax.dialect)
    mentions = []
    for table in _table_nodes(query, statement.syntax.dialect):
        places = [part.meta for part in table.parts]
        if not all("start" in place for place in places):
            return None
        if table.find_ancestor(exp.Lock) or (not table.db and table.name.lower() == "dual"):
            continue
        start, own_start, end = places[0]["start"], places[-1]["start"], places[-1]["end"] + 1
        if table.args.get("only"):
            start = statement.sql.lower().rindex("only", 0, start)
        own_name = statement.sql[own_start:end]
        if (
            own_name.startswith("`") and statement.syntax.dialect == "bigquery"
        ):  # One pair of quotes may hold all parts.
            own_name = f"`{table.name}`"
        qualifiers = []
        for column in query.find_all(exp.Column):
            if column.db and (column.table, column.db) == (table.name, table.db or column.db):
                qualifiers.append((column.parts[0].meta["start"], column.args["table"].meta["start"]))
        mentions.append(Mention(_name_of(table), start, end, "" if table.alias else f" {own_name}", qualifiers))
    return mentions


def hidden_reads(statement: Statement) -> list[str]:
    """Return what a query reads where no subquery could stand: by a function, or as in SQLite's ``id in orders``."""
    from sqlglot import exp

    query, dialect, found = parse(statement), statement.syntax.dialect, []
    for node in query.find_all(exp.Table, exp.Lateral, exp.In) if query else ():
        if isinstance(node, exp.In):
            name = node.args.get("field")
            if dialect == "sqlite" and isinstance(name, exp.Column) and not _is_common_expression(name, dialect):
                found.append(name.name)
        elif isinstance(node.this, exp.Func) and _READS_ROWS.fullmatch(function := function_name(node.this)):
            found.append(f"the rows of {function.lower()}(…)")
    return found


def function_name(call: Any) -> str:
    from sqlglot import exp

    return str(call.name if isinstance(call, exp.Anonymous) else call.sql_name())


def _tables_of(query: Any, dialect: str) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(map(_name_of, _table_nodes(query, dialect))))


def _table_nodes(query: Any, dialect: str) -> list[Any]:
    from sqlglot import exp

    named = [table for table in query.find_all(exp.Table) if table.name]
    return [table for table in named if table.db or not _is_common_expression(table, dialect)]


def _is_common_expression(table: Any, dialect: str) -> bool:
    """Tell whether a name means a common table expression. Inside of one, most engines know only those before it."""
    from sqlglot import exp

    def spelling(name: Any) -> str:
        return (isinstance(name, exp.Identifier) and _as_stored(name, dialect)) or str(name.name).lower()

    inner = table
    while (outer := inner.parent) is not None:
        if not isinstance(outer, exp.With):
            known = [] if isinstance(inner, exp.With) else getattr(outer, "ctes", [])
        elif outer.recursive or dialect == "sqlite":
            known = outer.expressions
        else:
            known = outer.expressions[: inner.index + (dialect in _ALWAYS_RECURSIVE)]
        if spelling(table.this) in (spelling(common.args["alias"].this) for common in known):
            return True
        inner = outer
    return False
