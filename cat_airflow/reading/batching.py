"""What a source fetches becomes batches, which start small and grow within bounds on rows, bytes and waiting time."""

from collections.abc import Iterator, Sequence
from time import monotonic
from typing import Any

from cat_airflow.reading.arrays import concatenate, to_batch
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.lines import LineParser
from cat_airflow.reading.printed import PrintedRows
from cat_airflow.reading.source import Source

FIRST_BATCH_ROWS, BATCH_ROWS = 256, 32_768
_BATCH_BYTES, _BATCH_SECONDS = 2 << 20, 0.1


def read_batches(source: Source, columns: Sequence[Column]) -> Iterator[Batch]:
    pieces: list[Batch] = []
    rows = weight = 0
    target, deadline = FIRST_BATCH_ROWS, monotonic() + _BATCH_SECONDS
    for piece in _fetches(source, len(columns)):
        pieces.append(piece)
        rows, weight = rows + len(piece), weight + piece.get_total_buffer_size()
        if rows >= target or weight >= _BATCH_BYTES or monotonic() > deadline:
            batch, pieces, rows, weight = concatenate(pieces, columns), [], 0, 0
            yield batch
            target, deadline = min(4 * target, BATCH_ROWS), monotonic() + _BATCH_SECONDS
    if pieces:
        yield concatenate(pieces, columns)


def _fetches(source: Source, width: int) -> Iterator[Batch]:
    parse_lines = LineParser(width)
    from_tuples = PrintedRows(width) if source.prints_cells else to_batch
    size, left = 1, source.at_most or float("inf")
    while left > 0:
        source.raise_if_cancelled()
        fetched: Any = source.fetch(int(min(size, left)))
        source.raise_if_cancelled()  # Some drivers answer a cancel with what looks like the end of the data.
        if not len(fetched):
            return
        if isinstance(fetched, bytearray):
            piece = parse_lines(fetched)
        else:
            piece = from_tuples(fetched) if isinstance(fetched, list | tuple) else fetched
        row_bytes = piece.get_total_buffer_size() // len(piece) + 1
        yield from _within_bounds(piece, row_bytes)
        left -= len(piece)
        # Until it is a batch, each cell is a Python object.
        size = max(1, min(2 * size, source.fetch_rows, _BATCH_BYTES // (row_bytes + 50 * width)))


def _within_bounds(piece: Batch, row_bytes: int) -> Iterator[Batch]:
    """A source may return more than it was asked for. The parts are copies, so that none keeps the whole alive."""
    step = max(1, _BATCH_BYTES // row_bytes)
    if len(piece) <= step:
        yield piece
    else:
        yield from (piece.take(list(range(len(piece))[at : at + step])) for at in range(0, len(piece), step))
