"""Which tests wait for which, so that ``Order`` and ``Threads`` hold without a pool."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    suite: str
    order: int | None
    file: Path
    threads: int | None
    #: Whether it runs as many tasks, and so takes all of its file's threads.
    is_wide: bool


def predecessors(steps: Sequence[Step]) -> list[set[int]]:
    """For each step, the positions of the steps that must be done before it, whatever their verdicts."""
    before: list[set[int]] = [set() for _ in steps]
    # Every edge points forward in this one sequence, so there is no cycle.
    sequence = sorted(range(len(steps)), key=lambda at: (steps[at].suite, steps[at].order or 0))

    ordered = [at for at in sequence if steps[at].order is not None]
    for _, suite in groupby(ordered, lambda at: steps[at].suite):
        previous: list[int] = []
        for _, level in groupby(suite, lambda at: steps[at].order):
            current = list(level)
            for at in current:
                before[at].update(previous)
            previous = current

    # A file's tests run in so many lanes, one at a time in each. A lane is known by its last step.
    lanes: dict[Path, list[int]] = defaultdict(list)
    for at in sequence:
        step = steps[at]
        if step.threads:
            tails = lanes[step.file]
            if step.is_wide:
                before[at].update(tails)
                tails[:] = [at] * step.threads
            else:
                before[at].update([tails.pop(0)] if len(tails) == step.threads else [])
                tails.append(at)
    return before
