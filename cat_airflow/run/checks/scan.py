"""One aggregate query for all of a table's checks. A check that breaks it is found, and spoils no other."""

from collections.abc import Sequence
from itertools import islice

from cat_airflow.reading.reader import SourceError
from cat_airflow.run.checks.plan import Scanned
from cat_airflow.run.checks.subject import Rows

#: For each check, what it wants computed.
Wanted = Sequence[Sequence[str]]


def scan(rows: Rows, wanted: Wanted) -> list[Scanned | SourceError]:
    try:
        return _together(rows, wanted)
    except SourceError as error:
        if len(wanted) == 1:
            return [error]
    try:
        _together(rows, [])
    except SourceError as error:  # The connection, the table or its Where is at fault.
        return [error] * len(wanted)
    return _in_halves(rows, wanted)


def _in_halves(rows: Rows, wanted: Wanted) -> list[Scanned | SourceError]:
    found: list[Scanned | SourceError] = []
    for half in (wanted[: len(wanted) // 2], wanted[len(wanted) // 2 :]):
        try:
            found += _together(rows, half)
        except SourceError as error:
            found += [error] if len(half) == 1 else _in_halves(rows, half)
    return found


def _together(rows: Rows, wanted: Wanted) -> list[Scanned | SourceError]:
    aggregates = [rows.table.dialect.count_all, *(each for some in wanted for each in some)]
    ((count, *rest),) = rows.table.ask(rows.select(f"{each} as cat_{at}" for at, each in enumerate(aggregates)))
    values = iter(rest)
    return [Scanned(int(count), tuple(islice(values, len(some)))) for some in wanted]
