"""Real dbt gives the status of generated unit tests, and ours must be the same."""

import csv
import json
import os
from io import StringIO
from random import Random

import pytest

from tests.support.dbt import Project, converted, results, statuses

pytestmark = pytest.mark.slow
ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", 1))
ORDERS, RATES = "source('raw', 'orders')", "ref('rates')"
VALUES = {
    "id": [1, 2, 3, 4, 5],
    "status": ["paid", "refunded", "it's", "a.sql", "50%x%"],
    "total": [5, 2.5, 0.125, -1],
    "day": ["2031-03-04", "2031-12-31"],
    "is_rush": [True, False],
}
MODELS = {
    "net": "select id, status, case status when 'refunded' then -total else total end as net, day from {{ ORDERS }}",
    "daily": """with orders as (select * from {{ ORDERS }} where not coalesce(is_rush, false))
        select day, count(*) as n, (sum(total) / 3)::numeric(8, 2) as third from orders group by day""",
    "rated": "select o.id, r.rate * o.total as due from {{ ORDERS }} o left join {{ RATES }} r using (status)",
    "late": "select id, day + interval '36 hours' as due_at, is_rush from {{ ORDERS }} orders -- {{ RATES }}",
}
SEED = [{"status": "paid", "rate": 2}, {"status": "refunded", "rate": 3}]


def as_csv(rows, names):
    text = StringIO()
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_sql(database, rows, types):
    cells = [
        [
            f"{database.literal(str(row[name]) if row.get(name) is not None else None)}::{kind} as {name}"
            for name, kind in types.items()
        ]
        for row in rows
    ]
    return " union all ".join(f"select {', '.join(row)}" for row in cells)


TYPES = {"id": "int", "status": "varchar", "total": "numeric(8, 2)", "day": "date", "is_rush": "boolean"}


@pytest.fixture
def project(dbt_database, tmp_path):
    project = Project(tmp_path, dbt_database)
    project.write(
        "dbt_project.yml", {"name": "shop", "profile": "shop", "flags": {"send_anonymous_usage_stats": False}}
    )
    dbt_database.execute(f"create table orders ({', '.join(map(' '.join, TYPES.items()))})")
    dbt_database.execute("insert into orders values (99, 'paid', 1, '2020-01-01', true)")
    project.write("seeds/rates.csv", as_csv(SEED, ["status", "rate"]))
    return project


def run_in_dbt(project, models, unit_tests):
    """Return dbt's status for each unit test, and leave a compiled manifest."""
    for name, sql in models.items():
        project.write(f"models/{name}.sql", sql.replace("ORDERS", ORDERS).replace("RATES", RATES))
    schema = {"sources": [{"name": "raw", "schema": "public", "tables": [{"name": "orders"}]}]}
    schema["models"] = [{"name": "net", "columns": [{"name": "id", "data_tests": ["unique"]}]}]
    project.write("models/schema.yml", schema | {"unit_tests": unit_tests})
    project.dbt("build", "--exclude-resource-type", "unit_test")
    project.dbt("test", "--select", "test_type:unit")
    found = json.loads((project.folder / "target/run_results.json").read_text())["results"]
    project.dbt("compile")
    return {each["unique_id"].rpartition(".")[2]: each["status"] for each in found}


def fixture_of(random, project, database, name, rows, types):
    names = list(dict.fromkeys(name for row in rows for name in row))
    form = random.choice(["dict", "csv", "csv file", *["sql", "sql file"] * bool(types)]) if names[1:] else "dict"
    if form == "dict":
        return {"rows": rows}
    kind, _, is_a_file = form.partition(" ")
    text = as_csv(rows, names) if kind == "csv" else as_sql(database, rows, types)
    if is_a_file:
        project.write(f"tests/fixtures/{name}.{kind}", text)
    return {"format": kind, **({"fixture": name} if is_a_file else {"rows": text})}


def random_unit_test(random, project, database, name):
    model = random.choice(list(MODELS))
    rows = [
        {column: random.choice([*values, None]) for column, values in VALUES.items() if random.random() < 0.9}
        for _ in range(random.choice([0, 1, 3, 5]))
    ]
    given = [{"input": ORDERS, **fixture_of(random, project, database, f"{name}_in", rows, TYPES)}]
    given += [{"input": RATES}] * ("RATES" in MODELS[model])  # With no rows, dbt takes the seed's.
    stand_ins = {"ORDERS": as_sql(database, rows, TYPES) or "select * from orders where false"}
    stand_ins["RATES"] = as_sql(database, SEED, {"status": "text", "rate": "int"})
    sql = MODELS[model].partition(" --")[0]
    for mark, select in stand_ins.items():
        sql = sql.replace(f"{{{{ {mark} }}}} ", f"({select}) " + "x " * (model == "daily")).replace(
            f"{{{{ {mark} }}}}", f"({select}) x"
        )
    # dbt tells 2.5 from 2.50 in a numeric of no stated size, so the numbers keep their digits.
    right = [json.loads(row, parse_float=str) for (row,) in database.execute(f"select to_json(t)::text from ({sql}) t")]
    names = list(right[0]) if right else ["day" if model == "daily" else "id"]
    kept = random.sample(names, random.randint(1, len(names)))
    expected = [{column: row[column] for column in kept} for row in random.sample(right, len(right))]
    damage = random.choice(["none", "none", "lost", "doubled", "emptied"])
    if damage == "lost":
        expected = expected[1:]
    elif damage == "doubled":
        expected += expected[:1] or [dict.fromkeys(kept)]
    elif damage == "emptied" and expected:
        expected[0] |= {random.choice(kept): None}
    expect = fixture_of(random, project, database, f"{name}_out", expected, {})
    return {"name": name, "model": model, "given": given, "expect": expect}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_the_status_is_dbt_s(project, dbt_database, seed):
    random = Random(seed)
    tests = [random_unit_test(random, project, dbt_database, f"u{number}") for number in range(40)]
    theirs = run_in_dbt(project, MODELS, tests)
    assert {"pass", "fail"} == set(theirs.values())
    for path in (project.manifest, converted(project.manifest)):
        assert statuses(path, include_tags="unit_test") == theirs
    assert list(statuses(project.manifest, exclude_tags="unit_test")) == ["unique_net_id"]


def test_overrides_ephemeral_inputs_and_real_tables(project):
    models = {
        "net": MODELS["net"],
        "inner_": "{{ config(materialized='ephemeral') }} select id from {{ ORDERS }}",
        "outer_": "{{ config(materialized='ephemeral') }} select id from {{ ref('inner_') }}",
        "doubled": "select 2 * id as id from {{ ref('outer_') }}",
        "by_name": "select id from {{ ORDERS }} join public.rates using (status)",
        "seeded": """{{ config(materialized='incremental') }} select id from {{ ORDERS }}
            {% if not is_incremental() %} union all select 0 as id {% endif %}""",
        "with_var": "select {{ var('n', 1) }} as id",
        "growing": """{{ config(materialized='incremental') }} select id from {{ ORDERS }}
            {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}""",
    }

    def unit_test(name, model, given, expected, **keys):
        inputs = [
            {"input": each, "format": "sql" if isinstance(rows, str) else "dict", "rows": rows}
            for each, rows in given.items()
        ]
        return {"name": name, "model": model, "given": inputs, "expect": {"rows": expected}, **keys}

    two, incremental = [{"id": 1}, {"id": 2}], {"overrides": {"macros": {"is_incremental": True}}}
    tests = [
        unit_test("ephemeral", "doubled", {"ref('outer_')": "select 1 as id"}, [{"id": 2}]),
        unit_test("ephemeral_wrong", "doubled", {"ref('outer_')": "select 2 as id"}, [{"id": 2}]),
        unit_test("reads_real", "by_name", {ORDERS: [{"id": 1, "status": "paid"}]}, [{"id": 1}]),
        unit_test("unread", "net", {ORDERS: [], RATES: []}, []),
        unit_test("var", "with_var", {}, [{"id": 5}], overrides={"vars": {"n": 5}}),
        unit_test("no_input", "with_var", {}, [{"id": 1}]),
        unit_test("next_load", "growing", {ORDERS: two, "this": two[:1]}, two[1:], **incremental),
        unit_test("first_load", "growing", {ORDERS: two}, two, overrides={"macros": {"is_incremental": False}}),
        unit_test("no_seed", "seeded", {ORDERS: two, "this": []}, two, **incremental),
        unit_test("rounded", "net", {ORDERS: [{"id": 1}]}, [{"id": 1.2}]),
        unit_test("keyed", "net", {ORDERS: [{"id": 1, "total": 5}]}, [{"net": -5, "id": 1}]),
    ]
    theirs = run_in_dbt(project, models, tests)
    assert theirs == dict.fromkeys(theirs, "pass") | {"ephemeral_wrong": "fail", "keyed": "fail"}
    otherwise = {"reads_real": "error", "unread": "error", "var": "warn"}
    assert statuses(project.manifest, include_tags="unit_test") == theirs | otherwise | {"first_load": "warn"}
    found = results(project.manifest, include_tags="unit_test")
    assert "would still read public.rates" in found["reads_real"].message
    assert "Not checked: It overrides n" in found["var"].message
    assert found["keyed"].totals.changed == 1

    project.dbt("compile", "--full-refresh")
    assert statuses(project.manifest, include_tags="unit_test") == theirs | otherwise | dict.fromkeys(
        ["next_load", "no_seed"], "warn"
    )
