"""What the checks that judge one day by the days before it share."""

from collections.abc import Sequence

import pydantic

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Day, Name
from cat_airflow.checks.base.forms import Settings


class DayCheck(Check):
    """A check of the whole table, whose days a column tells."""

    form = Settings()
    offender = Offender.TABLE
    column_field = "by"

    by: Name = pydantic.Field(description="A column of dates, timestamps or keys such as 20250131.")
    day: Day = None

    @property
    def about(self) -> Sequence[str]:
        return [self.by]

    @property
    def is_by_days(self) -> bool:
        return True
