"""What a contract says of one column, apart from its rules of quality."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cat_airflow.checks.base.forms import as_typed
from cat_airflow.loaders.formats.odcs.rules import Element, pattern_check, physical_name
from cat_airflow.loaders.formats.odcs.validation import NESTED
from cat_airflow.loaders.formats.odcs.variables import with_variables
from cat_airflow.loaders.formats.personal_data import is_marked_personal
from cat_airflow.loaders.formats.translation import Entry

_KINDS = {"string": "text or uuid", **{name: name for name in ("integer", "number", "boolean", "timestamp", "time")}}
_NOT_SENSITIVE = {"", "public", "internal", "open", "none", "unclassified", "nonsensitive"}
_CHECKED_OPTIONS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_CHECKED_OPTIONS |= {"minLength", "maxLength", "pattern", "defaultTimezone"}


def _kind_of(column: Element, version: str) -> str:
    """Return the kinds of column that its ``logicalType`` allows."""
    if column.get("logicalType") != "date":
        return _KINDS.get(column.get("logicalType", ""), "any")
    hints = f"{column.get('physicalType', '')} {(column.get('logicalTypeOptions') or {}).get('format', '')}".lower()
    # Version 3.0 has no other type for times.
    return "date or timestamp or time" if version.startswith("v3.0") or "time" in hints or "hh" in hints else "date"


def columns_check(columns: Sequence[Element], version: str) -> Entry:
    """Return the check that each of an object's properties is there, of its logical type or of its physical one."""
    kinds, types = {}, {}
    for column in columns:
        name = physical_name(column)
        kinds[name] = _kind_of(column, version)
        if kinds[name] != "any" and column.get("physicalType"):
            types[name] = with_variables(column["physicalType"])
    return {"Columns": kinds} | ({"Types": types} if types else {})


def is_sensitive(column: Element) -> bool:
    """A classification can be any word, so only those that are known to be harmless leave a column in view."""
    classification = "".join(filter(str.isalnum, column.get("classification", "").lower()))
    inner = [*column.get("properties", ()), *column.get("map", {}).values(), *filter(None, [column.get("items")])]
    return classification not in _NOT_SENSITIVE or is_marked(column) or any(map(is_sensitive, inner))


def is_marked(element: Element) -> bool:
    """Tell whether a tag or a custom property calls an object or a property sensitive."""
    custom = [{each["property"]: each["value"]} for each in element.get("customProperties", ())]
    return is_marked_personal(element.get("tags", ()), custom)


def constraints(column: Element, name: str) -> Iterator[Callable[[], Entry]]:
    """Yield what makes each check of the column with this name. That may raise ``UnrunnableError``."""
    options = column.get("logicalTypeOptions") or {}
    zone = {"Time zone": options["defaultTimezone"]} if "defaultTimezone" in options else {}

    def check(key: str, value: object, **more: object) -> Callable[[], Entry]:
        return lambda: {key: {name: with_variables(as_typed(value))}, **with_variables(more)}

    if column.get("required") or column.get("primaryKey"):
        yield partial(dict, {"Not null": [name]})
    if column.get("unique"):
        yield partial(dict, {"Unique": [name]})
    if "enum" in column:
        yield check("Accepted values", [each["value"] for each in column["enum"]])
    if options.keys() & {"minimum", "maximum"}:
        yield check("Between", [options.get("minimum"), options.get("maximum")], **zone)
    if options.keys() & {"exclusiveMinimum", "exclusiveMaximum"}:
        yield check("Between", [options.get("exclusiveMinimum"), options.get("exclusiveMaximum")], Strict=True, **zone)
    if ends := _ends_of_format(column):
        yield check("Between", ends)
    if "multipleOf" in options:
        yield check("Multiple of", options["multipleOf"])
    if options.get("minLength") or "maxLength" in options:
        yield check("Length", [options.get("minLength"), options.get("maxLength")])
    if "pattern" in options:
        yield lambda: pattern_check(name, with_variables(options["pattern"]))


def unchecked(column: Element) -> Iterator[str]:
    """Yield the keys of a property that no check covers."""
    for option in column.get("logicalTypeOptions") or ():
        if option not in _CHECKED_OPTIONS and not (option == "format" and _ends_of_format(column)):
            yield option
    yield from (key for key in NESTED if column.get(key))


def _ends_of_format(column: Element) -> list[int]:
    """Return the range of an integer whose format is one of Rust's, such as i32 or u8."""
    written = (column.get("logicalTypeOptions") or {}).get("format")
    if column.get("logicalType") != "integer" or not written:
        return []
    bits = int(written[1:])
    return [0, 2**bits - 1] if written[0] == "u" else [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1]
