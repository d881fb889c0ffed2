"""An ADO.NET connection string becomes the fields of an Airflow connection. No error repeats a value."""

import re
from typing import Any

from cat_airflow.loaders.text.placeholders import from_environment, names_in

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
