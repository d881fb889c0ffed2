"""Where the versions of Airflow differ for a task. The tasks take each of Airflow's names from here."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from inspect import signature
from typing import TYPE_CHECKING, Any

import airflow

from cat_airflow.engines.airflow_api import KNOWN_NAMES, airflow_name
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.time_zones import zone_or_utc

if TYPE_CHECKING:
    from airflow.sdk import Asset as Asset
    from airflow.sdk import BaseHook as BaseHook
    from airflow.sdk import BaseNotifier as BaseNotifier
    from airflow.sdk import BaseOperator as BaseOperator
    from airflow.sdk import BaseOperatorLink as BaseOperatorLink
    from airflow.sdk import BaseSensorOperator as BaseSensorOperator
    from airflow.sdk import Context as Context
    from airflow.sdk import TaskGroup as TaskGroup
    from airflow.sdk import XComArg as XComArg
    from airflow.sdk import get_current_context as get_current_context
    from airflow.sdk.configuration import conf as conf
    from airflow.sdk.exceptions import AirflowFailException as AirflowFailException
    from airflow.sdk.exceptions import AirflowSensorTimeout as AirflowSensorTimeout
    from airflow.sdk.exceptions import AirflowSkipException as AirflowSkipException
    from airflow.sdk.observability.stats import Stats as Stats
else:
    TaskGroup = airflow_name("TaskGroup")

    def __getattr__(name: str) -> Any:
        """Find a name when it is first imported, in whichever module the installed version keeps it."""
        if name not in KNOWN_NAMES:
            raise AttributeError(name)
        return airflow_name(name)


_GROUPS_HAVE_DISPLAY_NAMES = "group_display_name" in signature(TaskGroup.__init__).parameters
_DATE_IN_A_KEY = re.compile(r"(?<!\d)(?P<year>(19|20)\d\d)(?P<mark>[-/_]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)(?!\d)")
HAS_RESULTS_PAGE = not airflow.__version__.startswith(("2.", "3.0."))


def display_name(name: str) -> dict[str, Any]:
    """Return the argument that labels a task group. Airflow 2 has none."""
    return {"group_display_name": name[:250]} if name and _GROUPS_HAVE_DISPLAY_NAMES else {}


def has_logical_date(context: Mapping[str, Any]) -> bool:
    """Every run of Airflow 2 has one. In Airflow 3, one that an asset or a person starts may not."""
    return context.get("logical_date") is not None


def run_date(context: Mapping[str, Any]) -> RunDate:
    """Return when the run was due, and the day of its partition if it has one."""
    run = context.get("dag_run")
    if run is None:  # A unit test may call an operator with no run.
        return RunDate()
    run_after: datetime | None = getattr(run, "run_after", None)  # Airflow 2 has none.
    if run.run_type in ("scheduled", "backfill"):
        due = run_after or run.data_interval_end
    else:  # Whoever started it may have given a date.
        due = context.get("logical_date") or run_after
    return RunDate(due, _partition_day(run, context.get("dag")))


def _partition_day(run: Any, dag: Any) -> date | None:
    """Return the date of a run's partition. Its key has that in the timetable's zone, and Airflow 3.2 gives no more."""
    if in_key := _DATE_IN_A_KEY.search(getattr(run, "partition_key", None) or ""):
        with suppress(ValueError):
            return date(int(in_key["year"]), int(in_key["month"]), int(in_key["day"]))
    start: datetime | None = getattr(run, "partition_date", None)
    zone = getattr(getattr(dag, "timetable", None), "timezone", None)
    return start and start.astimezone(zone if isinstance(zone, tzinfo) else zone_or_utc(zone)).date()


def tested_date(context: Mapping[str, Any]) -> datetime | None:
    """Return the date that the run is about: that of its partition, its logical date, or else when it was due.

    A run that was started by hand has its own time as its logical date, but tests an interval that began earlier.
    """
    run, logical_date = context.get("dag_run"), context.get("logical_date")
    start: datetime | None = getattr(run, "partition_date", None)
    if start:
        return start
    if day := _partition_day(run, context.get("dag")):
        return datetime.combine(day, time(), UTC)
    if logical_date is None:
        return getattr(run, "run_after", None)
    earliest: datetime = min(logical_date, getattr(run, "data_interval_start", None) or logical_date)
    return earliest


def instance_states(context: Mapping[str, Any], task_id: str) -> Callable[[int], str | None]:
    """Gives the state of another task of this run, by its map index. Airflow 3.0.0 has one for all indexes."""
    own = context["ti"]
    if not hasattr(own, "get_task_states"):
        instances = context["dag_run"].fetch_task_instances(own.dag_id, own.run_id, task_ids=[task_id])
        return {each.map_index: each.state for each in instances}.get
    states = own.get_task_states(own.dag_id, task_ids=[task_id], run_ids=[own.run_id]).get(own.run_id, {})
    return lambda index: states.get(f"{task_id}_{index}", states.get(task_id))


def log_url(task_instance: Any) -> str:
    """Airflow 3.0 gives a running task none."""
    return str(getattr(task_instance, "log_url", ""))
