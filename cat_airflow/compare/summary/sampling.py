"""The rows of a chunk that come first by their key, without decoding all of them."""

import heapq
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cat_airflow.compare.rows.chunk import Chunk
from cat_airflow.compare.rows.rules import Rules
from cat_airflow.compare.values.cells import FLOATS, NO_FORM, NUMERIC, Cells, Indices, Nature, as_numpy, decimals
from cat_airflow.compare.values.equality import ValueRule


def lowest_keys(chunk: Chunk, rules: Rules, count: int) -> Indices:
    """So many rows that are lowest by ``rules.key_bucket``. Each column is needed only for the rows that still tie."""
    candidates, chosen = np.arange(len(chunk)), []
    for at in rules.key or range(len(rules.columns)):
        if len(candidates) <= count:
            break
        cells = Cells(chunk.batch.column(at).take(candidates), chunk.columns[at])
        lower, tied = _around_the_nth(cells, rules.columns[at], count)
        chosen.append(candidates[lower])
        candidates, count = candidates[tied], count - len(chosen[-1])
    return np.concatenate([*chosen, candidates[:count]])


def _around_the_nth(cells: Cells, rule: ValueRule, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are lower than the n-th lowest, and which tie with it."""
    with suppress(*NO_FORM):
        if (sortable := _sortable(cells, rule)) is not None:
            ranks = np.where(cells.nulls(), 0, as_numpy(pc.rank(sortable, tiebreaker="min")) + 1)
            nth = np.partition(ranks, count - 1)[count - 1]
            return ranks < nth, ranks == nth
    buckets = list(map(rule.bucket, cells.values()))
    bound = heapq.nsmallest(count, buckets)[-1]
    return np.array([bucket < bound for bucket in buckets]), np.array([bucket == bound for bucket in buckets])


def _sortable(cells: Cells, rule: ValueRule) -> pa.Array | None:
    if cells.nature is Nature.INSTANT:
        return cells.microseconds()
    if cells.nature is Nature.TEXT:
        return None if rule.mixed or rule.ignore_case else cells.array
    if cells.nature not in NUMERIC or rule.tolerance:
        return None
    if cells.nature in FLOATS:
        return pa.array(np.nan_to_num(cells.doubles(), nan=-np.inf, posinf=np.inf, neginf=-np.inf))
    return decimals(cells)[0] if cells.nature is Nature.DECIMAL else cells.integers()
