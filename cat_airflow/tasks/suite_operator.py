"""``CatSuiteOperator``."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cat_airflow.loaders.loader import Settings
from cat_airflow.loaders.selection import Selection, Tags
from cat_airflow.loaders.suite import Suite
from cat_airflow.publish.outputs import load_for_run
from cat_airflow.spec.all_options import DEFAULT_ARGUMENTS
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.options import Block
from cat_airflow.spec.result import Result
from cat_airflow.tasks.arguments import defaults_around
from cat_airflow.tasks.test_task import Finished, TestTask

if TYPE_CHECKING:
    from cat_airflow.history.records import KnownTest
    from cat_airflow.publish.suite_run import SuiteRun
    from cat_airflow.tasks.compat import Context


class CatSuiteOperator(TestTask):
    """Run a ``*.cat.yaml`` file, or a folder of them, in one task. The files are read when the task runs.

    It takes the path and the filters as ``CatTaskGroup`` does. Test options among its arguments, or in
    ``default_args``, are defaults, which the files override. The results are in XCom, under ``cat_results``.
    """

    template_fields: Sequence[str] = ("path", "include_tags", "exclude_tags", "name_pattern")
    _run: "SuiteRun | None" = None
    #: The titles of the entries that have several tests. A result with such a name stands for all of them.
    _of_several: Collection[str] = ()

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
        own = {name: kwargs.pop(name) for name in DEFAULT_ARGUMENTS if name in kwargs}
        super().__init__(**kwargs)
        self.path = str(path) if isinstance(path, PathLike) else path
        self.connections = dict(connections or {})
        self.include_tags = include_tags
        self.exclude_tags = exclude_tags
        self.name_pattern = name_pattern
        dag, default_args = kwargs.get("dag") or self.get_dag(), kwargs.get("default_args") or {}
        self.defaults = defaults_around(dag, self.task_group, default_args, own, names=DEFAULT_ARGUMENTS)

    @property
    def _selection(self) -> Selection:
        return Selection.of(self.include_tags, self.exclude_tags, self.name_pattern)

    def vanished(self, context: "Context") -> list[Result]:
        """While an entry cannot tell its tests, as when its database is down, none is known to be gone."""
        is_unsure = any(result.verdict == "Error" and result.name in self._of_several for result in self.results)
        return [] if is_unsure else super().vanished(context)

    def is_due(self, test: "KnownTest", context: "Context") -> bool:
        is_a_test = test.name not in self._of_several
        return is_a_test and self._selection.takes(test.labels) and super().is_due(test, context)

    def run_tests(self, context: "Context") -> list[Result]:
        from cat_airflow.publish.suite_run import SuiteRun

        selection = self._selection
        path = (Path(self.dag.fileloc).parent / self.path).absolute()
        sinks = load_for_run([path], Settings(self.connections, self.defaults), selection, self.log.warning)
        drafts = [draft for suite in sinks for draft in suite.drafts]
        self._of_several = {each.title for each in drafts if each.has_open_labels or each.block is not Block.TEST}

        def prepare(suite: Suite, test: BaseTest) -> BaseTest:
            return self.prepared(test, context, "" if suite.path == path else f" in {suite.path.relative_to(path)}")

        # One at a time: connections are looked up over the task's one channel to Airflow.
        self._run = SuiteRun(sinks, selection, partial(self.open_suite, context), 1, prepare=prepare)
        try:
            return self._run.run()
        finally:
            self.finished = [Finished(test, results, suite.session) for suite, test, results in self._run.finished]

    def after_tests(self, context: "Context", *, was_interrupted: bool = False) -> None:
        """What is added to with each write waits for the last try, whose results are the ones that count."""
        if self._run is None or self.result is None:
            return
        ti: Any = context["ti"]
        is_tried_again = self.result.verdict == "Error" and ti.try_number <= ti.max_tries
        # Clearing a task raises its max_tries, and a retry does not.
        run_id = f"{self.dag_id} {context['run_id']} {self.task_id} {ti.map_index} {ti.max_tries}"
        self._run.publish(
            partial(self.placed, context=context),
            run_id,
            was_interrupted=was_interrupted,
            is_final=not (was_interrupted or is_tried_again),
        )
