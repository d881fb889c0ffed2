"""Measure the cells of a sample. It is the same code for every engine."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cat_airflow.checks.anomalies.profiles import LONGEST_VALUE, ColumnProfile
from cat_airflow.checks.anomalies.traits import EMPTY, SHAPES
from cat_airflow.checks.baseline.scales import Reading
from cat_airflow.checks.table.timeline import as_moment
from cat_airflow.compare.values.cells import NUMERIC, Cells, Nature, as_numpy
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, Field
from cat_airflow.reading.values import NAN, Value, text_of
from cat_airflow.spec.check_findings.days import Metric

#: The values of a day that has more are not kept.
_MOST_VALUES = 60
#: A value is common if it has this share of the cells.
_COMMON = 0.02
_FLAGS = ("false", "true")
Counts = NDArray[np.int64]
Readings = Iterator[tuple[Metric, Reading]]


class Tally(NamedTuple):
    """A column's different values, without NULL, and how many cells have each."""

    values: Cells
    counts: Counts

    @classmethod
    def of(cls, cells: Cells) -> "Tally":
        if cells.array.null_count == len(cells.array):
            return cls(Cells(pa.array([], pa.int64()), cells.column), np.zeros(0, np.int64))
        values, counts = pc.value_counts(cells.array.drop_null()).flatten()
        return cls(Cells(values, cells.column), as_numpy(counts))

    def numbers(self) -> tuple[NDArray[np.float64], Counts]:
        if self.values.nature in NUMERIC:
            return self.values.doubles(), self.counts
        values, counts = self._of_type(int, float, Decimal, type(NAN))
        return np.array([np.nan if value is NAN else float(value) for value in values]), counts

    def texts(self) -> tuple[pa.Array, Counts]:
        if self.values.nature is Nature.TEXT:
            return self.values.array, self.counts
        values, counts = self._of_type(str)
        return pa.array([value.encode(errors="replace") for value in values], pa.string()), counts

    def _of_type(self, *types: type) -> tuple[list[Any], Counts]:
        """Only a column whose values each have a type of their own gets here with any."""
        values = self.values.values() if self.values.nature is Nature.OTHER else []
        places = [at for at, value in enumerate(values) if type(value) in types]
        return [values[at] for at in places], self.counts[places]


def profile_of(field: Field, cells: Cells, day: date, *, has_values: bool) -> ColumnProfile:
    """Measure a field's sampled cells of one day. Without ``has_values`` they tell only which are NULL."""
    tally, profile = Tally.of(cells), ColumnProfile()
    readings = dict(of_counts(len(cells.array), int(tally.counts.sum()), len(tally.counts) if has_values else 0))
    if has_values and len(tally.counts):
        profile.checksum = _checksum(tally)
        if field.kind in INSTANTS:
            readings.update(_of_moments(tally, day, profile))
        else:
            if len(tally.counts) <= _MOST_VALUES:
                profile.values = _by_value(field, tally)
            if field.kind is not TypeKind.BOOLEAN:
                readings.update(_of_numbers(*tally.numbers(), profile))
                readings.update(_of_texts(*tally.texts(), profile))
                readings.update(_of_the_commonest(field, tally, profile))
    profile.readings = {metric.name: reading for metric, reading in readings.items()}
    return profile


def of_counts(rows: int, filled: int, distinct: int) -> Readings:
    """Yield the metrics that follow from a column's counts. With no ``distinct`` values, that is only one."""
    yield Metric.NULL, Reading(1 - filled / rows, rows)
    if distinct:
        yield Metric.REPEATS, Reading(1 - distinct / filled, filled)
        yield Metric.ROWS_PER_VALUE, Reading(filled / distinct, filled)
        yield Metric.VARIETY, Reading(distinct, filled)


def hours_of(cells: Cells, zone: tzinfo) -> list[int]:
    """Count the timestamps of each hour of the day, or return nothing if they are mere days."""
    tally, hours = Tally.of(cells), [0] * 24
    for value, count in zip(tally.values.values(), tally.counts.tolist(), strict=True):
        if isinstance(moment := _moment(value), datetime):
            hours[(moment.astimezone(zone) if moment.tzinfo else moment).hour] += count
    return hours if any(hours) else []


def levels_by_value(field: Field, groups: Cells, amounts: Cells, fewest: int) -> dict[str, float]:
    """Return the level of some amounts for each value of a field that has at least so many of them."""
    sizes: dict[str, list[float]] = {}
    for value, amount in zip(groups.values(), amounts.values(), strict=True):
        if value is not None and isinstance(amount, int | float | Decimal) and 0 < abs(float(amount)) < np.inf:
            sizes.setdefault(name_of(field, value), []).append(abs(float(amount)))
    return {value: geometric_mean(some) for value, some in sizes.items() if len(some) >= fewest}


def name_of(field: Field, value: Value) -> str:
    """Return the text by which a profile knows a value. A long one is cut."""
    if field.kind is TypeKind.BOOLEAN and not isinstance(value, str):
        return _FLAGS[bool(value)]
    text = text_of(value)
    return (text if isinstance(value, str) else re.sub(r"\.0+$", "", text))[:LONGEST_VALUE]


def _by_value(field: Field, tally: Tally) -> dict[str, int]:
    counts: dict[str, int] = {}
    for value, count in zip(tally.values.values(), tally.counts.tolist(), strict=True):
        name = name_of(field, value)
        counts[name] = counts.get(name, 0) + count
    return counts


def _checksum(tally: Tally) -> int:
    if tally.values.nature in NUMERIC:
        hashes = (tally.values.doubles() + 0.0).view(np.uint64)
        hashes = (hashes ^ (hashes >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    else:
        texts = map(text_of, tally.values.values()) if not tally.values.is_printed else tally.values.array.to_pylist()
        hashes = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], np.uint64)
    return int((hashes * tally.counts.astype(np.uint64)).sum() >> np.uint64(11))


def _share(has_trait: Any, counts: Counts) -> Reading:
    whole = int(counts.sum())
    return Reading(int(counts[has_trait].sum()) / whole, whole)


def _typical(sizes: NDArray[Any], counts: Counts) -> tuple[Reading, float]:
    """Return the geometric mean of some sizes, which a few large ones hardly move, and their logarithms' deviation."""
    order = np.argsort(sizes)  # The last digit of a sum depends on its order.
    logarithms, counts = np.log(sizes[order].astype(float)), counts[order]
    mean = np.average(logarithms, weights=counts)
    spread = np.sqrt(np.average((logarithms - mean) ** 2, weights=counts))
    return Reading(float(np.exp(mean)), int(counts.sum())), float(spread)


def _of_numbers(numbers: NDArray[np.float64], counts: Counts, profile: ColumnProfile) -> Readings:
    if not len(numbers):
        return
    yield Metric.NO_NUMBER, _share(~np.isfinite(numbers), counts)
    yield Metric.ZERO, _share(numbers == 0, counts)
    yield Metric.NEGATIVE, _share(numbers < 0, counts)
    has_size = np.isfinite(numbers) & (numbers != 0)
    if has_size.any():
        sizes, counts = np.abs(numbers[has_size]), counts[has_size]
        level, profile.spreads[Metric.LEVEL.name] = _typical(sizes, counts)
        yield Metric.LEVEL, level
        yield Metric.WHOLE, _share(sizes == np.floor(sizes), counts)


def _of_texts(texts: pa.Array, counts: Counts, profile: ColumnProfile) -> Readings:
    if not len(texts):
        return
    is_empty = as_numpy(pc.match_substring_regex(texts, EMPTY))
    yield Metric.EMPTY, _share(is_empty, counts)
    if not is_empty.all():
        texts, counts = texts.filter(pa.array(~is_empty)), counts[~is_empty]
        for metric, pattern in SHAPES.items():
            yield metric, _share(as_numpy(pc.match_substring_regex(texts, pattern)), counts)
        length, profile.spreads[Metric.LENGTH.name] = _typical(as_numpy(pc.utf8_length(texts)), counts)
        yield Metric.LENGTH, length


def _of_the_commonest(field: Field, tally: Tally, profile: ColumnProfile) -> Readings:
    """Zero and empty text have metrics of their own."""
    places = np.argsort(-tally.counts, kind="stable")[:3]
    values = Cells(tally.values.array.take(pa.array(places)), tally.values.column).values()
    for value, count in zip(values, tally.counts[places].tolist(), strict=True):
        if value is not NAN and value != 0 and name_of(field, value).strip():
            reading = Reading(count / int(tally.counts.sum()), int(tally.counts.sum()))
            if reading.value >= _COMMON and count > 1:
                profile.commonest = name_of(field, value)
            yield Metric.COMMONEST, reading
            return


def _moment(value: Value) -> Value:
    with suppress(ValueError):
        return as_moment(value)
    return None


def _of_moments(tally: Tally, day: date, profile: ColumnProfile) -> Readings:
    """A timestamp that was lost becomes the start of 1970 in some zone, and one in the wrong unit falls soon after."""
    if tally.values.nature is Nature.INSTANT and not tally.values.is_printed:
        days = as_numpy(tally.values.microseconds()) // 86_400_000_000
    else:
        days = np.array([_days_since_1970(_moment(value)) for value in tally.values.values()])
    yield Metric.EPOCH, _share((days >= -1) & (days < 31), tally.counts)
    waits = days - _days_since_1970(day)
    yield Metric.LATER, _share(is_later := waits > 0, tally.counts)
    if is_later.any():
        profile.days_later = float(np.median(np.repeat(waits[is_later], tally.counts[is_later])))


def _days_since_1970(moment: Value) -> float:
    if not isinstance(moment, date):
        return np.nan
    instant = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return (instant.replace(tzinfo=instant.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(1)
