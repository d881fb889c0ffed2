"""A URL of Airflow's object storage, whose connection Airflow looks up."""

from typing import Any


def storage_path(url: str) -> Any:
    from airflow.providers.common.compat.sdk import ObjectStoragePath

    return ObjectStoragePath(url)
