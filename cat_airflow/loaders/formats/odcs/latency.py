"""The service level ``latency`` as a check."""

import re
from decimal import Decimal

from cat_airflow.loaders.formats.odcs.rules import Element, physical_name
from cat_airflow.loaders.formats.odcs.variables import UnrunnableError, with_variables
from cat_airflow.loaders.formats.translation import Entry, filled

_NAMES = ("latency", "ly", "freshness")
_HOUR, _DAY = 3600, 86400
#: In seconds, by a pattern for the unit's names.
_UNITS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": _HOUR,
    "d|days?": _DAY,
    "w|wks?|weeks?": 7 * _DAY,
    "y|yrs?|years?": 365 * _DAY,
}
_TERM = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?")
#: A duration of ISO 8601. Before its T an M would be months, which have no fixed length.
_ISO_DURATION = re.compile(r"p((?:[\d.]+[ywd])*)(?:t((?:[\d.]+[hms])+))?")


def is_latency(level: Element) -> bool:
    """Tell whether a service level is a latency with one value. What a second one would mean is not known."""
    return str(level["property"]).lower() in _NAMES and "valueExt" not in level


def latency_check(level: Element, column: Element) -> Entry:
    """Return the check that a column's newest value is no older than a service level allows."""
    age = _seconds(f"{with_variables(level['value'])}{level.get('unit', '')}".lower())
    zone = (column.get("logicalTypeOptions") or {}).get("defaultTimezone")
    written = f"{age:f}s" if age % _HOUR else f"{age // _HOUR}h"
    return filled({"Fresh": {physical_name(column): written}, "Time zone": with_variables(zone)})


def _seconds(written: str) -> Decimal:
    """Read a span of time such as ``4h``, ``1 day`` or ``pt1h30m``."""
    in_iso = _ISO_DURATION.fullmatch(written)
    terms = "".join(in_iso.groups("")) if in_iso else written
    unknown = UnrunnableError(f"The latency {written!r} is not known. Give it a value and a unit, such as 4 and h.")
    if not terms or _TERM.sub("", terms):
        raise unknown
    seconds = Decimal(0)
    for amount, unit in _TERM.findall(terms):
        lengths = [length for names, length in _UNITS.items() if re.fullmatch(names, unit)]
        if not lengths:
            raise unknown
        seconds += Decimal(amount) * lengths[0]
    return seconds
