"""For the JSON Schema of project files: the keys that only tables and their checks have."""

from typing import Any

from cat_airflow.engines.dialect import TypeKind

_VALUE = {"type": ["string", "number", "boolean", "null"]}
_NAMES = {"anyOf": [_VALUE, {"type": "array", "items": _VALUE, "minItems": 1}]}
_TEMPLATE = {"type": "string", "pattern": r"%.+%|\{[{%]"}


def _described(description: str, *forms: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "anyOf": list(forms)}


def _by_column(description: str, *forms: dict[str, Any]) -> dict[str, Any]:
    each = {"anyOf": [*forms, _TEMPLATE]}
    return {"description": description, "type": "object", "minProperties": 1, "additionalProperties": each}


_WHERE = _described("A condition in SQL. Only the rows that meet it are checked.", _VALUE)
TABLE = {
    "table": _described("Its name, such as orders or sales.orders.", _VALUE),
    "where": _WHERE,
    "checks": {"description": "Each is a test.", "type": "array", "items": {"$ref": "#/definitions/check"}},
}
CHECK = {
    "where": _WHERE,
    "row_count": _described("A number, or a range such as 1.. or 10..20.", _NAMES, {"type": "object"}),
    "not_null": _described("Columns that are never NULL.", _NAMES),
    "unique": _described("A column, or one combination of columns, that never repeats.", _NAMES),
    "accepted_values": _by_column("For each column, its values.", {"type": "array", "items": _VALUE, "minItems": 1}),
    "between": _by_column(
        "For each column, both ends. null is an open end.",
        {"type": "array", "items": _VALUE, "minItems": 2, "maxItems": 2},
    ),
    "pattern": _by_column("For each column, a regular expression that matches all of a value.", _VALUE),
    "holds": _described("A condition in SQL that is false for no row.", _VALUE),
    "references": _described("Each row has a partner in another table.", {"$ref": "#/definitions/references"}),
    "fresh": _by_column(
        "For each column, how old its newest value may be: 90m, 26h, 2d.",
        {"type": "string", "pattern": r"^[0-9.]+ ?[smhdw]$"},
    ),
    "volume": _described("A day has about as many rows as those before.", {"$ref": "#/definitions/volume"}),
    "columns": _by_column("For each column, its kind.", {"enum": [*TypeKind]}, {"type": "boolean"}),
    "exact": _described("With Columns: a column that is not listed offends too.", {"type": "boolean"}, _TEMPLATE),
}
REFERENCES = {
    "columns": _described("Of this table.", _NAMES),
    "table": _described("The other table.", _VALUE),
    "to": _described("Of the other table. By default, the same names.", _NAMES),
    "conn_id": _described("If the other table lies in another database.", _VALUE),
}
VOLUME = {
    "by": _described("A column of dates or timestamps.", _VALUE),
    "day": _described("By default yesterday, in UTC.", _VALUE),
    "days": _described("How many days before it give the median. 28 by default.", {"type": "integer"}, _TEMPLATE),
    "within": _described("A share of the median. 30% by default.", {"type": "string", "pattern": "%$"}, _TEMPLATE),
}
