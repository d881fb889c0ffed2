"""What a project file defines, apart from its tests and its data sources."""

import re
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from cat_airflow.suite.sources import DataSource


class NamedQuery(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True, hide_input_in_errors=True)

    name: str
    description: str = ""
    data_source: str
    query: str


@dataclass(frozen=True)
class Listing:
    """A query whose rows are definitions. It runs when the tests do."""

    source: DataSource | str
    query: str


@dataclass(frozen=True)
class Output:
    path: str
    format: str

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class DatabaseOutput:
    #: The name of a data source
    database: str
    #: The name of a table, or of a procedure
    target: str
    is_procedure: bool

    def __str__(self) -> str:
        return f"{self.target} in {self.database}"


FORMATS = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".xml": "junit", ".trx": "trx"}
FORMATS |= {".xlsx": "xlsx", ".html": "html"}
#: One part of a name such as dbo.[Test results]. Nothing that fits it can be more than a name.
NAME_PART = r"""[^\W\d][\w$]*|"[\w $-]+"|\[[\w $-]+\]|`[\w $-]+`"""
SQL_NAME = re.compile(rf"(?:{NAME_PART})(?:\.(?:{NAME_PART})){{0,2}}")


def output_format(path: str) -> str | None:
    suffix = re.search(r"\.\w+$", path)
    return FORMATS.get(suffix[0].lower()) if suffix else None
