"""Where Airflow's users look for a provider's operators."""

from cat_airflow.tasks.operators import CatTestOperator
from cat_airflow.tasks.suite_operator import CatSuiteOperator
from cat_airflow.tasks.tables import CatTableOperator

__all__ = ["CatSuiteOperator", "CatTableOperator", "CatTestOperator"]
