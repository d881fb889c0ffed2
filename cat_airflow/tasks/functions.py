"""``run_checks`` and ``require``: table checks from Python, inside of any task or with no DAG."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from cat_airflow.loaders.entries.table import read_table
from cat_airflow.loaders.suite import Suite
from cat_airflow.message.summary import sum_up
from cat_airflow.run.units import Unit
from cat_airflow.spec.result import Result
from cat_airflow.tasks.compat import AirflowFailException, Context, get_current_context
from cat_airflow.tasks.test_task import Callbacks, TestTask

_TAKEN_OVER = ("owner", "doc", "doc_md", "map_index_template", "outlets", "on_failure_callback", "on_success_callback")


def run_checks(checks: Sequence[Mapping[str, Any]], data: Any = None, **options: Any) -> list[Result]:
    """Run table checks on a frame of pandas, Polars or Arrow, and return a result for each.

    ``file``, or ``conn_id`` and ``table``, may stand in for ``data``. The other options are those of a table. Any that
    make no sense raise ``ValueError``, and other trouble is an Error among the results.
    """
    from cat_airflow.cli.templates import open_at_the_desk
    from cat_airflow.run.steps import run_and_judge

    if (data is not None) + ("file" in options) + ("table" in options) != 1:
        raise ValueError("run_checks needs one of: data, file, or conn_id and table.")
    table, task = read_table({**options, "checks": checks}, data=data), _RunningTask.find()
    suite = (
        task.open_suite(task.context) if task else open_at_the_desk(Suite(Path()), {}, logging.getLogger("cat_airflow"))
    )
    results = []
    for test in map(suite.compile, suite.expand(table)):
        results += run_and_judge(Unit(task.prepared(test, task.context) if task else test), suite.session)
    return results


def require(results: Result | Iterable[Result], *, on_warning_callback: Callbacks = None) -> None:
    """Raise ``AirflowFailException`` if any result blocks.

    Inside a task, the results first go to its log, XCom, the history and its notifiers, as an operator's do.
    """
    __tracebackhide__ = True
    listed = [results] if isinstance(results, Result) else list(results)
    if not listed:
        raise ValueError("require got no results, so nothing was tested.")
    if task := _RunningTask.find():
        task.hand_over(listed, on_warning_callback)
    elif (summary := sum_up("", listed)).blocks:
        raise AirflowFailException(summary.message)


class _RunningTask(TestTask):
    """Does for a task that is none of ours what ours do for themselves. It is in no DAG, and Airflow never runs it."""

    def __init__(self, *, context: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.context: Context = context
        self._own: Any = context["task"]
        #: Those of all calls of ``require`` in this try.
        self._so_far: list[Result] = []
        for name in _TAKEN_OVER:
            setattr(self, name, getattr(self._own, name, None))

    @classmethod
    def find(cls) -> "_RunningTask | None":
        """Return the one for the task that is running, if any is."""
        context: Any = None
        with suppress(Exception):  # Its class differs between the versions of Airflow.
            context = get_current_context()
        if context is None:
            return None
        own, this_try = context["task"], (context["ti"].run_id, context["ti"].map_index, context["ti"].try_number)
        kept = vars(own).setdefault("_cat_airflow", {})
        if this_try not in kept:
            kept[this_try] = cls(task_id=own.task_id, task_display_name=own.task_display_name, context=context)
        found: _RunningTask = kept[this_try]
        return found

    @property
    def log(self) -> Any:
        return self._own.log

    def get_template_env(self, dag: Any = None) -> Any:
        return self._own.get_template_env()

    def hand_over(self, results: Sequence[Result], on_warning_callback: Callbacks) -> None:
        defaults = {**self._own.dag.default_args, **getattr(self._own.task_group, "default_args", {})}
        self.on_warning_callback = on_warning_callback or defaults.get("on_warning_callback")
        self.conclude(self.context, results)

    def push(self, context: Context, key: str, results: Sequence[Result]) -> None:
        """Callbacks find the results on the task that Airflow runs."""
        self._so_far += results
        vars(self._own)["results"] = self._so_far
        super().push(context, key, self._so_far)

    def vanished(self, context: Context) -> list[Result]:
        """More results may be yet to come."""
        return []

    def fail(self, kind: type[BaseException], message: str) -> NoReturn:
        super().fail(AirflowFailException, message)
