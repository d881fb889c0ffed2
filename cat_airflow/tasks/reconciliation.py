"""``CatReconciliation``: one task lists the tables, each is a mapped task, and one task sums up."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cat_airflow.loaders.entries.reconciliation import read_reconciliation
from cat_airflow.loaders.layers import Layer
from cat_airflow.spec.all_options import DEFAULT_ARGUMENTS, arguments_of
from cat_airflow.spec.options import Block, InvalidOptionsError
from cat_airflow.tasks.compat import TaskGroup
from cat_airflow.tasks.fan_out.jobs import Job
from cat_airflow.tasks.fan_out.layout import add_fan_out
from cat_airflow.tasks.group_arguments import Paths, file_sinks, options_around, take_group_arguments

if TYPE_CHECKING:
    from cat_airflow.tasks.notifiers import CatNotifier

_OWN = (*DEFAULT_ARGUMENTS, *arguments_of(Block.RECONCILIATION), "name", "description", "tags")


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
        output: Paths = (),
        digest: "CatNotifier | None" = None,
        **arguments: Any,
    ) -> None:
        super().__init__(group_id=group_id, **take_group_arguments(arguments))
        if "except" in arguments:  # Python takes that word only from a mapping.
            arguments["except_"] = arguments.pop("except")
        own = {"name": group_id} | {name: arguments.pop(name) for name in _OWN if name in arguments}
        own = {name: value for name, value in own.items() if value is not None}
        defaults = Layer(options_around(self, {}), is_default=True)
        owner = f"Task group {group_id!r}: "
        try:
            draft = read_reconciliation(Layer(own), [defaults], Path(self.dag.fileloc))
        except InvalidOptionsError as error:
            raise InvalidOptionsError(error.mistakes, owner) from None
        add_fan_out(self, Job(draft), arguments, sinks=file_sinks(output, owner), digest=digest)
