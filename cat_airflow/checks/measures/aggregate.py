"""A user's aggregate, and the words for its value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from cat_airflow.checks.measures.settings import Ends, Margin
from cat_airflow.checks.table.plan import Seen
from cat_airflow.checks.table.rows import bracketed
from cat_airflow.reading.values import NAN, NUMBERS, Value, text_of
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject
    from cat_airflow.checks.table.table import Table

#: A measure's value. NULL, NaN and infinity are all ``None``.
Number = Decimal | None


@dataclass(frozen=True)
class Aggregate:
    """An aggregate of one table."""

    sql: str
    #: What a message calls it.
    name: str
    #: Whether its value is withheld.
    is_hidden: bool

    @classmethod
    def of(cls, subject: "Subject", table: "Table", sql: str) -> "Aggregate":
        if table.is_aggregate(sql) is False:
            raise CatTestError("Of must be an aggregate, such as sum(total). For a condition on each row, use Holds.")
        name = "The measure" if subject.withholds_sql else " ".join(sql.split())
        return cls(bracketed(sql), name, _is_hidden(subject, table, sql))

    @classmethod
    def of_query(cls, subject: "Subject", sql: str) -> "Aggregate":
        return cls(sql, "The query's value", _is_hidden(subject, subject.table, sql))

    def read(self, value: Value) -> Number:
        if value is None or value is NAN:
            return None
        if type(value) not in NUMBERS:
            raise CatTestError(f"{self.name} must be a number. For the age of a date, use Fresh.")
        return Decimal(value) if Decimal(value).is_finite() else None

    def seen(
        self, value: Number, rows: int | None, *, holds: bool, rule: str, others: Mapping[str, Number] = {}
    ) -> Seen:
        """``rule`` is a sentence on what was expected, and ``others`` are the numbers in it."""
        if value is None:
            summary = f"{self.name} is NULL, or is no finite number."
            return Seen(summary if self.is_hidden else f"{summary} {rule}", 1, rows, cells={"value": None})
        if self.is_hidden:
            return Seen(f"{self.name} is {'as' if holds else 'not as'} expected.", int(not holds), rows)
        cells = {"value": value, **others}
        measurements = {name: float(number) for name, number in cells.items() if number is not None}
        return Seen(f"{self.name} is {text_of(value)}. {rule}", int(not holds), rows, measurements, cells=cells)

    def between(self, value: Number, rows: int | None, ends: Ends) -> Seen:
        low, high = ends
        holds = value is not None and (low is None or value >= low) and (high is None or value <= high)
        words = [
            f"at {side} {text_of(end)}" for side, end in zip(("least", "most"), ends, strict=True) if end is not None
        ]
        return self.seen(value, rows, holds=holds, rule=f"Expected: {' and '.join(words)}.")

    def equal(self, value: Number, rows: int | None, expected: Number, margin: Margin | None, source: str = "") -> Seen:
        """``source`` says where the expected value is from."""
        holds = False
        rule = f"Expected: {text_of(expected)}{source}{f', within {margin}' if margin else ''}."
        if expected is None:
            rule = f"The value to equal{source} is NULL, or is no finite number."
        if value is not None and expected is not None:
            holds = value == expected or bool(margin and abs(value - expected) <= margin.around(expected))
            rule += "" if holds else f" The difference is {text_of(value - expected)}."
        return self.seen(value, rows, holds=holds, rule=rule, others={"expected": expected})


def _is_hidden(subject: "Subject", table: "Table", sql: str) -> bool:
    privacy = subject.test.privacy
    names = [*(field.name for field in table.fields_in(sql)), *re.findall(r"\w+", sql)]  # Also of a subquery
    has_unnamed_columns = re.search(r"(?i)columns\s*\(|#\d|\.\s*\*", sql)
    may_be_masked = privacy.hides_data and has_unnamed_columns is not None
    return not privacy.sample_size or may_be_masked or any(map(subject.hides, names))
