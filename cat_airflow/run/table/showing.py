"""What a check saw becomes findings that are fit to show."""

from collections.abc import Iterator

from cat_airflow.engines.secrets import redact
from cat_airflow.message.cells import harmless
from cat_airflow.message.comparison import NO_DATA
from cat_airflow.message.provenance import fit_to_show
from cat_airflow.message.words import some_rows
from cat_airflow.run.table.check import Offender
from cat_airflow.run.table.seen import Seen
from cat_airflow.run.table.table_test import CheckTest
from cat_airflow.spec.findings import Findings


def shown_check(test: CheckTest, seen: Seen) -> Findings:
    """A check of the table as a whole has no differences to allow, so its offence is a fault."""
    found = Findings(summary=fit_to_show(seen.summary), first_rows=seen.rows, complete=True, sample=seen.shown.sample)
    if test.check.offender is not Offender.TABLE:
        found.differences = seen.offending
    elif seen.offending:
        found.faults, found.differences = [found.summary], seen.extent
    found.only_warns = seen.lacks_past or seen.only_warns
    if seen.rows is not None:
        found.measurements["rows"] = seen.rows
    found.measurements.update(seen.measurements)
    if seen.shown.trouble:
        reason = fit_to_show(seen.shown.trouble)
        found.warnings["sample"] = f"The rows were counted, but no sample could be read: {reason}"
    found.details = list(map(fit_to_show, seen.details))
    if test.check.offender is Offender.ROW and seen.offending:
        found.details = [*_about_the_sample(test, seen), *found.details, *_how_to_see_all(test, seen.sql)]
    return found


def _about_the_sample(test: CheckTest, seen: Seen) -> Iterator[str]:
    sample = seen.shown.sample
    if not test.privacy.sample_size:
        yield from NO_DATA.split("\n")
    elif sample and not seen.shown.by_value and len(sample.rows) < seen.offending:
        yield f"The sample shows {len(sample.rows)} of {some_rows(seen.offending)}."


def _how_to_see_all(test: CheckTest, sql: str) -> Iterator[str]:
    if test.differences_path:
        yield f"All of them are in {fit_to_show(test.differences_path)}"
    elif not sql and test.privacy.sample_size:
        yield "To get all of them, give this check a Differences path (differences_path)."
    if not sql:
        return
    if test.privacy.hides_data:
        yield "The SQL is withheld, because it may quote a value that this test keeps hidden."
        return
    written = redact(f"{sql};")
    shown = harmless(written, keep_lines=True)
    place = ", in DuckDB with the file as data" if test.source.file else ""
    escapes = " (characters that cannot be shown are written as escapes)" if shown != written else ""
    yield f"To see all of them{place}{escapes}:"
    yield from shown.split("\n")
