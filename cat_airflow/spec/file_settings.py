"""How a CSV file or a workbook is read, where the file itself cannot tell."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class FileSettings(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    encoding: str = Field("utf-8-sig", description="Of a CSV file, such as cp1252 or utf-16.")
    date_format: str | None = Field(None, pattern="^(DMY|MDY)$", description="What 03/04/2031 means: DMY or MDY.")
    decimal_separator: Literal[".", ","] | None = Field(None, description="What 1,234 and 1.234 mean in a file.")
    header_row: int | None = Field(None, ge=0, description="The row of a file that names its columns. 0: none does.")
    all_text: bool = Field(False, description="Read every cell of a CSV or Excel file as text.")

    @field_validator("date_format", mode="before")
    @classmethod
    def _upper(cls, value: Any) -> str:
        return str(value).upper()
