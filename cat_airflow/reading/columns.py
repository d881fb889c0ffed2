"""What a source says about the columns of its batches."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

from cat_airflow.reading.values import Value

#: An Arrow record batch, as ``arrays`` describes it. Engines are imported while a DAG is parsed, and Arrow is not.
Batch: TypeAlias = Any
Parser = Callable[[str], Value]


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    INSTANT = auto()
    CLOCK = auto()
    UUID = auto()
    JSON = auto()
    BINARY = auto()
    ANY = auto()  # Only the values tell.


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = Kind.ANY
    type_name: str = ""
    #: Makes the value of a cell that arrives as text.
    parse: Parser = str
    #: The column's place in the query's ORDER BY, and whether it descends.
    order: tuple[int, bool] | None = None
    #: Whether each value has a type of its own.
    untyped: bool = False
    #: For text that lists the members of a set: what stands between them.
    separator: str = ""
    #: What must follow the type's name in a cast, so that a value is rounded as in the column and is not cut.
    modifier: str = ""
    #: Whether the type holds both text and bytes, so that what looks like text may be meant as bytes.
    may_be_bytes: bool = False
