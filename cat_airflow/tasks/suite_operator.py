"""``CatSuiteOperator``."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import OPTIONS
from cat_airflow.spec.result import Result
from cat_airflow.suite.selection import Selection, Tags
from cat_airflow.tasks.compat import AirflowFailException, due_time
from cat_airflow.tasks.several_tests import SeveralTests

if TYPE_CHECKING:
    from cat_airflow.suite.loader import Project
    from cat_airflow.suite.runtime import Render
    from cat_airflow.suite.suite_run import SuiteRun
    from cat_airflow.tasks.compat import Context
    from cat_airflow.tasks.lineage import Reading


class CatSuiteOperator(SeveralTests):
    """Run a ``*.cat.yaml`` file, or a folder of them, in one task. The files are read when the task runs.

    It takes the path and the filters as ``CatTaskGroup`` does. Test options among its arguments, or in
    ``default_args``, are defaults, which the files override. The results are in XCom, under ``cat_results``.
    """

    template_fields: Sequence[str] = ("path", "include_tags", "exclude_tags", "name_pattern")
    _run: "SuiteRun"
    _renderer: "Render"
    _projects: Sequence["Project"] = ()

    def __init__(
        self,
        *,
        path: str | PathLike[str],
        connections: Mapping[str, str] | None = None,
        include_tags: Tags = None,
        exclude_tags: Tags = None,
        name_pattern: str | None = None,
        **kwargs: Any,
    ) -> None:
        inherited = {name: value for name, value in (kwargs.get("default_args") or {}).items() if name in OPTIONS}
        own = {name: kwargs.pop(name) for name in OPTIONS if name in kwargs}
        super().__init__(**kwargs)
        self.path = str(path) if isinstance(path, PathLike) else path
        self.connections = dict(connections or {})
        self.include_tags = include_tags
        self.exclude_tags = exclude_tags
        self.name_pattern = name_pattern
        self.defaults = {name: value for name, value in (inherited | own).items() if value is not None}

    def run_tests(self, context: "Context") -> list[Result]:
        from cat_airflow.suite.loader import load
        from cat_airflow.suite.pitfalls import check_pitfalls
        from cat_airflow.suite.suite_run import SuiteRun

        selection = Selection.of(self.include_tags, self.exclude_tags, self.name_pattern)
        projects = load((Path(self.dag.fileloc).parent / self.path).absolute(), self.connections, self.defaults)
        selection.require_some(projects)
        for warning in check_pitfalls(projects, self.connections):
            self.log.warning("%s", warning)
        self._renderer = self.renderer(context)
        # One at a time: connections are looked up over the task's one channel to Airflow.
        self._run = SuiteRun(selection, self._renderer, self.log, threads=1, due=due_time(context))
        self._projects = projects
        self.stop_with(self._run.stop)
        return self._run.run(projects)

    def after_tests(self, context: "Context") -> None:
        from cat_airflow.report.document import Report
        from cat_airflow.suite.database_output import UncertainWriteError

        troubles, placed = [], iter(self.results)
        for project in self._projects:
            report = Report([next(placed) for _ in self._run.by_file[project.path]], str(self._run.selection))
            for output in dict.fromkeys(project.outputs) if report.results else ():
                try:
                    where = self._run.write(output, report, project, f"{self.dag_id} {context['run_id']}")
                    self.log.info("Wrote %s", where)
                except UncertainWriteError as trouble:  # A retry might write its rows twice.
                    raise AirflowFailException(f"{output}: {trouble}") from None
                except Exception as trouble:
                    troubles.append(f"{output} was not written: {trouble}")
        if troubles:
            raise CatTestError("\n".join(troubles))

    def readings(self) -> Iterator["Reading"]:
        from cat_airflow.suite.runtime import RunningProject
        from cat_airflow.tasks.lineage import readings_of

        sessions = {project.path: RunningProject(project, self._renderer).session for project in self._projects}
        for project, test, results in self._run.done if sessions else ():
            yield from readings_of(test, sessions[project.path], self._renderer, results)
