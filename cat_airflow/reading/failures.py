"""A query's failure is told from others by its codes, which each driver keeps in a place of its own."""

import re

#: These mean on any engine that the query was stopped or the connection lost: Python's own classes and SQLSTATEs.
USUAL_INTERRUPTIONS = r"ConnectionError|TimeoutError|(08|57)\w{3}|40(001|P01)|55P03|HYT0[01]|HY008"

_CODE_ATTRIBUTES = ("sqlstate", "sqlite_errorname", "errno", "error_name", "code", "full_code")
#: How the loaders of Linux and macOS, and psycopg, say that a system library is not there.
_NO_LIBRARY = re.compile(
    r"([^\s:]+): cannot open shared object|Error loading shared library ([^\s:]+)|Library not loaded: '?([^\s']+)"
    r"|(libpq) library not found"
)


class SourceError(Exception):
    """Wraps what a query raised. That text may quote data, unless the query never started."""

    def __init__(self, label: str, error: BaseException, *, started: bool, interrupted: bool = False) -> None:
        self.label, self.error, self.started = label, error, started
        #: Whether the server refused the SQL itself. If not, it timed out or was out of reach, as other SQL would be.
        self.blames_query = started and not interrupted


def has_code(error: BaseException | None, pattern: str) -> bool:
    """Tell whether a code or a class name of the error, or of one that led to it, matches the pattern."""
    while error is not None:
        for code in _codes(error):
            if re.fullmatch(pattern, code):
                return True
        error = error.__cause__
    return False


def missing_library(error: BaseException | None) -> str:
    """Say which system library a driver could not load, if that led to the error. A hook would blame the package."""
    while error is not None:
        if isinstance(error, ImportError | OSError) and (found := _NO_LIBRARY.search(str(error))):
            return (
                f"The driver is installed, but the system library {found[found.lastindex or 0]} that it needs is not. "
                "Install that with the system's package manager."
            )
        error = error.__cause__ or error.__context__
    return ""


def _codes(error: BaseException) -> list[str]:
    codes = [cls.__name__ for cls in type(error).__mro__]
    for holder in (error, *error.args[:1]):
        for attribute in _CODE_ATTRIBUTES:
            codes.append(str(getattr(holder, attribute, "")))
    if len(error.args) > 1:  # The code, and then the text
        codes.append(str(error.args[0]))
    return list(filter(None, codes))
