"""Tests run side by side in threads, as in a triggerer, and load their libraries on first use.

Two threads that enter a package by different modules can deadlock, or get one half imported. sqlglot also lists a
dialect before it has built it, and Airflow finds its providers without a lock.
"""

import threading
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_LOCK = threading.RLock()


def one_at_a_time(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that may be the first to use a library. It must not wait for a test's database."""

    @wraps(function)
    def in_turn(*args: P.args, **kwargs: P.kwargs) -> T:
        with _LOCK:
            return function(*args, **kwargs)

    return in_turn
