"""The findings of a check become its result, by the thresholds of its test."""

from collections.abc import Iterator

from cat_airflow.engines.secrets import redact
from cat_airflow.report.cells import harmless
from cat_airflow.report.message import NO_DATA, worded
from cat_airflow.report.provenance import fit_to_show, with_provenance
from cat_airflow.report.thresholds import apply_thresholds
from cat_airflow.report.words import some_rows
from cat_airflow.run.runner import failure
from cat_airflow.run.table.check import Offender
from cat_airflow.run.table.findings import Findings
from cat_airflow.run.table.run import CheckRun
from cat_airflow.spec.options import Spec
from cat_airflow.spec.result import Result


def judge_check(run: CheckRun) -> Result:
    """Give a check that has run its verdict and its message."""
    check, spec = run.test.check, run.test.spec
    if run.findings:
        result = _judged(spec, run.findings, check.offender)
    else:
        assert run.error
        result = failure(run.error, private=spec.private)
    result = with_provenance(spec, result)
    result.expectation = check.key.lower()
    result.origins += [fit_to_show(other.conn_id) for other in check.other_tables if other.conn_id]
    result.seconds = round(run.seconds, 3)
    return result


def _judged(spec: Spec, findings: Findings, offender: Offender) -> Result:
    standing = apply_thresholds(spec, findings.offending, findings.rows or 0)
    result = Result(
        verdict="Passed" if standing.passes else "Failed",
        only_warns=standing.only_warns,
        first_rows=findings.rows,
        differences=0 if offender is Offender.TABLE else findings.offending,
        complete=True,
        sample=findings.shown.sample,
    )
    if findings.rows is not None:
        result.measurements["rows"] = findings.rows
    result.measurements.update(findings.measurements)
    if findings.shown.trouble:
        result.warnings = [f"The rows were counted, but no sample could be read: {fit_to_show(findings.shown.trouble)}"]

    details = list(map(fit_to_show, findings.details))
    if offender is Offender.ROW and findings.offending:
        details = [*_about_the_sample(spec, findings), *details, *_how_to_see_all(spec, findings.sql)]
    return worded(spec, result, fit_to_show(findings.summary + standing.remark(",")), details)


def _about_the_sample(spec: Spec, findings: Findings) -> Iterator[str]:
    sample = findings.shown.sample
    if not spec.sample_size:
        yield from NO_DATA.split("\n")
    elif sample and not findings.shown.by_value and len(sample.rows) < findings.offending:
        yield f"The sample shows {len(sample.rows)} of {some_rows(findings.offending)}."


def _how_to_see_all(spec: Spec, sql: str) -> Iterator[str]:
    if spec.differences_path:
        yield f"All of them are in {fit_to_show(spec.differences_path)}"
    elif not sql and spec.sample_size:
        yield "To get all of them, give this check a Differences path (differences_path)."
    if not sql:
        return
    if spec.private:
        yield "The SQL is withheld, because it may quote a value that this test keeps hidden."
        return
    written = redact(f"{sql};")
    shown = harmless(written, keep_lines=True)
    place = ", in DuckDB with the file as data" if spec.sets[0].file else ""
    escapes = " (characters that cannot be shown are written as escapes)" if shown != written else ""
    yield f"To see all of them{place}{escapes}:"
    yield from shown.split("\n")
