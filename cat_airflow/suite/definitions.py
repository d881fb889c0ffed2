"""What a project file defines, apart from its tests."""

import re
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cat_airflow.spec.file_settings import FileSettings
from cat_airflow.spec.spelling import did_you_mean, squash
from cat_airflow.suite.connection_strings import connection_fields
from cat_airflow.suite.placeholders import names_in

FILE_PROVIDERS = ("csv", "excel", "yaml")
_PROVIDERS = {"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_PROVIDERS |= {name: name for name in FILE_PROVIDERS}


class _Block(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True, hide_input_in_errors=True)


class DataSource(_Block, FileSettings):
    name: str = Field(description="What tests call it. With nothing else, it is an Airflow connection's id.")
    description: str = ""
    connection_id: str | None = Field(None, description="The Airflow connection to use.")
    provider: str | None = Field(None, description="Postgres@1, MySql@1, Csv@2, Excel@2 or Yaml@1.")
    connection_string: str | None = Field(None, repr=False, description="ADO.NET settings, or a file's path.")

    @property
    def engine(self) -> str | None:
        """What the provider is, if the source does not stand for an Airflow connection."""
        if self.connection_id or not self.provider:
            return None
        return _PROVIDERS.get(squash(self.provider.partition("@")[0]))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.connection_id or not (self.provider or self.connection_string):
            return self
        if not (self.provider and self.connection_string):
            raise ValueError("Provider and Connection string go together.")
        if not self.engine:
            advice = did_you_mean(self.provider, ["Postgres@1", "MySql@1", "Csv@2", "Excel@2", "Yaml@1"])
            raise ValueError(
                f"The provider {self.provider!r} is not supported.{advice} "
                "For another engine, make an Airflow connection and name it in 'Connection id'."
            )
        if self.engine not in FILE_PROVIDERS and not any("=" not in part and names_in(part) for part in self._parts()):
            connection_fields(self.engine, self.connection_string, check_only=True)
        return self

    def _parts(self) -> list[str]:
        return (self.connection_string or "").split(";")


class NamedQuery(_Block):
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


FORMATS = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".xml": "junit", ".xlsx": "xlsx", ".html": "html"}


def output_format(path: str) -> str | None:
    suffix = re.search(r"\.\w+$", path)
    return FORMATS.get(suffix[0].lower()) if suffix else None
