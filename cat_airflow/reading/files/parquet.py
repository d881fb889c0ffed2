"""Parquet files become a query of DuckDB's, with no value changed.

Files of one dataset may give a column different types, and their common type must hold each value as it is. DuckDB
cuts INT96, and nanoseconds with a zone, to microseconds, so Arrow reads those.
"""

import glob
import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Collection, Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from cat_airflow.reading.files.names import FILE_NUMBER, literal, literals, quoted
from cat_airflow.reading.frames import exact_schema
from cat_airflow.spec.errors import CatTestError

_MICROSECONDS = {
    "s": "{0} * 1000000",
    "ms": "{0} * 1000",
    "us": "{0}",
    "ns": "case when {0} % 1000 <> 0 then error('{1}') else {0} // 1000 end",
}
_TOO_FINE = "A duration has parts of a microsecond, so it cannot be compared exactly."
#: For each file: its whole schema, a decimal that DuckDB would read as a float, and whether it would cut timestamps.
_SCHEMAS = """
    select file_name,
        list((name, type, repetition_type, num_children, converted_type, scale, precision, logical_type))::text,
        any_value(name) filter (precision > 38), bool_or(type = 'INT96'),
        coalesce(bool_or(logical_type like 'TimestampType(isAdjustedToUTC=1%NANOS=NanoSeconds%'), false)
    from parquet_schema(?) group by file_name
"""
#: Writers leave NaN out of a column's statistics, from which DuckDB would conclude that there is none. 1.2 has no such
#: option, and does not conclude that.
_WITH_NAN = "" if version("duckdb").startswith("1.2.") else ", can_have_nan = true"
_DECIMAL = re.compile(r"DECIMAL\(\d+,(\d+)\)")


class _Run(NamedTuple):
    """A run is a series of files that have one schema."""

    #: The query for their rows
    sql: str
    #: By the name in lower case: a column's own name, and its type
    columns: dict[str, tuple[str, str]]


def select_parquet(connection: Any, paths: Sequence[Any]) -> str:
    """Write a query for the files' rows in order, with their columns joined by name, and each row's file number."""
    runs = _runs(connection, paths)
    names: dict[str, str] = {}
    types: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for folded, (name, sql_type) in run.columns.items():
            names.setdefault(folded, name)
            types[folded].add(sql_type)
    common = {folded: common_type(connection, found) for folded, found in types.items()}
    selects = []
    for run in runs:
        cells = []
        for folded, name in names.items():
            cell = f"null::{common[folded]}"
            if folded in run.columns:
                cell = exact_cast(quoted(name), name, run.columns[folded][1], common[folded])
            cells.append(f"{cell} as {quoted(name)}")
        selects.append(f"select {', '.join(cells)} from ({run.sql})")
    connection.execute(f"set max_expression_depth = {1000 + 2 * len(selects)}")
    return " union all ".join(selects)


def _runs(connection: Any, paths: Sequence[Any]) -> list[_Run]:
    file_system = None if isinstance(paths[0], Path) or paths[0].protocol == "file" else paths[0].fs
    if file_system:
        connection.register_filesystem(file_system)
    plain = [str(getattr(path, "path", path)) for path in paths]
    urls = [f"{paths[0].protocol}://{name}" for name in plain] if file_system else plain
    patterns = urls if file_system else list(map(glob.escape, plain))
    units = _units_of_durations(connection, patterns)
    forms = _forms(connection, paths, urls, patterns)
    runs = []
    for (_, needs_arrow), group in groupby(range(len(paths)), forms.__getitem__):
        numbers = list(group)
        if needs_arrow:
            source, number = f"cat_arrow_{numbers[0]}", FILE_NUMBER
            connection.register(source, read_by_arrow([plain[at] for at in numbers], file_system))
        else:
            files = literals(patterns[at] for at in numbers)
            source = f"read_parquet({files}, hive_partitioning = false, filename = '{FILE_NUMBER}'{_WITH_NAN})"
            number = f"list_position({literals(urls[at] for at in numbers)}, {FILE_NUMBER}) - 1"
        runs.append(_run(connection, source, f"{numbers[0]} + {number}", {} if needs_arrow else units))
    return runs


def _forms(
    connection: Any, paths: Sequence[Any], urls: Sequence[str], patterns: Sequence[str]
) -> list[tuple[str, bool]]:
    """Give each file's schema, and whether only Arrow reads the file exactly."""
    described = {url: rest for url, *rest in connection.execute(_SCHEMAS, [patterns]).fetchall()}
    forms = []
    for path, url in zip(paths, urls, strict=True):
        schema, too_wide, has_int96, has_zoned_nanoseconds = described[url]
        if too_wide:
            raise CatTestError(f"Column {too_wide!r} is a decimal of over 38 digits, which cannot be read exactly.")
        forms.append((schema, bool(has_int96 and has_int96_nanoseconds(path)) or has_zoned_nanoseconds))
    return forms


def _run(connection: Any, source: str, file_number: str, units: dict[str, str | None]) -> _Run:
    names = connection.sql(f"select * exclude ({FILE_NUMBER}) from {source}").columns
    cells = [_cell(name, units.get(name.lower())) for name in names]
    sql = f"select {', '.join(cells)}, ({file_number})::bigint as {FILE_NUMBER} from {source}"
    rows = connection.sql(sql)
    typed = zip(rows.columns, map(str, rows.types), strict=True)
    return _Run(sql, {name.lower(): (name, sql_type) for name, sql_type in typed})


def _cell(name: str, unit: str | None) -> str:
    cell = quoted(name)
    return f"to_microseconds({_MICROSECONDS[unit].format(cell, _TOO_FINE)}) as {cell}" if unit else cell


def _units_of_durations(connection: Any, paths: Sequence[str]) -> dict[str, str | None]:
    """Parquet stores a duration as a bare number. Its unit is only in the schema that Arrow's writers add."""
    stored = "select distinct value from parquet_kv_metadata(?) where key = 'ARROW:schema'"
    units: dict[str, set[str | None]] = defaultdict(set)
    for (encoded,) in connection.execute(stored, [paths]).fetchall():
        for field in pa.ipc.read_schema(pa.py_buffer(b64decode(encoded))):
            if _has_duration_inside(field.type):
                raise CatTestError(f"Column {field.name!r} has a duration inside it, which cannot be read exactly.")
            if not pa.types.is_null(field.type):
                units[field.name.lower()].add(field.type.unit if pa.types.is_duration(field.type) else None)
    for name, found in units.items():
        if len(found) > 1:
            raise CatTestError(f"Column {name!r} is a duration whose unit is not the same in every file.")
    return {name: found.pop() for name, found in units.items()}


def _has_duration_inside(kind: pa.DataType) -> bool:
    parts = [kind.field(at).type for at in range(kind.num_fields)]
    return any(pa.types.is_duration(part) or _has_duration_inside(part) for part in parts)


def common_type(connection: Any, types: Collection[str]) -> str:
    """Give DuckDB's choice, except that it would drop decimal places to make room for whole digits."""
    if len(types) == 1:
        return next(iter(types))
    together = " union all ".join(f"select null::{each}" for each in sorted(types))
    chosen = str(connection.sql(together).types[0])
    if not _DECIMAL.fullmatch(chosen):
        return chosen
    scales = [int(found[1]) for found in map(_DECIMAL.fullmatch, types) if found]
    return f"DECIMAL(38,{max(scales)})"


def exact_cast(cell: str, name: str, own: str, common: str) -> str:
    """Write a cast that fails for a value which does not come back from it unchanged."""
    if own == common:
        return cell
    # A float stands for its shortest decimal form, which only its text keeps.
    via = "::varchar" if re.search(r"\b(FLOAT|DOUBLE)\b", common) else ""
    converted = f"try_cast({cell}{via} as {common})"
    complaint = (
        f"The column {quoted(name)} is {own} in one file, and a value of it does not fit {common} of the others."
    )
    return (
        f"case when try_cast({converted}{via} as {own}) is distinct from {cell}"
        f" then error({literal(complaint)}) else {converted} end"
    )


def has_int96_nanoseconds(path: Any) -> bool:
    """Spark writes INT96 too, with microseconds and with years that nanoseconds cannot count to. DuckDB reads those."""
    with path.open("rb") as one, path.open("rb") as other:
        fine, coarse = pq.ParquetFile(one), pq.ParquetFile(other, coerce_int96_timestamp_unit="us")
        names = [field.name for field in fine.schema_arrow if field not in coarse.schema_arrow]
        has_nanoseconds = has_far_years = False
        for exact, cut in zip(fine.iter_batches(columns=names), coarse.iter_batches(columns=names), strict=True):
            whole = pa.table(cut)
            # Both overflow alike, so they differ only where digits were cut.
            has_nanoseconds |= not whole.cast(exact.schema, safe=False).equals(pa.table(exact))
            try:
                whole.cast(exact.schema)
            except pa.ArrowInvalid:
                has_far_years = True
    if has_nanoseconds and has_far_years:
        raise CatTestError(
            f"{path.name} has timestamps with nanoseconds, and others before 1677 or after 2262. No type holds both."
        )
    return has_nanoseconds


def read_by_arrow(names: Sequence[str], file_system: Any) -> Any:
    """Give the rows of files that have one schema, each with the number of its file."""
    found = ds.dataset(list(names), format="parquet", filesystem=file_system)
    schema = exact_schema(found.schema).append(pa.field(FILE_NUMBER, pa.int64()))
    indexes = [ds.field(FILE_NUMBER) == at for at in range(len(names))]
    return ds.FileSystemDataset.from_paths(list(names), schema, found.format, found.filesystem, partitions=indexes)
