"""Airflow's register of secrets, which the lookup of a connection fills."""

from typing import Any

from cat_airflow.engines.airflow_names import airflow_name
from cat_airflow.reading.channel import task_channel
from cat_airflow.reading.first_use import alone_at_first


@alone_at_first
def redact(text: str, name: str | None = None) -> str:
    return str(airflow_name("redact")(text, name))


@alone_at_first
def register_secret(value: str | dict[str, Any], name: str | None = None) -> None:
    """With a name, or in a mapping, a value is a secret only if its name says so."""
    mask_secret = airflow_name("mask_secret")
    with task_channel():
        mask_secret(value, name)
