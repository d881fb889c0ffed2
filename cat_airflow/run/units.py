"""The pieces of work that a test is planned into."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.findings import KeyRange
from cat_airflow.spec.result import Labels


@dataclass(frozen=True)
class Unit:
    """Work that can run by itself: a whole test, or one key range of a test."""

    test: BaseTest
    #: What finds its test again in a later plan.
    key: str = ""
    key_range: KeyRange | None = None
    #: Its place among the key ranges of its test, from 0.
    part: int = 0


def _every_test(labels: Labels) -> bool:
    return True


@dataclass(frozen=True)
class Request:
    """What an executor asks of a plan."""

    #: Whether tests with ``partitions`` are split into key ranges.
    splits: bool = False
    #: The keys of the units that are wanted, if not all are.
    only: Collection[str] | None = None
    #: Tells whether a test that only the plan can name, such as a reconciliation's table, is wanted.
    takes: Callable[[Labels], bool] = _every_test
