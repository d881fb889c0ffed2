"""``cat-airflow backtest``: how often would a suite's checks by day have alarmed?"""

from collections.abc import Iterable, Iterator
from datetime import date

from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.selection import Selection
from cat_airflow.message.backtest import backtest_lines
from cat_airflow.message.cells import harmless
from cat_airflow.message.checks.base import Context
from cat_airflow.run.backtest import Backtest, backtest
from cat_airflow.spec.base_test import SettledTest


def print_backtest(suites: Iterable[OpenSuite], selection: Selection, days: int, until: date | None) -> bool:
    """Print what each check by day would have said. Returns whether each could be replayed, whatever it said."""
    replayed, is_whole = 0, True
    for suite in suites:
        for test in suite.tests(selection):
            for part in test.parts:
                if isinstance(part, SettledTest) and part.error and (isinstance(test, TableTest) or part is test):
                    print(harmless(part.name), f"  Error: {part.error}", "", sep="\n")
                    is_whole = False
            if isinstance(test, TableTest):
                checks = [each for each in test.checks if isinstance(each, CheckTest)]
                for each in backtest(checks, suite.session, test.run_date, days, until):
                    print(harmless(each.test.name), *(f"  {line}" for line in _lines(each)), "", sep="\n", flush=True)
                    replayed, is_whole = replayed + 1, is_whole and not each.error
    if not replayed:
        print("There is no check by day to replay: a Watch, a Volume, or a Measure that is Usual by a column.")
    return is_whole


def _lines(found: Backtest) -> Iterator[str]:
    test, findings, error = found
    if error:
        yield f"Error: {error}"
        return
    context = Context(bool(test.where), test.privacy.maximum_sample_column_length)
    yield from backtest_lines(findings, context, names_days=any(each.judged_day for each in findings.values()))
