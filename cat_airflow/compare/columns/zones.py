"""Read the timestamps of a set that have no zone in the one that its test names."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta, tzinfo

import numpy as np
import pyarrow as pa

from cat_airflow.compare.values.cells import NO_FORM, Cells, Nature, as_numpy
from cat_airflow.reading import parse
from cat_airflow.reading.arrays import batch_of, to_array
from cat_airflow.reading.columns import Batch
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.values import DAY, EXACT, Temporal, Value, measure, text_of

_MICROSECOND = timedelta(microseconds=1)
_DAY_MICROSECONDS = DAY * 1_000_000
_EPOCH = datetime(1970, 1, 1)
#: The times that Python can hold, in microseconds since 1970.
_FIRST, _LAST = ((end - _EPOCH) // _MICROSECOND for end in (datetime.min, datetime.max))
_WITH_OFFSET = re.compile(r":\d\d(\.\d+)? ?([-+]\d|Z)", re.IGNORECASE)


def in_zone(rows: RowSet, positions: Collection[int], zone: tzinfo) -> RowSet:
    """Make an instant of each date or timestamp without a zone in the columns at these positions."""

    def convert(batch: Batch) -> Batch:
        arrays = list(batch.columns)
        for at in positions:
            arrays[at] = _instants(Cells(arrays[at], rows.columns[at]), zone)
        return batch_of(arrays)

    return replace(rows, batches=map(convert, rows.batches))


def _instants(cells: Cells, zone: tzinfo) -> pa.Array:
    if getattr(cells.array.type, "tz", None):
        return cells.array
    if cells.nature is Nature.INSTANT:
        with suppress(*NO_FORM, OverflowError):
            return _whole_column(cells, zone)
    return to_array([_instant(value, zone) for value in cells.values()])


def _whole_column(cells: Cells, zone: tzinfo) -> pa.Array:
    """Shift a column a day at a time. Arrow's own zones know no daylight saving after 2037."""
    clock = as_numpy(cells.array.cast(pa.timestamp("us")).cast(pa.int64()).fill_null(0))
    days, day_of_row = np.unique(clock // _DAY_MICROSECONDS, return_inverse=True)
    starts = [int(day) * _DAY_MICROSECONDS for day in days]
    at_start = np.array([_offset(start, zone) for start in starts], np.int64)
    at_end = np.array([_offset(start + _DAY_MICROSECONDS - 1, zone) for start in starts], np.int64)
    offsets = at_start[day_of_row]
    for row in np.flatnonzero((at_start != at_end)[day_of_row]):  # The clocks were changed on that day.
        offsets[row] = _offset(int(clock[row]), zone)
    instants = clock - offsets
    if instants.min() < _FIRST or instants.max() > _LAST:
        raise OverflowError
    return pa.array(instants, pa.timestamp("us", "UTC"), mask=cells.nulls())


def _offset(microseconds: int, zone: tzinfo) -> int:
    """Return how far a clock that shows this time since 1970 is ahead of UTC, in microseconds."""
    clock = _EPOCH + min(max(microseconds, _FIRST), _LAST) * _MICROSECOND
    return (zone.utcoffset(clock) or timedelta()) // _MICROSECOND


def _instant(value: Value, zone: tzinfo) -> Value:
    moment = value
    if type(value) is str:
        try:
            moment = parse.moment(value)
        except ValueError:
            return value
    if not _is_local(moment):
        return value
    seconds = measure(moment)[1]
    offset = _offset(int(seconds - measure(_EPOCH)[1]) * 1_000_000, zone) // 1_000_000
    return Temporal("instant", EXACT.subtract(seconds, offset), f"{text_of(moment)} {zone}")


def _is_local(value: Value) -> bool:
    if isinstance(value, Temporal):
        return value.scale == "instant" and value.seconds.is_finite() and not _WITH_OFFSET.search(value.text)
    return isinstance(value, date) and not getattr(value, "tzinfo", None)
