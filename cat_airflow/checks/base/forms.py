"""The shapes that the value after a check's key can have, and how each fills the check's fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from cat_airflow.spec.options import has_jinja

Schema = dict[str, Any]


class Form:
    """A shape of value. What does not have that shape raises ``ValueError``."""

    def split(self, value: Any) -> list[Any]:
        """Return a value of the same shape for each test that it stands for."""
        return [value]

    def fields(self, value: Any) -> dict[str, Any]:
        """Return one test's value by the names of the check's fields, in any spelling."""
        raise NotImplementedError

    def label(self, key: str, fields: Mapping[str, Any]) -> str:
        """Say which part of the value a mistake in the field with this key is about."""
        return ""

    def schema(self, fields: Mapping[str, Schema]) -> Schema:
        """Return the JSON Schema of the value, given that of each field by its name."""
        raise NotImplementedError


@dataclass(frozen=True)
class OneValue(Form):
    """The value is one field, as in ``Holds: a < b``."""

    field: str

    def fields(self, value: Any) -> dict[str, Any]:
        return {self.field: value}

    def schema(self, fields: Mapping[str, Schema]) -> Schema:
        return fields[self.field]


class EachColumn(Form):
    """The value lists columns, as in ``Not null: [a, b]``. Each is the ``column`` of a test of its own."""

    def split(self, value: Any) -> list[Any]:
        return [[name] for name in read_names(value)]

    def fields(self, value: Any) -> dict[str, Any]:
        return {"column": value[0]}

    def schema(self, fields: Mapping[str, Schema]) -> Schema:
        return {"anyOf": [fields["column"], {"type": "array", "items": fields["column"], "minItems": 1}]}


@dataclass(frozen=True)
class ByColumn(Form):
    """The value maps columns to one field, as in ``Fresh: {a: 2h}``. Each is the ``column`` of a test of its own."""

    field: str

    def split(self, value: Any) -> list[Any]:
        return [{name: each} for name, each in read_by_column(value).items()]

    def fields(self, value: Any) -> dict[str, Any]:
        ((column, each),) = read_by_column(value).items()
        return {"column": column, self.field: each}

    def label(self, key: str, fields: Mapping[str, Any]) -> str:
        return str(fields["column"])

    def schema(self, fields: Mapping[str, Schema]) -> Schema:
        return {"type": "object", "minProperties": 1, "additionalProperties": fields[self.field]}


class Settings(Form):
    """The value is a mapping of the fields themselves, as in ``Volume: {By: day, Days: 7}``."""

    def fields(self, value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ValueError("must be a mapping of its settings, as in {Key: value}.")
        return {key: item for key, item in value.items() if item is not None}

    def label(self, key: str, fields: Mapping[str, Any]) -> str:
        return key

    def schema(self, fields: Mapping[str, Schema]) -> Schema:
        return {"type": "object", "properties": dict(fields)}


def read_names(value: Any) -> tuple[str, ...]:
    """Read one name, a list of names, or text with commas."""
    if isinstance(value, str):
        value = [value] if has_jinja(value) else [name.strip() for name in value.split(",")]
    if not (value and isinstance(value, Sequence) and all(isinstance(name, str) and name for name in value)):
        raise ValueError("give a column's name, or a list of them.")
    return tuple(value)


def read_by_column(value: Any) -> dict[str, Any]:
    if not (value and isinstance(value, dict)):
        raise ValueError("must be a mapping that starts with a column's name, as in {total: …}.")
    return value


def as_typed(value: Any) -> Any:
    """Turn Python's values into the text that a file would hold."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {str(name): as_typed(item) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(as_typed, value), key=str)
    if isinstance(value, list | tuple | range):
        return list(map(as_typed, value))
    if isinstance(value, timedelta):
        return f"{Decimal(str(value.total_seconds())):f}s"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
