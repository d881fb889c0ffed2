"""Where Airflow's users look for a provider's task groups."""

from cat_airflow.tasks.reconciliation import CatReconciliation
from cat_airflow.tasks.task_groups import CatTaskGroup

__all__ = ["CatReconciliation", "CatTaskGroup"]
