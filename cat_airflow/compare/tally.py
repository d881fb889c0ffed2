"""Collect differences: a sample, and the totals."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from cat_airflow.compare.patterns import Pattern, narrow
from cat_airflow.compare.rules import Difference
from cat_airflow.spec.options import Spec


class Tally:
    def __init__(self, spec: Spec, sink: Callable[[Difference], None] = lambda difference: None) -> None:
        self.limit = max(spec.sample_size, 1)
        self.counts_all = spec.counts_all
        self.sample: list[Difference] = []
        self.changed = 0
        self.alone = [0, 0]
        self.certain = True
        self.by_column: Counter[int] = Counter()
        #: For each column, the patterns that every difference so far has fitted.
        self.patterns: dict[int, list[Pattern]] = {}
        #: For each set, the columns that are NULL in every row that has no partner.
        self.always_null: list[list[int]] = [[], []]
        self._sink = sink

    @property
    def count(self) -> int:
        return self.changed + sum(self.alone)

    @property
    def full(self) -> bool:
        """Whether the comparison should stop."""
        return not self.counts_all and self.count >= self.limit

    def add(self, together: Sequence[Difference]) -> None:
        """Differences found in one step are shown together, even a little past the limit."""
        if len(self.sample) < self.limit:
            self.sample += [found for found in together if found.first is not None][: self.limit]
            self.sample += [found for found in together if found.first is None][: self.limit]
        for found in together:
            self._sink(found)
            self.certain &= found.certain
            if found.first is None or found.second is None:
                side, row = int(found.first is None), found.first or found.second or ()
                suspects = self.always_null[side] if self.alone[side] else range(len(row))
                self.always_null[side] = [at for at in suspects if row[at] is None]
                self.alone[side] += 1
                continue
            self.changed += 1
            self.by_column.update(found.columns)
            for at in found.columns if self.counts_all else ():
                self.patterns[at] = narrow(self.patterns.get(at), found.first[at], found.second[at])

    def take(self, differences: Iterable[Difference]) -> bool:
        """Add differences until there are enough. Returns whether that was all of them."""
        for found in differences:
            if self.full:
                return False
            self.add([found])
        return True
