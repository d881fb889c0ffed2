"""A task of Airflow 3 has one channel to its supervisor, which hooks use to look up connections and to mask secrets."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from typing import Any

from cat_airflow.reading.first_use import LOCK


def task_channel() -> AbstractContextManager[Any]:
    """Keep other threads off the channel, in the versions that would mix up their answers.

    A triggerer's channel and that of a newer task have locks of their own, so lookups there go on side by side.
    """
    runner = sys.modules.get("airflow.sdk.execution_time.task_runner")
    channel = getattr(runner, "SUPERVISOR_COMMS", None)
    if type(channel).__name__ == "CommsDecoder" and not hasattr(channel, "_thread_lock"):
        return LOCK
    return nullcontext()


def for_another_thread(work: Callable[[], None]) -> Callable[[], None]:
    """Let work that is to run in a new thread use the channel as the calling thread does.

    A triggerer's channel belongs to its event loop, which asgiref finds only from the threads that it started itself.
    From any other, Airflow before 3.3 reads the channel in a second loop, and the whole triggerer dies.
    """
    context = copy_context()
    asgiref = sys.modules.get("asgiref.sync")
    if asgiref is None:
        return lambda: context.run(work)
    per_thread = asgiref.SyncToAsync.threadlocal
    inherited = {name: value for name, value in vars(per_thread).items() if name.startswith("main_event_loop")}

    def run() -> None:
        vars(per_thread).update(inherited)
        context.run(work)

    return run
