"""A task of Airflow 3 has one channel to its supervisor, which hooks use to look up connections and to mask secrets."""

import sys
from contextlib import AbstractContextManager, nullcontext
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
