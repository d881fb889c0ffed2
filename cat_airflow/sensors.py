"""Where Airflow's users look for a provider's sensors."""

from cat_airflow.tasks.sensors import CatTestSensor

__all__ = ["CatTestSensor"]
