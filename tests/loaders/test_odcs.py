"""Data contracts as suites."""

import json
import re
from itertools import product

import pytest
import yaml

from cat_airflow import run_suite
from cat_airflow.spec.regex import portable

COLUMNS = "id integer, code varchar(9), price decimal(9, 2), weight double precision, day date"
ROWS = [
    "1, 'ab1', 0.5, 0.07, '2031-01-01'",
    "2, 'ab1', 1.25, 0.075, '2031-01-02'",
    "3, '', 10, null, null",
    "4, null, 10, null, null",
]


@pytest.fixture
def contract(tmp_path):
    def contract(*objects, version="v3.2.0", **more):
        head = {"apiVersion": version, "kind": "DataContract", "id": "shop", "version": "1.0.0", "status": "active"}
        (tmp_path / "shop.odcs.yaml").write_text(
            yaml.safe_dump({**head, "schema": list(objects), **more}, sort_keys=False)
        )
        return tmp_path / "shop.odcs.yaml"

    return contract


@pytest.fixture
def table(engine):
    return engine.table(COLUMNS, ROWS)


def run(path, engine, **options):
    return run_suite(path, connections={"contract": engine.name}, **options)


def typed(name, logical_type, **options):
    return {"name": name, "logicalType": logical_type, "logicalTypeOptions": options}


CONSTRAINTS = [
    ({"name": "code", "required": True}, 1),
    ({"name": "code", "unique": True}, 2),
    ({"name": "code", "enum": [{"value": "ab1"}]}, 1),
    ({"name": "id", "relationships": [{"to": "t.price"}]}, 4),
    (typed("code", "string", minLength=1, maxLength=2), 3),
    (typed("code", "string", pattern=r"b\d"), 1),
    (typed("code", "string", pattern=r"^b|^$"), 2),
    (typed("price", "number", minimum=0.5, maximum=10), 0),
    (typed("price", "number", exclusiveMinimum=0.5, exclusiveMaximum=10), 3),
    (typed("price", "number", multipleOf=0.5), 1),
    (typed("weight", "number", multipleOf=0.01), 1),
    (typed("id", "integer", multipleOf=2), 2),
    (typed("id", "integer", format="u8"), 0),
    (typed("day", "date", exclusiveMaximum="2031-01-02"), 1),
]


@pytest.mark.slow
def test_each_constraint_of_a_property(engine, table, contract):
    objects = []
    for at, (column, _) in enumerate(CONSTRAINTS):
        objects.append({"name": f"o{at}", "physicalName": table, "properties": [column]})
    objects.append({"name": "t", "physicalName": table, "properties": [{"name": "price"}]})
    results = run(contract(*objects), engine)
    assert [each.message for each in results if each.verdict == "Error"] == []
    assert [each.differences for each in results if each.expectation != "columns"] == [
        count for _, count in CONSTRAINTS
    ]
    assert all(each.passed for each in results if each.expectation == "columns")


def operators(value):
    """Each operator with limits on both sides of what a metric comes to, and whether it then holds."""
    for step in (-1, 0, 1):
        limit = value + step
        yield from [({"mustBe": limit}, not step), ({"mustNotBe": limit}, bool(step))]
        yield from [({"mustBeGreaterThan": limit}, step < 0), ({"mustBeGreaterOrEqualTo": limit}, step <= 0)]
        yield from [({"mustBeLessThan": limit}, step > 0), ({"mustBeLessOrEqualTo": limit}, step >= 0)]
        yield from [({"mustBeBetween": [limit, 999]}, step < 0), ({"mustNotBeBetween": [-9, limit]}, step <= 0)]
    yield {"mustBeGreaterThan": value - 1, "mustBeLessThan": value}, False


METRICS = [
    ({"metric": "nullValues"}, 1),
    ({"metric": "missingValues"}, 2),
    ({"metric": "missingValues", "arguments": {"missingValues": ["ab1", "N/A"]}}, 2),
    ({"metric": "invalidValues", "arguments": {"validValues": ["", "x"]}}, 2),
    ({"metric": "invalidValues", "arguments": {"pattern": "b"}}, 1),
    ({"metric": "invalidValues", "arguments": {"pattern": "b", "validValues": ["", "b"]}}, 3),
    ({"metric": "duplicateValues"}, 1),
]


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["rows", "percent"])
def test_every_metric_with_every_operator(sqlite, contract, unit):
    cases = []
    for rule, count in METRICS[:: 1 if unit == "rows" else 3]:
        count += unit == "percent" and rule["metric"] == "duplicateValues"  # A share is one of rows.
        cases += [
            (rule | {"unit": unit} | limit, holds)
            for limit, holds in operators(count * (25 if unit == "percent" else 1))
        ]
    column = {"name": "code", "quality": [rule for rule, _ in cases]}
    results = run(contract({"name": sqlite.table(COLUMNS, ROWS), "properties": [column]}), sqlite)[1:]
    assert [
        (rule, result.message)
        for (rule, holds), result in zip(cases, results, strict=True)
        if result.verdict != ("Passed" if holds else "Failed")
    ] == []


def test_rules_of_an_object_and_in_sql(engine, table, contract):
    rules = [
        {"metric": "rowCount", "mustBeBetween": [3, 5]},
        {"metric": "rowCount", "mustBeBetween": [4, 5]},
        {"metric": "duplicateValues", "arguments": {"properties": ["id", "label"]}, "mustBe": 0},
        {"type": "sql", "query": "select count(*) > 3 from ${table} where '{{ x }}' <> '%HOME%';", "mustBe": True},
        {"type": "sql", "query": "select id from {object}", "mustBe": 1},
    ]
    in_sql = {"type": "sql", "query": "select count({property}) from {object}", "mustBe": 4, "severity": "warning"}
    column = {"name": "label", "physicalName": "code", "logicalType": "integer", "quality": [in_sql]}
    results = run(contract({"name": table, "properties": [column], "quality": rules}), engine)
    assert [each.status for each in results] == ["Failed", "Warned", "Passed", "Failed", "Passed", "Passed", "Error"]
    assert results[1].summary == "The query's value is 3. Expected: exactly 4."


def test_keys_latency_servers_and_labels(postgres, contract):
    postgres.execute(
        "create schema sales",
        "create table sales.heads as select 1 as a, 2 as b, now() - interval '3 hours' as at",
        "create table sales.lines as select 1 as x, 3 as y from generate_series(1, 2)",
    )
    heads = {
        "name": "head",
        "id": "h",
        "physicalName": "heads",
        "properties": [{"name": "a", "id": "ha"}, {"name": "b"}, {"name": "at"}],
    }
    lines = {"name": "lines", "tags": ["money"], "properties": [{"name": name, "primaryKey": True} for name in "xy"]}
    lines["relationships"] = [{"from": ["lines.x", "lines.y"], "to": ["schema/h/properties/ha", "head.b"]}]
    servers = [
        {"server": name, "type": "postgres", "host": "${UNSET}", "port": 1, "database": "none", "schema": schema}
        for name, schema in (("dev", "other"), ("prod", "sales"))
    ]
    levels = [{"property": "latency", "value": value, "unit": "h", "element": "head.at"} for value in (2, 4)]
    path = contract(
        heads, lines, servers=servers, slaProperties=levels, team={"members": [{"username": "ops", "role": "Owner"}]}
    )
    results = run_suite(path, connections={"prod": "postgres"})
    assert [each.name for each in results if not each.passed] == [
        "head: at is fresh",
        "lines: (x, y) is unique",
        "lines: (x, y) references sales.heads",
    ]
    assert {each.labels.owner for each in results} == {"ops"}
    assert len(run_suite(path, connections={"prod": "postgres"}, include_tags="money")) == 5


def test_a_sensitive_column_is_shown_nowhere(sqlite, contract):
    table = sqlite.table("id, card", ["null, 'MARKER'", "2, 'MARKER'"])
    rules = [{"type": "sql", "query": "select length(max(card)) * 4711 from {object}", "mustBe": 0}]
    card = {"name": "card", "classification": "Top Secret", "unique": True, "quality": rules}
    results = run(
        contract({"name": table, "properties": [{"name": "id", "required": True, "classification": "public"}, card]}),
        sqlite,
    )
    assert [each.verdict for each in results] == ["Passed", "Failed", "Failed", "Failed"]
    assert not re.search("MARKER|28266", json.dumps([each.to_json() for each in results]))


def test_variables(sqlite, contract, monkeypatch):
    rule = {
        "type": "sql",
        "query": "select count(*) from {object} where code = '${CODE}' or id = ${ID:-3}",
        "mustBe": 1,
    }
    path = contract({"name": sqlite.table(COLUMNS, ROWS), "quality": [rule]})
    assert "Set the environment variable CODE." in run(path, sqlite)[0].message
    monkeypatch.setenv("CODE", "x' or 'a' = 'a")
    assert run(path, sqlite)[0].passed


def test_what_is_not_checked_is_listed_and_converted(sqlite, contract, cli, tmp_path):
    rules = [
        {"type": "text", "description": "Somebody has read it."},
        {"type": "custom", "engine": "soda", "implementation": "x"},
    ]
    column = typed("code", "string", format="email") | {"quality": rules, "required": True}
    path = contract(
        {"name": sqlite.table(COLUMNS, ROWS), "properties": [column]},
        slaProperties=[{"property": "retention", "value": 3}],
    )
    (tmp_path / "same.cat.yaml").write_text(cli("convert", path)[1])
    for each in (path, tmp_path / "same.cat.yaml"):
        status, output = cli("run", each, "--connection", "contract=sqlite", "--output", tmp_path / "report.html")
        assert (status, "1 of 4 rows (25%) has no code." in output) == (1, True)
        assert "5 tests: 1 passed, 1 failed, 3 warnings, 0 errors" in output
        for text in (
            "code: Somebody has read it (prose)",
            "Not checked: it is a rule for soda.",
            "code: format",
            "the service level retention",
        ):
            assert text in output
            assert text in (tmp_path / "report.html").read_text()


def test_what_is_not_checked_is_listed_though_no_check_can_run(cli, suite, sqlite):
    table = "{Table: t, Data source: sqlite, Where: a = %NOT_SET%, Not checked: [a rule], Checks: [Not null: a]}"
    status, output = cli("run", suite(f"Tables: [{table}]"))
    assert (status, "NOT_SET" in output, "Not checked: a rule." in output) == (1, True, True), output


def test_version_3_0(sqlite, contract):
    rules = [
        {"type": "library", "rule": "duplicateCount", "mustBeLessThan": 1},
        {"type": "library", "rule": "countCheck"},
    ]
    columns = [typed("price", "number", minimum=0.5, exclusiveMinimum=True), {"name": "code", "quality": rules}]
    results = run(contract({"name": sqlite.table(COLUMNS, ROWS), "properties": columns}, version="v3.0.2"), sqlite)
    assert [each.differences for each in results] == [0, 1, 2, 0]
    assert (results[-1].name.endswith("code: countCheck"), results[-1].status) == (True, "Warned")


@pytest.mark.parametrize(
    ("column", "version", "says"),
    [
        (
            {"name": "a", "requird": True},
            "v3.1.0",
            ":10: 'requird' is not a key that the standard has here. Did you mean 'required'?",
        ),
        ({"name": "a", "logicalType": "text"}, "v3.1.0", ":10: logicalType: 'text' is not one of"),
        ({"name": "a", "quality": [{"metric": "nullValues"}]}, "v3.1.0", ":11: a rule needs an operator"),
        ({"name": "a"}, "v2.2.2", ":1: apiVersion v2.2.2 is not known."),
    ],
)
def test_a_mistake_names_its_line(contract, cli, column, version, says):
    status, output = cli("validate", contract({"name": "t", "properties": [column]}, version=version))
    assert (status, len(output.splitlines()), f"shop.odcs.yaml{says}" in output) == (2, 1, True), output


@pytest.mark.parametrize(
    "pattern", ["", "a", "^a", "a$", "^a|b$", "^a|^b", "(^a|b)a", "^(a|b)+$", "a*", "^$", "(a|ab$)", "(^|b)a"]
)
def test_a_pattern_that_searches(pattern):
    texts = ["".join(letters) for length in range(4) for letters in product("abc", repeat=length)]
    whole = portable(pattern, searches=True)
    assert [text for text in texts if re.fullmatch(whole, text)] == [text for text in texts if re.search(pattern, text)]


def test_a_mistake_deep_inside_is_found(contract, cli):
    column = {"name": "leaf", "unique": "maybe"}
    for _ in range(7):
        column = {"name": "list", "logicalType": "array", "items": {"logicalType": "object", "properties": [column]}}
    status, output = cli("validate", contract({"name": "t", "properties": [column]}))
    assert (status, output.partition(":")[2]) == (2, "45: unique: 'maybe' is not of type 'boolean'.\n")


@pytest.mark.parametrize(
    ("on_column", "on_object", "is_masked"),
    [
        ({"classification": "3"}, {}, True),
        ({"tags": ["PII.Name"]}, {}, True),
        ({"customProperties": [{"property": "pii", "value": "yes"}]}, {}, True),
        ({"classification": "restricted", "physicalName": "its_old_name"}, {}, True),
        ({}, {"tags": ["pii:true"]}, True),
        ({"tags": ["non-pii"], "customProperties": [{"property": "pii", "value": False}]}, {}, False),
    ],
)
def test_ways_to_call_a_column_sensitive(sqlite, contract, on_column, on_object, is_masked):
    table = sqlite.table("id integer, code text", ["null, 'CARD-222'"])
    columns = [{"name": "id", "required": True}, {"name": "code", **on_column}]
    results = run(contract({"name": table, "properties": columns, **on_object}), sqlite)
    assert results[-1].verdict == "Failed"
    assert ("CARD-222" not in results[-1].message) == is_masked


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ({"metric": "missingValues", "arguments": {"missingValue": ["x"]}}, "no argument 'missingValue'"),
        ({"metric": "invalidValues", "arguments": {"validValues": [[1]]}}, "must be a list of single values"),
        ({"metric": "duplicateValues", "arguments": {"properties": 5}}, "must be a list of single values"),
        ({"metric": "nullValues", "mustBe": []}, "mustBe needs one number"),
        ({"metric": "nullValues", "mustBeBetween": 5}, "mustBeBetween needs two numbers"),
    ],
)
def test_a_misshapen_rule_is_an_error(sqlite, contract, rule, says):
    column = {"name": "id", "quality": [{"mustBe": 0} | rule]}
    result = run(contract({"name": sqlite.table("id integer", ["1"]), "properties": [column]}), sqlite)[-1]
    assert result.verdict == "Error"
    assert says in result.message


def test_two_objects_of_one_name_and_a_measure(sqlite, contract, cli):
    one, other = sqlite.table("a integer", ["1"]), sqlite.table("b integer", ["1"])
    measure = {"name": "sum", "semanticType": "measure", "required": True}
    path = contract(
        {"name": "c", "physicalName": one, "properties": [{"name": "a", "required": True}, measure]},
        {"name": "c", "physicalName": other, "properties": [{"name": "b"}]},
    )
    path.write_text(path.read_text().replace("true", "True"))
    status, output = cli("run", path, "--connection", "contract=sqlite")
    assert (status, "c.sum: a measure" in output) == (0, True)


def test_convert_takes_a_server_and_prints_no_secret(contract, cli, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter's secret")
    servers = [{"server": name, "schema": f"of_{name}"} for name in ("dev", "prod")]
    path = contract({"name": "t", "properties": [{"name": "a"}]}, servers=servers)
    assert "of_prod.t" in cli("convert", path, "--connection", "prod=any")[1]
    rule = {"type": "sql", "query": "select count(*) from t where a = '${API_TOKEN}'", "mustBe": 0}
    status, output = cli("convert", contract({"name": "t", "quality": [rule]}))
    assert (status, "hunter" in output, "a secret's name" in output) == (2, False, True)


def test_a_slip_in_a_rule_does_not_switch_it_off(sqlite, contract):
    name = sqlite.table(COLUMNS, ROWS)
    columns = [{"name": "id", "relationships": [{"to": f"{name}.idd"}]}, {"name": "day"}]
    table = {"name": name, "properties": columns, "quality": [{"query": "select 5", "mustBe": 0}]}
    latency = {"property": "latency", "value": 1, "unit": "d", "element": f"{name}.dayy"}
    results = run(contract(table, version="v3.0.2", slaProperties=[latency]), sqlite)
    assert [each.verdict for each in results] == ["Passed", "Error", "Failed", "Error"]
    assert f"{name}.idd is no property. Did you mean 'id'?" in results[1].message


def in_sql(query, value):
    return {"type": "sql", "query": query, "mustBe": value}


def test_a_mark_means_its_name_wherever_it_stands(engine, contract, monkeypatch):
    name = engine.table("code varchar(40)", ["'a'"])
    engine.execute(f"create table {name}_log (loaded varchar(40), code_count integer)")
    engine.execute(f"insert into {name}_log values ('{name}', 3), ('{name}.code', 4), ('it''s', 5)")
    monkeypatch.setenv("WORD", "it's")
    rules = [
        in_sql("select {property}_count from {object}_log where loaded = '{object}'", 3),
        in_sql("select l.{property}_count from ${table}_log l where loaded = '{object}.{property}'", 4),
        in_sql("select count({object}.{property}) from {object} /* {object}'s */", 1),
        in_sql("-- the day's\nselect code_count from {object}_log where loaded = '${WORD}'", 5),
        in_sql("select code_count from {object}_log where loaded like '%${WORD}%' /* it's */ and 1 = ${ONE:-1}", 5),
    ]
    results = run(contract({"name": name, "properties": [{"name": "code", "quality": rules}]}), engine)
    assert [each.message for each in results if not each.passed] == []


def test_a_table_without_a_schema_is_in_the_servers(postgres, contract):
    postgres.execute("create schema twins")
    for schema, value in (("public", 5), ("twins", -5)):
        postgres.execute(*(f"create table {schema}.{name} as select {value} as n" for name in ('"Twin"', "twin_b")))
    rules = [
        in_sql('select n from "Twin"', -5),
        in_sql("select n from public.{object}", 5),
        in_sql("select a.n + b.n from {schema}.{object} a, twin_b b", -10),
        in_sql("with twin_b as (select n * 2 as n from twin_b) select n from twin_b", -10),
        in_sql("with recursive r (n) as (select 1 union all select n + 1 from r where n < 3) select max(n) from r", 3),
        in_sql("select count(*) from pg_namespace where nspname = '{schema}'", 1),
    ]
    path = contract({"name": "Twin", "quality": rules}, servers=[{"server": "contract", "schema": "twins"}])
    assert [each.message for each in run(path, postgres) if not each.passed] == []


@pytest.mark.parametrize(
    ("stored", "logical", "physical", "fits"),
    [
        ("numeric(20,0)", "integer", None, True),
        ("numeric(20,2)", "integer", "numeric", False),
        ("numeric(20,2)", "integer", "DECIMAL(20, 2)", True),
        ("bytea", "string", "BYTEA", True),
        ("bytea", "string", "text", False),
        ("varchar(10)", "date", "character varying", True),
        ("varchar(10)", "date", "varchar(8)", False),
        ("smallint", "boolean", "int2", True),
        ("inet", "string", "inet", True),
    ],
)
def test_a_column_of_its_physical_type_fits(postgres, contract, stored, logical, physical, fits):
    column = {"name": "c", "logicalType": logical} | ({"physicalType": physical} if physical else {})
    (result,) = run(contract({"name": postgres.table(f"c {stored}", ["null"]), "properties": [column]}), postgres)
    assert result.verdict == ("Passed" if fits else "Failed"), result.message


def test_rules_of_text_on_uuids_and_json(postgres, contract):
    rows = ["'0A1B2C3D-0000-4000-8000-00000000BEEF', '{}', '{1}'", "null, null, null"]
    missing = {"quality": [{"metric": "missingValues", "mustBe": 1}]}
    columns = [
        typed("id", "string", pattern="^0a[0-9a-f-]+$", minLength=36, maxLength=36) | missing,
        {"name": "body", **missing},
        {"name": "list", **missing},
    ]
    table = postgres.table("id uuid, body jsonb, list int[]", rows)
    assert [each.verdict for each in run(contract({"name": table, "properties": columns}), postgres)] == ["Passed"] * 6


@pytest.mark.parametrize(
    ("value", "age"),
    [("PT1H30M", "5400s"), ("P1DT12H", "36h"), ("P2W", "336h"), ("90 minutes", "5400s"), ("P1M", None), ("P", None)],
)
def test_a_latency_in_any_spelling(contract, cli, value, age):
    level = {"property": "latency", "value": value, "element": "t.at"}
    output = cli("convert", contract({"name": "t", "properties": [{"name": "at"}]}, slaProperties=[level]))[1]
    assert (f"Fresh: {{at: {age}}}" if age else "is not known") in output


def test_a_rule_with_a_key_that_could_change_it_is_not_checked(sqlite, contract):
    rules = [{"rule": "rowCount", "mustBe": 4, "filter": "id > 2"}, in_sql("select 1", 1) | {"arguments": {"a": 1}}]
    results = run(contract({"name": sqlite.table(COLUMNS, ROWS), "quality": rules}, version="v3.0.2"), sqlite)
    assert [(each.status, each.summary) for each in results] == [
        ("Warned", f"Not checked: it is not known what {key!r} does to it.") for key in ("filter", "arguments")
    ]


def test_a_slip_is_found_beside_a_key_that_version_3_0_allows(contract, cli):
    column = {"name": "a", "requird": True, "quality": [{"rule": "nullCheck", "mustBe": 0, "ticket": "x"}]}
    status, output = cli("validate", contract({"name": "t", "properties": [column]}, version="v3.0.2"))
    assert (status, "Did you mean 'required'?" in output) == (2, True)


def test_a_mark_inside_a_map_masks_its_column(sqlite, contract):
    sides = {"key": {"logicalType": "string"}, "value": {"logicalType": "string", "tags": ["pii:do-not-share"]}}
    columns = [{"name": "id", "required": True}, {"name": "extra", "logicalType": "map", "map": sides}]
    results = run(contract({"name": sqlite.table("id, extra", ["null, 'MARKER'"]), "properties": columns}), sqlite)
    assert ("***" in results[1].message, "MARKER" in results[1].message) == (True, False)


def test_aliases_cannot_make_a_small_contract_huge(suite, cli):
    levels = ["&p0 {name: a}"]
    levels += [f"&p{at} {{name: a, properties: [{', '.join([f'*p{at - 1}'] * 8)}]}}" for at in range(1, 6)]
    text = f"{{apiVersion: v3.1.0, id: c, schema: [{{name: t, properties: [{', '.join(levels)}]}}]}}"
    status, output = cli("validate", suite(text, "c.odcs.YAML"))
    assert (status, "past the limit of 10,000 values" in output) == (2, True)


def test_a_contract_without_tests_is_told_what_it_lacks(contract, cli):
    status, output = cli("run", contract({"name": "t"}))
    assert (status, "properties, or rules under quality" in output, "'Tests'" in output) == (2, True, False)


def test_a_mistake_in_a_part_of_several_forms_is_named(contract, cli):
    team = [{"username": "ops", "comment": "on call"}]
    for version, status in (("v3.0.2", 0), ("v3.1.0", 2)):
        found = cli("validate", contract({"name": "t", "properties": [{"name": "a"}]}, version=version, team=team))
        assert (found[0], "'comment' is not a key" in found[1]) == (status, True)


def test_a_missing_value_may_be_a_string_of_json(engine, contract):
    table = engine.table("body json", ["'{}'", "null", """'"N/A"'""", """'"n/a"'"""])
    rule = {"metric": "missingValues", "arguments": {"missingValues": [None, "", "N/A"]}}
    # MariaDB keeps JSON as text, in which the quotes count.
    rule["mustBe"] = 1 if engine.name == "mysql" else 2
    result = run(contract({"name": table, "properties": [{"name": "body", "quality": [rule]}]}), engine)[1]
    assert result.passed, result.message
