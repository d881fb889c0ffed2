"""Generated contracts and tables, held against a plain model of the standard. So is each contract once converted."""

import os
import random
import re
from collections import Counter
from fractions import Fraction

import pytest
import yaml

from cat_airflow import run_suite

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "2"))
#: The text that a variable of the environment holds. Its name stands in some values, where it must stay as it is.
WORD = "it's"
VALUES = {
    "n": [None, -2, 0, 1, 1, 3, 4, 9],
    "code": [None, "", "a", "A", "ab", "ab", "a b", WORD, "%low_word%", "%MY_WORD%", "{{ ds }}", "N/A"],
}
#: These mean the same in ECMA-262 and in Python, for the values above.
PATTERNS = ["a", "^a", "^[a-z]+$", r"^\w*$", "b$|^$", "%", r"\{\{"]
OPERATORS = {
    "mustBe": lambda value, limit: value == limit,
    "mustNotBe": lambda value, limit: value != limit,
    "mustBeGreaterThan": lambda value, limit: value > limit,
    "mustBeGreaterOrEqualTo": lambda value, limit: value >= limit,
    "mustBeLessThan": lambda value, limit: value < limit,
    "mustBeLessOrEqualTo": lambda value, limit: value <= limit,
}


def constraint(chance, column, values):
    """Return what a property says, and whether all of its values meet that."""
    known, number = [value for value in values if value is not None], chance.randint(1, 4)
    listed = chance.sample(sorted(set(VALUES[column]) - {None}), 5)
    pattern = chance.choice(PATTERNS)
    choices = [
        ({"required": True}, known == values),
        ({"unique": True}, len(set(known)) == len(known)),
        ({"enum": [{"value": value} for value in listed]}, set(known) <= set(listed)),
    ]
    options = {
        "minimum": (number - 3, lambda value: value >= number - 3),
        "exclusiveMaximum": (number + 3, lambda value: value < number + 3),
        "multipleOf": (number, lambda value: value % number == 0),
    }
    if column == "code":
        options = {
            "minLength": (number, lambda value: len(value) >= number),
            "maxLength": (number * 2, lambda value: len(value) <= number * 2),
            "pattern": (pattern, lambda value: re.search(pattern, value)),
        }
    choices += [
        ({"logicalTypeOptions": {key: limit}}, all(map(holds, known))) for key, (limit, holds) in options.items()
    ]
    return chance.choice(choices)


def rule(chance, column, values, literal):
    """Return a property with one rule of quality, and whether that holds."""
    known = [value for value in values if value is not None]
    listed = chance.sample(VALUES[column], 4)
    valid = [value for value in listed if value is not None]
    repeats = [count for count in Counter(known).values() if count > 1]
    counting = "select count(*) from {object} /* the rule's */ where {property}"
    # Each with its number of rows, and the number that its share goes by if that is another.
    choices = [
        ({"metric": "nullValues"}, values.count(None)),
        ({"metric": "missingValues"}, values.count(None) + values.count("")),
        ({"metric": "missingValues", "arguments": {"missingValues": listed}}, sum(each in listed for each in values)),
        ({"metric": "invalidValues", "arguments": {"validValues": valid}}, sum(each not in valid for each in known)),
        ({"metric": "duplicateValues"}, len(repeats), sum(repeats)),
        ({"type": "sql", "query": f"{counting} is not null and '{{property}}' = '{column}'"}, len(known)),
    ]
    if column == "code":
        word = chance.choice(["%low_word%", "%MY_WORD%", "{{ ds }}"])
        choices.append(({"type": "sql", "query": f"{counting} = {literal(word)}"}, known.count(word)))
        choices.append(({"type": "sql", "query": f"{counting} = '${{MY_WORD}}'"}, known.count(WORD)))
    written, value, *for_share = chance.choice(choices)
    if "metric" in written and chance.random() < 0.4:
        written["unit"], value = "percent", Fraction(100 * (for_share or [value])[0], len(values))
    name, limit = chance.choice(list(OPERATORS)), max(int(value) + chance.randint(-1, 1), 0)
    return {"quality": [written | {name: limit}]}, OPERATORS[name](value, limit)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_each_rule_has_the_models_verdict(engine, seed, tmp_path, cli, monkeypatch):
    chance, literal = random.Random(f"{engine.name} {seed}"), engine.literal
    for name in ("MY_WORD", "low_word"):
        monkeypatch.setenv(name, WORD)
    objects, expected = [], []
    for _ in range(4):
        columns = {name: chance.choices(values, k=8) for name, values in VALUES.items()}
        rows = list(zip(*columns.values(), strict=True))[: chance.choice([1, 2, 4, 5, 8])]
        table = engine.table("n integer, code varchar(20)", [", ".join(map(literal, row)) for row in rows])
        for at in range(10):
            column = chance.choice(list(VALUES))
            values = columns[column][: len(rows)]
            says, holds = constraint(chance, column, values) if at % 2 else rule(chance, column, values, literal)
            kind = "integer" if column == "n" else "string"
            own = {"name": column, "logicalType": kind, **says}
            objects.append({"name": f"{table}_{at}", "physicalName": table, "properties": [own]})
            expected.append((own, values, "Passed" if holds else "Failed"))
    head = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "c", "version": "1", "status": "active"}
    (contract := tmp_path / "c.odcs.yaml").write_text(yaml.safe_dump({**head, "schema": objects}))
    (converted := tmp_path / "c.cat.yaml").write_text(cli("convert", contract)[1])
    for path in (contract, converted):
        results = run_suite(path, connections={"contract": engine.name})
        assert all(result.passed for result in results[::2])
        for (own, values, verdict), result in zip(expected, results[1::2], strict=True):
            assert result.status == verdict, (path.name, own, values, result.message)
