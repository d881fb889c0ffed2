"""What a source fetches becomes batches, which start small and grow within bounds on rows, bytes and waiting time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from cat_airflow.reading.arrays import batch_of, concatenate, to_batch
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.source import Source

_UNESCAPES = {r"\\": "\\", r"\t": "\t", r"\n": "\n", r"\r": "\r", r"\b": "\b", r"\f": "\f", r"\v": "\v"}
_ESCAPE = re.compile(r"\\.")
_LAYOUT = csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False)
_PRINTED = (pa.string(), pa.binary())
FIRST_BATCH_ROWS, BATCH_ROWS = 256, 32_768
_BATCH_BYTES, _BATCH_SECONDS = 2 << 20, 0.1


class CopyTextParser:
    """Reads rows as PostgreSQL's ``COPY`` prints them: a line each, with tabs between cells and ``\\N`` for NULL."""

    def __init__(self, width: int) -> None:
        self._names = list(map(str, range(width)))
        self._types = csv.ConvertOptions(
            column_types=dict.fromkeys(self._names, pa.string()), null_values=[r"\N"], strings_can_be_null=True
        )

    def __call__(self, lines: bytes | bytearray) -> Batch:
        """Every cell stays the text that was printed."""
        if lines.startswith("\ufeff".encode()):  # Arrow would drop it as a byte order mark.
            lines = "\ufeff".encode() + lines
        reading = csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(lines) + 1)
        table = csv.read_csv(pa.BufferReader(pa.py_buffer(lines)), reading, _LAYOUT, self._types)
        # The copy frees the parser's own buffers, which pin much more memory than they hold.
        return batch_of([_unescaped(column.combine_chunks()) for column in table.columns])


def _unescaped(cells: pa.Array) -> pa.Array:
    if b"\\" not in cells.buffers()[2].to_pybytes():
        return cells
    escaped = pc.match_substring(cells, "\\").fill_null(False)
    texts = [_ESCAPE.sub(lambda match: _UNESCAPES[match[0]], text) for text in cells.filter(escaped).to_pylist()]
    return pc.replace_with_mask(cells, escaped, pa.array(texts, pa.string()))


class PrintedRows:
    """Reads tuples from a driver that leaves each cell as the server printed it: text, or in some columns bytes."""

    def __init__(self, width: int) -> None:
        self._row_type = pa.struct([("", pa.null())] * width)

    def __call__(self, rows: Sequence[tuple[Any, ...]]) -> Batch:
        with suppress(pa.ArrowException, UnicodeError):  # Such as a column's first cell that is not NULL
            return pa.RecordBatch.from_struct_array(pa.array(rows, self._row_type))
        batch = to_batch(rows)
        fields = zip(batch.schema, self._row_type, strict=True)
        self._row_type = pa.struct([seen if seen.type in _PRINTED else known for seen, known in fields])
        return batch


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
    parse_lines = CopyTextParser(width)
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
