"""Which of a task group's arguments go to which of its tasks."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from cat_airflow.publish.sinks.file import FileSink
from cat_airflow.spec.all_options import DEFAULT_ARGUMENTS
from cat_airflow.spec.options import InvalidOptionsError, Mistake
from cat_airflow.tasks.arguments import defaults_around
from cat_airflow.tasks.compat import TaskGroup, display_name

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]
_GROUP_ARGUMENTS = (
    *("dag", "parent_group", "prefix_group_id", "default_args", "add_suffix_on_collision"),
    *("group_display_name", "tooltip", "ui_color", "ui_fgcolor"),
)
#: Where, when and how a task runs. The tasks that help a test get these.
_FOR_HELPERS = (
    *("pool", "pool_slots", "queue", "executor", "executor_config", "resources", "run_as_user", "owner"),
    *("priority_weight", "weight_rule", "start_date", "end_date"),
    *("retries", "retry_delay", "retry_exponential_backoff", "max_retry_delay"),
)
#: For a task that gives no verdict, whose success must not announce good data. They override ``default_args`` too.
NO_SIGNALS: dict[str, Any] = {
    "outlets": [],
    "on_success_callback": None,
    "post_execute": None,
    "multiple_outputs": False,
}


def take_group_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove and return those that are the group's own. The rest are for its tasks."""
    own = {name: arguments.pop(name) for name in _GROUP_ARGUMENTS if name in arguments}
    return {**display_name(own.pop("group_display_name", "")), **own}


def only(arguments: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: arguments[name] for name in names if name in arguments}


def helper_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {**only(arguments, _FOR_HELPERS), **NO_SIGNALS}


def with_defaults(group: TaskGroup, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a task of the group would get. Airflow has merged the defaults of the groups around it."""
    return {**group.dag.default_args, **group.default_args, **arguments}


def options_around(group: TaskGroup, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the test options that a group hands down: its ``default_args``, those around it, and ``arguments``."""
    return defaults_around(group.dag, group, arguments, names=DEFAULT_ARGUMENTS)


def file_sinks(output: Paths, owner: str) -> list[FileSink]:
    """Return the sinks for a group's argument ``output``, or raise ``ValueError``."""
    try:
        return [FileSink.at(fspath(path)) for path in ([output] if isinstance(output, str | PathLike) else output)]
    except ValueError as error:
        raise InvalidOptionsError([Mistake("output", str(error))], owner) from None
