"""``cat-airflow exec``: print a query's first rows, to check a connection."""

import sys

from cat_airflow.engines.secrets import redact
from cat_airflow.report.cells import CellWriter, harmless
from cat_airflow.report.table import table
from cat_airflow.report.words import plural
from cat_airflow.run.session import explain
from cat_airflow.spec.result import Sample, SampleRow
from cat_airflow.suite.definitions import Listing
from cat_airflow.suite.runtime import RunningProject

_CELL_LENGTH = 100


def print_rows(running: RunningProject, source: str, query: str, most: int) -> bool:
    """Returns whether the query ran."""
    try:
        names, rows = running.first_rows(Listing(source, query), most + 1, "given")
    except Exception as error:
        print(harmless(redact(explain(error, private=False)), keep_lines=True), file=sys.stderr)
        return False
    cell = CellWriter(_CELL_LENGTH, redact).alone
    shown = [SampleRow(set=1, mark="", cells=list(map(cell, row))) for row in rows[:most]]
    print(table(Sample(first_columns=[harmless(redact(name)) for name in names], rows=shown)))
    print(plural(len(shown), "row") + (", and there are more. Raise --limit to see them." if len(rows) > most else "."))
    return True
