"""Hold the offending rows of a check against its file of known rows, and against the rows that were accepted."""

from dataclasses import replace

from cat_airflow.checks.table.plan import Plan
from cat_airflow.checks.table.subject import Subject
from cat_airflow.message.words import listed
from cat_airflow.reading.source import SourceError
from cat_airflow.runtime.known_rows import sieve_for
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.check_findings.rows import OffendingRows, Orphans, RepeatedRows
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import Sifted
from cat_airflow.spec.query_test import MOST_COUNTED

_OfSingleRows = OffendingRows | RepeatedRows | Orphans


def sift(subject: Subject, plan: Plan, finding: Finding) -> tuple[Finding, Sifted]:
    """Return a check's finding without its known rows and with the new ones first, and what the sieve has found."""
    test = subject.test
    if test.known_rows:
        if not (isinstance(finding, _OfSingleRows) and plan.offence):
            raise CatTestError("Known rows needs a check that judges each row of its table, which this one does not.")
        return _sift(subject, plan, finding)
    has_rows_to_hash = isinstance(finding, _OfSingleRows) and 0 < finding.count <= MOST_COUNTED
    if not (test.row_memory and has_rows_to_hash and plan.offence and subject.sampler.row_key):
        return finding, Sifted()
    assert isinstance(finding, _OfSingleRows)
    try:
        return _sift(subject, plan, finding)
    except (CatTestError, SourceError):
        if test.row_memory.accepted:  # The verdict depends on these rows.
            raise
        return finding, Sifted()


def _sift(subject: Subject, plan: Plan, finding: _OfSingleRows) -> tuple[Finding, Sifted]:
    test, table, sampler = subject.test, subject.table, subject.sampler
    key = sampler.row_key
    sieve = sieve_for(test, range(len(key)), [[field.name for field in key]], table.session)
    if not sieve:
        return finding, Sifted()
    assert plan.offence
    try:
        offence = plan.offence()
    except CatTestError:
        raise CatTestError(
            "Its rows cannot be told by their keys, since the database alone cannot list them."
        ) from None
    if not test.known_rows:  # The file is written already.
        sampler = replace(sampler, test=test.model_copy(update={"differences_path": None}))
    count, sample = sampler.through(sieve, subject.rows, offence, _offending_columns(finding))
    sifted = sieve.sifted(saw_all=True)
    if test.known_rows:
        limit = finding.limit if isinstance(finding, OffendingRows) else None
        return OffendingRows(count, _label(finding), limit, rows=finding.rows, offenders=sample), sifted
    return (replace(finding, offenders=sample) if sifted.not_accepted else finding), sifted


def _offending_columns(finding: _OfSingleRows) -> list[str]:
    if not isinstance(finding, OffendingRows):
        return list(finding.columns)
    return finding.offenders.sample.first_columns if finding.offenders.sample else []


def _label(finding: _OfSingleRows) -> str:
    """Say what an offending row has. A count of the values would be of the known rows too."""
    if isinstance(finding, RepeatedRows):
        return f"a repeated {listed(finding.columns)}"
    if isinstance(finding, Orphans):
        return f"a value of {listed(finding.columns)} that is not in {finding.other_table}"
    return finding.label
