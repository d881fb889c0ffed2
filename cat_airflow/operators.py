"""Where Airflow's users look for a provider's operators."""

from cat_airflow.tasks.operators import CatTestOperator

__all__ = ["CatTestOperator"]
