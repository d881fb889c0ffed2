"""Airflow's classes and functions are found here, in whichever module the installed version keeps them."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from cat_airflow.reading.first_use import one_at_a_time

_MASKERS = (
    "airflow.sdk.log",
    "airflow.sdk._shared.secrets_masker",
    "airflow.sdk.execution_time.secrets_masker",
    "airflow.utils.log.secrets_masker",
)
#: The newest version's module comes first.
_MODULES = {
    "AirflowException": ("airflow.sdk.exceptions", "airflow.exceptions"),
    "AirflowNotFoundException": ("airflow.sdk.exceptions", "airflow.exceptions"),
    "BaseHook": ("airflow.sdk", "airflow.hooks.base"),
    "Connection": ("airflow.sdk", "airflow.models.connection"),
    "DbApiHook": ("airflow.providers.common.sql.hooks.sql",),
    "ObjectStoragePath": ("airflow.sdk", "airflow.io.path"),
    "mask_secret": _MASKERS,
    "redact": _MASKERS,
}


@cache
@one_at_a_time
def airflow_name(name: str) -> Any:
    *newer, oldest = _MODULES[name]
    for module in newer:
        with suppress(ImportError, AttributeError):
            return getattr(import_module(module), name)
    return getattr(import_module(oldest), name)
