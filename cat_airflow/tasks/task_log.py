"""A result in the task log, for somebody who was just woken up. See docs/reading-a-failure.md for the why."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from cat_airflow.engines.secrets import redact
from cat_airflow.report.alerts import headline
from cat_airflow.report.cells import harmless
from cat_airflow.report.facts import about_the_test, as_lines
from cat_airflow.report.table import fitted
from cat_airflow.spec.options import hides_data
from cat_airflow.spec.result import Result

#: The characters and lines that Airflow's log view shows at once, in a window of 1440 by 900 pixels.
LOG_WIDTH, LOG_HEIGHT = 120, 26
_is_folded = ContextVar("is_folded", default=False)


def log_details(log: Any, options: Mapping[str, Any], result: Result) -> None:
    """A folded group."""
    lines = []
    for name, value in options.items():
        if name.endswith("hook_params") or (hides_data(options) and name.endswith(("query", "sql", "parameters"))):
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
    """One record, whose lines after the first carry no prefix and so stay aligned."""
    if result.verdict == "Passed" and not result.differences:
        log.info("%s", f"{headline(result)}. {result.summary} {_effort(result)}")
        for remark in (*result.warnings, *(f"Hint: {hint}" for hint in result.hints)):
            log.warning("%s", remark)
        return
    write = log.warning if is_warning or result.verdict == "Passed" else log.error
    text = "\n".join([fitted(result, LOG_WIDTH), *as_lines(about_the_test(result))])
    write("%s", f"{headline(result)}\n{text}")
    if text.count("\n") >= LOG_HEIGHT:  # The view opens at the end.
        write("%s", f"↑ {result.verdict}. {result.summary}")


def fold_traceback(log: Any) -> None:
    """Airflow is about to print the exception, and with it the message a second time."""
    log.info("::group::Airflow's traceback")
    _is_folded.set(True)


def unfold(log: Any) -> None:
    """End the traceback's group, so that what a callback logs after it is seen."""
    if _is_folded.get():
        log.info("::endgroup::")
        _is_folded.set(False)


def _effort(result: Result) -> str:
    counts = " and ".join(f"{count:,}" for count in (result.first_rows, result.second_rows) if count is not None)
    return f"Rows: {counts}. Time: {result.seconds:.2f} s." if counts else f"Time: {result.seconds:.2f} s."
