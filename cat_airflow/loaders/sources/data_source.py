"""A data source: an Airflow connection, a connection string, or files."""

import re
from difflib import get_close_matches
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from cat_airflow.loaders import keys
from cat_airflow.loaders.sources.connection_strings import connection_fields, read_ole_db
from cat_airflow.loaders.text.placeholders import names_in
from cat_airflow.spec.file_settings import FileSettings
from cat_airflow.spec.spelling import did_you_mean, squash

TABLE_FILES = ("csv", "excel")
FILE_ENGINES = (*TABLE_FILES, "yaml")
#: CAT's providers, less their versions, and the engine of each
_ENGINES = {
    **dict.fromkeys(("Postgres", "PostgreSQL"), "postgres"),
    **dict.fromkeys(("MySql", "MariaDB"), "mysql"),
    **dict.fromkeys(("SqlServer", "MsSql"), "mssql"),
    **{name: name.lower() for name in ("Oracle", "Odbc", "Snowflake", "Databricks", "ClickHouse", "Yaml")},
    **dict.fromkeys(("Csv", "CsvOleDB"), "csv"),
    **dict.fromkeys(("Excel", "ExcelOleDB"), "excel"),
}
_BY_SQUASHED_NAME = {squash(name): engine for name, engine in _ENGINES.items()}


def engine_of(provider: str) -> str | None:
    return _BY_SQUASHED_NAME.get(squash(provider.partition("@")[0]))


class DataSource(FileSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    name: str = Field(description="What tests call it. With nothing else, it is an Airflow connection's id.")
    description: str = ""
    technology: str = Field("", description="A label, with no effect.")
    connection_id: str | None = Field(None, description="The Airflow connection to use.")
    provider: str | None = Field(None, description="Such as Postgres@1, SqlServer@2, Csv@2, Excel@2 or Yaml@1.")
    connection_string: str | None = Field(None, repr=False, description="ADO.NET settings, or the paths of files.")
    extended_properties: str | None = Field(None, description="OLE DB's settings for a file, such as HDR=No.")
    settings: dict[str, Any] | list[dict[str, Any]] | None = Field(None, description="More of these keys, nested.")

    @property
    def engine(self) -> str | None:
        """What the provider is, if the source does not stand for an Airflow connection."""
        return None if self.connection_id or not self.provider else engine_of(self.provider)

    @property
    def why_unserved(self) -> str | None:
        if self.connection_id or not self.provider or self.engine:
            return None
        return (
            f"The provider {self.provider!r} is not supported. "
            "If Airflow has a SQL connection for that engine, name it in 'Connection id'."
        )

    @property
    def bracketed(self) -> bool:
        """Whether its queries put names in [brackets], as those of the providers built on OLE DB do."""
        return self.engine in TABLE_FILES and bool(re.search(r"@1$|oledb", squash(self.provider or "")))

    @model_validator(mode="before")
    @classmethod
    def _flatten(cls, values: dict[str, Any]) -> dict[str, Any]:
        """What is nested under Settings, or packed into OLE DB's text, becomes keys like the others."""
        if values.get("connection_id") or not (engine := engine_of(str(values.get("provider")))):
            return {**values, "settings": None}
        nested = values.get("settings") or []
        for block in nested if isinstance(nested, list) else [nested]:
            if not isinstance(block, dict):
                raise ValueError("Settings: must be a mapping of keys to values.")
            more, _, wrong = keys.DATA_SOURCE.read(block)
            if wrong:
                raise ValueError(" ".join(f"Settings: {text}" for _, text in wrong))
            values = {name: value for name, value in more.items() if value is not None} | values
        return read_ole_db(values) if engine in TABLE_FILES else values

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.connection_id or not (self.provider or self.connection_string):
            return self
        if self.provider and not self.engine:
            name = self.provider.partition("@")[0]
            if get_close_matches(squash(name), _BY_SQUASHED_NAME, cutoff=0.8):
                raise ValueError(f"The provider {self.provider!r} is not known.{did_you_mean(name, _ENGINES)}")
            return self
        if not (self.engine and self.connection_string):
            raise ValueError("Provider and Connection string go together.")
        has_variable_settings = any("=" not in part and names_in(part) for part in self.connection_string.split(";"))
        if self.engine not in FILE_ENGINES and not has_variable_settings:
            connection_fields(self.engine, self.connection_string, check_only=True)
        return self
