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

LOCK = threading.RLock()


def one_at_a_time(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that may be the first to use a library. It must not wait for a test's database."""

    @wraps(function)
    def in_turn(*args: P.args, **kwargs: P.kwargs) -> T:
        with LOCK:
            return function(*args, **kwargs)

    return in_turn


def alone_at_first(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that loads its libraries in its first call. Later calls run side by side, and may be slow."""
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
