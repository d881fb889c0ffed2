"""The options that decide what a test may show."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from cat_airflow.spec.options import Block, ColumnNames, Option, Options
from cat_airflow.spec.spelling import matches

MOST_ERRORS_LOGGED = 50
MASK = "***"
#: A key of JSON, of a struct or of an hstore, perhaps inside a string, or else an element or an attribute of XML.
_INNER_KEY = re.compile(r"""["']([^"'\\]{1,128})\\*["']\s*(?::|=>)|<(\w+)[\s>]|\s(\w+)=["']""")


class Privacy(Options):
    """How much of the data a test shows, and which columns it never does."""

    maximum_errors_logged: Annotated[
        int,
        Field(ge=0),
        Option(
            "Differences to show, up to 50. 0 shows no data at all. Tables and reconciliations show 10 by default.",
            Block.EVERYWHERE,
            keys=("Maximum errors logged", "Maximum error count"),
        ),
    ] = 1
    maximum_sample_column_length: Annotated[
        int, Field(ge=10, le=32767), Option("Where the values of a sample are cut.", Block.EVERYWHERE)
    ] = 25
    mask_columns: Annotated[ColumnNames, Option("Columns that are tested but never shown.", Block.EVERYWHERE)] = ()
    mask_if_present: Annotated[
        ColumnNames, Option("More columns to mask, which need not be there.", Block.EVERYWHERE)
    ] = ()
    #: The masks that come from defaults. They are meant for other tests too, and so need not match a column.
    inherited_masks: ColumnNames = ()
    #: The values of its metadata that a mask names. They were put into its queries.
    withheld_values: tuple[str, ...] = ()

    @property
    def masks(self) -> tuple[str, ...]:
        return (*self.inherited_masks, *self.mask_columns, *self.mask_if_present)

    def holds_withheld(self, text: str) -> bool:
        """Tell whether a cell has a masked key in it, as JSON and XML can, or a masked value of the metadata."""
        for value in map(str.casefold, self.withheld_values):
            if value == text.casefold() or (len(value) > 3 and value in text.casefold()):
                return True
        masks = self.masks
        return bool(masks) and any(matches("".join(key), masks) for key in set(_INNER_KEY.findall(text)))

    @property
    def sample_size(self) -> int:
        return min(self.maximum_errors_logged, MOST_ERRORS_LOGGED)

    @property
    def hides_data(self) -> bool:
        return hides_data(vars(self))


def hides_data(options: Mapping[str, Any]) -> bool:
    """Tell whether text that we did not write, such as a driver's error or a query, could give away a hidden value."""
    has_masks = any(map(options.get, ("mask_columns", "mask_if_present", "inherited_masks")))
    return bool(has_masks) or str(options.get("maximum_errors_logged")) == "0"
