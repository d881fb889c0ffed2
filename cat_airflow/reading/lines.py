"""Rows as PostgreSQL's ``COPY`` prints them: a line each, with tabs between cells and ``\\N`` for NULL."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from cat_airflow.reading.arrays import batch_of
from cat_airflow.reading.columns import Batch

_UNESCAPES = {r"\\": "\\", r"\t": "\t", r"\n": "\n", r"\r": "\r", r"\b": "\b", r"\f": "\f", r"\v": "\v"}
_ESCAPE = re.compile(r"\\.")
_LAYOUT = csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False)


class LineParser:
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
