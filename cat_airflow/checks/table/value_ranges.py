"""The ranges in which the whole numbers of some rows lie. An index reads those faster than it finds each value."""

from cat_airflow.checks.table.rows import Rows
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field

_BUCKET, _MOST_BUCKETS, _MOST_RANGES = 4096, 10_000, 100
#: Ranges may hold so many times as many values as the rows have.
_SPARSEST = 4


def covering_ranges(rows: Rows, field: Field) -> str:
    """Return a condition that holds for each value which these rows have, or nothing unless they lie close together."""
    table = rows.table
    if field.kind is not TypeKind.INTEGER or not table.dialect.enforces_types:
        return ""
    bucket = Field("", f"{field.sql} - {table.predicates.remainder.format(field.sql, _BUCKET)}", field.kind, "")
    buckets = rows.filled([field]).grouped([bucket], f"min({field.sql}) as cat_low", f"max({field.sql}) as cat_high")
    found = table.ask(table.dialect.limited(buckets, _MOST_BUCKETS + 1))
    ranges: list[list[int]] = []
    for _, _, low, high in sorted(found):
        if ranges and int(low) - ranges[-1][1] <= _BUCKET:
            ranges[-1][1] = int(high)
        else:
            ranges.append([int(low), int(high)])
    width, count = sum(high - low for low, high in ranges), sum(int(row[1]) for row in found)
    if len(found) > _MOST_BUCKETS or len(ranges) > _MOST_RANGES or width > _SPARSEST * count:
        return ""
    literal = table.dialect.literal
    return " or ".join(f"{field.sql} between {literal(low)} and {literal(high)}" for low, high in ranges)
