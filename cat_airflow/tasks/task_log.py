"""A result in the task log, for somebody who was just woken up. See docs/reading-a-failure.md for the why."""

from collections.abc import Sequence
from typing import Any

from cat_airflow.engines.airflow_api import redact
from cat_airflow.message.alerts import headline, one_line
from cat_airflow.message.cells import harmless
from cat_airflow.message.facts import about_the_test, as_lines
from cat_airflow.message.table import fitted
from cat_airflow.spec.all_options import filled_as
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.options import Fill
from cat_airflow.spec.result import Result

#: The characters and lines that Airflow's log view shows at once, in a window of 1440 by 900 pixels.
LOG_WIDTH, LOG_HEIGHT = 120, 26
_MAY_HOLD_DATA = filled_as(Fill.SQL, Fill.PARAMETERS, Fill.ROWS)


def log_details(log: Any, test: BaseTest, result: Result) -> None:
    """Log a test's options in a folded group."""
    lines = []
    for name, value in test.as_written.items():
        if name in filled_as(Fill.SECRET) or (test.privacy.hides_data and name in _MAY_HOLD_DATA):
            value = "(not shown)"
        elif isinstance(value, dict):
            value = {key: redact(str(item), key) for key, item in value.items()}
        text = redact(str(value)).strip().replace("\r\n", "\n").expandtabs(4)
        lines.append(f"{name}: {harmless(text, keep_lines=True)}")
    log.info("::group::Queries and timings")
    log.info("%s", "\n".join(["Options", *lines]))
    log.info("%s", _effort(result))
    log.info("::endgroup::")


def log_verdict(log: Any, result: Result, *, is_warning: bool = False) -> None:
    """Log one record, whose lines after the first carry no prefix and so stay aligned."""
    if result.verdict == "Passed" and not result.differences:
        log.info("%s", f"{headline(result)}. {result.summary} {_effort(result)}")
        for remark in (*result.warnings, *(f"Hint: {hint}" for hint in result.hints)):
            log.warning("%s", remark)
        return
    write = log.warning if is_warning or not result.blocks else log.error
    text = "\n".join([fitted(result, LOG_WIDTH), *as_lines(about_the_test(result))])
    write("%s", f"{headline(result)}\n{text}")
    if text.count("\n") >= LOG_HEIGHT:  # The view opens at the end.
        write("%s", f"↑ {'Warning' if result.only_warns else result.verdict}. {result.summary}")


def log_verdicts(log: Any, results: Sequence[Result], summary: Result) -> None:
    """The view opens at the end, so what passed comes first, and the last record lists what did not."""
    for result in sorted(results, key=lambda result: (not result.passed, result.blocks)):
        log_verdict(log, result)
    lines = [f"↑ {one_line(result)}" for result in results if not result.passed]
    write = log.warning if lines else log.info
    (log.error if summary.blocks else write)("%s", "\n".join([summary.summary, *lines]))


def fold_traceback(log: Any) -> None:
    """Airflow is about to print the exception, and with it the message a second time."""
    log.info("::group::Airflow's traceback")


def unfold(log: Any) -> None:
    """End the traceback's group and the one that Airflow puts callbacks in, so that what follows is seen."""
    log.info("::endgroup::")
    log.info("::endgroup::")


def _effort(result: Result) -> str:
    counts = " and ".join(f"{count:,}" for count in (result.first_rows, result.second_rows) if count is not None)
    return f"Rows: {counts}. Time: {result.seconds:.2f} s." if counts else f"Time: {result.seconds:.2f} s."
