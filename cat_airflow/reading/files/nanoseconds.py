"""DuckDB cuts Parquet's INT96 and its nanoseconds with a zone to microseconds, so Arrow reads those."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from cat_airflow.reading.files.names import FILE_NUMBER
from cat_airflow.reading.frames import exact_schema
from cat_airflow.spec.errors import CatTestError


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
