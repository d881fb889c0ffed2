"""The little that we need to know about a query's text: its verb, its end and its ORDER BY.

Anything unclear is left alone. Missing an ORDER BY costs time; imagining one would cost a verdict.
"""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

from cat_airflow.reading.tokens import Syntax, Token, tokenize
from cat_airflow.spec.errors import CatTestError

STANDARD = Syntax()

_QUERYING = frozenset({"select", "values", "table", "from", "("})
_CHANGING_ROWS = frozenset({"delete", "insert", "merge", "replace", "update"})
_WRITING = _CHANGING_ROWS | {"alter", "attach", "commit", "copy", "create", "drop", "export", "grant", "import"}
_WRITING |= {"install", "load", "rename", "revoke", "truncate", "vacuum"}
_SET_OPERATORS = frozenset({"union", "except", "intersect", "minus"})
_AFTER_ORDER = _SET_OPERATORS | {
    "limit",
    "offset",
    "fetch",
    "for",
    "lock",
    "option",
    "settings",
    "format",
    "with",
    "|>",
}
#: Not a column that happens to be named so.
_LIMITING = re.compile(r"(?<!\. )\b(limit|fetch|offset|(select|distinct|all) top) ([\d(?%:$@{]|(first|next|all)\b)")
_BY_CHANCE = re.compile(
    r"\b(tablesample|using sample|dbms_random)\b|\bsample ([\d(]|bernoulli|system|block|row)"
    r"|\b(rand(om|32|64)?|newid|sys_guid|uuid(v\d|_string)?|gen_random_uuid|generate_?uuid\w*) \("
)


class Statement:
    def __init__(self, sql: str, syntax: Syntax = STANDARD) -> None:
        self.syntax = syntax
        self._tokens, whole, self._certain = tokenize(sql, syntax)
        by_semicolon = groupby(self._tokens, lambda token: token.text == ";")
        self._parts = [list(part) for is_end, part in by_semicolon if not is_end]
        if not self._parts:
            raise CatTestError(
                "The query is empty." if whole else "The query starts with an unclosed quote or comment."
            )
        last = self._parts[-1][-1].start
        #: The text without its closing semicolon. It may end in a comment.
        self.sql = sql[: next((token.start for token in self._tokens if whole and token.start > last), len(sql))]
        self._whole = whole
        # Where the tokenizer gave up, any semicolon may start another statement.
        unread = sql[last + len(self._parts[-1][-1].text) :]
        self._is_single = len(self._parts) == 1 and (whole or ";" not in unread.rstrip("; \t\r\n"))
        self._top = _outermost(self._parts[-1])
        self._words = [token.text for token in self._top]
        own = self._after_preamble(self._top)
        #: Settings that stand before the statement itself, if the engine has such a clause.
        self.preamble = sql[: own[0].start] if own != self._top else ""
        #: What the statement does. After WITH, it is the verb that follows the common table expressions.
        self.verb = _main_verb(own).text if own else ""

    def refuse_writing(self, *, single: bool) -> None:
        """A first guard with a clear message. Engines that can also run read-only."""
        if single and not self._is_single:
            raise CatTestError("The query holds more than one statement. A test runs a single query.")
        for part in self._parts:
            if verb := self._writing_verb(self._after_preamble(_outermost(part)) or part, single=single):
                raise CatTestError(f"A test changes no data, so it does not run {verb.upper()}. Give it a query.")

    def _writing_verb(self, tokens: list[Token], *, single: bool) -> str | None:
        verb, words = _main_verb(tokens).text, [token.text for token in tokens]
        if verb in _WRITING or (single and verb == "set"):
            return verb
        if verb in ("explain", "analyze") and "analyze" in words[:2]:  # It runs the statement that it explains.
            explained = next((word for word in words if word in _WRITING or word in ("select", "from")), None)
            return explained if explained in _WRITING else None
        if single and verb == "select" and any(word == "into" and before != "." for before, word in pairwise(words)):
            return "select … into"
        allowed = self.syntax.reading_verbs
        return verb if allowed is not None and verb not in allowed | _QUERYING | {"with"} else None

    def _after_preamble(self, tokens: list[Token]) -> list[Token]:
        words, opening = [token.text for token in tokens], list(self.syntax.preamble)
        if opening and words[: len(opening)] == opening and "for" in words[:-1]:
            return tokens[words.index("for") + 1 :]
        return tokens

    @property
    def is_select(self) -> bool:
        """Tell whether the statement is one query, which can stand inside another."""
        # SQL Server needs no semicolon between two statements.
        joined = self._words.count("select") <= 1 + sum(word in _SET_OPERATORS or word == "|>" for word in self._words)
        return self._is_single and self._whole and joined and not self.preamble and self.verb in _QUERYING

    @property
    def is_limited(self) -> bool:
        return bool(_LIMITING.search(_spelled(self._top)))

    @property
    def may_vary(self) -> bool:
        """Tell whether the text shows that it may pick other rows on each run, by chance or by a limit."""
        if self.is_limited or _BY_CHANCE.search(_spelled(self._tokens)):
            return True
        subqueries = map(_spelled, _bracketed(self._tokens))
        return any(_LIMITING.search(text) and "order by" not in text for text in subqueries)

    @property
    def names(self) -> set[str]:
        """Every word outside of strings and comments, without its quotes and in lower case."""
        return {token.name for token in self._tokens if token.name}

    def has(self, word: str) -> bool:
        """Tell whether a keyword or an operator stands anywhere outside of strings and comments."""
        return any(token.text == word for token in self._tokens)

    @property
    def nested(self) -> str:
        """Return the query in brackets, for use inside another query."""
        return f"({self.sql}\n)"

    @property
    def unordered(self) -> "Statement":
        """Less an ORDER BY that decides only the order of the rows and not which they are."""
        at = self._order_by()
        if at is None or self.is_limited or not _AFTER_ORDER.isdisjoint(self._words[at:]):
            return self
        cut = self._top[at].start
        picks_rows = "top" in self._words or ("distinct", "on") in pairwise(self._words)
        may_hold_parameter = re.search(r"[?%:$@{]", self.sql[cut:])
        return self if picks_rows or may_hold_parameter else Statement(self.sql[:cut], self.syntax)

    def split_with(self) -> tuple[str, str]:
        """The common table expressions that open the query, less the word WITH, and the rest of it."""
        if self._words[:1] != ["with"] or len(self._top) < 2:
            return "", self.sql
        rest = _main_verb(self._top).start
        return self.sql[self._top[1].start : rest], self.sql[rest:]

    def order(self, names: Sequence[str]) -> dict[int, tuple[int, bool]]:
        """Return the output columns that the ORDER BY starts with, by their positions.

        Each has its rank in the ORDER BY, and whether it is descending. The list ends at a term that is no plain
        column.
        """
        found: dict[int, tuple[int, bool]] = {}
        at = self._order_by()
        if at is None or not (self.syntax.orders_unions or _SET_OPERATORS.isdisjoint(self._words)):
            return found
        for rank, term in enumerate(self._list(at + 2, _AFTER_ORDER)):
            if len(term) > 2 and term[-2].text == "nulls":
                term = term[:-2]
            direction = term[-1].text
            position = self._position(term[:-1] if direction in ("asc", "desc") else term, names)
            if position is None or position in found:
                break
            found[position] = rank, direction == "desc"
        return found

    def _order_by(self) -> int | None:
        places = [at for at, pair in enumerate(pairwise(self._words)) if pair == ("order", "by")]
        return places[0] if len(places) == 1 and self._certain else None

    def _list(self, start: int, enders: frozenset[str]) -> list[list[Token]]:
        tokens = takewhile(lambda token: token.text not in enders, self._top[start:])
        return [list(item) for is_comma, item in groupby(tokens, lambda token: token.text == ",") if not is_comma]

    def _position(self, tokens: list[Token], names: Sequence[str]) -> int | None:
        term = [token.text for token in tokens]
        if not term or "(" in term or not tokens[0].name:
            return None
        if len(term) == 1 and term[0].isdecimal():
            return int(term[0]) - 1 if 0 < int(term[0]) <= len(names) else None
        named = [at for at, name in enumerate(names) if name.lower() == tokens[-1].name]
        if len(term) == 1 and named:
            return named[0] if len(named) == 1 else None
        if self._words.count("select") != 1 or set(term[1::2]) - {"."}:
            return None
        start = self._words.index("select") + 1
        selected = self._list(start + (self._words[start : start + 1] == ["distinct"]), frozenset({"from"}))
        items = [[token.text for token in item] for item in selected]
        if any(item[-1] == "*" for item in items):
            whole_table = ["*"] in items or [*term[:-1], "*"] in items
            return named[0] if whole_table and len(named) == 1 else None
        for at, item in enumerate(items if len(items) == len(names) else []):
            if term in (item, item[:-1]) or item[:-1] == [*term, "as"]:
                return at
        return None


def spliced(sql: str, changes: list[tuple[int, int, str]]) -> str:
    """Replace each stretch of a text, given by its start and its end."""
    for start, end, text in sorted(changes, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def _outermost(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.depth == 0]


def _main_verb(outermost: list[Token]) -> Token:
    if outermost[0].text != "with":
        return outermost[0]
    for before, token in pairwise(outermost):
        if token.text == "select" or (before.text == ")" and token.text in _QUERYING | _CHANGING_ROWS):
            return token
    return outermost[0]


def _spelled(tokens: list[Token]) -> str:
    """The tokens with a space between them, and ``'`` for anything in quotes."""
    return " ".join(token.text if token.text == token.name else "'" for token in tokens)


def _bracketed(tokens: list[Token]) -> list[list[Token]]:
    """For each pair of brackets, the tokens directly inside it."""
    closed: list[list[Token]] = []
    still_open: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == ")" and len(still_open) > 1:
            closed.append(still_open.pop())
        still_open[-1].append(token)
        if token.text == "(":
            still_open.append([])
    return closed
