"""The profile of a day: what was measured of its rows. It depends on those rows alone, so it can be kept and reused."""

from functools import cached_property

from pydantic import BaseModel

from cat_airflow.checks.baseline.scales import Reading
from cat_airflow.spec.check_findings.days import Metric

#: Of a day with more rows than this, about so many are looked at. They tell a share to within two points.
SAMPLE_ROWS = 2000
#: A profile keeps no more of a value.
LONGEST_VALUE = 64


class ColumnProfile(BaseModel, extra="forbid", defer_build=True):
    """What one day's cells of one column are like."""

    #: By the name of each metric: its value, and the number of cells that it rests on.
    readings: dict[str, tuple[float, int]] = {}
    #: The deviation of the logarithms of its numbers' sizes, and the same for its texts' lengths.
    spreads: dict[str, float] = {}
    #: The cells of each value, if it has few.
    values: dict[str, int] | None = None
    #: Its commonest value, if that is common.
    commonest: str | None = None
    #: By how many days its timestamps typically follow the day, of those that do.
    days_later: float = 0
    #: It is the same for the same values in any order.
    checksum: int = 0

    @cached_property
    def by_metric(self) -> list[tuple[Metric, Reading]]:
        return [(Metric[name], Reading(*reading)) for name, reading in self.readings.items()]


class DayProfile(BaseModel, extra="forbid", defer_build=True):
    """What one day's rows are like."""

    rows: int = 0
    #: How many of them were looked at, and how many of those are the same as another.
    sampled: int = 0
    repeated: int = 0
    #: The sampled rows of each hour, if the column of days has times.
    hours: list[int] = []
    columns: dict[str, ColumnProfile] = {}
