"""One aggregate query for all of a table's checks. A check that breaks it is found, and spoils no other."""

from collections.abc import Iterator, Sequence
from itertools import islice

from cat_airflow.checks.table.plan import Scanned
from cat_airflow.checks.table.rows import Rows
from cat_airflow.reading.source import SourceError
from cat_airflow.spec.errors import CatTestError

#: For each check, what it wants computed.
Wanted = Sequence[Sequence[str]]


def scan(rows: Rows, wanted: Wanted) -> list[Scanned | SourceError]:
    """Compute what each check wants. After a timeout or a lost connection, nothing more is asked."""
    found: list[Scanned | SourceError] = []
    try:
        for outcome in _scan(rows, wanted):
            found.append(outcome)
    except SourceError as error:
        found += [error] * (len(wanted) - len(found))
    return found


def is_outage(error: BaseException | None) -> bool:
    """Tell a timeout or a lost connection from SQL that was refused, by the server or before it was sent."""
    return isinstance(error, SourceError) and not (error.blames_query or isinstance(error.error, CatTestError))


def _scan(rows: Rows, wanted: Wanted) -> Iterator[Scanned | SourceError]:
    try:
        yield from _together(rows, wanted)
    except SourceError as error:
        if len(wanted) < 2 or is_outage(error):
            raise
        _together(rows, [])  # This raises if the table or its Where is at fault.
        yield from _in_halves(rows, wanted)


def _in_halves(rows: Rows, wanted: Wanted) -> Iterator[Scanned | SourceError]:
    """Scan for each half of the checks apart, and halve again until the checks that break the query are found."""
    middle = len(wanted) // 2
    for half in (wanted[:middle], wanted[middle:]):
        try:
            yield from _together(rows, half)
        except SourceError as error:
            if is_outage(error):
                raise
            yield from [error] if len(half) == 1 else _in_halves(rows, half)


def _together(rows: Rows, wanted: Wanted) -> list[Scanned]:
    aggregates = [rows.table.dialect.count_all]
    for some in wanted:
        aggregates += some
    ((count, *rest),) = rows.table.ask(rows.select(f"{each} as cat_{at}" for at, each in enumerate(aggregates)))
    values = iter(rest)
    return [Scanned(int(count), tuple(islice(values, len(some)))) for some in wanted]
