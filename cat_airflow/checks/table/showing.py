"""What a check saw becomes findings that are fit to show."""

from collections.abc import Iterator
from dataclasses import replace

from cat_airflow.checks.base.check import Offender
from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.checks.table.plan import Seen
from cat_airflow.engines.airflow_api import redact
from cat_airflow.message.cells import fit_to_show, harmless
from cat_airflow.message.comparison import NO_DATA
from cat_airflow.message.words import some_rows
from cat_airflow.spec.findings import Findings


def shown_check(test: CheckTest, seen: Seen, *, withholds_sql: bool) -> Findings:
    """A check of the table as a whole has no differences to allow, so its offence is a fault."""
    seen = _with_enough_rows(test, seen)
    summary = f"{seen.summary} {test.remark}".strip()
    found = Findings(summary=fit_to_show(summary), first_rows=seen.rows, complete=True, sample=seen.shown.sample)
    is_of_the_table = test.check.offender is Offender.TABLE
    found.differences = seen.extent if is_of_the_table and seen.offending else seen.offending
    if (is_of_the_table and seen.offending) or seen.has_too_few_rows:
        found.faults = [found.summary]
    found.only_warns = seen.lacks_past or seen.only_warns
    if seen.rows is not None:
        found.measurements["rows"] = seen.rows
    found.measurements.update(seen.measurements)
    if seen.shown.trouble:
        reason = fit_to_show(seen.shown.trouble)
        found.warnings["sample"] = f"The rows were counted, but no sample could be read: {reason}"
    found.details = list(map(fit_to_show, seen.details))
    if test.check.offender is Offender.ROW and seen.offending:
        found.details = [
            *_about_the_sample(test, seen),
            *found.details,
            *_how_to_see_all(test, seen.sql, withholds_sql),
        ]
    return found


def _with_enough_rows(test: CheckTest, seen: Seen) -> Seen:
    """A check that saw no row has shown nothing. A number from the defaults, other than 0, is meant for comparisons."""
    if not test.check.needs_rows or seen.rows is None:
        return seen
    fewest, is_given = test.policy.minimum_rows, "minimum_rows" in test.policy.model_fields_set
    if seen.rows < fewest and "minimum_rows" not in test.inherited:
        summary = f"{seen.summary} Minimum rows asks for at least {some_rows(fewest)}."
        return replace(seen, summary=summary, has_too_few_rows=True)
    if seen.rows or seen.offending or (is_given and not fewest):
        return seen
    advice = "If it may have none, give the table Minimum rows: 0 (minimum_rows=0)."
    return replace(seen, details=[*seen.details, advice], only_warns=True)


def _about_the_sample(test: CheckTest, seen: Seen) -> Iterator[str]:
    sample = seen.shown.sample
    if not test.privacy.sample_size:
        yield from NO_DATA.split("\n")
    elif sample and not seen.shown.by_value and len(sample.rows) < seen.offending:
        yield f"The sample shows {len(sample.rows)} of {some_rows(seen.offending)}."


def _how_to_see_all(test: CheckTest, sql: str, withholds_sql: bool) -> Iterator[str]:
    if test.differences_path:
        yield f"All of them are in {fit_to_show(test.differences_path)}"
    elif not sql and test.privacy.sample_size:
        yield "To get all of them, give this check a Differences path (differences_path)."
    if not sql:
        return
    if withholds_sql:
        yield "The SQL is withheld, because it may quote a value that this test keeps hidden."
        return
    written = redact(f"{sql};")
    shown = harmless(written, keep_lines=True)
    place = ", in DuckDB with the file as data" if test.source.file else ""
    escapes = " (characters that cannot be shown are written as escapes)" if shown != written else ""
    yield f"To see all of them{place}{escapes}:"
    yield from shown.split("\n")
