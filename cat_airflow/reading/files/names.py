"""The names of tables and columns in a query on files."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from cat_airflow.reading.tokens import in_quotes, load_sqlglot

#: The column that says from which of a dataset's files a row is, counted from 0.
FILE_NUMBER = "cat_file_number"
_BRACKETS_OUTSIDE_TEXT = re.compile(
    r"""'[^']*' | "[^"]*" | --[^\n]* | /\*.*?\*/ | (?<![\w)\]])\[(?P<name>[^\[\]]+)\]""", re.VERBOSE | re.DOTALL
)
#: DuckDB's own use of brackets, as in ['a'] and [1, 2]
_LIST_ITEMS = re.compile(r"\s*('|-?[\d.]+\s*,)")


def quoted(name: str) -> str:
    return in_quotes(name, '"')


def without_brackets(sql: str) -> str:
    """``[unit price]`` becomes ``"unit price"``."""

    def replacement(match: re.Match[str]) -> str:
        return quoted(match["name"]) if match["name"] and not _LIST_ITEMS.match(match["name"]) else match[0]

    return _BRACKETS_OUTSIDE_TEXT.sub(replacement, sql)


def mentions(sql: str, name: str) -> bool:
    """Tell whether a query's text holds a name. That is true of every name that it reads, and of a few more."""
    escaped = re.escape(quoted(name)[1:-1])
    return bool(re.search(rf"(?<!\w){escaped}(?!\w)", sql, re.IGNORECASE))


def tables_read(sql: str) -> Iterator[tuple[str, str]]:
    """Yield the schema, which may be empty, and the name of each table in a query, if the query parses."""
    sqlglot = load_sqlglot("duckdb")
    exp = sqlglot.exp
    try:
        query = sqlglot.parse_one(sql, dialect="duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return
    its_own = {cte.alias.casefold() for cte in query.find_all(exp.CTE)}
    for table in query.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier) and table.name.casefold() not in its_own:
            yield table.db, table.name


def normalized(name: str) -> str:
    """``Größe (cm)`` becomes ``große_cm``."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return "_".join(re.findall(r"\w+", plain.lower())) or name


def literal(text: str | None) -> str:
    return "null" if text is None else in_quotes(text)


def literals(texts: Iterable[str | None]) -> str:
    """Write a list of texts."""
    return f"[{', '.join(map(literal, texts))}]"
