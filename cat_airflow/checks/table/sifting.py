"""Hold the offending rows of a check against its file of known rows, and against the rows that were accepted."""

from dataclasses import replace

from cat_airflow.checks.table.plan import Plan
from cat_airflow.checks.table.samples import Sampler
from cat_airflow.checks.table.subject import Subject
from cat_airflow.compare.rows.rules import ONLY_IN_FIRST
from cat_airflow.compare.summary.sieve import RowStatus
from cat_airflow.message.words import listed
from cat_airflow.reading.source import SourceError
from cat_airflow.runtime.known_rows import sieve_for
from cat_airflow.spec.check_findings.base import Finding, Groups
from cat_airflow.spec.check_findings.rows import ExceptionCount, OffendingRows, Orphans, QueryRows, RepeatedRows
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
    if not (test.row_memory and finding.offending):
        return finding, Sifted()
    if isinstance(finding, ExceptionCount):
        counted, sifted = sift(subject, plan, finding.counted)
        return replace(finding, counted=counted, offenders=counted.offenders), sifted
    if isinstance(finding, QueryRows):
        return finding, finding.sifted
    if isinstance(finding, Groups):
        return _sift_groups(subject, finding)
    has_rows_to_hash = isinstance(finding, _OfSingleRows) and finding.count <= MOST_COUNTED
    if not (has_rows_to_hash and plan.offence and subject.sampler.row_key):
        return finding, Sifted()
    assert isinstance(finding, _OfSingleRows)
    try:
        return _sift(subject, plan, finding)
    except (CatTestError, SourceError):
        if test.row_memory.accepted:  # The verdict depends on these rows.
            raise
        return finding, Sifted()


def _sift_groups(subject: Subject, finding: Groups) -> tuple[Finding, Sifted]:
    """A group's values are its key. That tells apart those which are one cause together, as masked ones are."""
    sieve = sieve_for(subject.test, range(len(finding.columns)), [finding.columns], subject.table.session)
    assert sieve
    groups = finding.offending_groups
    new = {key: group for key, group in groups.items() if sieve.sort(key, ONLY_IN_FIRST) is RowStatus.NEW}
    if new:
        fields = list(map(subject.table.field, finding.columns))
        finding = replace(finding, offenders=_without_file(subject.sampler).of_groups(fields, {**new, **groups}))
    return finding, sieve.sifted(saw_all=True)


def _without_file(sampler: Sampler) -> Sampler:
    """Return a sampler for a second reading, before which the file of differences was written."""
    return replace(sampler, test=sampler.test.model_copy(update={"differences_path": None}))


def _sift(subject: Subject, plan: Plan, finding: _OfSingleRows) -> tuple[Finding, Sifted]:
    test, table, sampler = subject.test, subject.table, subject.sampler
    key = sampler.row_key
    sieve = sieve_for(test, range(len(key)), [[field.name for field in key]], table.session)
    if not sieve:
        return finding, Sifted()
    if not test.known_rows:
        sampler = _without_file(sampler)
    if isinstance(finding, Orphans) and finding.among and not test.known_rows:
        about = list(map(table.field, finding.columns))
        count, sample = sampler.through(sieve, subject.rows, finding.among, about, finding.missing)
    else:
        about = [field for name in _offending_columns(finding) for field in table.fields if field.name == name]
        count, sample = sampler.through(sieve, subject.rows, _offence(plan), about)
    sifted = sieve.sifted(saw_all=True)
    if test.known_rows:
        limit = finding.limit if isinstance(finding, OffendingRows) else None
        return OffendingRows(count, _label(finding), limit, rows=finding.rows, offenders=sample), sifted
    return (replace(finding, offenders=sample) if sifted.not_accepted else finding), sifted


def _offence(plan: Plan) -> str:
    assert plan.offence
    try:
        return plan.offence()
    except CatTestError:
        raise CatTestError(
            "Its rows cannot be told by their keys, since the database alone cannot list them."
        ) from None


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
