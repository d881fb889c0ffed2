"""Every difference, as a Parquet or CSV file. Values are text, which holds any engine's types exactly."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.rules import Difference
from cat_airflow.compare.rows.spill import weigh
from cat_airflow.compare.summary.tally import Sink
from cat_airflow.message.cells import concealer
from cat_airflow.reading.values import NUMBERS, Value, text_of
from cat_airflow.runtime.storage import whole_file
from cat_airflow.spec.options import SIDES
from cat_airflow.spec.privacy import MASK, Privacy

_ROW_GROUP_BYTES = 16 << 20
#: A file of differences is known by these.
FIRST_HEADINGS = ("difference", "changed_columns")
ONLY_IN_SECOND = "only in second"


@contextmanager
def differences_sink(path: str | None, layout: Layout, privacy: Privacy) -> Iterator[Sink | None]:
    """Give what takes each difference. The file appears if the block ends well."""
    if not path:
        yield None
        return
    with whole_file(path) as file:
        writer = DifferencesWriter(file, path, layout, concealer(privacy))
        try:
            yield writer
        finally:
            writer.finish()


class DifferencesWriter:
    """Call it with each difference, then ``finish``."""

    def __init__(self, file: IO[bytes], path: str, layout: Layout, redact: Callable[[str], str]) -> None:
        self._layout = layout
        self._redact = redact
        header = list(FIRST_HEADINGS)
        header += [f"{side}.{name}" for side, names in zip(SIDES, layout.names, strict=False) for name in names]
        seen: Counter[str] = Counter()
        for at, name in enumerate(header):
            seen[name] += 1
            header[at] += f".{seen[name]}" if seen[name] > 1 else ""
        self._format = (_Csv if path.lower().endswith(".csv") else _Parquet)(file, list(map(redact, header)))

    def __call__(self, found: Difference) -> None:
        names = self._layout.names
        what = ONLY_IN_SECOND if found.first is None else "only in first" if found.second is None else "changed"
        cells = [what, ", ".join(names[0][at] for at in found.columns) or self._format.absent]
        for row in (found.first, found.second)[: len(names)]:
            if row is None:
                cells += [self._format.absent] * len(names[0])
            else:
                cells += [MASK if at in self._layout.masked else value for at, value in enumerate(row)]
        self._format.write(self._without_secrets(cells))

    def _without_secrets(self, cells: list[Value]) -> list[Value]:
        texts = list(map(text_of, cells))
        if self._redact(whole := "\n".join(texts)) == whole:  # Nearly always, and one look is quicker than many.
            return cells
        return [
            cell if (clean := self._redact(text)) == text else clean for cell, text in zip(cells, texts, strict=True)
        ]

    def finish(self) -> None:
        self._format.finish()


class _Csv:
    absent: Any = ""

    def __init__(self, file: IO[bytes], header: list[str]) -> None:
        # With a byte order mark, Excel reads the file as UTF-8.
        self._text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="backslashreplace", newline="")
        # Quoting everything keeps a value in one cell, whichever separator the spreadsheet expects.
        self._writer = csv.writer(self._text, quoting=csv.QUOTE_ALL)
        self.write(header)

    def write(self, cells: list[Value]) -> None:
        self._writer.writerow(map(_inert, cells))

    def finish(self) -> None:
        self._text.detach()


def _inert(value: Value) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula, and tells the text NULL from NULL."""
    text = text_of(value)
    if value is None or type(value) in NUMBERS:
        return text
    risky = text.lstrip().startswith(("=", "+", "-", "@", "'")) or text.startswith(("\t", "\r")) or text == "NULL"
    return f"'{text}" if risky else text


def from_csv(cell: str | None) -> str | None:
    """Return the text or the NULL that a cell of such a CSV file stands for. An empty cell is empty text."""
    return None if cell == "NULL" else (cell or "").removeprefix("'")


class _Parquet:
    absent: Any = None

    def __init__(self, file: IO[bytes], header: list[str]) -> None:
        self._schema = pyarrow.schema([(name, pyarrow.string()) for name in header])
        self._writer = pyarrow.parquet.ParquetWriter(file, self._schema)
        self._rows: list[tuple[str | None, ...]] = []
        self._weight = 0

    def write(self, cells: list[Value]) -> None:
        self._rows.append(tuple(None if value is None else text_of(value) for value in cells))
        self._weight += weigh(self._rows[-1:])
        if self._weight > _ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(pyarrow.table(list(zip(*self._rows, strict=True)), schema=self._schema))
        self._rows, self._weight = [], 0

    def finish(self) -> None:
        self._flush()
        self._writer.close()
