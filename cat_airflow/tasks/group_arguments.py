"""What the two kinds of task group share."""

from inspect import signature
from typing import Any

from airflow.providers.common.compat.sdk import TaskGroup

_GROUP_ARGUMENTS = (
    *("dag", "parent_group", "prefix_group_id", "default_args", "add_suffix_on_collision"),
    *("group_display_name", "tooltip", "ui_color", "ui_fgcolor"),
)
_HAS_DISPLAY_NAME = "group_display_name" in signature(TaskGroup.__init__).parameters

#: Arguments about where and how a task runs. The tasks that help a test get these, but no callbacks.
_PLACEMENT = ("pool", "pool_slots", "queue", "executor", "executor_config", "priority_weight", "run_as_user", "owner")
_RETRYING = ("retries", "retry_delay", "retry_exponential_backoff", "max_retry_delay")


def take_group_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove and return those that are the group's own. The rest are for its tasks."""
    own = {name: arguments.pop(name) for name in _GROUP_ARGUMENTS if name in arguments}
    return {**display_name(own.pop("group_display_name", "")), **own}


def display_name(name: str) -> dict[str, Any]:
    return {"group_display_name": name[:250]} if name and _HAS_DISPLAY_NAME else {}


def helper_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in (*_PLACEMENT, *_RETRYING) if name in arguments}
