"""A URL of Airflow's object storage, whose connection Airflow looks up."""

from typing import Any

from cat_airflow.engines.airflow_names import airflow_name
from cat_airflow.reading.first_use import one_at_a_time


@one_at_a_time
def storage_path(url: str) -> Any:
    return airflow_name("ObjectStoragePath")(url)
