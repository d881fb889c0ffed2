"""When a run was due, and which day it tests."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import NamedTuple


class RunDate(NamedTuple):
    """The place of a run in time. Where there is no run, it is now."""

    due: datetime | None = None
    #: The day that the run is about, if its partition or a variable names one.
    day: date | None = None

    def tested_day(self, zone: tzinfo) -> date:
        """Return the day that was named, or else the last whole day in a zone before the run was due."""
        return self.day or (self.due or datetime.now(UTC)).astimezone(zone).date() - timedelta(1)

    def has_ended(self, day: date, zone: tzinfo) -> bool:
        """Tell whether a day is over in a zone. A run is never started before it is due, whatever this clock says."""
        now = max(filter(None, [datetime.now(UTC), self.due]))
        return day < now.astimezone(zone).date()
