"""How a task finds its way back to the suite that it came from.

A task carries the file's path, not its content, so that a connection string is never stored with the DAG.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from cat_airflow.run.runner import failure, run
from cat_airflow.run.session import Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import InvalidOptionsError, Spec, has_jinja, make_spec
from cat_airflow.spec.result import Result
from cat_airflow.suite.loader import Project, load
from cat_airflow.suite.runtime import Render, RunningProject, suite_spec
from cat_airflow.suite.sources import FILE_ENGINES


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
    #: For the result. Like what follows, it is missing from a task that an older version deferred.
    labels: NotRequired[dict[str, Any]]
    #: What the Jinja in the paths of file sources came to. A triggerer has no run to render it with.
    rendered_paths: NotRequired[dict[str, str]]


def _project(origin: Origin) -> Project:
    (project,) = load(Path(origin["path"]), origin["connections"], origin["defaults"])
    return project


def project_for(origin: Origin, log: Any, render: Render) -> RunningProject:
    return RunningProject(_project(origin), render, log)


def with_paths_rendered(origin: Origin, render: Render) -> Origin:
    paths = {}
    for source in _project(origin).sources.values():
        if source.engine in FILE_ENGINES and source.connection_string and has_jinja(source.connection_string):
            with suppress(CatTestError):  # It may be another test's source. Left as it is, it names no file.
                paths[source.connection_string] = str(render(source.connection_string))
    return {**origin, "rendered_paths": paths}


def session_for(origin: Origin | None, log: Any, render: Render | None = None) -> Session:
    if not origin:
        return Session(log=log)
    paths = origin.get("rendered_paths", {})
    return project_for(origin, log, render or (lambda text: paths.get(text, text))).session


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
