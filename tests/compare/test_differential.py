"""Random typed tables on every pair of engines, through every strategy, against a plain oracle.

The oracle works on the Python values that the tables were made from, and shares no code with the product.
"""

import os
import random
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import cycle, product
from typing import NamedTuple

import numpy as np
import pyarrow.parquet
import pytest

from cat_airflow.compare.rows import chunks, pairing, spill
from cat_airflow.compare.summary import sums
from cat_airflow.compare.values import vector_equality
from cat_airflow.compare.values.cells import Cells
from cat_airflow.reading import batching, reader
from cat_airflow.runtime.session import Session
from tests.support.running import in_ranges, run_in

#: Tables for each pair of engines
ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", 6))
ENGINES = ["postgres", "mysql", "sqlite", "duckdb"]
NEEDS_PARTNER = {"sets match": (0, 1), "contains": (1,), "second contains first": (0,)}
FIRST_BATCH = batching.FIRST_BATCH_ROWS
SIZES = [0, 1, 2, 7, 40, 40, 40, FIRST_BATCH - 1, FIRST_BATCH, FIRST_BATCH + 1, 5 * FIRST_BATCH, 5 * FIRST_BATCH + 1]


class Type(NamedTuple):
    #: For each engine, the column types that hold every value exactly
    declared: dict[str, list[str]]
    values: list
    read: object


def declared(postgres, mysql, sqlite, duckdb):
    return {name: types.split("|") for name, types in zip(ENGINES, (postgres, mysql, sqlite, duckdb), strict=True)}


def whole(text):
    return int(Decimal({"true": "1", "false": "0"}.get(text, text)))


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=None)


START = datetime(2031, 3, 4)
WORDS = ["", "ox", "OX", "ox ", "öx", "NULL", "a\tb", "\\N", "007", "7", "7.0", "🌳"]
TYPES = {
    "integer": Type(
        declared("bigint|numeric(22, 2)", "bigint|decimal(20)", "integer", "bigint|hugeint|decimal(25, 3)"),
        [0, 1, -1, 2**53, 2**53 + 1, 2**63 - 1],
        whole,
    ),
    "decimal": Type(
        declared(
            "numeric|numeric(9, 4)|float8|real", "decimal(9, 2)|double|float", "real", "decimal(9, 3)|double|float"
        ),
        list(map(Decimal, ["0", "0.1", "0.11", "19.99", "-19.99", "100"])),
        Decimal,
    ),
    "text": Type(declared("text|varchar(20)", "varchar(20)|text", "text", "varchar"), WORDS, str),
    "date": Type(
        declared("date|timestamp", "date|datetime", "text", "date|timestamp"),
        [date(1969, 12, 31), date(2031, 3, 4), date(9999, 12, 31)],
        lambda text: moment(text).date(),
    ),
    "timestamp": Type(
        declared("timestamp|timestamptz", "datetime(6)", "text", "timestamp|timestamptz|timestamp_ns"),
        [START, START + timedelta(microseconds=1), START + timedelta(seconds=0.12)],
        moment,
    ),
    "boolean": Type(declared("boolean|smallint", "boolean", "integer", "boolean|tinyint"), [0, 1], whole),
}
KEYS = {
    "integer": lambda at: 3 * at - 50,
    "date": lambda at: date(2031, 1, 1) + timedelta(at),
    "text": lambda at: f"{'aAáb'[at % 4]}{at // 4}",
}


def random_sets(chance, types):
    """Rows of a key and some values, and a copy that may have had accidents."""
    size = chance.choice(SIZES)
    distinct = chance.choice([size, size, size // 2, 3]) or 1
    null_keys = chance.choice([0, 0, 0.1])

    def value(name):
        return chance.choice([None, *TYPES[name].values])

    def row(at):
        return (None if chance.random() < null_keys else KEYS[types[0]](at), *map(value, types[1:]))

    first = [row(at % distinct) for at in range(size)]
    second = list(first)
    for _ in range(chance.choice([0, 0, 1, 1, 3, size // 2])):
        rows = chance.choice([first, second])
        at, column = chance.choice([0, len(rows) - 1, chance.randint(0, len(rows))]), chance.randrange(1, len(types))
        there = rows[at : at + 1]
        changed = [(*each[:column], value(types[column]), *each[column + 1 :]) for each in there]
        rows[at : at + 1] = chance.choice([[], changed, changed, there * 2, [row(size + at), *there]])
    if chance.random() < 0.5:
        chance.shuffle(second)
    return first, second


def store(chance, engine, types, rows):
    def literal(value):
        text = str(value).replace("\\", "\\\\") if engine.name == "mysql" else value
        return "null" if value is None else f"'{text}'"

    columns = [f"c{at} {chance.choice(TYPES[name].declared[engine.name])}" for at, name in enumerate(types)]
    table = engine.table(", ".join(["place integer", *columns]), [])
    values = ", ".join(f"({at}, {', '.join(map(literal, row))})" for at, row in enumerate(rows))
    if rows:
        in_utc = ["set timezone = 'UTC'"] if engine.name in ("postgres", "duckdb") else []
        engine.execute(*in_utc, f"insert into {table} values {values}")
    return f"select {', '.join(f'c{at}' for at in range(len(types)))} from {table}"


def oracle(sets, expectation, keyed):
    """The totals, and for each set the rows that have no equal."""
    first, second = map(Counter, sets)
    left = [first - second, second - first]
    keys = [Counter(row[0] for row in rows.elements()) for rows in left]
    changed = (keys[0] & keys[1]).total() if keyed else 0
    alone = [rows.total() - changed for rows in left]
    differences = changed + sum(alone[side] for side in NEEDS_PARTNER[expectation])
    return differences, ((first & second).total(), changed, *alone), left


def sum_of(rows, at):
    return sum(Fraction(row[at] or 0) for row in rows.elements())


def exported(paths, types):
    """For each set, its rows in the files."""
    rows = [Counter(), Counter()]
    for record in (record for path in paths for record in pyarrow.parquet.read_table(path).to_pylist()):
        for side, (name, absent) in enumerate([("first", "only in second"), ("second", "only in first")]):
            if record["difference"] != absent:
                cells = [record[f"{name}.c{at}"] for at in range(len(types))]
                rows[side][tuple(c if c is None else TYPES[t].read(c) for c, t in zip(cells, types, strict=True))] += 1
    return rows


def in_tiny_batches(sizes, source, columns, whole_batches=batching.read_batches):
    sizes = cycle(sizes)
    for batch in whole_batches(source, columns):
        while len(batch):
            yield batch[: (size := next(sizes))]
            batch = batch[size:]


def try_one(seed, engines, folder, monkeypatch):
    chance = random.Random(seed)
    types = [chance.choice(list(KEYS)), *chance.sample(list(TYPES), chance.randint(1, 4))]
    sets = random_sets(chance, types)
    queries = [store(chance, engine, types, rows) for engine, rows in zip(engines, sets, strict=True)]
    strategies = ["ordered", "unordered", "keyless", "spilled", "spilled keyless", "partitions", "pushdown keyless"]
    for strategy in ["pushdown", *chance.sample(strategies, 2)]:
        order = chance.choice(["c0", "c0 desc"]) if strategy == "ordered" else "place"
        expectation, counted = chance.choice(["sets match", *NEEDS_PARTNER]), chance.random() < 0.6
        out = folder / f"{seed} {strategy}"
        options = {"expectation": expectation, "maximum_errors_logged": chance.choice([1, 5])}
        options |= {"sort_data": True} if "keyless" in strategy else {"key": "c0"}
        options |= {"pushdown": "pushdown" in strategy, "differences_path": f"{out}/rows.parquet" if counted else None}
        for side, engine, query in zip(("first", "second"), engines, queries, strict=True):
            options |= {f"{side}_conn_id": engine.name, f"{side}_query": f"{query} order by {order}"}
        with monkeypatch.context() as patch:
            if "spilled" in strategy or chance.random() < 0.5:
                sizes = [chance.randint(1, max(3, len(sets[0]) // 8)) for _ in range(3)]
                patch.setattr(reader, "read_batches", partial(in_tiny_batches, sizes))
            if "spilled" in strategy or chance.random() < 0.2:
                patch.setattr(spill, "BUDGET", chance.choice([300, 20 * len(sets[0]) + 300]))
                patch.setattr(chunks, "BITS", 2)
            result = in_ranges(3, **options)[1] if strategy == "partitions" else run_in(Session(), **options)

        differences, totals, left = oracle(sets, expectation, "key" in options)
        case = f"seed {seed!r}, {strategy}, {types}, {options}\n{result.message}"
        assert result.verdict == ("Failed" if differences else "Passed"), case
        assert result.differences == (differences if counted else min(differences, options["maximum_errors_logged"])), (
            case
        )
        if counted:
            found = result.totals
            assert (found.equal, found.changed, found.only_in_first, found.only_in_second) == totals, case
            differing = exported(out.iterdir(), types)
            for side, rows in enumerate(differing):
                assert rows == left[side] if side in NEEDS_PARTNER[expectation] else rows <= left[side], case
            moved = {each.position: each.net for each in found.sums}
            assert not ("key" in options and 0 in moved), case
            for at in range("key" in options, len(types)):
                if types[at] in ("integer", "decimal"):
                    before, after = (sum_of(rows, at) for rows in differing)
                    assert Fraction(moved.get(at, 0)) == after - before, case


PAIRS = [pytest.param(pair, marks=pytest.mark.slow) for pair in product(ENGINES, repeat=2)]


@pytest.mark.parametrize("names", PAIRS, ids="-".join)
def test_every_strategy_agrees_with_the_oracle(names, request, tmp_path, monkeypatch):
    engines = list(map(request.getfixturevalue, names))
    for number in range(ROUNDS):
        try_one(f"{names} {number}", engines, tmp_path, monkeypatch)


def null_equals_anything(one, other, rule, sound=vector_equality.differing_cells):
    return sound(one, other, rule) & ~(one.nulls() | other.nulls())


BROKEN_RULES = {
    "NULL equals anything": ("cat_airflow.compare.rows.rules.differing_cells", null_equals_anything),
    "a repeated key takes the first partner": (pairing, "_crowded_hashes", lambda pairs: np.zeros(0, np.int64)),
    "a hash goes by the printed text": (
        "cat_airflow.compare.rows.rules.hash_cells",
        lambda cells, rule: hash_printed(cells),
    ),
    "a row without a partner moves no sum": (sums.Sums, "add_alone", lambda self, side, chunk: None),
    "a spilled row is lost": (
        chunks.Stored,
        "__iter__",
        lambda self, sound=chunks.Stored.__iter__: (chunk.cut(1) for chunk in sound(self)),
    ),
}


def hash_printed(cells: Cells):
    return np.array([hash(str(cell)) for cell in cells.array.to_pylist()], np.int64)


@pytest.mark.slow
@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_a_broken_rule_is_noticed(rule, sqlite, postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(*BROKEN_RULES[rule])
    with pytest.raises(AssertionError, match=r"The sets|contains every row"):
        for number in range(60):
            try_one(f"broken {number}", [sqlite, postgres], tmp_path, monkeypatch)
