"""Notice NULL and repeated keys, which each earn a warning."""

from itertools import islice

import numpy as np

from cat_airflow.compare.rows.chunks import Chunk, Parts, join
from cat_airflow.compare.rows.rules import Rules
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.reading.arrays import batch_of
from cat_airflow.reading.values import Row

_REMEMBERED_ROWS, _MOST_SUSPECTS = 2048, 8


class KeyWarnings:
    """Notices NULL and repeated keys, which each earn a warning.

    It remembers recent keys only, and so may miss repeats that lie far apart, unless it is given ``space`` for all.
    """

    def __init__(self, rules: Rules, space: Workspace | None = None) -> None:
        self.has_null = False
        #: A key that came twice.
        self.repeat: Row | None = None
        self._rules = rules
        self._recent: list[Chunk] = []
        self._space = space
        self._all: Parts | None = None

    def follow(self, chunk: Chunk) -> None:
        """Look at the next rows of the set."""
        if self._rules.key and len(chunk):
            new = self._keys(chunk)
            if self._space:
                self._all = self._all or Parts([new.columns] * 2, self._space)
                self._all.add(0, new)
            keys = join([*self._recent, new])
            self._look_at(keys)
            self._recent = [keys.cut(max(0, len(keys) - _REMEMBERED_ROWS))]

    def review(self, chunk: Chunk) -> None:
        """Look at rows that may have been seen before."""
        if self._rules.key and len(chunk):
            self._look_at(self._keys(chunk))

    def finish(self) -> None:
        """Look at all keys that were remembered, with those of one hash together."""
        for keys, _ in self._all or ():
            self._look_at(keys if isinstance(keys, Chunk) else join(list(islice(keys, 2))))

    def _keys(self, chunk: Chunk) -> Chunk:
        key = self._rules.key
        batch = batch_of([chunk.batch.column(at) for at in key])
        return Chunk([chunk.columns[at] for at in key], batch, chunk.positions, chunk.hashes)

    def _look_at(self, keys: Chunk) -> None:
        self.has_null = self.has_null or any(array.null_count for array in keys.batch.columns)
        if self.repeat is not None:
            return
        hashes = np.sort(keys.hashes)
        repeated = hashes[1:][hashes[1:] == hashes[:-1]]
        if not len(repeated):
            return
        rules = [self._rules.columns[at] for at in self._rules.key]
        for suspect in keys.hashes[np.isin(keys.hashes, repeated)][:_MOST_SUSPECTS]:
            one, other = keys.take(np.flatnonzero(keys.hashes == suspect)[:2]).rows()
            if all(rule.equal(*values) for rule, *values in zip(rules, one, other, strict=True)):
                self.repeat = one
                return
