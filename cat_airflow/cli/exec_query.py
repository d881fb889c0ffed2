"""``cat-airflow exec``: print a query's first rows, to check a connection."""

import sys

from cat_airflow.engines.airflow_api import redact
from cat_airflow.loaders.draft import Listing
from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.message.cells import CellWriter, harmless
from cat_airflow.message.table import table
from cat_airflow.message.words import plural
from cat_airflow.runtime.session import error_text
from cat_airflow.spec.result import Sample, SampleRow

_CELL_LENGTH = 100


def print_rows(suite: OpenSuite, source: str, query: str, most: int) -> bool:
    """Print the rows, and return whether the query ran."""
    try:
        names, rows = suite.first_rows(Listing(source, query), most + 1, "given")
    except Exception as error:
        print(error_text(error), file=sys.stderr)
        return False
    cell = CellWriter(_CELL_LENGTH, redact).alone
    shown = [SampleRow(set=1, mark="", cells=list(map(cell, row))) for row in rows[:most]]
    print(table(Sample(first_columns=[harmless(redact(name)) for name in names], rows=shown)))
    print(plural(len(shown), "row") + (", and there are more. Raise --limit to see them." if len(rows) > most else "."))
    return True
