"""Which tests wait for which, so that ``Order`` and ``Threads`` hold without a pool."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    suite: str
    order: int | None
    file: Path
    threads: int | None
    #: Whether it runs as many tasks, and so takes all of its file's threads.
    is_wide: bool


class Wait(NamedTuple):
    """All of ``earlier`` must be done, whatever their verdicts, before any of ``later``. Both are positions."""

    earlier: list[int]
    later: list[int]


def waits(steps: Sequence[Step]) -> list[Wait]:
    """Together they name each step only a few times, however many there are."""
    # Every wait points forward in this one sequence, so there is no cycle.
    sequence = sorted(range(len(steps)), key=lambda at: (steps[at].suite, steps[at].order or 0))
    return [*_by_order(steps, sequence), *_by_threads(steps, sequence)]


def _by_order(steps: Sequence[Step], sequence: Sequence[int]) -> Iterator[Wait]:
    ordered = [at for at in sequence if steps[at].order is not None]
    for _, suite in groupby(ordered, lambda at: steps[at].suite):
        levels = [list(level) for _, level in groupby(suite, lambda at: steps[at].order)]
        yield from (Wait(earlier, later) for earlier, later in pairwise(levels))


def _by_threads(steps: Sequence[Step], sequence: Sequence[int]) -> Iterator[Wait]:
    """A file's tests run in so many lanes, one at a time in each. A lane is known by its last step."""
    lanes: dict[Path, list[int]] = defaultdict(list)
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
