"""A user's aggregate, and how its value is read."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from cat_airflow.checks.table.rows import bracketed
from cat_airflow.reading.values import NAN, NUMBERS, Value
from cat_airflow.spec.check_findings.measures import Measured
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject
    from cat_airflow.checks.table.table import Table


@dataclass(frozen=True)
class Aggregate:
    """An aggregate of one table."""

    sql: str
    #: What a message calls it.
    name: str
    #: Whether its value is withheld.
    is_hidden: bool
    #: Whether a value that is no whole number counts as the nearest float, however many digits the engine gives.
    as_float: bool = False

    @classmethod
    def of(cls, subject: "Subject", table: "Table", sql: str) -> "Aggregate":
        if table.is_aggregate(sql) is False:
            raise CatTestError("Of must be an aggregate, such as sum(total). For a condition on each row, use Holds.")
        name = "The measure" if subject.withholds_sql else " ".join(sql.split())
        return cls(bracketed(sql), name, _is_hidden(subject, table, sql))

    @classmethod
    def of_query(cls, subject: "Subject", sql: str) -> "Aggregate":
        return cls(sql, "The query's value", _is_hidden(subject, subject.table, sql))

    def read(self, value: Value) -> Measured:
        """Read the value that the database computed for the aggregate, or raise if that is no number."""
        if value is None or value is NAN:
            return Measured(self.name, None, self.is_hidden, is_null=value is None)
        if type(value) not in NUMBERS:
            raise CatTestError(f"{self.name} must be a number. For the age of a date, use Fresh.")
        number = Decimal(value)
        if not number.is_finite():
            return Measured(self.name, None, self.is_hidden)
        if self.as_float and number != number.to_integral_value():
            number = Decimal(repr(float(number)))
        return Measured(self.name, number, self.is_hidden)


def _is_hidden(subject: "Subject", table: "Table", sql: str) -> bool:
    """Tell whether SQL reads, or may read, a column whose values the test withholds."""
    privacy = subject.test.privacy
    names = [*(field.name for field in table.fields_in(sql)), *re.findall(r"\w+", sql)]  # Also of a subquery
    has_unnamed_columns = re.search(r"(?i)columns\s*\(|#\d|\.\s*\*", sql)
    may_be_masked = privacy.hides_data and has_unnamed_columns is not None
    return not privacy.sample_size or may_be_masked or any(map(subject.hides, names))
