"""Placeholders in SQL, where what happens to one depends on where it stands."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from cat_airflow.loaders.text.placeholders import Placeholders, each_text, names_in, replace_in
from cat_airflow.reading.tokens import Quotes, Syntax, Token, token_at, tokenize
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import Parameters

_LIKE = frozenset(
    {"like", "ilike", "~~", "~~*", "similar", "likec", "like2", "like4", "notlike", "notilike", "patindex"}
)
#: After one of these a pattern goes on.
_JOINERS = frozenset({"||", "+", ".", "::", "to", "any", "all", "some", "array", "binary"})
_PARAMETER = re.compile(r"%\((\w+)\)s|[:@${](\w+)|\?|%s\b")
_BRACKETS = frozenset("()[]")


class SqlText:
    """A query or a condition from a suite. ``syntax`` is asked for only if a placeholder needs it."""

    def __init__(self, text: str, placeholders: Placeholders, syntax: Callable[[], Syntax]) -> None:
        self._text = text
        self._placeholders = placeholders
        self._find_syntax = syntax

    def filled(self) -> str:
        """Return the SQL with its placeholders filled in, or raise ``CatTestError``."""
        return replace_in(self._text, self._replacement)

    def filled_parameters(self, parameters: Parameters | None) -> Any:
        """Fill in the values that are bound into it. Each counts as a literal at the place where it is bound."""
        if not any(map(self._placeholders.matters, names_in(parameters))):
            return parameters
        patterns = set(self._parameters_in_patterns())
        named = parameters if isinstance(parameters, dict) else dict(enumerate(parameters or ()))
        filled = {}
        for name, value in named.items():
            fill = self._placeholders.fill_columns if str(name).lower() in patterns else self._placeholders.fill_literal
            filled[name] = each_text(value, fill)
        return filled if isinstance(parameters, dict) else list(filled.values())

    def _replacement(self, name: str, start: int, end: int) -> str | None:
        if not self._placeholders.matters(name):
            return None
        token = token_at(self._tokens, start)
        if token is None:  # In a comment
            return None
        written = self._text[token.start : token.end]
        quotes = Quotes.around(written)
        if not quotes:
            return self._placeholders.required(name)
        opening, closing = quotes
        if token in self._pattern_tokens:
            value = self._placeholders.column(name)
        elif written == f"{opening}%{name}%{closing}":
            value = self._placeholders.required(name)
        else:
            value = self._placeholders.value(name)
        if value is None or end > token.end:
            return None
        if (escaped := quotes.escaped(value, self._syntax)) is None:
            raise CatTestError(f"The value of %{name}% cannot stand between {opening} and {closing}. Use a parameter.")
        return escaped

    @cached_property
    def _syntax(self) -> Syntax:
        return self._find_syntax()

    @cached_property
    def _tokens(self) -> list[Token]:
        found, is_whole, _ = tokenize(self._text, self._syntax)
        if not is_whole:
            raise CatTestError("The SQL has an unclosed quote or comment, so its placeholders cannot be filled in.")
        return found

    @cached_property
    def _pattern_tokens(self) -> set[Token]:
        found: set[Token] = set()
        for at, token in enumerate(self._tokens):
            if token.text in _LIKE:
                found.update(_pattern_after(self._tokens, at))
        return found

    def _parameters_in_patterns(self) -> Iterator[str]:
        """Yield the name, or the position from 0, of each parameter that is bound into a pattern."""
        position = 0
        for token in self._tokens:
            marker = _PARAMETER.match(self._text, token.start)
            if not marker:
                continue
            name = marker[1] or marker[2]
            if token in self._pattern_tokens:
                yield name.lower() if name else str(position)
            if not name:
                position += 1


def _pattern_after(tokens: Sequence[Token], like: int) -> Iterator[Token]:
    """Yield the tokens of the expression that follows a LIKE, less the conditions of a CASE or a subquery in it."""
    depth, goes_on, open_cases, is_a_result = tokens[like].depth, True, 0, True
    for at in range(like + 1, len(tokens)):
        token = tokens[at]
        if token.depth < depth or token.text in ("from", "where"):
            return
        if token.depth == depth and not open_cases:
            if not (goes_on or token.text in _JOINERS | _BRACKETS):
                return
            goes_on = token.text in _JOINERS
        open_cases += {"case": 1, "end": -1}.get(token.text, 0)
        if token.text in ("case", "when", "then", "else", "end"):
            is_a_result = token.text not in ("case", "when")
        if is_a_result:
            yield token
