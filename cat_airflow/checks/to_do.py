"""The place of a test that cannot run as it stands."""

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Name
from cat_airflow.checks.base.forms import OneValue


class ToDo(Check):
    """A test that is yet to be written or mended. It is an Error with this text, so that nobody forgets it."""

    key = "To do"
    form = OneValue("text")
    offender = Offender.TABLE
    reads_rows = False

    text: Name

    @property
    def claim(self) -> str:
        return "a test is still to do"

    @property
    def obstacle(self) -> str:
        return self.text
