"""Connection strings: ADO.NET's for a database, and OLE DB's for a file. No error repeats a value."""

import re
from typing import Any

from cat_airflow.loaders.text.placeholders import from_environment, names_in
from cat_airflow.spec.spelling import squash

_VALUE = r""" "(?:[^"]|"")*" | '(?:[^']|'')*' | \{(?:[^}]|\}\})*\} | [^;]*? """
_SETTING = re.compile(rf"\s*([^=;]+?)\s*=\s*({_VALUE})\s*(?:;[\s;]*|$)", re.VERBOSE)


def connection_fields(engine: str, text: str, *, check_only: bool = False) -> dict[str, Any]:
    """Variables are replaced value by value, so a password may hold any character. Raises ``ValueError``.

    With ``check_only``, a variable may have no value yet.
    """
    from cat_airflow.engines.registry import built_in

    settings = built_in()[engine].settings
    if settings is None:
        raise ValueError("This provider takes no connection string. Use an Airflow connection.")
    given: dict[str, str | None] = {}
    for name, written in _settings_in(text):
        value = from_environment(written)
        given[name] = None if check_only and names_in(value) else value
    return settings.connection_fields(given)


def _settings_in(text: str) -> list[tuple[str, str]]:
    # A variable that stands alone holds whole settings.
    text = re.sub(r"(?:^|(?<=;))\s*%[^%;=]+%\s*(?=;|$)", lambda match: from_environment(match[0]), text).strip("; \n")
    found, at = [], 0
    while at < len(text):
        if not (setting := _SETTING.match(text, at)):
            raise ValueError(
                "The connection string is not a list of Name=value settings. Quote a value that holds a semicolon, "
                "and set any %VARIABLE% that stands for settings."
            )
        at, value = setting.end(), setting[2]
        if len(value) > 1 and value[0] == value[-1] in "\"'":
            value = value[1:-1].replace(value[0] * 2, value[0])
        found.append((setting[1], value))
    return found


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
