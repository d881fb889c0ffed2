"""Run one test of a suite."""

from datetime import UTC, datetime

from cat_airflow.report.structure import with_structure
from cat_airflow.run.runner import failure, run
from cat_airflow.run.session import Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import Spec
from cat_airflow.spec.result import Result
from cat_airflow.suite.runtime import suite_spec
from cat_airflow.suite.test_definition import TestDefinition


def spec_of(test: TestDefinition) -> Spec:
    return suite_spec(test.options, test.variables, test.path)


def run_definition(test: TestDefinition, session: Session) -> Result:
    started_at = datetime.now(UTC)
    try:
        spec = spec_of(test)
    except ValueError as error:
        return labelled(test, failure(CatTestError(error), private=False))
    has_rows = test.structure is None or test.structure.is_comparable
    return conclude_definition(test, run(spec, session) if has_rows else None, started_at)


def conclude_definition(test: TestDefinition, rows: Result | None, started_at: datetime | None = None) -> Result:
    """``rows`` is what the test's queries showed, if they could be run."""
    result = with_structure(spec_of(test), test.structure, rows) if test.structure else rows
    assert result is not None
    return labelled(test, result, started_at)


def labelled(test: TestDefinition, result: Result, started_at: datetime | None = None) -> Result:
    about = {"name": test.title, "labels": test.profile.labels, "started_at": started_at or datetime.now(UTC)}
    return result.model_copy(update=about)
