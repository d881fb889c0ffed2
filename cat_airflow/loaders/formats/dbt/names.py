"""Names as dbt writes them into SQL, and the names that the engine makes of them."""

import re
from string import ascii_lowercase, ascii_uppercase

_QUOTED = r'"(?:[^"]|"")+"|`[^`]+`|\[[^]]+]'
_PART = rf"{_QUOTED}|[\w$-]+"
#: A table's name, of one part or of several
TABLE_NAME = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}))*")
_COLUMN = re.compile(r'(?!\d)\w+|"\w+( +\w+)*"|`\w+( +\w+)*`')

#: By dbt's adapter, what its engine makes of the letters of a name without quotes. The other engines keep them.
_TO_LOWER = ("postgres", "redshift", "greenplum", "alloydb", "timescaledb", "materialize", "risingwave")
_FOLDS = {
    **dict.fromkeys(_TO_LOWER, str.maketrans(ascii_uppercase, ascii_lowercase)),
    **dict.fromkeys(("snowflake", "oracle"), str.maketrans(ascii_lowercase, ascii_uppercase)),
}


def stored_parts(name: str, adapter: str) -> list[str]:
    """Return the parts of a name as the adapter's engine stores them."""
    parts = []
    for part in re.findall(_PART, name):
        if re.fullmatch(_QUOTED, part):
            parts.append(part[1:-1].replace('""', '"'))
        else:
            parts.append(part.translate(_FOLDS.get(adapter, {})))
    return parts


def column_in(sql: str, adapter: str) -> str | None:
    """Return the stored name of the column that some SQL is, if it is no more than that."""
    return stored_parts(sql, adapter)[0] if _COLUMN.fullmatch(sql.strip()) else None


def unquoted(name: str) -> str:
    return name.strip().strip('"`[]')
