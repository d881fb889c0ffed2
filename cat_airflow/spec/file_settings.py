"""How a CSV file or a workbook is read, where the file itself cannot tell."""

import codecs
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

#: Windows' names, and UTF-8 with or without a byte order mark
_ENCODINGS = {"65001": "utf-8-sig", "utf-8": "utf-8-sig", "1200": "utf-16", "unicode": "utf-16"}


class FileSettings(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    encoding: str = Field("utf-8-sig", description="Of a CSV file, such as cp1252 or utf-16.")
    separator: str | None = Field(None, min_length=1, max_length=1, description="Between a CSV file's cells.")
    date_format: str | None = Field(None, pattern="^(DMY|MDY)$", description="What 03/04/2031 means: DMY or MDY.")
    decimal_separator: Literal[".", ","] | None = Field(None, description="What 1,234 and 1.234 mean in a file.")
    header_row: int | None = Field(None, ge=0, description="The row of a file that names its columns. 0: none does.")
    all_text: bool = Field(False, description="Read every cell of a CSV or Excel file as text.")
    empty_rows: Literal["keep", "skip"] | None = Field(None, description="Whether empty rows are rows of NULLs.")
    normalize_column_names: bool = Field(False, description="Name the columns in lower case, with underscores.")
    sheets: list[str] = Field([], description="The sheets of a workbook that are tables. By default, all.")

    @field_validator("date_format", mode="before")
    @classmethod
    def _upper(cls, value: Any) -> str:
        return str(value).upper()

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            codec = codecs.lookup(_ENCODINGS.get(name.lower(), name)).name
        except LookupError:
            raise ValueError(f"{name!r} is not a known encoding. Write it like cp1252 or utf-16.") from None
        return _ENCODINGS.get(codec, codec)

    @field_validator("sheets", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _split(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value
