"""How a task finds its way back to the suite that it came from.

A task carries the file's path, not its content, so that a connection string is never stored with the DAG.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from cat_airflow.loaders.compile import compile_draft, settled_as_error
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries.test import read_test
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loader import Settings
from cat_airflow.loaders.loading import load
from cat_airflow.loaders.properties import Properties, Surroundings
from cat_airflow.loaders.sources.data_source import FILE_ENGINES
from cat_airflow.loaders.suite import Suite
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import Block, InvalidOptionsError, has_jinja
from cat_airflow.spec.result import Labels

if TYPE_CHECKING:
    from cat_airflow.runtime.session import Session


class Origin(TypedDict):
    """Where a suite's task comes from. A deferred trigger stores it."""

    path: str
    #: Both as they were given to the task group
    connections: dict[str, str]
    defaults: dict[str, Any]
    #: The test's title
    name: str
    #: The %NAMES% to fill from the environment. Text that Jinja brings in names no others.
    variables: list[str]
    #: The task whose success lets this one run, if its trigger rule cannot tell.
    gate: str | None
    #: For the result
    labels: NotRequired[dict[str, Any]]
    #: As ``Place`` has them
    definition: NotRequired[str]
    namesakes: NotRequired[dict[str, str]]
    #: What the Jinja in the paths of file sources came to. A triggerer has no run to render it with.
    rendered_paths: NotRequired[dict[str, str]]


def suite_of(origin: Origin | None) -> Suite:
    """Load the suite again. A task that comes from none gets one that defines nothing."""
    if not origin:
        return Suite(Path())
    (suite,) = load([Path(origin["path"])], Settings(origin["connections"], origin["defaults"]))
    return suite


def with_paths_rendered(origin: Origin, render: Callable[[Any], Any]) -> Origin:
    paths = {}
    for source in suite_of(origin).sources.values():
        if source.engine in FILE_ENGINES and source.connection_string and has_jinja(source.connection_string):
            with suppress(CatTestError):  # It may be another test's source. Left as it is, it names no file.
                paths[source.connection_string] = str(render(source.connection_string))
    return {**origin, "rendered_paths": paths}


def compile_rendered(options: Mapping[str, Any], origin: Origin | None, session: "Session") -> BaseTest:
    """Compile the options of an operator or a trigger, which Airflow has rendered."""
    if origin:
        properties = Properties([Layer(options)], Path(origin["path"]), variables=origin["variables"])
    else:
        properties = Properties([Layer(options)])
    try:
        return compile_draft(read_test(properties), Surroundings(session))
    except InvalidOptionsError as error:
        return settled_as_error(Draft(Block.TEST, properties, properties.profile), error)


def labels_of(task: Any, name: str, own: Labels | None = None) -> Labels:
    """A test with no description or owner of its own has its task's. Airflow's default owner is nobody."""
    origin = getattr(task, "origin", None)
    from_suite = origin.get("labels") if isinstance(origin, dict) else None
    labels = own or (Labels(**from_suite) if from_suite else Labels(name=name))
    doc_md, doc, task_owner = (getattr(task, each, None) or "" for each in ("doc_md", "doc", "owner"))
    description = labels.description or (doc_md or doc).strip()
    owner = labels.owner or ("" if task_owner == "airflow" else task_owner)
    return labels.model_copy(update={"description": description, "owner": owner})
