"""The query of a ``Measure``, with its marks such as ``{table}`` filled in by the rules of the engine's SQL."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from cat_airflow.engines.airflow_api import redact, register_secret
from cat_airflow.reading.statement import spliced
from cat_airflow.reading.syntax_tree import bare_tables
from cat_airflow.reading.tokens import Quotes, tokenize
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.table import Table

#: These lie in no schema of the user's.
_ENGINES_OWN_TABLES = re.compile(r"dual|(pg|sqlite|duckdb|stl|stv|svl|svv)_.*", re.IGNORECASE)


class MarkedQuery:
    """A query with marks for a table, one of its columns, a schema and some values.

    A mark between quotes is text there. A mark inside a longer name, as in ``{table}_log``, is a part of that name.
    """

    def __init__(self, table: "Table", column: str, schema: str, values: Mapping[str, str]) -> None:
        self._table = table
        self._dialect = table.dialect
        self._own_schema = table.name[:-1]
        is_the_tables = [schema.casefold()] == [part.casefold() for part in self._own_schema[-1:]]
        self._schema = self._own_schema if is_the_tables else tuple(filter(None, [schema]))
        self._names = {"{table}": table.name[-1]}
        if column:
            self._names["{column}"] = table.field(column).name
        if schema:
            self._names["{schema}"] = self._schema[-1]
        self._texts = {f"{{{name}}}": value for name, value in values.items()} | self._names
        self._mark = re.compile("|".join(map(re.escape, self._texts)))
        #: The longer names that were made of the table's, in lower case.
        self._derived: set[str] = set()

    def filled(self, sql: str) -> str:
        """Return the SQL to run, or raise ``CatTestError``."""
        sql = spliced(sql, list(self._filled_tokens(sql)))
        return spliced(sql, list(self._qualifiers(sql)))

    def _filled_tokens(self, sql: str) -> Iterator[tuple[int, int, str]]:
        """Yield the start and the end of each token that has a mark, with what takes its place."""
        as_words = self._mark.sub(lambda mark: "_" * len(mark[0]), sql)
        tokens, is_whole, _ = tokenize(as_words, self._dialect.syntax)
        if not is_whole:
            raise CatTestError("The query has an unclosed quote or comment.")
        for at, token in enumerate(tokens):
            written = sql[token.start : token.end]
            if self._mark.search(written):
                is_qualified = at > 0 and tokens[at - 1].text == "."
                yield token.start, token.end, self._filled(written, is_string=not token.name, is_qualified=is_qualified)

    def _filled(self, written: str, *, is_string: bool, is_qualified: bool) -> str:
        quotes = Quotes.around(written)
        inside = written[len(quotes.opening) : -len(quotes.closing)] if quotes else written
        if inside == "{table}" and not (is_string or is_qualified):
            return self._table.sql
        if inside in self._names and not is_string:
            return self._dialect.quote(self._names[inside])
        text = self._mark.sub(lambda mark: self._texts[mark[0]], inside)
        if "{table}" in inside and not is_string:
            self._derived.add(text.casefold())
        if quotes:
            return self._mark.sub(lambda mark: self._escaped(mark[0], quotes), written)
        names = [name for mark, name in self._names.items() if mark in written]
        if all(name.isidentifier() and self._dialect.as_stored(name) == name for name in names):
            return text
        return self._dialect.quote(text)

    def _escaped(self, mark: str, quotes: Quotes) -> str:
        text = self._texts[mark]
        escaped = quotes.escaped(text, self._dialect.syntax)
        if escaped is None:
            raise CatTestError(f"The text for {mark} cannot stand between {quotes.opening} and {quotes.closing}.")
        if redact(text) != text:
            register_secret(escaped)
        return escaped

    def _qualifiers(self, sql: str) -> Iterator[tuple[int, int, str]]:
        """Yield a schema to put before each table that has none. A name made of the table's gets the table's."""
        if not (self._schema or (self._derived and self._own_schema)):
            return
        tables = bare_tables(self._table.query(sql).statement)
        if tables is None:
            raise CatTestError(
                "The query cannot be read as a SELECT, so it is not known which schema its tables are in."
            )
        for name, start in tables:
            schema = (name.casefold() in self._derived and self._own_schema) or self._schema
            if schema and not _ENGINES_OWN_TABLES.fullmatch(name):
                yield start, start, f"{self._dialect.quote(*schema)}."
