"""A data frame as Arrow data that DuckDB takes without changing a value. What it would change is refused."""

from typing import Any

import pyarrow as pa

from cat_airflow.spec.errors import CatTestError


def from_pandas(frame: Any) -> pa.Table:
    if any(frame.index.names):  # An index without a name only numbers the rows.
        is_kept = all(name in frame.columns for name in frame.index.names)  # As after set_index(…, drop=False)
        frame = frame.reset_index(drop=is_kept)
    periods = {name: "string" for name, kind in frame.dtypes.items() if str(kind).startswith("period[")}
    if periods:  # Its text, such as 2031Q2, says all about a period.
        frame = frame.astype(periods)
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for at, field in enumerate(table.schema):
        cells = frame.iloc[:, at]
        # Arrow makes one type of Python objects, and cuts them to fit: a date's time, a timestamp's nanoseconds.
        is_inferred = cells.dtype == object and (pa.types.is_temporal(field.type) or pa.types.is_struct(field.type))
        if is_inferred and cells.dropna().tolist() != table.column(at).drop_null().to_pylist():
            raise _inexact(field.name, "holds Python objects of more than one form")
    return table


def exact_schema(schema: pa.Schema) -> pa.Schema:
    by_folded: dict[str, str] = {}
    for name in schema.names:
        if (other := by_folded.setdefault(name.lower(), name)) != name:
            raise CatTestError(f"Columns {other!r} and {name!r} are one name in SQL. Rename one of them.")
    return pa.schema([field.with_type(_exact_type(field)) for field in schema])


def exactly(rows: pa.Table) -> pa.Table:
    schema, columns = exact_schema(rows.schema), []
    for field, cells in zip(schema, rows.columns, strict=True):
        try:
            columns.append(cells.cast(field.type))
        except pa.ArrowInvalid:
            raise _inexact(field.name, "has parts of a microsecond") from None
    return pa.Table.from_arrays(columns, schema=schema)


def _exact_type(field: pa.Field) -> pa.DataType:
    kind = field.type
    if getattr(kind, "extension_name", "").startswith("pandas."):
        raise _inexact(field.name, f"is of type {kind.extension_name}")
    if pa.types.is_float16(kind):
        return pa.float32()
    if getattr(kind, "unit", "") != "ns":
        return kind
    if pa.types.is_timestamp(kind):  # Without a zone it keeps its nanoseconds, and is still UTC.
        return pa.timestamp("ns")
    return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")


def _inexact(name: str, why: str) -> CatTestError:
    return CatTestError(f"Column {name!r} {why}, so it cannot be compared exactly. Convert it first, as to text.")
