"""``CatReconciliation``: one task lists the tables, each is a mapped task, and one task sums up."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.option_names import DEFAULT_OPTIONS
from cat_airflow.loaders.properties import WHERES
from cat_airflow.loaders.reconciliation_draft import ReconciliationDraft
from cat_airflow.loaders.suite import Suite
from cat_airflow.publish.outputs import publish
from cat_airflow.publish.sink import Sink
from cat_airflow.publish.sinks.file import FileSink
from cat_airflow.spec.options import InvalidOptionsError, Mistake
from cat_airflow.spec.reconciliation import Scope
from cat_airflow.spec.result import Result
from cat_airflow.tasks.compat import TaskGroup
from cat_airflow.tasks.fan_out import WIDTH, Gather, ListShares, Role, RunShare, list_and_map, step_arguments
from cat_airflow.tasks.group_arguments import options_around, take_group_arguments
from cat_airflow.tasks.jobs import Job
from cat_airflow.tasks.test_task import RESULTS_KEY

if TYPE_CHECKING:
    from cat_airflow.tasks.compat import Context
    from cat_airflow.tasks.notifiers import CatNotifier

#: In XCom: every table's result, for the tasks after the group.
SUMMARY_KEY = "cat_summary"
_OWN = (*DEFAULT_OPTIONS, *Scope.model_fields, *WHERES, "overrides", "name", "description", "tags")


class CatReconciliation(TaskGroup):
    """Compare every table of one schema with its copy in another. docs/migration.md describes the arguments.

    :param output: files for the report, relative to the DAG's file, or URLs of object storage.
    :param digest: sends one alert for all tables that did not pass.
    :param arguments: what an entry of ``Reconcile`` takes, in snake case, and Airflow's arguments for the tasks.
        Callbacks and outlets are those of the last task, which gives the verdict.
    """

    def __init__(
        self,
        group_id: str,
        *,
        output: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
        digest: "CatNotifier | None" = None,
        **arguments: Any,
    ) -> None:
        super().__init__(group_id=group_id, **take_group_arguments(arguments))
        if "except" in arguments:  # Python takes that word only from a mapping.
            arguments["except_"] = arguments.pop("except")
        own = {"name": group_id} | {name: arguments.pop(name) for name in _OWN if name in arguments}
        own = {name: value for name, value in own.items() if value is not None}
        defaults = Layer(options_around(self, {}), is_default=True)
        try:
            draft = ReconciliationDraft.of(Layer(own), [defaults], Path(self.dag.fileloc))
            sinks = _sinks([output] if isinstance(output, str | PathLike) else output)
        except InvalidOptionsError as error:
            raise InvalidOptionsError(error.mistakes, f"Task group {group_id!r}: ") from None
        add_reconciliation_tasks(self, Job(draft), arguments, sinks=sinks, digest=digest)


def _sinks(paths: Sequence[str | PathLike[str]]) -> list[FileSink]:
    try:
        return [FileSink.at(fspath(path)) for path in paths]
    except ValueError as error:
        raise InvalidOptionsError([Mistake("output", str(error))]) from None


class ListTables(ListShares):
    """Reads the catalogs."""


class CatReconciledTable(RunShare):
    """Compares some tables, or one key range of a table."""


class SumUpTables(Gather):
    """Gives the reconciliation's verdict, writes its report and sends its digest."""

    xcom_key = SUMMARY_KEY

    def __init__(self, *, sinks: Sequence[Sink] = (), digest: "CatNotifier | None" = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sinks = sinks
        self.digest = digest

    def run_tests(self, context: "Context") -> list[Result]:
        """A table with no result in a task of its own, because it was split or never ran, counts as this task's."""
        results = super().run_tests(context)
        self.push(context, RESULTS_KEY, [self.placed(result, context) for result in results if not result.run_id])
        return sorted(results, key=lambda result: result.name)

    def after_tests(self, context: "Context", *, was_interrupted: bool = False) -> None:
        from cat_airflow.publish.report import Report

        if self.digest:
            self.digest.send_digest(context, self.results, f"{self.dag_id}.{self.test_name}")
        suite = self.open_suite(context, Suite(Path(self.dag.fileloc)))
        report = Report.of(self.results, was_interrupted=was_interrupted)
        publish((sink, report, suite) for sink in self.sinks)


def add_reconciliation_tasks(
    group: TaskGroup, job: Job, arguments: Mapping[str, Any], **reports: Any
) -> tuple[Any, Any]:
    """Add the tasks of a reconciliation. Returns the first and the last."""
    lister = Role("tables", ListTables, step_arguments(arguments, "trigger_rule"))
    runner = Role("table", CatReconciledTable, step_arguments(arguments, "doc", "doc_md", *WIDTH))
    listing, each_table, mapped = list_and_map(group, job, lister, runner)
    # It runs after a failure too, to say so. A retry could not change the verdict, and would send the digest again.
    own = {"dag": group.dag, "task_group": group, "trigger_rule": "none_skipped", "retries": 0}
    summary = SumUpTables(task_id="summary", job=job, mapped=mapped, **reports, **{**arguments, **own})
    summary.set_upstream([listing, each_table])
    return listing, summary
