"""Notice what matters about a set as its batches go by, also among rows that are never decoded."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from cat_airflow.reading import lines
from cat_airflow.reading.rowset import Batch, Kind, RowSet
from cat_airflow.reading.values import Row

_REMEMBERED_BATCHES = 8


class KeyWatch:
    """NULL and repeated keys. It remembers recent keys only, so repeats far apart may go unseen."""

    def __init__(self, rows: RowSet, key: Sequence[int], ignore_case: bool) -> None:
        self.has_null = False
        #: A row whose key came before.
        self.repeat: Row | None = None
        self._rows = rows
        self._key = key
        self._ignore_case = ignore_case
        self._recent: set[Any] = set()
        self._batches: list[list[Any]] = []

    def __call__(self, batch: Batch) -> None:
        if not self._key or not batch or (self.has_null and self.repeat):
            return
        parts = [self._cells(batch, at) for at in self._key]
        null = lines.NULL if self._rows.in_lines else None
        self.has_null = self.has_null or any(null in cells for cells in parts)
        if self.repeat:
            return
        if self._ignore_case:
            parts = [[cell.casefold() if type(cell) is str else cell for cell in cells] for cells in parts]
        keys = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        if len(self._batches) == _REMEMBERED_BATCHES:
            del self._batches[:-1]
            self._recent = set(self._batches[0])
        self._batches.append(keys)
        self._recent.update(keys)
        if len(self._recent) < sum(map(len, self._batches)):
            counts = Counter(chain.from_iterable(self._batches))
            self.repeat = self._rows.decoder()(batch[[counts[key] > 1 for key in keys].index(True)])

    def _cells(self, batch: Batch, at: int) -> list[Any]:
        if not self._rows.in_lines:
            return list(map(itemgetter(at), batch))
        if at == 0:
            return [line.partition("\t")[0] for line in batch]
        return [line.split("\t", at + 1)[at] for line in batch]


class MixWatch:
    """Text beside other types in one column, as SQLite allows. The texts 1 and 1.0 differ, yet both equal 1."""

    def __init__(self, rows: RowSet) -> None:
        loose = [at for at, column in enumerate(rows.columns) if column.kind is Kind.ANY and not rows.in_lines]
        self._types: dict[int, set[type]] = {at: set() for at in loose}

    def __call__(self, batch: Batch) -> None:
        for at, seen in self._types.items():
            seen.update(map(type, map(itemgetter(at), batch)))

    @property
    def found(self) -> bool:
        return any(str in seen and seen - {str, type(None)} for seen in self._types.values())
