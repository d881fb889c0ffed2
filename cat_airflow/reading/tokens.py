"""A query's words, as sqlglot's tokenizer finds them by the rules of one engine, and how text goes inside quotes."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from cat_airflow.reading.process import one_at_a_time

_RUNNING_COMMENT = re.compile(r"/\*M?!\d*")
_OPENING_QUOTE = re.compile(r"""[\w&]*?('''(?=.*'''$)|\"\"\"(?=.*\"\"\"$)|['"`\[]|\$\w*\$)""", re.DOTALL)


@dataclass(frozen=True)
class Syntax:
    """What it takes to read an engine's SQL."""

    #: The name of sqlglot's dialect. The empty name is standard SQL.
    dialect: str = ""
    #: Whether the server runs what stands in ``/*! … */``.
    runs_comments: bool = False
    #: The words that open a clause of settings, which ends at FOR and is followed by the statement itself.
    preamble: tuple[str, ...] = ()
    #: Whether an ORDER BY after a UNION orders all of it, and not only its last SELECT.
    orders_unions: bool = True
    #: For an engine without read-only sessions: the only verbs besides a query's that a test may run.
    reading_verbs: frozenset[str] | None = None


class Token(NamedTuple):
    #: As written, with any quotes, in lower case.
    text: str
    #: Without its quotes, in lower case. Empty for a string.
    name: str
    start: int
    #: How many brackets are open around it.
    depth: int
    #: Where it ends. The words of a phrase such as ORDER BY all start and end where the phrase does.
    end: int


class Tokens(NamedTuple):
    found: list[Token]
    #: False if the tokenizer gave up after ``found``.
    whole: bool
    #: Whether the server is sure to run exactly these.
    certain: bool


def tokenize(sql: str, syntax: Syntax) -> Tokens:
    visible = _RUNNING_COMMENT.sub(lambda match: " " * len(match[0]), sql) if syntax.runs_comments else sql
    tokenizer = _tokenizer_class(syntax.dialect)(dialect=syntax.dialect)
    try:
        raw, whole = tokenizer.tokenize(visible), True
    except load_sqlglot(syntax.dialect).errors.TokenError:
        raw, whole = tokenizer.tokens, False
    found, depth = [], 0
    for token in raw:
        kind, written = token.token_type.name, visible[token.start : token.end + 1].lower()
        if kind == "HINT":
            continue
        depth -= kind in ("R_PAREN", "R_BRACKET", "R_BRACE")
        if kind.endswith(("STRING", "IDENTIFIER")):
            found.append(
                Token(written, "" if kind.endswith("STRING") else token.text.lower(), token.start, depth, token.end + 1)
            )
        else:  # ORDER BY is one token, and so is many another phrase.
            found += [Token(word, word, token.start, depth, token.end + 1) for word in token.text.lower().split()]
        depth += kind in ("L_PAREN", "L_BRACKET", "L_BRACE")
    return Tokens(found, whole, certain=whole and visible == sql)


def read_quoted(text: str, syntax: Syntax) -> str | None:
    """Return what a string or a quoted name says, or ``None`` if the text is not exactly one of those."""
    tokenizer = _tokenizer_class(syntax.dialect)(dialect=syntax.dialect)
    try:
        found = tokenizer.tokenize(text)
    except load_sqlglot(syntax.dialect).errors.TokenError:
        return None
    is_all_of_it = len(found) == 1 and found[0].end + 1 == len(text)
    return str(found[0].text) if is_all_of_it else None


@cache
@one_at_a_time
def load_sqlglot(dialect: str) -> Any:
    """The package, with this dialect ready for use."""
    import sqlglot

    sqlglot.Dialect.get_or_raise(dialect)
    return sqlglot


@cache
def _tokenizer_class(dialect: str) -> Any:
    """The dialect's tokenizer, less its habit of taking all that follows EXPLAIN or CALL for one string."""
    usual = load_sqlglot(dialect).Dialect.get_or_raise(dialect).tokenizer_class
    return type("Tokenizer", (usual,), {"COMMANDS": set()})


def in_quotes(text: str, mark: str = "'") -> str:
    """Put text between two marks as standard SQL does, with each such mark inside of it doubled."""
    return mark + text.replace(mark, mark * 2) + mark


class Quotes(NamedTuple):
    """The marks around a string or a quoted name. The opening one includes any prefix, as in ``E'``."""

    opening: str
    closing: str

    @classmethod
    def around(cls, written: str) -> "Quotes | None":
        """Return the quotes of one token of a query, if it has any."""
        found = _OPENING_QUOTE.match(written)
        return found and cls(found[0], "]" if found[1] == "[" else found[1])

    def escaped(self, text: str, syntax: Syntax) -> str | None:
        """Return the first spelling that the engine's rules read back as the text, or ``None`` if there is none."""
        quote, slashed = self.closing[0], text.replace("\\", "\\\\")
        spellings = [slashed.replace(quote, quote * 2), text.replace(quote, quote * 2)]
        spellings += [slashed.replace(quote, f"\\{quote}"), text]
        for spelling in spellings:
            if read_quoted(f"{self.opening}<{spelling}>{self.closing}", syntax) == f"<{text}>":
                return spelling
        return None


def token_at(tokens: Sequence[Token], position: int) -> Token | None:
    """Return the token that holds a position of its query. There is none in a comment."""
    at = bisect_right(tokens, position, key=lambda token: token.start) - 1
    return tokens[at] if at >= 0 and position < tokens[at].end else None
