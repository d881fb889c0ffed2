"""``CatPartitionedTest``: one test as many tasks, a key range each."""

from typing import Any

from cat_airflow.loaders.entries.contradictions import against_partitions
from cat_airflow.loaders.layers import Layer
from cat_airflow.spec.all_options import TEST_ARGUMENTS, inherited_by
from cat_airflow.spec.options import Block, InvalidOptionsError, Mistake
from cat_airflow.spec.query_test import MOST_PARTITIONS
from cat_airflow.tasks.compat import TaskGroup, XComArg
from cat_airflow.tasks.fan_out.jobs import Job
from cat_airflow.tasks.fan_out.layout import add_fan_out
from cat_airflow.tasks.group_arguments import options_around, take_group_arguments
from cat_airflow.tasks.query_task import check_spelling, checked_draft


class CatPartitionedTest(TaskGroup):
    """Split a test with a key into ``partitions`` ranges, which any number of workers can share.

    It takes the arguments of ``CatTestOperator``. Its last task gives the verdict, with callbacks and outlets.
    """

    def __init__(self, group_id: str, *, partitions: int, **arguments: Any) -> None:
        super().__init__(group_id=group_id, **take_group_arguments(arguments))
        owner = f"Task group {group_id!r}: "
        check_spelling({**arguments, "task_id": group_id})
        if type(partitions) is not int or not 1 <= partitions <= MOST_PARTITIONS:
            text = f"must be a whole number from 1 to {MOST_PARTITIONS}."
            raise InvalidOptionsError([Mistake("partitions", text)], owner)
        own = {name: arguments.pop(name) for name in TEST_ARGUMENTS if name in arguments}
        own |= {"name": self.group_id, "partitions": partitions}
        defaults = Layer(options_around(self, {}), is_default=True).only(inherited_by(Block.TEST))
        draft = checked_draft([defaults, Layer(own)], owner)
        if mistakes := list(against_partitions(draft.properties.values)):
            raise InvalidOptionsError(mistakes, owner)
        self.plan, self.verdict, _ = add_fan_out(self, Job(draft), arguments)
        XComArg.apply_upstream_relationship(self.plan, draft.properties.values)
