"""What every engine must do. `make conformance` runs it on a connection of your own."""

import gc
import re
import threading
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from operator import eq
from time import monotonic

import pytest

from cat_airflow import run_test
from cat_airflow.checks.anomalies import profiler, sampling
from cat_airflow.compare.values.equality import ValueRule
from cat_airflow.engines.catalog import Key, KeyKind
from cat_airflow.engines.dialect import MISREAD, TypeKind
from cat_airflow.engines.engine import Can
from cat_airflow.reading.values import from_python
from cat_airflow.run.query.sides import Side
from cat_airflow.runtime.session import Query, Session
from tests.support import checks, eventually, targets
from tests.support.days import Notes
from tests.support.engines import compare
from tests.support.proxy import cutting_proxy
from tests.support.running import in_ranges, run_in

NINES = "9" * 28 + "." + "9" * 9
#: PostgreSQL's type, and values, each with a near neighbour.
FAMILIES = {
    "integer": ("bigint", [(str(2**63 - 1), str(2**63 - 2)), (str(-(2**53) - 1), str(-(2**53))), ("0", None)]),
    "decimal": ("numeric", [(NINES + "9", NINES + "8"), ("-0.0000000001", "0"), ("1.5", "1.5000000001")]),
    "double": ("float8", [("0.30000000000000004", "0.3"), ("1e22", "1.0000000000000002e22"), ("19.99", "19.98")]),
    "single": ("numeric", [("19.99", "19.990002"), ("16777216", "16777215"), ("0.1", "0.10000001")]),
    "not finite": ("float8", [("NaN", None), ("Infinity", "NaN"), ("-Infinity", "Infinity")]),
    "boolean": ("boolean", [("1", "0"), ("0", None)]),
    "text": ("text", [("", None), ("ox ", "ox"), ("Ox", "ox"), ("\xe9", "e\u0301"), ("a\\'\n%s🌳", "a\\'\n%s🌲")]),
    "padded": ("text", [("ox", " ox"), ("é", "e")]),
    "date": ("date", [("1900-01-01", "1900-01-02"), ("2032-02-29", "2032-03-01")]),
    "timestamp": (
        "timestamp",
        [("1969-12-31 23:59:59.999999", "1970-01-01 00:00:00"), ("2031-10-26 01:30:00.12", None)],
    ),
    "nanoseconds": ("text", [("2031-03-04 10:00:00.123456789", "2031-03-04 10:00:00.123456788")]),
    "time": ("time", [("00:00:00", "00:00:00.000001"), ("23:59:59.999999", "23:59:59.999998")]),
    "uuid": ("uuid", [("0a1b2c3d-0000-4000-8000-00000000beef", "0a1b2c3d-0000-4000-8000-00000000beee")]),
    "json": ("jsonb", [('{"b": 1, "a": [true]}', '{"b": 1, "a": [1]}'), ("null", None)]),
    "binary": ("bytea", [(b"\xff\0", b"\xff"), (b"\xff\t\n\\", b"\xfe\t\n\\")]),
}
FLOATS = ("double", "single")
AWKWARD = "o'clock %s ? \\ \"`] --"
SLOW = ("mysql", "sqlite", "duckdb", "mysql84", "mysql9", "pgbouncer", "clickhouse", "trino")
NAMES = [
    "postgres",
    *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW),
    *(pytest.param(name, marks=pytest.mark.warehouses) for name in ("redshift_driver", *targets.EMULATORS)),
]


@pytest.fixture(scope="module", params=["own"] if targets.OWN_CONNECTION else NAMES)
def opened(request):
    with targets.open_target(request.param, request) as target:
        yield target


@pytest.fixture
def target(opened, caplog, request, monkeypatch):
    if reason := opened.facts["cannot"].get(request.node.originalname):
        pytest.skip(f"{opened.name} cannot show it: {reason}.")
    if digest := opened.facts.get("digest"):
        monkeypatch.setattr(opened.engine.common_forms, "digest", digest)
    caplog.set_level("INFO", "cat_airflow")
    yield opened
    opened.clean_up()


def needs(target, *, can=None, fact=None):
    if can and can not in target.engine.can:
        pytest.skip(f"{target.engine.title} does not declare {can.name}.")
    if fact and not target.facts.get(fact):
        pytest.skip(f"conformance.yaml has no {fact!r} for {target.engine.title}.")


def assert_verdict(result, verdict):
    assert result.verdict == verdict, result.message


def assert_nothing_left(target):
    eventually(lambda: "cat-airflow" not in [thread.name for thread in threading.enumerate()], 10)
    if "running" in target.facts:
        eventually(lambda: target.rows(target.facts["running"]) == [(0,)], 10)


PLACES = range(max(len(values) for _, values in FAMILIES.values()) + 1)


def types_of(target):
    return [(family, each) for family, listed in target.facts["types"].items() for each in listed.split("|")]


@pytest.fixture
def reference(postgres):
    target = targets.Target(postgres.name, postgres.fields)
    yield target
    target.clean_up()


def as_in_postgres(types):
    return [(family, FAMILIES[family][0]) for family, _ in types]


def matrix(on, types, which, places=PLACES):
    """A query of a table with a column for each type. With ``which`` 1, each cell holds its value's neighbour."""

    def cell(at, family, sql_type):
        values = FAMILIES[family][1]
        value = [*values, (None, values[0][0])][at % (len(values) + 1)][which]
        return on.value(value + "+00" if value and sql_type == "timestamptz" else value, sql_type)

    columns = ", ".join(f"v{number} {sql_type}" for number, (_, sql_type) in enumerate(types))
    rows = [", ".join([str(at), *(cell(at, *each) for each in types)]) for at in places]
    return "select * from " + on.table(f"id {on.facts['integer']}, {columns}", rows)


def test_types_against_postgres(target, reference):
    types, places = types_of(target), PLACES
    expected = matrix(reference, as_in_postgres(types), 0)
    same, changed = (matrix(target, types, which) for which in (0, 1))
    options = {"key": "1", "log_number_of_errors": True, "maximum_errors_logged": 9}
    assert_verdict(compare(target, same, reference, expected, **options), "Passed")
    assert_verdict(compare(target, same, target, same, pushdown=True, **options), "Passed")
    for other, query, pushdown in ((reference, expected, False), (target, same, True)):
        result = compare(target, changed, other, query, pushdown=pushdown, **options)
        assert_verdict(result, "Failed")
        found = {types[column.position - 1]: column.differences for column in result.totals.columns}
        assert found == dict.fromkeys(types, len(places))
    # Each type alone, so that the database's proof cannot lean on another column.
    for number in range(len(types)) if Can.GROUP_EXACTLY in target.engine.can else ():
        one, other = (query.replace("*", f"id, v{number}") for query in (same, changed))
        result = compare(target, one, target, other, pushdown=True, **options)
        assert result.totals.changed == len(places), f"{types[number]}: {result.message}"


def test_common_forms_against_postgres(target, reference, caplog):
    """Each neighbour gets another hash, and each plain value the hash that PostgreSQL gives it."""
    if not target.engine.common_forms:
        pytest.skip(f"{target.engine.title} has no common forms.")
    types = types_of(target)
    queries = [matrix(reference, as_in_postgres(types), 0), matrix(target, types, 0), matrix(target, types, 1)]
    session = Session()
    queries = [Query(on.database, sql, None, "") for on, sql in zip((reference, target, target), queries, strict=True)]
    sides = list(map(Side, queries, session.describe(queries), [range(1, len(types) + 1)] * 3))
    forms = [side.query.database.engine.common_forms(side.query.dialect) for side in sides]
    cells, hashed = [[], [], []], []
    for at, typed in enumerate(types):
        fields = [side.fields[at] for side in sides]
        written = list(
            map(lambda writer, own, other: writer.form(own, other), forms, fields, (fields[1], *fields[:1] * 2))
        )
        if all(written):
            hashed.append(typed)
            for listed, writer, field, form in zip(cells, forms, fields, written, strict=True):
                listed.append(f"{writer.row_hash([(field, form)], 7)} as h{at}")
    selects = [
        side.select(f"select {', '.join(each)} from cat_set order by c0")
        for side, each in zip(sides, cells, strict=True)
    ]
    expected, same, changed = (list(zip(*session.answers([each])[0], strict=True)) for each in selects)
    assert {"integer", "decimal", "text", "date", "timestamp"} <= {family for family, _ in hashed}
    for typed, wanted, equal, other in zip(hashed, expected, same, changed, strict=True):
        assert not any(map(eq, wanted, other)), typed
        # Engines spell the large and the infinite in their own ways.
        assert wanted == equal or typed[0] == "not finite" or (typed[0] in FLOATS and wanted[::2] == equal[::2]), typed

    first, second = (
        on.series(3000, f"i, case when i = {at} then 'OX' else 'ox' end as v")
        for on, at in ((reference, 0), (target, 7))
    )
    for how in ({"key": "1"}, {"key": "2, 1"}, {"sort_data": True}):
        result = compare(reference, first, target, second, pushdown=True, log_number_of_errors=True, **how)
        assert result.totals.equal == 2999, result.message
    assert "Strategy: streaming" not in caplog.text


def test_a_repair_makes_the_sets_match(target, reference, tmp_path):
    types = types_of(target)
    wanted, script = matrix(reference, as_in_postgres(types), 0, range(12)), tmp_path / "mend.sql"
    broken = matrix(target, types, 1, [*range(6), *range(12, 18)])
    table = broken.removeprefix("select * from ")
    name = ".".join(filter(None, [target.schema, re.search(r"cat_conformance_\w+", table)[0]]))
    options = {"key": "1", "repair_path": str(script), "repair_table": name}
    changes = target.engine.changes

    def statements(where=""):
        assert_verdict(compare(reference, wanted + where, target, broken + where, **options), "Failed")
        lines = script.read_text(encoding="utf-8").removesuffix(changes.ending).splitlines()[1:]
        if changes.ending:  # They are one block.
            return ["\n".join(lines)]
        return [line.removesuffix(";") for line in lines]

    if changes.side_effects and (changes.begin or changes.foretells_refusals):
        written = statements()
    else:
        assert re.search(
            "has no transaction|no known way", compare(reference, wanted, target, broken, **options).message
        )
        if not changes.side_effects:
            return
        written = [each for at in range(18) for each in statements(f" where id = {at}")]
    if target.facts.get("only_inserts"):  # Then each other statement must at least find its one row.
        conditions = [each.partition(" WHERE ")[2] for each in written if each.startswith(("UPDATE", "DELETE"))]
        counts = ", ".join(f"count(case when {each} then 1 end) as n{at}" for at, each in enumerate(conditions))
        assert target.rows(f"select {counts} from {table}") == [(1,) * 12]
        written = [each for each in written if each.startswith("INSERT")]
        wanted, broken = (f"{query} where id between 6 and 11" for query in (wanted, broken))
    target.execute(*written)
    assert_verdict(compare(reference, wanted, target, broken, key="1"), "Passed")


def test_a_lagging_key_is_read_again(target, reference, caplog):
    """Its difference lasts. If the filter did not find its row, it would seem to have gone from both sets."""
    types = [each for each in types_of(target) if each[0] not in ("json", "not finite")]
    queries = matrix(reference, as_in_postgres(types), 0), matrix(target, types, 0)
    first, second = (f"select t.*, {number} as n from ({query}) t" for number, query in enumerate(queries))
    result = compare(reference, first, target, second, key=[f"v{at}" for at in range(len(types))], allowed_lag="0.01s")
    assert (result.verdict, result.totals and result.totals.changed) == ("Failed", len(PLACES)), result.message
    assert "is read whole" not in caplog.text or target.facts.get("untyped")


def test_values_with_parts(target, duckdb):
    needs(target, fact="nested")
    for own, equal, other in target.facts["nested"]:
        query = target.select(f"{own} as v")
        assert_verdict(compare(target, query, duckdb, f"select {equal}", sort_data=True), "Passed")
        assert_verdict(compare(target, query, duckdb, f"select {other}", sort_data=True), "Failed")


def test_given_and_expected_rows(target):
    table = target.table(f"a {target.facts['integer']}, b {target.facts['text']}", [])
    given = {table.replace("`", '"'): [{"a": 1, "b": "o'clock"}, {"a": -2}, {"b": "007"}]}
    options = {"conn_id": target.name, "query": f"select t.b, t.a + 1 as n from {table} t", "given": given}
    expected = [{"n": 2, "b": "o'clock"}, {"n": -1}, {"b": "007"}]
    assert_verdict(run_test(**options, expected_rows=expected, unit_test=True), "Passed")
    assert_verdict(run_test(**options, expected_rows=[*expected[:2], {"b": "7"}]), "Failed")


@pytest.mark.parametrize("pushdown", [False, True])
def test_empty_sets(target, duckdb, pushdown):
    empty = "select * from " + target.table(f"a {target.facts['integer']}, b {target.facts['text']}", [])
    options = {"pushdown": pushdown, "sort_data": True}
    assert_verdict(compare(target, empty, target, empty, **options), "Passed")
    assert_verdict(compare(target, empty, duckdb, "select 1 where false", **options), "Failed")
    assert_verdict(compare(target, empty, duckdb, "select null, null", **options), "Failed")
    counted = run_test(
        expectation="set row count", expected_row_count=0, conn_id=target.name, query=empty, pushdown=pushdown
    )
    assert_verdict(counted, "Passed")


def test_parameters_names_and_literals(target):
    dialect = target.dialect
    assert target.rows(target.select(f"{dialect.literal(AWKWARD)} as v, '50%%' as w")) == [(AWKWARD, "50%%")]
    assert len(target.rows(dialect.limited(target.series(9), 2))) == 2
    expected = target.select(f"{dialect.literal(AWKWARD)} as v, '%' as w")
    ways = [(dialect.placeholder(), [AWKWARD])]
    ways += [(dialect.placeholder("v"), {"v": AWKWARD})] if dialect.placeholders[1] else []
    for placeholder, parameters in ways:
        query = target.select(f"{placeholder} as v, {dialect.beside_parameters(dialect.literal('%'))} as w")
        for pushdown in (False, True):
            options = {"first_parameters": parameters, "pushdown": pushdown, "sort_data": True}
            assert_verdict(compare(target, query, target, expected, **options), "Passed")


CONTROLS = "".join(map(chr, [*range(1, 32), 0x7F, 0x85, 0x2028, 0x2029]))
TEXTS = [AWKWARD, CONTROLS, "\\", "\\\n", "\\\r\n'", "''", "\\x41\\u0041\\n", " é🌳 ", "a;{{b}}${c}&d<%e$cat$", "?:1"]
#: By the family of a type. SQLite reads the shortest digits of some of these floats as the float next to them.
LITERALS = {
    "integer": [0, -1, 2**63 - 1, -(2**63) + 1, None],
    "decimal": [Decimal(NINES), Decimal("-0.0000000001"), Decimal("1E+20"), Decimal(-5)],
    "double": [
        0.1,
        -0.30000000000000004,
        1e22,
        1.7976931348623157e308,
        1e-300,
        2.59371171335198e199,
        4.364596627602576e-201,
        5.760618730526973e-06,
    ],
    "boolean": [False, True],
    "binary": [b"\xff\0'\\\n", bytes(range(256))],
    "date": [date(1900, 1, 1), date(2032, 2, 29)],
    "time": [time(0, 0), time(23, 59, 59, 999_999)],
    "timestamp": [
        datetime(1969, 12, 31, 23, 59, 59, 999_999),
        datetime(2031, 10, 26, 1, 30, tzinfo=timezone(timedelta(hours=-9))),
    ],
    "uuid": [uuid.UUID("0a1b2c3d-0000-4000-8000-00000000beef")],
}


def read_back(target, literals):
    (row,) = target.rows(target.select(", ".join(f"{each} as v{at}" for at, each in enumerate(literals))))
    return list(row)


@pytest.mark.parametrize("for_script", [False, True])
def test_text_is_read_back_from_its_literal(target, for_script):
    literals = [target.dialect.literal(text, for_script=for_script) for text in TEXTS]
    assert read_back(target, literals) == TEXTS
    assert not (for_script and any(map(MISREAD.search, literals)))


@pytest.mark.parametrize("family", LITERALS)
def test_a_value_is_read_back_from_its_literal(target, family):
    """Some literals have no type until they meet a column, so they are read as the comparator would read text."""
    if family not in target.facts["types"]:
        pytest.skip(f"conformance.yaml has no {family}.")
    values = LITERALS[family]
    for type_name in target.facts["types"][family].split("|"):
        found = read_back(target, [target.dialect.literal(value, type_name) for value in values])
        for value, read in zip(values, found, strict=True):
            assert ValueRule().equal(from_python(value), read), (type_name, value, read)


@pytest.mark.slow
def test_flat_memory(target):
    needs(target, can=Can.STREAM)
    query = target.series(100_000, f"i, '{'x' * 3000}' as wide")  # 300 MB
    wanted = {"expectation": "set row count", "expected_row_count": 100_000}
    result = targets.run_alone(target.series(1), conn_id=target.name, query=query, **wanted)
    assert result["verdict"] == "Passed", result["message"]
    assert result["grown"] < 200


def test_an_early_stop_leaves_nothing_behind(target):
    needs(target, can=Can.STREAM)
    gc.disable()
    try:
        query = target.series(target.facts.get("many", 1_000_000_000), "i, 424242 as v")
        assert_verdict(run_test(expectation="set is not empty", conn_id=target.name, query=query), "Passed")
        result = run_test(expectation="set is empty", conn_id=target.name, query=query)
        assert (result.verdict, result.complete) == ("Failed", False), result.message
        assert_nothing_left(target)
        table = target.table(f"i {target.facts['integer']}", [])
        target.execute(f"insert into {table} {target.series(20_000)}")
        assert_verdict(compare(target, f"select i from {table}", target, target.select("0")), "Failed")
        target.execute(f"insert into {table} {target.select('0')}")  # No lock is left.
    finally:
        gc.enable()


def test_a_timeout_cancels_the_query(target):
    needs(target, can=Can.CANCEL, fact="slow")
    session = Session()
    session.deadline = monotonic() + 1.5
    result = run_in(session, expectation="set is empty", conn_id=target.name, query=target.facts["slow"])
    assert result.message.endswith("The test ran past its timeout.")
    assert_nothing_left(target)


@pytest.mark.parametrize("pushdown", [False, True])
def test_a_query_that_breaks_midway_has_no_count(target, pushdown):
    options = {
        "expectation": "set row count",
        "expected_row_count": "1..",
        "pushdown": pushdown,
        "conn_id": target.name,
    }
    assert_verdict(run_test(query=target.series(4_999, f"{target.facts['broken']} as v"), **options), "Passed")
    assert_verdict(run_test(query=target.series(9_000, f"{target.facts['broken']} as v"), **options), "Error")


def test_a_cut_connection_is_not_the_end_of_the_rows(target, connect):
    if "port" not in target.fields:
        pytest.skip("There is no local port to put a proxy before.")
    with cutting_proxy(target.fields["port"], 50_000, reset=False) as port:
        options = {"conn_id": connect("proxied", **{**target.fields, "port": port}), "expected_row_count": "1.."}
        few, many = (run_test(expectation="set row count", query=target.series(n), **options) for n in (9, 100_000))
    assert (few.verdict, many.verdict) == ("Passed", "Error"), many.message


def test_no_write(target):
    table = target.table(f"id {target.facts['integer']}", ["1"])
    for statement in (f"insert into {table} {target.select(2)}", f"explain analyze insert into {table} values (2)"):
        result = run_test(expectation="set is empty", conn_id=target.name, query=statement)
        assert "A test changes no data, so it does not run INSERT." in result.message
    if Can.READ_ONLY in target.engine.can:
        source = target.database.source(target.database.new_hook(), target.select(1))
        source.connect()
        source.open()
        while source.fetch(9):
            pass
        with pytest.raises(Exception, match=r"(?i)read.?only"):
            source.connection.cursor().execute(f"insert into {table} values (2)")
        source.close()
    assert target.rows(f"select id from {table}") == [(1,)]


def test_the_catalog(target):
    quote, facts = target.dialect.quote, target.facts
    decimal = facts["types"].get("decimal", "decimal(38, 10)")
    columns = f"{quote('id')} integer {facts['not_null']}, {quote('select')} {facts['text']}, {quote('a b')} {decimal}"
    name, table = target.create("table", f"({columns}) {facts['table']}", suffix=target.facts["odd_name"])
    view, _ = target.create("view", f"as select {quote('id')} from {table}")
    catalog = Session().catalog(target.database)
    listed = {each.name: each.kind for each in catalog.tables(target.schema)}
    assert (listed[name], listed.get(view)) == ("table", facts["view"])
    assert (catalog.restrictions(target.schema, name), catalog.omits_tables(target.schema)) == ([], False)
    found = catalog.columns(target.schema, name)
    assert [(each.name, each.kind, each.nullable) for each in found] == [
        ("id", TypeKind.INTEGER, not facts["not_null"]),
        ("select", TypeKind.TEXT, True),
        ("a b", TypeKind.DECIMAL, True),
    ]
    assert found[1].length == (40 if "40" in facts["text"] else None)
    assert (found[2].precision, found[2].scale) == ((38, 10) if "38" in decimal else (None, None))
    assert found == [each for each in catalog.columns(target.schema) if each.table == name]
    assert catalog.columns(target.schema, name.upper()) == catalog.keys(target.schema, name) == []


def test_names_are_found_in_any_letter_case(target):
    name, _ = target.create("table", f"(n {target.facts['integer']}) {target.facts['table']}")
    catalog = Session().catalog(target.database)
    schema = target.schema or catalog.default_schema()
    assert name in [each.name for each in catalog.tables(catalog.schema_named(schema.swapcase()))]
    (result,) = checks.check([{"row_count": 0}], conn_id=target.name, table=f"{schema}.{name}".swapcase())
    assert_verdict(result, "Passed")


def test_a_column_named_like_its_table(target):
    name = f"cat_conformance_{uuid.uuid4().hex[:8]}"
    integer = target.facts["integer"]
    _, table = target.create("table", f"({target.dialect.quote(name)} {integer}) {target.facts['table']}", name=name)
    target.execute(f"insert into {table} {target.select(target.value(None, integer))}")
    (result,) = checks.check(
        [{"not_null": name}], conn_id=target.name, table=".".join(filter(None, [target.schema, name]))
    )
    assert_verdict(result, "Failed")


def test_a_whole_number_beyond_64_bits(target):
    if "decimal" not in target.facts["types"]:
        pytest.skip("conformance.yaml has no decimal.")
    assert target.rows(target.select(f"{target.dialect.literal(-(2**70) - 1)} as v")) == [(-(2**70) - 1,)]


def test_the_catalog_s_keys(target):
    needs(target, can=Can.LIST_KEYS)
    a, b, c = map(target.dialect.quote, "abc")
    columns = f"{a} integer not null, {b} integer not null, {c} integer"
    parent, quoted = target.create("table", f"({columns}, primary key ({b}, {a}), unique ({c}))")
    other, _ = target.create("table", f"({columns}, foreign key ({c}, {a}) references {quoted} ({b}, {a}))")
    catalog = Session().catalog(target.database)
    keys = {Key(parent, KeyKind.PRIMARY, ("b", "a")), Key(parent, KeyKind.UNIQUE, ("c",))}
    assert set(catalog.keys(target.schema, parent)) == keys
    schema = target.schema or catalog.default_schema()
    assert catalog.keys(target.schema, other) == [Key(other, KeyKind.FOREIGN, ("c", "a"), schema, parent, ("b", "a"))]


@pytest.mark.parametrize("key_type", ["integer", "double", "date", "timestamp", "text"])
def test_no_row_falls_between_partitions(target, key_type):
    needs(target, can=Can.SPLIT_BY_DATE if key_type in ("date", "timestamp") else None)
    if key_type == "text" and not (target.engine.predicates.exact_text and target.engine.predicates.orders_text):
        pytest.skip(f"{target.engine.title} has no known way to sort text by code point.")
    facts = target.facts
    keys = {
        "integer": [-90, -1, 0, 1, 90],
        "double": ["-0.5", "0.99", "1", "3", "7", *(["NaN"] if "not finite" in facts["types"] else [])],
        "text": ["B", "a", "a ", "b", "é"],
        "date": [date(2031, 1, day) for day in (1, 2, 9, 31)],
        "timestamp": [datetime(2031, 1, day, hour) for day in (1, 11, 21, 30) for hour in (0, 23)],
    }[key_type]
    sql_type = facts.get(key_type) or facts["types"].get(key_type, key_type).split("|")[0]
    single = facts["types"].get("single", facts["integer"])
    rows = [f"{target.value(key, sql_type)}, 1, 2" for key in [None, *keys]]
    table = target.table(f"id {sql_type}, id_1 {facts.get('bits', facts['integer'])}, v {single}", rows)
    first, second = (
        f"with s as (select * from {table}) select id, id_1, v{more} from s order by 1" for more in ("", " * 2 as v")
    )
    options = {"conn_id": target.name, "key": "1", "log_number_of_errors": True, "pushdown": key_type == "integer"}
    ranges, result = in_ranges(3, expectation="sets match", query=first, second_query=second, **options)
    assert_verdict(result, "Failed")
    assert (len(ranges), result.totals.changed, result.first_rows) == (3, len(rows), len(rows)), result.message


@pytest.mark.parametrize(("expectation", "can"), [("sets match", Can.FINGERPRINT), ("contains", Can.GROUP_EXACTLY)])
def test_pushdown_proves_and_narrows(target, caplog, expectation, can):
    needs(target, can=can)
    words = ("'ox'", "case when i = 777 then 'OX' else 'ox' end")
    same, changed = (
        target.series(3_000, f"i, {target.value(None, target.facts['integer'])} as n, {word} as v") for word in words
    )
    options = {"expectation": expectation, "key": "1", "pushdown": True, "log_number_of_errors": True}
    assert_verdict(compare(target, same, target, f"{same} order by 1 desc", **options), "Passed")
    assert "The database did all the work." in caplog.text
    result = compare(target, same, target, changed, **options)
    assert (result.verdict, result.differences, result.first_rows) == ("Failed", 1, 3_000), result.message
    assert "narrowed the search" in caplog.text or target.facts.get("untyped")


@pytest.fixture
def far_from_utc(monkeypatch):
    """For the servers that take their session's zone from the client."""
    monkeypatch.setenv("PGTZ", "Pacific/Kiritimati")


def filled(target, columns, rows):
    """A table from typed columns and rows of values. Returns its name as a check takes it."""

    def cell(value, sql_type):
        with_zone = value + "+00" if value and sql_type == "timestamptz" else value
        return target.value(with_zone, sql_type.partition(" collate")[0])

    listed = ", ".join(f"{target.dialect.quote(name)} {sql_type}" for name, sql_type in columns.items())
    name, table = target.create("table", f"({listed}) {target.facts['table']}", suffix=target.facts["odd_name"])
    selects = [target.select(", ".join(map(cell, row, columns.values()))) for row in rows]
    target.execute(f"insert into {table} {' union all '.join(selects)}")
    return ".".join(filter(None, [target.schema, name]))


def found_by(target, table, expected, **options):
    """What each check finds, beside what it should. An engine may say that it cannot be exact, if it declares so."""
    results = checks.check([each for each, _ in expected], conn_id=target.name, table=table, **options)
    predicates = target.engine.predicates
    is_partial = not (predicates.exact_text and predicates.matches and predicates.orders_text)
    return [
        (each, wanted, result.message)
        for (each, wanted), result in zip(expected, results, strict=True)
        if (result.verdict, result.differences) != ("Failed" if wanted else "Passed", wanted) or result.warnings
        if not (is_partial and "no known way" in result.message)
    ]


@pytest.mark.usefixtures("far_from_utc")
def test_row_checks_agree_with_the_oracle(target):
    types = {family: target.facts["types"].get(family, "") for family in checks.FAMILIES}
    types["text"] += f"|{target.facts.get('loose', '')}"
    typed = [(family, each) for family, listed in types.items() for each in listed.split("|") if each]
    columns = {f"Select {at}": pair for at, pair in enumerate(typed)}
    cells = [[*checks.FAMILIES[family][1], *[None] * checks.ROWS][: checks.ROWS] for family, _ in typed]
    table = filled(target, {name: sql_type for name, (_, sql_type) in columns.items()}, zip(*cells, strict=True))
    expected = [pair for name, (family, _) in columns.items() for pair in checks.expectations(family, name)]
    assert found_by(target, table, expected, maximum_errors_logged=0) == []


def test_references_are_exact_and_their_sql_can_be_pasted(target, duckdb):
    columns = {"a": target.facts["integer"], "b": target.facts.get("loose", target.facts["text"])}
    parent = filled(target, columns, [(1, "ox"), (1, "ox"), (2, "elk"), (None, None)])
    rows = [(1, "ox"), (1, "ox"), (1, "ox"), (1, "OX"), (1, "OX"), (2, "ox "), (3, "elk"), (None, "emu"), (4, None)]
    child = filled(target, columns, rows)
    elsewhere = duckdb.table("a decimal(9, 2), b varchar", ["1, 'ox'", "2, 'elk'", "null, null"])
    places = [{"table": parent}, {"table": elsewhere, "conn_id": "duckdb"}]
    counts = [("a", 2), ("b", 4), (["a", "b"], 4)]
    expected = [({"references": {"columns": names, **place}}, count) for place in places for names, count in counts]
    assert found_by(target, child, [*expected, ({"unique": ["a", "b"]}, 5)]) == []

    some = [expected[2][0], {"accepted_values": {"b": ["ox", AWKWARD]}}, {"holds": "1 = 0 -- never"}]
    where = f"{target.dialect.quote('a')} < 3 -- a comment"
    for result, count in zip(checks.check(some, conn_id=target.name, table=child, where=where), (3, 3, 6), strict=True):
        if target.engine.predicates.exact_text:
            pasted = target.rows(result.message.partition("To see all of them:\n")[2])
            assert (result.differences, len(result.sample.rows), len(pasted)) == (count,) * 3, result.message

    (result,) = checks.check([{"unique": "a"}], conn_id=target.name, table=child, key="b", maximum_errors_logged=50)
    pasted = target.rows(result.message.partition("To see all of them:\n")[2])
    assert result.differences == len(result.sample.rows) == len(pasted) > 0, result.message


@pytest.mark.usefixtures("far_from_utc")
def test_checks_of_a_whole_table(target):
    facts, now = target.facts, datetime.now(UTC).replace(tzinfo=None, microsecond=0)
    types = (facts["types"].get("timestamp") or pytest.skip("conformance.yaml has no timestamp.")).split("|")
    midnight = datetime(2021, 3, 14)
    moments = [midnight - timedelta(days=3), *[midnight - timedelta(microseconds=1)] * 4, midnight]
    moments += [midnight + timedelta(hours=23, minutes=59), midnight + timedelta(days=1), now - timedelta(hours=2)]
    columns = {f"t{at}": sql_type for at, sql_type in enumerate(types)}
    rows = [[*[str(moment)] * len(types), str(moment.date()), 1] for moment in moments]
    table = filled(target, {**columns, "day": facts["types"]["date"], "n": facts["integer"]}, rows)

    def run(listed, **options):
        return checks.check(listed, conn_id=target.name, table=table, **options)

    volumes = [{"by": name, "day": midnight.date(), "days": 3} for name in (*columns, "day")]
    results = run([{"volume": {**each, "within": share}} for each in volumes for share in ("100%", "99%")])
    assert [result.verdict for result in results] == ["Passed", "Failed"] * len(volumes), results[0].message
    assert all(result.measurements == {"rows": 2, "median_rows": 1} for result in results)

    results = run([{"fresh": {name: age}} for name in columns for age in ("150m", "119m")])
    assert [result.verdict for result in results] == ["Passed", "Failed"] * len(columns), results[0].message
    assert all(7200 <= result.measurements["age_seconds"] < 9000 for result in results)

    of_nothing = [{"fresh": {"t0": "9999d"}}, {"row_count": "1.."}, {"not_null": "n"}, {"unique": "n"}]
    results = run(of_nothing, where="1 = 0")
    assert [result.status for result in results] == ["Failed", "Failed", "Warned", "Warned"]
    assert all("The table has no rows" in result.message for result in results)

    kinds = [{"columns": {"N": "integer"}}, {"columns": {"n": "text", "m": "date"}}]
    broken = [{"holds": "no_such_column > 0"}, {"row_count": len(rows)}, {"columns": {"n": "integer"}, "exact": True}]
    found = [(result.verdict, result.differences) for result in run([*kinds, *broken])]
    assert found == [("Passed", 0), ("Failed", 2), ("Error", 0), ("Passed", 0), ("Failed", len(types) + 1)]


def test_checks_over_days_agree_with_the_oracle(target, monkeypatch):
    facts, last = target.facts, datetime(2021, 3, 22).date()
    days = [last - timedelta(ago) for ago in (0, 7, 14, 21)]
    # A day has 12 rows. On the last, the amounts are in cents and all partners have another name.
    parts = [
        (str(day), partner, 500 if day == last else 5) for day in days for partner in ["OX" if day == last else "ox"]
    ]
    columns = {"day": facts["types"]["date"], "partner": facts.get("loose", facts["text"]), "amount": facts["integer"]}
    rows = [(day, partner, amount * (1 + at % 2), at * 2) for day, partner, amount in parts for at in range(12)]
    table = filled(target, {**columns, "n": facts["integer"]}, rows)
    amount, when = target.dialect.quote("amount"), {"by": "day", "day": last}
    listed = [
        {"watch": when},
        {"measure": {"of": f"sum({amount})", "equals": sum(row[2] for row in rows)}},
        {"measure": {"of": f"sum({amount})", "usual": when}},
        {"measure": {"of": f"max({amount})", "between": [10, 10], "per": "day"}},
        {"no_gaps": ["day", "n"]},
    ]
    results = watch, whole, usual, by_day, lost_days, lost_numbers = checks.check(
        listed, conn_id=target.name, table=table
    )
    assert [each.verdict for each in results] == ["Failed", "Passed", *["Failed"] * 4], [
        each.message for each in results
    ]
    assert "amount is 100 times its usual level" in watch.message
    assert "No row has partner = 'ox'" in watch.message or not target.engine.predicates.exact_text
    assert (whole.measurements["value"], usual.measurements["value"]) == (9270, 9000)
    assert [row.cells[:2] for row in by_day.sample.rows] == [[str(last), "1000"]]
    assert (lost_days.measurements["missing"], lost_numbers.measurements["missing"]) == (18, 11)
    assert lost_days.sample.rows[0].cells == ["2021-03-02", "2021-03-07", "6"]

    # The same rows in another order, and then with one word of a closed day in another case.
    restated = [(*row[:1], "oX", *row[2:]) if at == 12 else row for at, row in enumerate(rows)]
    shuffled, restated = (filled(target, {**columns, "n": facts["integer"]}, each) for each in (rows[::-1], restated))
    watched, closed, samples = Notes(), Notes(), {}

    def night(check, notes, table):
        samples.clear()
        (result,) = checks.check([check], past=notes, conn_id=target.name, table=table)
        return result

    def noted_samples(*arguments):
        for sample in sampling.samples_of(*arguments):
            samples[sample.day] = sorted(sample.columns[-1].doubles())
            yield sample

    monkeypatch.setattr(profiler, "samples_of", noted_samples)
    for module in (profiler, sampling):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 9)
    first = night({"watch": when}, watched, table)
    assert "amount is 100 times its usual level" in first.message
    in_order = [n for _, n in sorted(row[2:] for row in rows[:12])]
    golden = sorted(n for place, n in enumerate(in_order, 1) if place * (5**0.5 - 1) / 2 % 1 < 9 / 12)
    assert samples == dict.fromkeys(days, golden)
    has_hashes = str(last) in watched.kept
    assert has_hashes or not target.engine.common_forms
    assert night({"watch": when}, watched, shuffled).offences == first.offences
    assert set(samples) == (set() if has_hashes else set(days))
    assert night({"watch": when}, watched, restated).verdict == "Failed"
    assert set(samples) == ({days[1]} if has_hashes else set(days))

    results = [night({"unchanged": when}, closed, each) for each in (table, shuffled, restated, table)]
    assert [each.status for each in results] == ["Warned", "Passed", "Failed", "Passed"], results
    assert str(days[1]) in results[2].message and "partner" in results[2].message
