"""A value of any type, staged for a column of any other: it reads back as it was, or nothing is published."""

import json
import os
import random
import re
import struct
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from tests.support.publishing import family, publish, published, refused, told

pytestmark = pytest.mark.slow
ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "1"))

TEXTS = ["'7'", "'007'", "'1.50'", "'ab '", "'abcd'", "'AB'", "''", "'ž😀'", "'2024-01-02'", "'true'", "'[1,  2]'"]
MOMENTS = ["'2024-01-02 00:00:00'", "'2024-01-02 03:04:05'", "'2024-01-02 03:04:05.678912'"]
FLOATS = ["0.1", "1.5", "2", "1e20", "1e-40", "0.30000000000000004", "16777217"]
COMMON = {
    "smallint": ["0", "1", "2", "20", "-300"],
    "bigint": ["1", "16777217", "9007199254740993", "20240102"],
    "decimal(5, 1)": ["1.5", "2"],
    "decimal(30, 20)": ["0.1", "1.25", "3", "0.10000000000000000001", "123456.7"],
    "double precision": FLOATS,
    "boolean": ["true", "false"],
    "varchar(3)": ["'ab'", "'1'"],
    "char(3)": ["'ab'"],
    "text": TEXTS,
    "date": ["'2024-01-02'"],
    "time": ["'03:04:05'"],
    "json": ["'[1, 2]'", "'1.5'", "'\"ab\"'", "'null'", "'{\"a\": 1.10000000000000000001}'"],
}
NOT_FINITE = {"double precision": [*FLOATS, "'NaN'", "'Infinity'"], "real": ["0.1", "1.5", "'NaN'", "123456792"]}
ZONED = {"timestamp": MOMENTS, "timestamp(0)": MOMENTS[:2], "timestamptz": ["'2024-01-02 00:00:00+00'"]}
LISTS = {"int[]": ["array[1, 2]"], "decimal(5, 2)[]": ["array[1.25]", "array[1]"], "interval": ["'1 day 2 hours'"]}
TYPES = {
    "postgres": COMMON | NOT_FINITE | ZONED | LISTS | {"jsonb": ["'[1, 2]'"], "bytea": ["'ab'"], "bit(3)": ["b'101'"]},
    "duckdb": COMMON | NOT_FINITE | ZONED | LISTS | {"enum('ab', '7')": ["'7'"], "blob": ["'ab'"], "utinyint": ["3"]},
    "sqlite": COMMON | {"blob": ["x'6162'", "1", "'1'", "1.0"]},
    "mysql": COMMON
    | {"float": ["0.1", "1.5", "1234567"], "bigint unsigned": ["18446744073709551615"], "year": ["2020"]}
    | {"datetime": MOMENTS[:2], "datetime(6)": MOMENTS, "timestamp(3) null": MOMENTS[:2], "time(3)": ["'03:04:05.6'"]}
    | {"enum('ab', '7')": ["'ab'", "'7'"], "set('ab', '7')": ["'ab,7'"], "bit(8)": ["b'101'", "b'110111'"]}
    | {"varchar(9) charset latin1": ["'é'"], "binary(3)": ["'ab'"], "blob": ["'ab'", "x'ff'"], "float(5, 1)": ["1.5"]},
}
#: Each of these must publish.
WIDENINGS = [
    ("smallint", "bigint", "-300"),
    ("bigint", "smallint", "7"),
    ("bigint", "decimal(30, 2)", "9007199254740993"),
    ("int", "double precision", "16777217"),
    ("decimal(5, 1)", "decimal(30, 20)", "1.5"),
    ("decimal(5, 1)", "int", "2"),
    ("decimal(5, 1)", "double precision", "0.1"),
    ("double precision", "decimal(9, 2)", "19.99"),
    ("float4", "double precision", "0.1"),
    ("varchar(3)", "text", "'ž '"),
    ("text", "varchar(3)", "'abc'"),
    ("char(3)", "varchar(9)", "'ab'"),
    ("varchar(3)", "char(5)", "'ab'"),
    ("date", "timestamp", "'2024-01-02'"),
    ("timestamp", "timestamp(6)", "'2024-01-02 03:04:05'"),
    ("text", "date", "'2024-01-02'"),
    ("text", "json", "'[1, 2]'"),
]


def meanings(engine, table, type_name, column="v"):
    """Return all that a table's one value may fairly be taken for. Two values are the same if they share one."""
    is_single = type_name.startswith(("real", "float")) and engine.name != "sqlite"
    is_a_number = family(engine) == "mysql" and (is_single or type_name.startswith("bit"))
    cell = (
        "v + 0e0" if is_a_number else "cast(v as text)" if (engine.name, type_name[:4]) == ("postgres", "json") else "v"
    )
    if (engine.name, type_name) == ("duckdb", "timestamptz"):
        cell = "timezone('UTC', v)"
    ((value,),) = engine.execute(f"select {cell} from (select id, {column} as v from {table}) cells where id = 1")
    found = meanings_of(value.rstrip() if (engine.name, type_name) == ("postgres", "char(3)") else value)
    if is_single:
        exact = struct.unpack("f", struct.pack("f", value))[0]
        shortest = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
        found |= meanings_of(exact) | meanings_of(
            next((x for x in shortest if struct.pack("f", x) == struct.pack("f", exact)), exact)
        )
    if type_name.startswith("json") and value is not None:
        with suppress(ValueError, TypeError):
            found |= meanings_of(json.loads(value, parse_float=Decimal))
    return found


def meanings_of(value):
    if isinstance(value, bool):
        return {int(value), str(int(value)), str(value).lower()}
    if isinstance(value, float):
        return (
            meanings_of(Decimal(value))
            | meanings_of(Decimal(repr(value)))
            | {repr(value), f"{value:g}".replace("+", "")}
        )
    if isinstance(value, int | Decimal):
        number = Decimal(value)
        return (
            {value, str(value), f"{number:f}", f"{number.normalize():f}"}
            if number.is_finite()
            else {str(value), str(float(value))}
        )
    if isinstance(value, datetime):
        value = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return {
            value,
            str(value),
            f"{value}+00",
            *(value.isoformat(" ", each) for each in ("milliseconds", "microseconds") if not value.microsecond % 1000),
        }
    if isinstance(value, date):
        return {datetime.combine(value, time()), str(value)}
    if isinstance(value, time):
        return meanings_of(datetime.combine(date.min, value) - datetime.min)
    if isinstance(value, timedelta):
        return {
            value,
            f"0{value}",
            f"0{value}"[:-3] if value.microseconds else f"0{value}",
            str(value).replace(", ", " 0"),
        }
    if isinstance(value, list):
        printed = ", ".join(map(str, value))
        return {tuple(value), f"[{printed}]", "{" + printed.replace(" ", "") + "}"}
    if isinstance(value, bytes):
        return {value, value.decode(errors="replace"), f"\\x{value.hex()}"}
    return {repr(value) if isinstance(value, dict) else value}


def attempt(engine, staged_type, column_type, value):
    staged = engine.table(f"id int, v {staged_type}", [f"1, {value}", "2, null"])
    table = engine.table(f"id int primary key, v {column_type}", ["3, null"])
    results = publish(engine, staged, table)
    ids, story = (
        sorted(engine.execute(f"select id from {table}")),
        f"{value}, {staged_type} to {column_type}: {told(results)}",
    )
    if results[0].verdict == "Passed":
        assert ids == [(1,), (2,)], story
        assert meanings(engine, staged, staged_type) & meanings(engine, table, column_type), story
        assert published(engine, staged, table) == (0, 0, 0), story
    else:
        assert ids == [(3,)] and results[0].verdict == "Failed", story
    engine.execute(f"drop table {staged}", f"drop table {table}")
    return results[0]


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_a_value_is_kept_or_refused(engine, seed):
    chance, types = random.Random(f"{engine.name} {seed}"), TYPES[family(engine)]
    staged_type, value = chance.choice([(name, value) for name, values in types.items() for value in values])
    attempt(engine, staged_type, chance.choice(list(types)), value)


@pytest.mark.parametrize("seed", range(min(ROUNDS, len(TYPES["mysql"]))))
def test_every_value_in_columns_of_one_type(engine, seed):
    """The columns that the message names are left out, and the others must then hold what was staged."""
    if engine.name == "postgres":
        pytest.skip("It raises at the first value that it cannot convert.")
    types = TYPES[family(engine)]
    column_type = list(types)[(seed + 6) % len(types)]
    cells = {f"v{at}": cell for at, cell in enumerate((name, each) for name in types for each in types[name])}
    for _ in range(2):
        columns = ", ".join(f"{name} {type_name}" for name, (type_name, _) in cells.items())
        staged = engine.table(f"id int, {columns}", [", ".join(["1", *(value for _, value in cells.values())])])
        table = engine.table(", ".join(["id int", *(f"{name} {column_type}" for name in cells)]), [])
        own = publish(engine, staged, table, maximum_errors_logged=0)[0]
        misfits = re.findall(r"(v\d+) \(", own.message)
        cells = {name: cell for name, cell in cells.items() if name not in misfits}
    assert own.verdict != "Error", own.message
    if own.blocks:
        assert "refused" in own.message and not engine.execute(f"select id from {table}"), own.message
        return
    changed = [
        cell
        for name, cell in cells.items()
        if not meanings(engine, staged, cell[0], name) & meanings(engine, table, column_type, name)
    ]
    assert not changed, f"In {column_type}: {changed}"


def test_what_loses_nothing_is_published(engine):
    *types, values = zip(*WIDENINGS, strict=True)
    narrow, wide = (", ".join(f"v{at} {name}" for at, name in enumerate(each)) for each in types)
    staged, table = engine.table(narrow, [", ".join(values)]), engine.table(wide, [])
    assert [published(engine, staged, table) for _ in range(2)] == [(1, 0, 0), (0, 0, 0)]


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("mysql", ("float", "text", "1234567")),
        ("mysql", ("text", "bit(8)", "'1'")),
        ("duckdb", ("double precision", "decimal(30, 20)", "16777217")),
        ("postgres", ("timestamp", "varchar(3)", MOMENTS[0])),
    ],
)
def test_values_that_an_engine_changes_without_a_word(request, name, case):
    attempt(request.getfixturevalue(name), *case)


def test_a_value_that_does_not_fit_is_shown(engine):
    staged, table = engine.table("id int, v text", ["1, '7'", "2, '007'"]), engine.table("id int, v int", [])
    message = refused(engine, staged, table)
    assert "1 row" in message and "007" in message
