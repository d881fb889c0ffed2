"""How a task finds its way back to the suite that it came from.

A task carries the file's path, not its content, so that a connection string is never stored with the DAG.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from cat_airflow.run.runner import failure, run
from cat_airflow.run.session import Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import InvalidOptionsError, Spec, make_spec
from cat_airflow.spec.result import Result
from cat_airflow.suite.loader import load
from cat_airflow.suite.runtime import Render, RunningProject, suite_spec


class Origin(TypedDict):
    path: str
    #: As given to the task group
    connections: dict[str, str]
    defaults: dict[str, Any]
    #: The test's title
    name: str
    #: The %NAMES% to fill from the environment. Text that Jinja brings in names no others.
    variables: list[str]
    #: The task whose success lets this one run, if its trigger rule cannot tell.
    gate: str | None


def project_for(origin: Origin, log: Any, render: Render) -> RunningProject:
    (project,) = load(Path(origin["path"]), origin["connections"], origin["defaults"])
    return RunningProject(project, render, log)


def session_for(origin: Origin | None, log: Any, render: Render = lambda value: value) -> Session:
    return project_for(origin, log, render).session if origin else Session(log=log)


def spec_from(origin: Origin | None, options: Mapping[str, Any]) -> Spec:
    try:
        return suite_spec(options, origin["variables"], Path(origin["path"])) if origin else make_spec(options)
    except InvalidOptionsError as error:
        raise CatTestError(f"With its templates filled in, the test is not valid. {error}") from None


def run_from(origin: Origin | None, options: Mapping[str, Any], session: Session) -> Result:
    try:
        spec = spec_from(origin, options)
    except CatTestError as error:
        return failure(error, private=False)
    return run(spec, session)
