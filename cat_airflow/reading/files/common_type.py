"""Files of one dataset may give a column different types. Their common type must hold each value as it is."""

import re
from collections.abc import Collection
from typing import Any

from cat_airflow.reading.files.names import literal, quoted

_DECIMAL = re.compile(r"DECIMAL\(\d+,(\d+)\)")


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
