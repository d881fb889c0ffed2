"""Findings that need no scan: those that a constraint proves, and those that a few rows settle."""

from collections.abc import Sequence

from cat_airflow.checks.table.plan import Shortcut
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.scan import is_outage
from cat_airflow.reading.source import SourceError
from cat_airflow.spec.check_findings.base import Finding

#: Counting so many costs no more than asking for one, and a small table keeps its exact number.
_ROWS_ALWAYS_COUNTED = 1000


def take_all(rows: Rows, shortcuts: Sequence[Shortcut], count: int | None = None) -> list[Finding] | None:
    """Return the finding of each shortcut, or ``None`` if one of them cannot tell.

    ``count`` is the number of the rows, if a scan has given it.
    """
    findings = []
    try:
        if count is None:
            count = _count_below(rows, max(_ROWS_ALWAYS_COUNTED, *(each.enough_rows for each in shortcuts)))
        for shortcut in shortcuts:
            if (finding := shortcut.conclude(count)) is None:
                return None
            findings.append(finding)
    except SourceError as error:
        if is_outage(error):
            raise
        return None  # The scan tells which check is at fault.
    return findings


def _count_below(rows: Rows, limit: int) -> int | None:
    """Return the number of the rows, or ``None`` if they reach the limit."""
    dialect = rows.table.dialect
    some = dialect.limited(rows.select(["1 as cat_row"]), limit)
    ((count,),) = rows.table.ask(f"select {dialect.count_all} as cat_rows from ({some}) cat_some")
    return int(count) if count < limit else None
