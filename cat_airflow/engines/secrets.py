"""Airflow's register of secrets, which the lookup of a connection fills."""

from cat_airflow.reading.first_use import one_at_a_time


@one_at_a_time
def redact(text: str, name: str | None = None) -> str:
    from airflow.providers.common.compat.sdk import redact as hide_secrets

    return str(hide_secrets(text, name))


@one_at_a_time
def register_secret(value: str, name: str | None = None) -> None:
    """With a name, the value is a secret only if the name says so."""
    from airflow.providers.common.compat.sdk import mask_secret

    mask_secret(value, name)
