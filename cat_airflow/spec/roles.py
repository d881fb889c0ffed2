"""What a task does for its tests. Airflow stores the name of a task's class with each try, and that tells its role."""

import re
from enum import Enum, auto

from cat_airflow.spec.migrations import migrate_operator

#: What a fan-out adds to the id of its group, or to that of its listed tests.
_ADDED_BY_A_FAN_OUT = re.compile(r"\.(tables|table|summary|plan|verdict)$|-list$")


class Role(Enum):
    """The part that a task has in giving results."""

    #: It runs whole tests by itself.
    TEST = auto()
    #: It lists the shares of a fan-out, and leaves a result only when it breaks.
    PLAN = auto()
    #: It is mapped, and runs whole tests or one key range of a reconciled table.
    SHARE = auto()
    #: It is mapped, and compares one key range of a partitioned test.
    RANGE = auto()
    #: It merges the key ranges of a partitioned test.
    VERDICT = auto()
    #: It sums up a reconciliation, and so fails for the results of other tasks too.
    SUMMARY = auto()
    #: It is not ours, or its class is a user's subclass. Only its results can tell that it runs tests.
    OTHER = auto()

    @classmethod
    def of(cls, operator: str | None) -> "Role":
        return _BY_OPERATOR.get(migrate_operator(operator or ""), cls.OTHER)

    @property
    def is_a_test(self) -> bool:
        """Whether the task stands for a test even if it has never left a result."""
        return self in (Role.TEST, Role.SHARE, Role.VERDICT)

    def scope(self, task_id: str) -> str:
        """Return what a task's tests belong to within their DAG: the task itself, or the fan-out that it is in."""
        return task_id if self in (Role.TEST, Role.OTHER) else _ADDED_BY_A_FAN_OUT.sub("", task_id)


_BY_OPERATOR = {
    **dict.fromkeys(
        (
            "CatTestOperator",
            "CatTestSensor",
            "CatTableOperator",
            "CatSuiteOperator",
            "CatPublishOperator",
            "SuiteTable",
        ),
        Role.TEST,
    ),
    "ListShares": Role.PLAN,
    "RunShare": Role.SHARE,
    "CompareRange": Role.RANGE,
    "MergeRanges": Role.VERDICT,
    "SumUpTables": Role.SUMMARY,
}
