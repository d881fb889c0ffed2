"""Run the checks of a table that a suite or an operator defines."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from cat_airflow.run.runner import failure
from cat_airflow.run.session import Session
from cat_airflow.run.table.judging import judge_check
from cat_airflow.run.table.run import CheckTest, run_checks
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import read_allowance
from cat_airflow.spec.options import TEMPLATED, has_jinja, hides_data
from cat_airflow.spec.result import Result
from cat_airflow.spec.tables import TableName, read_table_name
from cat_airflow.suite import keys
from cat_airflow.suite.one_test import labelled
from cat_airflow.suite.placeholders import names_in
from cat_airflow.suite.runtime import Render, suite_spec, with_environment
from cat_airflow.suite.tables.definition import SHARES
from cat_airflow.suite.test_definition import TestDefinition


def run_table(
    table: TestDefinition, session: Session, render: Render = lambda value: value, due: datetime | None = None
) -> list[Result]:
    """Return a result for each of its checks. ``render`` fills in their Jinja, and ``due`` is when the run was due."""
    started_at = datetime.now(UTC)
    name: TableName = ()
    ready: dict[int, CheckTest] = {}
    results: dict[int, Result] = {}
    for at, test in enumerate(table.checks):
        try:
            name = name or name_of(table, render)
            ready[at] = check_test(test, render)
        except Exception as error:
            results[at] = failure(error, private=hides_data(test.options))
    if ready:
        is_intended = "row_level_security" in table.properties
        runs = run_checks(name, list(ready.values()), session, due=due, policy_is_intended=is_intended)
        results |= zip(ready, map(judge_check, runs), strict=True)
    return [_in_its_suite(table, labelled(test, results[at], started_at)) for at, test in enumerate(table.checks)]


def name_of(table: TestDefinition, render: Render) -> TableName:
    if "file" in table.options:
        return (table.table,)
    try:
        return read_table_name(with_environment(render(table.table), names_in(table.table)))
    except ValueError as error:
        raise CatTestError(f"With its templates filled in, it is not valid. Table: {error}") from None


def check_test(test: TestDefinition, render: Render) -> CheckTest:
    assert test.check
    options = {name: render(value) if name in TEMPLATED else value for name, value in test.options.items()}
    shares = {name: read_allowance(options.pop(name)) for name in SHARES if name in options}
    written = test.check._replace(
        value=_filled(test.check.value, test.variables, render),
        options=_filled(test.check.options, test.variables, render),
    )
    about = ""
    try:
        spec = suite_spec(options, test.variables, test.path).model_copy(update=shares)
        about = f"{keys.CHECK.label(written.kind)}: "
        return CheckTest(written.read(is_final=True), spec, test.inherited, test.spare_masks)
    except ValueError as error:
        raise CatTestError(f"With its templates filled in, it is not valid. {about}{error}") from None


def _filled(value: Any, variables: Sequence[str], render: Render) -> Any:
    """Text by text, and only where there is a template: a DAG that renders native objects would turn 1.10 into 1.1."""
    if isinstance(value, dict):
        return {name: _filled(item, variables, render) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, variables, render) for item in value]
    return with_environment(render(value) if has_jinja(value) else value, variables)


def _in_its_suite(table: TestDefinition, result: Result) -> Result:
    assert result.labels
    labels = result.labels.model_copy(update={"suite": result.labels.suite or table.profile.name})
    return result.model_copy(update={"labels": labels})
