"""How text is put inside a string or a quoted name that already stands in a query."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from cat_airflow.reading.tokens import Syntax, Token, read_quoted

_OPENING_QUOTE = re.compile(r"""[\w&]*?('''(?=.*'''$)|\"\"\"(?=.*\"\"\"$)|['"`\[]|\$\w*\$)""", re.DOTALL)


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
