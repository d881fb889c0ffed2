"""``CatReconciliation``: one task lists the tables, each is a mapped task, and one task sums up."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cat_airflow.spec.options import OPTIONS, InvalidOptionsError, Mistake
from cat_airflow.spec.reconciliation import Scope
from cat_airflow.suite.definitions import FORMATS, Output, output_format
from cat_airflow.suite.reconcile.definition import define_reconciliation
from cat_airflow.suite.test_definition import DefinitionError
from cat_airflow.tasks.compat import TaskGroup
from cat_airflow.tasks.group_arguments import helper_arguments, only, take_group_arguments, with_defaults
from cat_airflow.tasks.reconciliation_tasks import CatReconciledTable, Job, ListTables, SumUpTables

if TYPE_CHECKING:
    from cat_airflow.tasks.notifiers import CatNotifier

_ABOUT = ("name", "description", "tags")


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
        names = (*OPTIONS, *Scope.model_fields, *_ABOUT)
        own = {name: value for name in names if (value := arguments.pop(name, None)) is not None}
        defaults = only(with_defaults(self, {}), OPTIONS)
        try:
            whole = define_reconciliation({"name": group_id, **own}, defaults, Path(self.dag.fileloc))
            outputs = list(map(_output, [output] if isinstance(output, str | PathLike) else output))
        except DefinitionError as error:
            raise InvalidOptionsError(error.mistakes, f"Task group {group_id!r}: ") from None
        add_reconciliation_tasks(self, Job(whole), arguments, outputs=outputs, digest=digest)


def _output(path: str | PathLike[str]) -> Output:
    if not (format_ := output_format(fspath(path))):
        raise DefinitionError([Mistake("output", f"must end in one of {', '.join(FORMATS)}.")])
    return Output(fspath(path), format_)


def add_reconciliation_tasks(
    group: TaskGroup, job: Job, arguments: Mapping[str, Any], **reports: Any
) -> tuple[Any, Any]:
    """Returns the first task and the last."""
    place = {"job": job, "dag": group.dag, "task_group": group}
    for_steps = {**helper_arguments(arguments), **only(arguments, ("execution_timeout", "params")), **place}
    width = only(arguments, ("max_active_tis_per_dag", "max_active_tis_per_dagrun"))
    listing = ListTables(task_id="tables", do_xcom_push=True, **for_steps, **only(arguments, ["trigger_rule"]))
    tables = CatReconciledTable.partial(
        task_id="table", map_index_template="{{ task.share_name }}", **for_steps, **width
    )
    mapped = tables.expand(share=listing.output)
    # It runs after a failure too, to say so. A retry could not change the verdict, and would send the digest again.
    for_summary = {**arguments, **place, "trigger_rule": "none_skipped", "retries": 0}
    summary = SumUpTables(task_id="summary", list_id=listing.task_id, table_id=mapped.task_id, **reports, **for_summary)
    summary.set_upstream([listing, mapped])
    return listing, summary
