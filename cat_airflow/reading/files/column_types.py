"""Give a file's column the type that all of its cells fit, so that SQL can sort and add them.

Cells that must all read alike have the same shape. Those are found a column at a time, and only one of them is read.

Each way of reading the column is tried on every cell. If two ways survive and disagree, nothing is guessed.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cat_airflow.reading.files.sheets import TYPED
from cat_airflow.reading.values import text_of
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

#: A cell's text to a value, or to ``None`` if it does not read that way.
Reading = Callable[[str], Decimal | date | bool | None]
_MONTHS = ["january", "february", "march", "april", "may", "june", "july"]
#: Each digit becomes 1, and the marks within a number stay. Any other byte becomes 0.
_SHAPE_OF_BYTE = np.zeros(256, np.uint8)
_SHAPE_OF_BYTE[list(b"0123456789")] = ord("1")
_SHAPE_OF_BYTE[list(b"-.,' ")] = list(b"-.,' ")
_DAY, _CLOCK = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}", r"[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?"
_MOMENTS = {None: f"^({_DAY}({_CLOCK})?)?$", "UTC": f"^({_DAY}{_CLOCK}(Z|[+-][0-9]{{2}}:?[0-9]{{2}}))?$"}


_MONTHS += ["august", "september", "october", "november", "december"]
_DATE = re.compile(
    r"(\w+)(?:[./-] ?| )(\w+)(?:[./,-] ?| )(\d{1,4})"
    r"(?:(?:T|,? )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,6}))?)? ?([AP]M)?(Z|[+-]\d\d:?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
#: For each decimal separator, the mark that then stands between thousands.
_GROUPS = {".": ",", ",": "."}
_NUMBERS = {
    point: re.compile(
        rf"[-−]?(?:(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group} '’\xa0\u202f]\d{{3}})+)(?:[{point}]\d+)?|[{point}]\d+)"
        r"(?:(?<=\d)(?:[eE][+-]\d\d?|e\d\d?))?",
        re.ASCII,
    )
    for point, group in _GROUPS.items()
}


def _number(point: str, text: str) -> Decimal | None:
    point, text = (".", text[1:]) if text.startswith(TYPED) else (point, text)
    if not _NUMBERS[point].fullmatch(text):
        return None
    return Decimal(re.sub(rf"[^\deE+{point}-]", "", text.replace("−", "-")).replace(point, "."))


def _date(order: str, text: str) -> date | None:
    if not (parts := _DATE.fullmatch(text.removeprefix(TYPED))):
        return None
    first, second, third, hour, minute, seconds, fraction, half, zone = parts.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha() or (order == "MDY" and not second.isalpha()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    named = [at for at, name in enumerate(_MONTHS, start=1) if len(month) > 2 and name.startswith(month.lower())]
    if len(year) != 4:  # 1.2.30 is as likely a version, and its century is anybody's guess.
        return None
    try:
        midnight = date(int(year), named[0] if named else int(month), int(day))
        if hour is None:
            return midnight
        hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
        return datetime.fromisoformat(f"{midnight} {hours:02}:{minute}:{seconds or '00'}.{fraction or 0}{zone or ''}")
    except ValueError:
        return None


def _boolean(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.removeprefix(TYPED).lower())


class ColumnType:
    """Show it all cells with ``see``. Then ask for ``arrow_type``, and ``convert`` them."""

    def __init__(self, label: str, source: FileSettings, *, is_workbook: bool) -> None:
        self._is_workbook = is_workbook
        self._label = label
        points = [source.decimal_separator] if source.decimal_separator else [".", ","]
        orders = [source.date_format] if source.date_format else ["DMY", "MDY"]
        #: Those that still fit, by the setting that picks each
        self._readings: dict[str, Reading] = {
            **{point: partial(_number, point) for point in points},
            **{order: partial(_date, order) for order in orders},
            "boolean": _boolean,
        }
        if source.all_text:
            self._readings = {}
        #: Whether Arrow can read every cell so far by itself.
        self._is_plain = True
        self._has_comma = False
        self._seen = self._has_clock = self._has_zone = False
        self._whole_digits = self._places = 0
        self._first_doubt: tuple[int, str] | None = None

    def see(self, rows: np.ndarray, cells: pa.Array) -> None:
        """Try each way of reading the column on some more cells. ``rows`` are their numbers in the file.

        Of the cells that must all read alike, only one is looked at.
        """
        if not self._readings:
            return
        texts = pc.utf8_trim_whitespace(cells)
        shapes = number_shapes(texts)
        if shapes is None and as_moments(texts) is not None:
            shapes = pc.binary_length(texts)
        if shapes is None:
            shapes, self._is_plain = texts, False
        for at in first_of_each(shapes):
            if self._readings and (text := texts[at].as_py()):
                self._see(int(rows[at]), text)

    def _see(self, row: int, text: str) -> None:
        self._seen = True
        self._has_comma = self._has_comma or "," in text
        fitting = {name: value for name, read in self._readings.items() if (value := read(text)) is not None}
        if len(fitting) < len(self._readings):
            self._readings = {name: self._readings[name] for name in fitting}
        values = list(fitting.values())
        if len(set(values)) > 1:
            self._first_doubt = self._first_doubt or (row, text)
        for value in values:
            if isinstance(value, Decimal):
                self._whole_digits = max(self._whole_digits, value.adjusted() + 1)
                self._places = max(self._places, -int(value.as_tuple().exponent))
            elif isinstance(value, datetime):
                self._has_clock, self._has_zone = True, self._has_zone or value.tzinfo is not None
        self._example = text

    @property
    def only_reading(self) -> str | None:
        return next(iter(self._readings)) if self._seen and len(self._readings) == 1 else None

    def settle(self, shown: set[str | None], *, comma_separated: bool) -> None:
        """Choose the column's type. Where two readings fit, take the one that the rest of the file has ``shown``."""
        likely = shown & self._readings.keys()
        if not likely and comma_separated and not self._has_comma:  # Who writes decimal commas separates otherwise.
            likely = {"."}
        if len(likely) == 1:
            self._readings = {name: read for name, read in self._readings.items() if name in likely} or self._readings

    def _read(self, text: str) -> Decimal | date | bool | None:
        return next(iter(self._readings.values()))(text)

    def arrow_type(self) -> pa.DataType:
        if not self._readings or not self._seen:
            return pa.string()
        example = self._read(self._example)
        if len(self._readings) > 1 and self._first_doubt:
            row, text = self._first_doubt
            fix = "Date format: DMY or MDY" if isinstance(example, date) else "Decimal separator: '.' or ','"
            raise CatTestError(
                f"{self._label}, row {row}: a value of the form {re.sub('[0-9]', '#', text)} can be read in two "
                f"ways, and nothing else in the file settles it. Give the data source a {fix}, or All text: true."
            )
        if isinstance(example, bool):
            return pa.bool_()
        if isinstance(example, date):
            return pa.timestamp("us", "UTC" if self._has_zone else None) if self._has_clock else pa.date32()
        if self._whole_digits + self._places > 38:
            return pa.string()
        return pa.int64() if not self._places and self._whole_digits < 19 else pa.decimal128(38, self._places)

    def convert(self, cells: pa.Array) -> pa.Array:
        """An empty cell is NULL."""
        kind = self.arrow_type()
        texts = pc.utf8_trim_whitespace(cells) if self._readings else cells
        if self._is_workbook and not self._readings:
            texts = pc.utf8_ltrim(texts, TYPED)
        texts = pc.if_else(pc.equal(texts, ""), None, texts)
        if not (self._readings and self._seen):
            return texts
        with suppress(pa.ArrowInvalid):
            if (converted := self._convert_at_once(texts, kind)) is not None:
                return converted
        distinct = texts.dictionary_encode()
        values = [_for_arrow(self._read(text), kind) for text in distinct.dictionary.to_pylist()]
        return pa.array(values, kind).take(distinct.indices)

    def _convert_at_once(self, texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
        if pa.types.is_temporal(kind):
            moments = texts if self._is_plain else as_moments(texts)
            return None if moments is None else moments.cast(kind)
        if kind in (pa.bool_(), pa.string()) or self._is_workbook:
            return None
        if not self._is_plain and number_shapes(texts) is None:
            return None
        point, written = next(iter(self._readings)), texts.buffers()[2].to_pybytes()
        for mark, meaning in ((_GROUPS[point], ""), (" ", ""), ("'", ""), (point, ".")):
            if mark != meaning and mark.encode() in written:
                texts = pc.replace_substring(texts, mark, meaning)
        return texts.cast(kind)


def _for_arrow(value: Decimal | date | bool | None, kind: pa.DataType) -> object:
    if kind == pa.string():
        return text_of(value)
    if isinstance(value, Decimal):
        return int(value) if kind == pa.int64() else Decimal(f"{value:f}")
    if isinstance(value, date) and pa.types.is_timestamp(kind):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return value


def settle_together(columns: Sequence[ColumnType], *, comma_separated: bool) -> None:
    """A file writes its numbers in one way, and its dates in one way."""
    shown = {column.only_reading for column in columns}
    for column in columns:
        column.settle(shown, comma_separated=comma_separated)


def number_shapes(texts: pa.Array) -> pa.Array | None:
    """Return the cells with every digit as 1, but for a zero that comes first.

    The shape tells whether a cell is a number, and of how many digits. ``None``: some cell holds another character.
    """
    validity, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    if starts[0] == starts[-1]:
        return texts
    written = np.frombuffer(data, np.uint8, starts[-1])
    shaped = _SHAPE_OF_BYTE[written]
    if not shaped[starts[0] :].all():
        return None
    firsts = starts[:-1][starts[:-1] < starts[1:]]
    firsts = np.minimum(firsts + (written[firsts] == ord("-")), len(written) - 1)
    shaped[firsts[written[firsts] == ord("0")]] = ord("0")
    shapes = pa.Array.from_buffers(pa.string(), len(texts), [validity, offsets, pa.py_buffer(shaped)], -1, texts.offset)
    distinct = shapes.unique()
    # Whether such a cell is a date depends on its digits.
    may_be_dates = pc.match_substring_regex(distinct, "^[01]+[-., ]+1+[-., ]+1+$")
    is_grouped = pc.match_substring_regex(distinct, "^1{1,3}[., ]111[., ]111$")
    return None if pc.any(pc.and_not(may_be_dates, is_grouped)).as_py() else shapes


def as_moments(texts: pa.Array) -> pa.Array | None:
    """Return the cells as timestamps, if all are valid dates or times in ISO's plainest form, or empty."""
    for zone, pattern in _MOMENTS.items():
        if pc.all(pc.match_substring_regex(texts, pattern), min_count=0).as_py():
            with suppress(pa.ArrowInvalid):  # Such as the 31st of February
                return pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.timestamp("us", zone))
    return None


def first_of_each(cells: pa.Array) -> list[int]:
    """Return where each distinct cell comes first."""
    numbers = cells.dictionary_encode().indices.to_numpy()
    # They are numbered as they come.
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1)).tolist()
