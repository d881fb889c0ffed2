"""``cat-airflow diff``: compare the changed models of two builds, and print a comment for a pull request."""

import logging
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.suite import Suite
from cat_airflow.publish.formats.diff import diff_markdown
from cat_airflow.publish.outputs import publish
from cat_airflow.publish.report import Report
from cat_airflow.publish.sink import PublishError, Sink
from cat_airflow.run.reconciliation.builds import ModelDiff, compare_builds
from cat_airflow.spec.base_test import Provenance
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.model_change import ModelChange
from cat_airflow.spec.options import SIDES, SetSpec
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.reconciliation import Side, TableRules

_MODELS_AT_ONCE = 4


def print_diff(
    changes: Sequence[ModelChange],
    conn_ids: Sequence[str],
    options: Mapping[str, Any],
    sinks: Sequence[Sink],
    file: TextIO,
) -> bool:
    """Print the Markdown and write the outputs, also after an interruption. Returns whether all went well."""
    log, quiet = logging.Logger("cat-airflow"), logging.Logger("cat-airflow", logging.WARNING)
    log.addHandler(logging.StreamHandler(sys.stderr))
    quiet.parent = log
    suite = OpenSuite(Suite(Path("diff").absolute()), log=log)
    first, second = (Side(SetSpec(*each, "", None, None), None) for each in zip(SIDES, conn_ids, strict=True))
    rules = TableRules(
        sides=(first, second),
        pushdown=True,
        ignore_columns=",".join(options["ignore_columns"]) or (),
        privacy=Privacy(maximum_errors_logged=options["maximum_errors_logged"]),
        provenance=Provenance(str(Expectation.SETS_MATCH)),
    )

    def compare(change: ModelChange) -> ModelDiff:
        diff = compare_builds(change, rules, suite.new_session(quiet))
        log.info("%-7s %s (%.1f s)", diff.result.status, diff.result.name, diff.result.seconds)
        return diff

    was_interrupted = False
    with ThreadPoolExecutor(options["threads"] or _MODELS_AT_ONCE) as pool:
        running = [pool.submit(compare, change) for change in changes]
        try:
            wait(running)
        except KeyboardInterrupt:  # Each model that is left then ends at once, as an Error.
            suite.session.stop()
            was_interrupted = True
    diffs = [each.result() for each in running]
    report = Report.of([diff.result for diff in diffs], was_interrupted=was_interrupted)
    report = replace(report, markdown=diff_markdown(diffs, rules.ignore_columns))
    print(report.markdown, end="", file=file)
    try:
        publish((sink, report, suite) for sink in sinks)
    except PublishError as error:
        print(error, file=sys.stderr)
        return False
    if was_interrupted:
        raise KeyboardInterrupt
    return not any(result.blocks for result in report.results)
