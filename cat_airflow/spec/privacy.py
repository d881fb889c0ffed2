"""The options that decide what a test may show."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from cat_airflow.spec.options import ColumnNames, Options

MOST_ERRORS_LOGGED = 50
MASK = "***"


class Privacy(Options):
    """How much of the data a test shows, and which columns it never does."""

    maximum_errors_logged: int = Field(1, ge=0, description="Differences to show, up to 50. 0 shows no data at all.")
    maximum_sample_column_length: int = Field(25, ge=10, le=32767, description="Where sample values are cut.")
    mask_columns: ColumnNames = Field((), description="Columns that are compared but never shown.")
    #: The masks that come from defaults. They are meant for other tests too, and so need not match a column.
    inherited_masks: ColumnNames = ()

    @property
    def masks(self) -> tuple[str, ...]:
        return (*self.inherited_masks, *self.mask_columns)

    @property
    def sample_size(self) -> int:
        return min(self.maximum_errors_logged, MOST_ERRORS_LOGGED)

    @property
    def hides_data(self) -> bool:
        return hides_data(vars(self))


def hides_data(options: Mapping[str, Any]) -> bool:
    """Tell whether text that we did not write, such as a driver's error or a query, could give away a hidden value."""
    has_masks = options.get("mask_columns") or options.get("inherited_masks")
    return bool(has_masks) or str(options.get("maximum_errors_logged")) == "0"
