"""What is valid, but would quietly test something other than what was meant."""

import os
import re
from collections.abc import Iterable, Sequence

from cat_airflow.spec.spelling import did_you_mean
from cat_airflow.spec.unused import idle_before_running
from cat_airflow.suite.document import Problem, ProjectError
from cat_airflow.suite.loader import Project
from cat_airflow.suite.tables.definition import other_data_sources
from cat_airflow.suite.test_definition import QUERIES

_LIKE = re.compile(r"like\s+'%(\w+)%'", re.IGNORECASE)


def check_pitfalls(projects: Sequence[Project], replaced: Iterable[str]) -> list[Problem]:
    """Returns the projects' warnings, or raises ``ProjectError``. ``replaced`` are names of data sources."""
    warnings = [warning for project in projects for warning in project.warnings]
    tests = [test for project in projects for test in project.tests]
    for test in tests:
        for text in idle_before_running(test.options):
            warnings.append(Problem(test.path, test.line, f"test {test.profile.name!r}: {text}"))
    for test in (test for test in tests if test.variables and not test.profile.metadata):
        for name in (name for query in QUERIES for name in _LIKE.findall(str(test.options.get(query)))):
            if name in os.environ:
                text = (
                    f"test {test.profile.name!r}: the pattern %{name}% will be replaced by that environment variable."
                )
                warnings.append(Problem(test.path, test.line, text))

    used = {str(test.options[name]) for test in tests for name in test.options if name.endswith("conn_id")}
    used |= {name for test in tests for name in other_data_sources(test)}
    used |= {query.data_source for project in projects for query in project.queries.values()}
    used, given = ({name.casefold() for name in names} for names in (used, replaced))
    for name in sorted(given - used):
        if advice := did_you_mean(name, used - given):
            raise ProjectError([Problem(projects[0].path, 0, f"No test uses a data source {name!r}.{advice}")])
    return warnings
