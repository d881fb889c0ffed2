"""Where Airflow's users look for a provider's notifiers."""

from cat_airflow.tasks.notifiers import CatNotifier

__all__ = ["CatNotifier"]
