"""What we use of Airflow outside of a task: its connections, its register of secrets and its object storage.

Each class and function is found in whichever module the installed version keeps it.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from cat_airflow.reading.process import alone_at_first, one_at_a_time, task_channel

_EXCEPTIONS = ("airflow.sdk.exceptions", "airflow.exceptions")
_MASKERS = (
    "airflow.sdk.log",
    "airflow.sdk._shared.secrets_masker",
    "airflow.sdk.execution_time.secrets_masker",
    "airflow.utils.log.secrets_masker",
)
#: The newest version's module comes first.
_MODULES = {
    "AirflowException": _EXCEPTIONS,
    "AirflowFailException": _EXCEPTIONS,
    "AirflowNotFoundException": _EXCEPTIONS,
    "AirflowSensorTimeout": _EXCEPTIONS,
    "AirflowSkipException": _EXCEPTIONS,
    "Asset": ("airflow.sdk", "airflow.datasets"),
    "BaseHook": ("airflow.sdk", "airflow.hooks.base"),
    "BaseNotifier": ("airflow.sdk", "airflow.notifications.basenotifier"),
    "BaseOperator": ("airflow.sdk", "airflow.models.baseoperator"),
    "BaseOperatorLink": ("airflow.sdk", "airflow.models.baseoperatorlink"),
    "BaseSensorOperator": ("airflow.sdk", "airflow.sensors.base"),
    "Connection": ("airflow.sdk", "airflow.models.connection"),
    "Context": ("airflow.sdk", "airflow.utils.context"),
    "DbApiHook": ("airflow.providers.common.sql.hooks.sql",),
    "ObjectStoragePath": ("airflow.sdk", "airflow.io.path"),
    "Stats": ("airflow.sdk.observability.stats", "airflow.stats"),
    "TaskGroup": ("airflow.sdk", "airflow.utils.task_group"),
    "XComArg": ("airflow.sdk", "airflow.models.xcom_arg"),
    "conf": ("airflow.sdk.configuration", "airflow.configuration"),
    "get_current_context": ("airflow.sdk", "airflow.operators.python"),
    "mask_secret": _MASKERS,
    "redact": _MASKERS,
}
#: What the oldest module calls a name, if that is another.
_OLD_NAMES = {"Asset": "Dataset"}
KNOWN_NAMES = frozenset(_MODULES)


@cache
@one_at_a_time
def airflow_name(name: str) -> Any:
    *newer, oldest = _MODULES[name]
    for module in newer:
        with suppress(ImportError, AttributeError):
            return getattr(import_module(module), name)
    return getattr(import_module(oldest), _OLD_NAMES.get(name, name))


@one_at_a_time
def template_macros() -> Any:
    """Return the module that a template knows as ``macros``."""
    with suppress(ImportError):
        return import_module("airflow.sdk.execution_time.macros")
    return import_module("airflow.macros")


@one_at_a_time
def new_connection(fields: Mapping[str, Any]) -> Any:
    """Make a connection that is stored nowhere. Its extra is given as a mapping."""
    return airflow_name("Connection")(**{**fields, "extra": json.dumps(fields["extra"])})


def with_extra(connection: Any, extra: Mapping[str, Any]) -> Any:
    names = ("conn_id", "conn_type", "host", "schema", "login", "password", "port")
    return new_connection({**{name: getattr(connection, name) for name in names}, "extra": extra})


@alone_at_first
def redact(text: str, name: str | None = None) -> str:
    return str(airflow_name("redact")(text, name))


@alone_at_first
def register_secret(value: str | dict[str, Any], name: str | None = None) -> None:
    """With a name, or in a mapping, a value is a secret only if its name says so."""
    mask_secret = airflow_name("mask_secret")
    with task_channel():
        mask_secret(value, name)


@one_at_a_time
def storage_path(url: str) -> Any:
    return airflow_name("ObjectStoragePath")(url)
