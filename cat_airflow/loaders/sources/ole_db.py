"""OLE DB's way to describe a file, as in ``text;HDR=No;FMT=Delimited(;)``, becomes a data source's keys."""

import re
from typing import Any

from cat_airflow.spec.spelling import squash

_DATA_SOURCE = re.compile(r"""(?:^|;)\s*data ?source\s*=\s*("[^"]*"|[^;]*)""", re.IGNORECASE)
_EXTENDED = re.compile(r"""(?:^|;)\s*extended ?properties\s*=(.*)""", re.IGNORECASE | re.DOTALL)
_PROPERTY = re.compile(r"""(\w[\w ]*?)\s*=\s*(\w+\(.\)|[^;"']*)""")
_SEPARATORS = {"delimited": None, "csvdelimited": ",", "tabdelimited": "\t"}


def read_ole_db(values: dict[str, Any]) -> dict[str, Any]:
    """The source's own keys win over its extended properties. Raises ``ValueError``."""
    properties, text = str(values.get("extended_properties") or ""), str(values.get("connection_string"))
    if path := _DATA_SOURCE.search(text):
        values = {**values, "connection_string": path[1]}
        properties += "".join(f";{more}" for more in _EXTENDED.findall(text))
    settings: dict[str, Any] = {}
    for name, value in _PROPERTY.findall(properties):
        settings |= _setting(squash(name), value.strip())
    return settings | values


def _setting(name: str, value: str) -> dict[str, Any]:
    """The others, such as IMEX and MaxScanRows, tune a guess at types that is not made here."""
    if name == "hdr":
        return {"header_row": 0 if squash(value) in ("no", "false") else 1}
    if name in ("characterset", "charset"):
        return {"encoding": value}
    if name == "decimalsymbol":
        return {"decimal_separator": value}
    if name not in ("fmt", "format"):
        return {}
    if given := re.fullmatch(r"delimited\((.)\)", value, re.IGNORECASE):
        return {"separator": given[1]}
    if squash(value) not in _SEPARATORS:
        raise ValueError(f"Extended properties: the format {value!r} is not supported. Only delimited files are.")
    return {"separator": _SEPARATORS[squash(value)]}
