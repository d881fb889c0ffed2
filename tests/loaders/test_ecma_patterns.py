"""Generated patterns and texts, with JavaScript itself as the oracle."""

import json
import os
import random
import re
import shutil
import subprocess

import pytest

from cat_airflow.checks.pattern import Syntax
from tests.support import unavailable
from tests.support.checks import check

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "1"))
LETTERS = "abZ09_-. {}\n\r\t\b\xa0\u2028\ufeff\xe9٣\\"
ATOMS = [
    *("a", "b", "Z", "0", "-", ".", " ", "é", "}", "]", "{", "{,2}", r"\.", r"\-", r"\\", r"\/", r"\n", r"\t"),
    *(r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\cJ", r"\x61", r"\u00e9", r"\u2028"),
]
MEMBERS = ["a", "Z", "-", "a-z", "0-9", ".", "^", "[", "$", r"\w", r"\d", r"\s", r"\S", r"\W", r"\b", r"\]", r"\n", "é"]
REPEATS = ["", "", "", "", "*", "+", "?", "{2}", "{1,2}", "{1,}", "*?", "++"]
SCRIPT = """
const {patterns, texts, flags} = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(patterns.map(pattern => {
    try { return texts.map(text => new RegExp(pattern, flags).test(text)); } catch { return null; }
})));
"""


def in_javascript(patterns, texts, flags=""):
    """Return for each pattern whether it is found in each text, or None if it is no pattern."""
    if not shutil.which("node"):
        unavailable("Node.js is not installed")
    given = json.dumps({"patterns": patterns, "texts": texts, "flags": flags})
    return json.loads(subprocess.run(["node", "-e", SCRIPT], input=given, capture_output=True, text=True).stdout)


def generated(chance, depth=0):
    def piece():
        kind = chance.random()
        if kind < 0.3:
            return f"[{chance.choice(['', '^'])}{''.join(chance.choices(MEMBERS, k=chance.randint(0, 3)))}]"
        if kind < 0.4 and depth < 2:
            return f"({chance.choice(['', '?:'])}{generated(chance, depth + 1)})"
        return chance.choice(ATOMS)

    branches = []
    for _ in range(chance.choice([1, 1, 2])):
        body = "".join(piece() + chance.choice(REPEATS) for _ in range(chance.randint(1, 3)))
        branches.append(body if depth else chance.choice(["", "^"]) + body + chance.choice(["", "$"]))
    return "|".join(branches)


def cases(seed, count):
    """Return texts, and each pattern that we take with the texts that JavaScript finds it in."""
    chance = random.Random(seed)
    texts = ["", *LETTERS, *("".join(chance.choices(LETTERS, k=chance.randint(2, 4))) for _ in range(60))]
    patterns, taken = [generated(chance) for _ in range(count)], {}
    for pattern, found in zip(patterns, in_javascript(patterns, texts), strict=True):
        try:
            Syntax.ECMA.portable(pattern)
        except ValueError as error:
            assert found is None or re.search("no character is in|anchors inside", str(error)), pattern
        else:
            assert found is not None, pattern
            taken[pattern] = found
    assert len(taken) > count / 3
    return texts, taken


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_pattern_finds_what_javascript_finds(seed):
    texts, taken = cases(seed, 600)
    for pattern, found in taken.items():
        ours = re.compile(Syntax.ECMA.portable(pattern), re.DOTALL)
        assert [bool(ours.fullmatch(text)) for text in texts] == found, pattern


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_each_engine_counts_what_javascript_does_not_find(engine, seed):
    texts, taken = cases(seed, 60)
    table = engine.table("t text", [engine.literal(text) for text in texts])
    checks = [{"pattern": {"t": pattern}, "syntax": "ecma-262"} for pattern in taken]
    results = check(checks, conn_id=engine.name, table=table, maximum_errors_logged=0)
    for (pattern, found), result in zip(taken.items(), results, strict=True):
        assert (result.verdict != "Error", result.differences) == (True, found.count(False)), (pattern, result.message)


def test_code_points_and_categories_are_read_as_with_the_flag_u():
    patterns = ["^.$", r"^\p{L}+$", r"^[\p{Lu}\d]$", r"^\P{Nd}$", r"\u{1F333}", r"\uD83C\uDF33", r"(?<x>a)b"]
    texts = ["🌳", "é", "É", "٣", "7", "ab", "a7"]
    for pattern, found in zip(patterns, in_javascript(patterns, texts, "u"), strict=True):
        assert [bool(re.fullmatch(Syntax.ECMA.portable(pattern), text)) for text in texts] == found, pattern


@pytest.mark.parametrize("pattern", [r"\Aa\Z", "(?P<n>a)", "(?i)a", "(?=a)", r"(a)\1", r"\ba", "[[:alpha:]]", "[b-a]"])
def test_what_another_language_would_read_otherwise_is_refused(pattern):
    with pytest.raises(ValueError, match=r"ECMA-262|engines differ|not a regular expression"):
        Syntax.ECMA.portable(pattern)
