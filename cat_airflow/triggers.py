"""A deferred task stores its trigger under this path."""

from cat_airflow.tasks.triggers import CatTestTrigger

__all__ = ["CatTestTrigger"]
