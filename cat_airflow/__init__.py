"""Data tests for Apache Airflow. The names in ``__all__`` are the public surface; the modules are not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cat_airflow.spec.version import __version__ as __version__

if TYPE_CHECKING:
    from cat_airflow.cli.functions import run_suite, run_test
    from cat_airflow.publish.renderings import render
    from cat_airflow.spec.result import Result
    from cat_airflow.tasks.functions import require, run_checks
    from cat_airflow.tasks.notifiers import CatNotifier
    from cat_airflow.tasks.operators import CatTableOperator, CatTestOperator
    from cat_airflow.tasks.partitions import CatPartitionedTest
    from cat_airflow.tasks.publish_operator import CatPublishOperator
    from cat_airflow.tasks.reconciliation import CatReconciliation
    from cat_airflow.tasks.sensors import CatTestSensor
    from cat_airflow.tasks.suite_operator import CatSuiteOperator
    from cat_airflow.tasks.task_groups import CatTaskGroup

__all__ = [
    "CatNotifier",
    "CatPartitionedTest",
    "CatPublishOperator",
    "CatReconciliation",
    "CatSuiteOperator",
    "CatTableOperator",
    "CatTaskGroup",
    "CatTestOperator",
    "CatTestSensor",
    "Result",
    "render",
    "require",
    "run_checks",
    "run_suite",
    "run_test",
]

# Loaded on first use, so that `cat-airflow validate` does not pay for importing Airflow.
_HOMES = {
    "CatNotifier": "tasks.notifiers",
    "CatPartitionedTest": "tasks.partitions",
    "CatPublishOperator": "tasks.publish_operator",
    "CatReconciliation": "tasks.reconciliation",
    "CatSuiteOperator": "tasks.suite_operator",
    "CatTableOperator": "tasks.operators",
    "CatTaskGroup": "tasks.task_groups",
    "CatTestOperator": "tasks.operators",
    "CatTestSensor": "tasks.sensors",
    "Result": "spec.result",
    "render": "publish.renderings",
    "require": "tasks.functions",
    "run_checks": "tasks.functions",
    "run_suite": "cli.functions",
    "run_test": "cli.functions",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
