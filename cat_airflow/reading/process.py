"""What the tests in one process share: the libraries that they load, Airflow's supervisor and Arrow's allocator.

Tests run side by side in threads, as in a triggerer, and load their libraries on first use. A task of Airflow 3 has one
channel to its supervisor, which hooks use to look up connections and to mask secrets. Both need a lock.

Two threads that enter a package by different modules can deadlock, or get one half imported. sqlglot also lists a
dialect before it has built it, and Airflow finds its providers without a lock.
"""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
LOCK = threading.RLock()


def one_at_a_time(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that may be the first to use a library, so that it runs under the process's lock.

    The function must not wait for a test's database.
    """

    @wraps(function)
    def in_turn(*args: P.args, **kwargs: P.kwargs) -> T:
        with LOCK:
            return function(*args, **kwargs)

    return in_turn


def alone_at_first(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that loads its libraries in its first call, so that this call runs under the lock.

    Later calls run side by side, and may be slow.
    """
    has_run = False

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        nonlocal has_run
        if not has_run:
            with LOCK:
                if not has_run:
                    try:
                        return function(*args, **kwargs)
                    finally:
                        has_run = True
        return function(*args, **kwargs)

    return guarded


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


def use_system_allocator() -> None:
    """Arrow's own keeps huge pages for each thread, which takes more memory and is no faster here.

    It takes effect only if Arrow has not been imported yet.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
