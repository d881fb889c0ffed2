"""Every common column type against its counterparts: equal data passes, and the smallest change fails."""

from itertools import product
from typing import NamedTuple

import pytest

from tests.support.engines import NAMES, compare


class Family(NamedTuple):
    #: Column types with | between them, in the order of NAMES
    types: tuple[str, str, str, str]
    #: Edge values, each with its nearest neighbour
    values: list[tuple[str | bytes | None, str | bytes | None]]


NINES = "9" * 28 + "." + "9" * 9
FAMILIES = {
    "small integer": Family(
        ("smallint|integer|numeric(5)", "tinyint|smallint|mediumint|int", "integer", "tinyint|integer"),
        [("-128", "-127"), ("127", "126"), ("0", None), ("1", "-1")],
    ),
    "large integer": Family(
        ("bigint|numeric", "bigint|decimal(19)", "integer", "bigint|hugeint"),
        [(str(2**63 - 1), str(2**63 - 2)), (str(-(2**63)), str(1 - 2**63)), (str(2**53 + 1), str(2**53))],
    ),
    "unsigned": Family(
        ("numeric(20)", "bigint unsigned", "text", "ubigint"), [(str(2**64 - 1), str(2**64 - 2)), ("0", "1")]
    ),
    "decimal": Family(
        ("numeric|numeric(38, 10)", "decimal(38, 10)|decimal(65, 30)", "text", "decimal(38, 10)"),
        [(NINES + "9", NINES + "8"), ("-0.0000000001", "0"), ("1.5", "1.5000000001"), ("100", "1000")],
    ),
    "money": Family(
        ("money|numeric(12, 2)|float8", "decimal(12, 2)|double", "real", "decimal(12, 2)|double"),
        [("19.99", "19.98"), ("-1234567.1", "-1234567.11"), ("0.3", "0.31")],
    ),
    "double": Family(
        ("float8", "double", "real", "double"),
        [
            ("0.30000000000000004", "0.3"),
            ("1.7976931348623157e308", "1.7976931348623155e308"),
            ("1e22", "1.0000000000000002e22"),
            ("1e-7", "1.0000000000000001e-7"),
            ("-0.0", "1e-300"),
        ],
    ),
    "single": Family(
        ("real", "float", "real", "float"),
        [("19.99", "19.990002"), ("16777216", "16777215"), ("0.1", "0.10000001"), ("3.4e38", "3.3999997e38")],
    ),
    "not finite": Family(
        ("float8|real|numeric", "", "", "double|float"), [("NaN", None), ("Infinity", "NaN"), ("-Infinity", "Infinity")]
    ),
    "boolean": Family(("boolean", "boolean", "integer", "boolean"), [("1", "0"), ("0", None)]),
    "text": Family(
        ("text|varchar(400)", "varchar(400)|text|longtext", "text", "varchar"),
        [
            *[("", None), ("NULL", None), ("\\N", None), ("ox ", "ox"), ("Ox", "ox"), ("\xe9", "e\u0301")],
            *[("a\tb", "a\\tb"), ("a\nb", "a\rb"), ("\\", "\\\\"), ("🌳", "🌲"), ("007", "7"), ("1.0", "1")],
            *[
                ("it's", "it''s"),
                ("x" * 300 + "a", "x" * 300 + "b"),
                ("\x08\x0b\x0c\x1b", "\x08\x0b\x0c"),
                ("\\B00", ""),
            ],
            *[("a\u2028b\x85", "a\u2028b"), ("\\.", ".")],
        ],
    ),
    "padded text": Family(
        ("char(6)|varchar(6)", "char(6)|char(6) character set latin1|enum('ox', ' ox', 'é', 'f')", "text", "char(6)"),
        [("ox", " ox"), ("é", "f")],
    ),
    "date": Family(
        ("date|timestamp|timestamptz", "date|datetime", "text", "date|timestamp"),
        [("0001-01-01", "0001-01-02"), ("9999-12-31", "9999-12-30"), ("2032-02-29", "2032-03-01")],
    ),
    "timestamp": Family(
        ("timestamp|timestamptz", "datetime(6)|timestamp(6) null", "text", "timestamp|timestamptz|timestamp_ns"),
        [
            ("1970-01-01 00:00:01", "1970-01-01 00:00:01.000001"),
            ("2031-10-26 01:30:00.12", "2031-10-26 01:30:00.120001"),
            ("2038-01-19 03:14:07.999999", "2038-01-19 03:14:07.999998"),
            ("2030-10-10 10:10:10", "2030-10-10 10:10:01"),
        ],
    ),
    "infinite date": Family(
        ("date|timestamp|timestamptz", "", "", "date|timestamp|timestamptz"),
        [("infinity", "9999-12-31"), ("-infinity", "infinity"), ("12031-01-01", "2031-01-01")],
    ),
    "nanoseconds": Family(
        ("", "", "text", "timestamp_ns"), [("2031-03-04 10:00:00.123456789", "2031-03-04 10:00:00.123456788")]
    ),
    "time": Family(
        ("time|interval", "time(6)", "text", "time|interval"),
        [("00:00:00", "00:00:00.000001"), ("23:59:59.999999", "23:59:59.999998"), ("09:15:00", "09:15:01")],
    ),
    "duration": Family(
        ("interval", "time(6)", "", "interval"), [("838:59:59", "838:59:58"), ("-00:00:00.5", "00:00:00.5")]
    ),
    "interval": Family(("interval", "", "", "interval"), [("1 month", "30 days"), ("1 year 1 day", "1 year 2 days")]),
    "uuid": Family(
        ("uuid", "uuid|char(36)", "text", "uuid"),
        [
            ("0a1b2c3d-0000-4000-8000-00000000beef", "0a1b2c3d-0000-4000-8000-00000000beee"),
            ("00000000-0000-0000-0000-000000000000", None),
        ],
    ),
    "json": Family(
        ("json|jsonb", "json", "text", "json"),
        [
            ('{"b": 1, "a": [true]}', '{"b": 1, "a": [1]}'),
            ("null", None),
            ("[0.12345678901234567890123]", "[0.12345678901234567890124]"),
            ('"é\\n"', '"e\\n"'),
            ('{"a": {}}', '{"a": []}'),
        ],
    ),
    "binary": Family(
        ("bytea", "varbinary(9)|blob", "blob", "blob"),
        [(b"", None), (b"\0", b"\0\0"), (b"\xff\t\n\\", b"\xfe\t\n\\"), (b"a", b"A")],
    ),
    "array": Family(
        ("int[]|numeric[]", "", "text", "int[]|double[]"),
        [("[]", "[null]"), ("[1,null]", "[null,1]"), ("[1]", "[1,1]")],
    ),
    "text array": Family(
        ("text[]", "", "", "varchar[]"), [('["NULL"]', "[null]"), ('["a,b"]', '["a","b"]'), ('[""]', "[]")]
    ),
}
UTC = {"postgres": "set timezone = 'UTC'", "mysql": "set time_zone = '+00:00'", "duckdb": "set timezone = 'UTC'"}


def literal(engine, sql_type, value):
    if value is None:
        return "null"
    if isinstance(value, bytes):
        return {"postgres": "'\\x{}'", "duckdb": "unhex('{}')"}.get(engine, "x'{}'").format(value.hex())
    if engine == "postgres" and sql_type.endswith("[]"):
        value = value.replace("[", "{").replace("]", "}")
    quoted = "'" + value.replace("'", "''").replace("\\", "\\\\" if engine == "mysql" else "\\") + "'"
    return f"{quoted}::json::{sql_type}" if engine == "duckdb" and sql_type.endswith("[]") else quoted


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_family(name, request):
    family, tables = FAMILIES[name], []
    for engine_name, types in zip(NAMES, family.types, strict=True):
        for sql_type in filter(None, types.split("|")):
            engine = request.getfixturevalue(engine_name)
            table = engine.table(f"id integer, same {sql_type}, changed {sql_type}", [])
            rows = [
                f"({at}, {', '.join(literal(engine_name, sql_type, value) for value in pair)})"
                for at, pair in enumerate([*family.values, (None, family.values[0][0])])
            ]
            engine.execute(UTC.get(engine_name, "select 1"), f"insert into {table} values {', '.join(rows)}")
            tables.append((engine_name, sql_type, table))

    wrong = []
    for (one, one_type, one_table), (other, other_type, other_table) in product(tables, repeat=2):
        ways = [("id", {"key": "id"}), ("id desc", {"sort_data": True})]
        ways += [("id", {"key": "id", "pushdown": True})] if one == other else []
        for (order, options), column in product(ways, ["same", "changed"]):
            first = f"select id, same from {one_table} order by id"
            second = f"select id, {column} from {other_table} order by {order}"
            result = compare(one, first, other, second, log_number_of_errors=True, **options)
            if not result.totals or result.totals.equal != (len(family.values) + 1 if column == "same" else 0):
                wrong.append(f"{one} {one_type} against {other} {other_type}, {column}, {options}\n{result.message}")
    assert not wrong, "\n\n".join(wrong[:5])


def test_a_server_s_own_time_zone_and_formats_change_nothing(postgres, mysql, connect):
    odd = "-c timezone=Asia/Kathmandu -c datestyle=German -c extra_float_digits=-3 -c intervalstyle=iso_8601"
    first = connect("odd_postgres", **postgres.fields, extra={"options": odd})
    second = connect("odd_mysql", **mysql.fields, extra={"init_command": "set time_zone = '-07:00'"})
    table = mysql.table("moment timestamp", [])
    mysql.execute(UTC["mysql"], f"insert into {table} values ('2031-03-04 10:00')")
    result = compare(
        first,
        "select timestamptz '2031-03-04 10:00+00', 0.1::float8 + 0.2, interval '2 hours', '🌳'",
        second,
        f"select moment, 0.30000000000000004e0, time '02:00:00', '🌳' from {table}",
    )
    assert result.verdict == "Passed", result.message


def test_mysql_bits_and_years_are_numbers(mysql, sqlite):
    table = mysql.table("flag bit(1), mask bit(16), year year", ["1, 513, 2031", "0, null, null"])
    result = compare(mysql, f"select * from {table}", sqlite, "values (1, 513, 2031), (0, null, null)")
    assert result.verdict == "Passed", result.message


def test_bits_meet_bits(postgres, mysql):
    query = f"select * from {mysql.table('mask bit(8)', ['10'])}"
    assert compare(postgres, "select 10::bit(8)", mysql, query).verdict == "Passed"
    assert compare(postgres, "select B'10'", mysql, query).verdict == "Failed"


def test_mysql_floats(mysql, sqlite):
    table = mysql.table("id integer, v float, top double", ["1, 0.1, v", "2, 0.2, v"])
    assert compare(mysql, f"select v from {table}", mysql, f"select top from {table}").verdict == "Failed"
    query = f"select v, top > 0 from {table} order by id desc"
    assert compare(mysql, query, sqlite, "values (0.2, 1), (0.1, 1)").verdict == "Passed"


def test_a_sqlite_key_that_is_text_in_one_row(sqlite):
    first, second = (sqlite.series(30_000, f"{key} as id") for key in ("i", "iif(i = 5, '5', i)"))
    assert compare(sqlite, f"{first} order by id", sqlite, f"{second} order by id", key="id").verdict == "Passed"


def test_sqlite_types_each_value(sqlite):
    mixed = "values (1), ('a'), (2.5), (x'00'), (null), ('3')"
    same, other = "values (3), (null), (x'00'), ('2.50'), ('a'), (1.0)", mixed.replace("'3'", "'03'")
    assert compare(sqlite, mixed, sqlite, same, sort_data=True).verdict == "Passed"
    assert compare(sqlite, other, sqlite, same, sort_data=True).verdict == "Failed"
