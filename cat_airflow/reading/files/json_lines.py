"""JSON Lines files of any size become batches of plain text. DuckDB's own reader would round their numbers."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pyarrow as pa

from cat_airflow.reading.files.dataset import open_text
from cat_airflow.reading.values import json_text, text_of
from cat_airflow.spec.errors import CatTestError

_MOST_ROWS, _BATCH_CHARACTERS = 8192, 2 << 20

Record = dict[str, Any]


@dataclass
class _Seen:
    """This is what the values of one key have been so far."""

    types: set[type] = field(default_factory=set)
    whole_digits: int = 0
    places: int = 0

    def see(self, value: Any) -> None:
        if value is not None:
            self.types.add(type(value))
        if isinstance(value, Decimal):
            self.whole_digits = max(self.whole_digits, value.adjusted() + 1)
            self.places = max(self.places, -int(value.as_tuple().exponent))

    def sql_type(self) -> str:
        if self.types <= {str}:
            return "VARCHAR"
        if self.types == {bool}:
            return "BOOLEAN"
        if not self.types <= {Decimal, float} or self.whole_digits + self.places > 38:
            return "JSON"
        if float in self.types:  # NaN or an infinity. A double holds any other number of up to 15 digits.
            return "DOUBLE" if self.whole_digits + self.places <= 15 else "JSON"
        return "BIGINT" if not self.places and self.whole_digits < 19 else f"DECIMAL(38, {self.places})"


class JsonLinesFiles:
    """Reads files of JSON Lines in two passes. The first finds the keys and their types, and ``batches`` the rows."""

    def __init__(self, paths: Sequence[Any], pulse: Callable[[], None]) -> None:
        self._paths = paths
        self._pulse = pulse
        seen: dict[str, _Seen] = {}
        for _, records in self._pieces():
            for record in records:
                for name, value in record.items():
                    if name not in seen:
                        seen[name] = _Seen()
                    seen[name].see(value)
        if not seen:
            raise CatTestError(f"{paths[0].name} has no key, so its columns are not known.")
        self.names = list(seen)
        self.sql_types = [each.sql_type() for each in seen.values()]

    def batches(self) -> Iterator[tuple[int, list[pa.Array]]]:
        """Give a file's number, and cells as text that DuckDB casts. A key that a line lacks is NULL."""
        for number, records in self._pieces():
            columns = []
            for name, sql_type in zip(self.names, self.sql_types, strict=True):
                spell = json_text if sql_type == "JSON" else text_of
                cells = [record.get(name) for record in records]
                columns.append(pa.array([None if cell is None else spell(cell) for cell in cells], pa.string()))
            yield number, columns

    def _pieces(self) -> Iterator[tuple[int, list[Record]]]:
        for number, path in enumerate(self._paths):
            records: list[Record] = []
            characters = 0
            for line_number, line in _filled_lines(path):
                records.append(_record(line, f"{path.name}, line {line_number}"))
                characters += len(line)
                if len(records) == _MOST_ROWS or characters > _BATCH_CHARACTERS:
                    self._pulse()
                    yield number, records
                    records, characters = [], 0
            self._pulse()
            if records:
                yield number, records


def _filled_lines(path: Any) -> Iterator[tuple[int, str]]:
    with open_text(path, "utf-8-sig", advice="Save it as UTF-8.") as file:
        for number, line in enumerate(file, start=1):
            if not line.isspace():
                yield number, line


def _without_repeats(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise KeyError
    return record


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal, object_pairs_hook=_without_repeats)


def _record(line: str, place: str) -> Record:
    try:
        record = _DECODER.decode(line)
    except KeyError:
        raise CatTestError(f"{place}: an object has one key twice.") from None
    except (ValueError, ArithmeticError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise CatTestError(f"{place}: this is not a whole JSON object. JSON Lines has one on each line.")
    return record
