"""The little that we need to know about a query's text: its verb, its end and its ORDER BY.

Anything unclear is left alone. Missing an ORDER BY costs time; imagining one would cost a verdict.
"""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from cat_airflow.spec.errors import CatTestError

_COMMON = r"""'(?:[^']|'')*' | "(?:[^"]|"")*" | `[^`]*` | [\w$]+ | \S"""
_BLOCK_COMMENT = r"/\*(?:/\*.*?\*/|.)*?\*/"
STANDARD = re.compile(
    rf"""(?P<comment> --[^\n]* | {_BLOCK_COMMENT} )
    | \$(?P<tag>[A-Za-z_]\w*|)\$.*?\$(?P=tag)\$ | [eE]'(?:[^'\\]|\\.|'')*' | {_COMMON}""",
    re.VERBOSE | re.DOTALL,
)
MYSQL = re.compile(
    rf"""(?P<comment> (?:--(?=\s|$)|\#)[^\n]* | /\*(?!M?!).*?\*/ )
    | '(?:[^'\\]|\\.|'')*' | "(?:[^"\\]|\\.|"")*" | {_COMMON}""",
    re.VERBOSE | re.DOTALL,
)

_WRITING = frozenset(
    {"alter", "attach", "commit", "copy", "create", "delete", "drop", "export", "grant", "import", "insert"}
    | {"install", "load", "merge", "rename", "replace", "revoke", "truncate", "update", "vacuum"}
)
#: Not a column that happens to be named so.
_LIMITING = re.compile(r"(?<!\. )\b(limit|fetch|offset|(select|distinct|all) top) ([\d(?%:$@]|(first|next|all)\b)")
_AFTER_ORDER = frozenset({"limit", "offset", "fetch", "for", "lock", "option", "settings"})


class _Token(NamedTuple):
    text: str
    start: int
    depth: int


class Statement:
    def __init__(self, sql: str, syntax: re.Pattern[str] = STANDARD) -> None:
        tokens, depth = [], 0
        for match in syntax.finditer(sql):
            if not match["comment"]:
                depth -= match[0] == ")"
                tokens.append(_Token(match[0].lower(), match.start(), depth))
                depth += match[0] == "("
        self._parts = [list(part) for is_end, part in groupby(tokens, lambda token: token.text == ";") if not is_end]
        if not self._parts:
            raise CatTestError("The query is empty.")
        self._top = [token for token in self._parts[-1] if token.depth == 0]
        self._words = [token.text for token in self._top]
        last = self._parts[-1][-1].start
        #: The text without its closing semicolon. It may end in a comment.
        self.sql = sql[: next((token.start for token in tokens if token.start > last), len(sql))]
        self.verb = self._parts[-1][0].text

    def refuse_writing(self, *, single: bool) -> None:
        """A first guard with a clear message. Engines with a file of their own also run read-only."""
        if single and len(self._parts) > 1:
            raise CatTestError("The query holds more than one statement. A test runs a single query.")
        for verb in (part[0].text for part in self._parts):
            if verb in _WRITING or (single and verb == "set"):
                raise CatTestError(f"A test changes no data, so it does not run {verb.upper()}. Give it a query.")

    @property
    def is_select(self) -> bool:
        return len(self._parts) == 1 and self.verb in ("select", "with", "values", "table", "(")

    @property
    def is_limited(self) -> bool:
        return bool(_LIMITING.search(" ".join(self._words)))

    @property
    def nested(self) -> str:
        """In brackets, for use inside another query."""
        return f"({self.sql}\n)"

    @property
    def unordered(self) -> str:
        """Like ``nested``, less an ORDER BY that decides only the order of the rows and not which they are."""
        at = self._order_by()
        # Broader than ``is_limited``: keeping an ORDER BY costs only time.
        if at is None or not _AFTER_ORDER.isdisjoint(self._words) or {"top", "distinct"} & set(self._words):
            return self.nested
        cut = self._top[at].start
        return self.nested if re.search(r"[?%:$]", self.sql[cut:]) else f"({self.sql[:cut]}\n)"

    def order(self, names: Sequence[str]) -> dict[int, tuple[int, bool]]:
        """For the leading ORDER BY terms that are plain output columns: position to (rank, descending)."""
        found: dict[int, tuple[int, bool]] = {}
        if (at := self._order_by()) is None:
            return found
        for rank, term in enumerate(self._list(at + 2, _AFTER_ORDER)):
            if term[-2:-1] == ["nulls"]:
                term = term[:-2]
            descending = term[-1] == "desc"
            position = self._position(term[:-1] if term[-1] in ("asc", "desc") else term, names)
            if position is None or position in found:
                break
            found[position] = rank, descending
        return found

    def _order_by(self) -> int | None:
        return next((at for at in range(len(self._words)) if self._words[at : at + 2] == ["order", "by"]), None)

    def _list(self, start: int, enders: frozenset[str]) -> list[list[str]]:
        words = self._words[start:]
        words = words[: next((at for at, word in enumerate(words) if word in enders), len(words))]
        return [list(item) for is_comma, item in groupby(words, ",".__eq__) if not is_comma]

    def _position(self, term: list[str], names: Sequence[str]) -> int | None:
        if not term or "(" in term or term[0].startswith("'"):
            return None
        if len(term) == 1 and term[0].isdecimal():
            return int(term[0]) - 1 if 0 < int(term[0]) <= len(names) else None
        named = [at for at, name in enumerate(names) if name.lower() == term[-1].strip('"`')]
        if len(term) == 1 and named:
            return named[0] if len(named) == 1 else None
        if self._words.count("select") != 1 or set(term[1::2]) - {"."}:
            return None
        start = self._words.index("select") + 1
        items = self._list(start + (self._words[start] == "distinct"), frozenset({"from"}))
        if any(item[-1] == "*" for item in items):
            whole_table = ["*"] in items or [*term[:-1], "*"] in items
            return named[0] if whole_table and len(named) == 1 else None
        for at, item in enumerate(items if len(items) == len(names) else []):
            if term in (item, item[:-1]) or item[:-1] == [*term, "as"]:
                return at
        return None
