"""The units of work that a test is planned into, and the order in which tests run.

``Wait``, ``Order`` and ``Threads`` decide which tests wait for which. Both executors follow that.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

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


class Step(NamedTuple):
    """The options of a test that decide when its turn comes."""

    #: In lower case
    suite: str
    order: int | None
    #: Whether the rest of its suite waits for it.
    is_awaited: bool = False
    file: Path | None = None
    threads: int | None = None
    #: Whether it runs as many tasks, and so takes all of its file's threads.
    is_wide: bool = False


class Wait(NamedTuple):
    """The tests at the positions ``earlier`` must all be done, whatever their verdicts, before any of ``later``."""

    earlier: list[int]
    later: list[int]


def in_turn(steps: Sequence[Step]) -> list[int]:
    """Return the positions in a sequence in which no step comes before one that it waits for."""
    return sorted(range(len(steps)), key=lambda at: (not steps[at].is_awaited, steps[at].order or 0))


def waits(steps: Sequence[Step]) -> list[Wait]:
    """Return the waits among steps. Together they name each step only a few times, however many there are."""
    # Every wait points forward in this one sequence, so there is no cycle.
    sequence = sorted(in_turn(steps), key=lambda at: steps[at].suite)
    return [*_within_suites(steps, sequence), *_by_threads(steps, sequence)]


def _within_suites(steps: Sequence[Step], sequence: Sequence[int]) -> Iterator[Wait]:
    for _, positions in groupby(sequence, lambda at: steps[at].suite):
        suite = list(positions)
        awaited = [at for at in suite if steps[at].is_awaited]
        rest = suite[len(awaited) :]
        if awaited and rest:
            yield Wait(awaited, rest)
        ordered = [at for at in rest if steps[at].order is not None]
        levels = [list(level) for _, level in groupby(ordered, lambda at: steps[at].order)]
        for earlier, later in pairwise(levels):
            yield Wait(earlier, later)


def _by_threads(steps: Sequence[Step], sequence: Sequence[int]) -> Iterator[Wait]:
    """A file's tests run in so many lanes, one at a time in each. A lane is known by its last step."""
    lanes: dict[Path | None, list[int]] = defaultdict(list)
    for at in sequence:
        step, tails = steps[at], lanes[steps[at].file]
        if step.threads and step.is_wide:
            if tails:
                yield Wait(sorted(set(tails)), [at])
            tails[:] = [at] * step.threads
        elif step.threads:
            if len(tails) == step.threads:
                yield Wait([tails.pop(0)], [at])
            tails.append(at)
