"""How a table is named."""

import re
from typing import Any

#: The parts of a table's name, the last of which is its own.
TableName = tuple[str, ...]

_NAME_PART = r'"(?:[^"]|"")+"|[^."][^.]*'


def read_table_name(text: Any) -> TableName:
    """Split a name at its dots. A part that holds a dot is in double quotes. Raises ``ValueError``."""
    if not isinstance(text, str) or not re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART})){{0,2}}", text.strip()):
        raise ValueError('must be a name such as orders or sales.orders. Put a part with a dot in "double quotes".')
    parts = re.findall(_NAME_PART, text.strip())
    return tuple(part[1:-1].replace('""', '"') if part.startswith('"') else part for part in parts)
