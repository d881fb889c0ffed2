"""Run a table's checks, and what they should find by plain Python."""

import re
from collections import Counter
from datetime import datetime, time, timedelta
from decimal import Decimal

from cat_airflow.loaders.compile import compile_draft
from cat_airflow.loaders.entries.table import read_table
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.run.steps import run_and_judge
from cat_airflow.run.units import Unit
from cat_airflow.runtime.session import Session
from cat_airflow.spec.run_date import RunDate


def check(checks, due=None, past=None, **table):
    session = Session()
    test = compile_draft(read_table({**table, "checks": checks}), Surroundings(session, run_date=RunDate(due)))
    if past:
        test = test.model_copy(update={"checks": [each.model_copy(update={"state": past}) for each in test.checks]})
    return run_and_judge(Unit(test), session)


def _moment(text):
    return datetime.fromisoformat(text + "+00:00" * (":" in text and "+" not in text) + "T00:00Z" * (":" not in text))


#: By conformance family: how its text is read, a column's values, and ranges and lists to hold them to.
FAMILIES = {
    "integer": (Decimal, ["-1", "0", "1", "1", "2", str(2**63 - 1)], [("0.5", "1.5"), (None, str(2**63 - 2))]),
    "decimal": (
        Decimal,
        ["0.1", "0.10", "0.1000000001", "-5", "12345678901234567890.0000000001"],
        [("-5", "0.1"), (None, "12345678901234567890")],
    ),
    "double": (
        Decimal,
        ["0.3", "0.30000000000000004", "0", "-0.0", "1e22"],
        [("0", "0.3"), ("0.300000000000000001", None)],
    ),
    "single": (Decimal, ["0.1", "0.10000001", "19.99", "19.99"], [("0.1", "19.99"), ("0.100000001", None), (0, "0.1")]),
    "not finite": (Decimal, ["NaN", "NaN", "Infinity", "-Infinity", "1"], [("0", None), (None, "2")]),
    "boolean": (Decimal, ["1", "0", "1"], [("1", None)]),
    "text": (
        str,
        ["ox", "ox", "Ox", "ox ", "ox\n", "", "\xe9", "e", "e\u0301", "٣", "12", "a\\'%s🌳", "a.b", "a-b", "o\nx"],
        [("a", "ox"), ("e", None)],
    ),
    "padded": (str, ["ox", "ox", "OX", " ox"], [("ox", "ox")]),
    "date": (
        _moment,
        ["2031-03-13", "2031-03-14", "2031-03-14", "2031-03-15"],
        [("2031-03-14", "2031-03-14"), ("2031-03-13 00:00:01", "2031-03-14 23:00:00")],
    ),
    "timestamp": (
        _moment,
        ["2031-03-13 23:59:59.999999", "2031-03-14 00:00:00", "2031-03-14 00:00:00.000001", "2031-03-14 23:30:00"],
        [("2031-03-14", "2031-03-14"), (None, "2031-03-14 05:45:00+05:45")],
    ),
    "time": (time.fromisoformat, ["00:00:00", "09:30:00", "09:30:00.000001"], [("00:00:01", "09:30:00")]),
    "uuid": (str, ["0a1b2c3d-0000-4000-8000-00000000beef", "0a1b2c3d-0000-4000-8000-00000000beee"], []),
}
ROWS = max(len(texts) for _, texts, _ in FAMILIES.values()) + 2
PATTERNS = [
    *("ox", "[a-z]+", r"\w+", r"\d+", ".", "o.x", r"\S*", "^ox$|^e$", r"ox\s?", "[^o]*", r"a[.\-]b", r"a\.b"),
    *(r"a\\'%s.", "(o|O)(x){1,2}", r"[\W\d]*", r"[]$&{:^~\[]*|a.{2}", "é|"),
]


def expectations(family, column):
    """Checks of a column that holds the family's values and then NULLs, each with its number of offending rows."""
    read, texts, ranges = FAMILIES[family]
    values = list(map(read, texts))

    def is_inside(value, low, high):
        return value == value and (low is None or read(low) <= value) and (high is None or is_up_to(value, high))

    def is_up_to(value, high):
        is_a_day = read is _moment and ":" not in high
        return value < read(high) + timedelta(1) if is_a_day else value <= read(high)

    yield {"not_null": column}, ROWS - len(values)
    counts = Counter(value if value == value else "NaN" for value in values)
    yield {"unique": column}, sum(count for count in counts.values() if count > 1)
    yield (
        {"unique": column, "nulls": "equal"},
        sum(count for count in counts.values() if count > 1) + ROWS - len(values),
    )
    for ends in [(2, 2), (None, 1), (3, 5)] if read is str and family != "uuid" else []:
        yield {"length": {column: ends}}, sum(not (ends[0] or 0) <= len(value) <= ends[1] for value in values)
    accepted = [texts[-1] if family == "not finite" else texts[0]]
    yield {"accepted_values": {column: accepted}}, sum(value != read(accepted[0]) for value in values)
    for ends in ranges:
        yield {"between": {column: ends}}, sum(not is_inside(value, *ends) for value in values)
    for pattern in PATTERNS if family == "text" else ["ox"] if family == "padded" else []:
        offending = sum(not re.fullmatch(pattern, value, re.ASCII | re.DOTALL) for value in values)
        yield {"pattern": {column: pattern}}, offending
