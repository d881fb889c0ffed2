"""The traits that a cell may have, and the SQL that finds the rows with one of them."""

from contextlib import suppress
from datetime import date

from cat_airflow.checks.anomalies.profiles import LONGEST_VALUE
from cat_airflow.checks.table import literals
from cat_airflow.checks.table.subject import Subject
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.days import Metric
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.regex import portable

#: Patterns to search a text for. Those of the shapes apply only to text that is not empty.
EMPTY = r"^[ \t\r\n]*$"
SHAPES = {
    Metric.PADDED: r"^[ \t\r\n]|[ \t\r\n]$",
    Metric.LETTERS: "[A-Za-z]",
    Metric.DIGITS: "[0-9]",
    Metric.LOWER_CASE: "[a-z]",
    Metric.UPPER_CASE: "[A-Z]",
    Metric.PUNCTUATION: r"[!-/:-@\[-`{-~]",
    Metric.NOT_ASCII: r"[^ -~\t\r\n]",
}
_CONDITIONS = {
    Metric.NULL: "{0} is null",
    Metric.ZERO: "{0} = 0",
    Metric.NEGATIVE: "{0} < 0",
    Metric.WHOLE: "{0} <> 0 and {0} = floor({0})",
}


def condition_for(subject: Subject, column: Field, metric: Metric, value: str | None) -> str:
    """Return SQL that is true for the cells which a metric counts, or nothing if the engine has no exact way."""
    table, predicates = subject.table, subject.table.predicates

    def has(pattern: str) -> str:
        return predicates.match(column, portable(pattern, searches=True))

    def compared(sign: str, text: str) -> str:
        field = literals.as_its_values(table, column, [text])
        return f"{predicates.comparable(field)} {sign} {literals.read(table, field, [text], subject.zone)[0].sql}"

    with suppress(CatTestError):
        if metric in _CONDITIONS:
            return _CONDITIONS[metric].format(_as_a_number(subject, column))
        if metric is Metric.EMPTY:
            return has(EMPTY)
        if metric in SHAPES:
            return f"{has(SHAPES[metric])} and not ({has(EMPTY)})"
        if metric is Metric.EPOCH:
            return f"{compared('>=', str(date(1969, 12, 31)))} and {compared('<', str(date(1970, 2, 1)))}"
        if (
            metric in (Metric.VALUE, Metric.RARE_VALUE, Metric.COMMONEST)
            and value is not None
            and len(value) < LONGEST_VALUE
        ):
            return compared("=", value)
    return ""


def whole_for(subject: Subject, column: Field, metric: Metric) -> str:
    """Return SQL that is true for the cells of which a metric is a share."""
    if metric in SHAPES:
        return f"not ({condition_for(subject, column, Metric.EMPTY, None)})"
    return f"{_as_a_number(subject, column)} <> 0" if metric is Metric.WHOLE else f"{column.sql} is not null"


def _as_a_number(subject: Subject, column: Field) -> str:
    """Return a column's SQL, with the cast that a type such as money needs to be compared with a number."""
    return subject.table.predicates.comparable(column) if column.kind is TypeKind.DECIMAL else column.sql
