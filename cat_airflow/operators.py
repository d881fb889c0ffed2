"""Where Airflow's users look for a provider's operators."""

from cat_airflow.tasks.operators import CatTableOperator, CatTestOperator
from cat_airflow.tasks.publish_operator import CatPublishOperator
from cat_airflow.tasks.suite_operator import CatSuiteOperator

__all__ = ["CatPublishOperator", "CatSuiteOperator", "CatTableOperator", "CatTestOperator"]
