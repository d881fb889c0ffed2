"""Each random check must have the status that real Soda or GX gives it, from its own file and once converted."""

import json
import os
import re
from collections import defaultdict
from random import Random

import pytest
import yaml

from cat_airflow import run_suite
from cat_airflow.loaders.formats.soda.value_formats import FORMATS
from tests.support.dbt import OURS, converted
from tests.support.other_checks import NOTES, PARAMETERS, VARIABLES, RandomGx, RandomSoda
from tests.support.other_tools import printed_by, their_statuses

FIRST = int(os.environ.get("CAT_TEST_SEED", 1))
SEEDS = range(FIRST, FIRST + int(os.environ.get("CAT_TEST_ROUNDS", 1)))
CHECKS = 200
pytestmark = pytest.mark.slow


def agrees(results, theirs):
    """The worst status of the tests that stand for one check counts."""
    ours = max((OURS[result.status] for result in results), key=["pass", "warn", "fail", "error"].index)
    if "no value could be invalid" in results[0].message:  # Such a check could never fail.
        return True
    if theirs == "error":
        return ours in ("fail", "error") or all(result.only_warns for result in results)
    return ours == {"unjudged": "warn"}.get(theirs, theirs)


def disagreements(paths, theirs, written, **options):
    assert {"pass", "warn", "fail"} <= set(theirs.values())
    refused = [str(written[name]) for name, status in theirs.items() if status == "error"]
    assert len(refused) < CHECKS / 10, "\n".join(refused)
    ours = defaultdict(list)
    for path in paths:
        for result in run_suite(path, **options):
            ours[re.search(r"check\d+", f"{result.labels.name} {result.labels.description}")[0]].append(result)
    assert ours.keys() == theirs.keys()
    wrong = [name for name, results in ours.items() if not agrees(results, theirs[name])]
    return [f"{theirs[name]}: {written[name]} {[each.message[:300] for each in ours[name]]}" for name in wrong]


@pytest.mark.parametrize("seed", SEEDS)
def test_each_status_is_sodas(seed, dbt_database, tmp_path):
    made = RandomSoda(seed)
    made.fill(dbt_database)
    files = {f"check{at}": made.file(f"check{at}") for at in range(CHECKS)}
    files = {name: file for name, file in files.items() if "'fe%'" not in str(file)}  # That table has configurations.
    texts = {name: yaml.dump(file | made.configurations(), sort_keys=False) for name, file in files.items()}
    theirs = their_statuses("soda", dbt_database, texts, VARIABLES, tmp_path)

    whole = made.configurations()
    for file in files.values():
        for header, content in file.items():
            whole[header] = whole.get(header, []) + content if isinstance(content, list) else content
    path = tmp_path / "checks.yml"
    path.write_text(yaml.dump(whole))
    for each in (path, converted(path)):
        wrong = disagreements([each], theirs, files, connections={"soda": "dbt"}, variables=VARIABLES)
        assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_status_is_that_of_gx(seed, dbt_database, tmp_path):
    made = RandomGx(seed)
    made.fill(dbt_database)
    dbt_database.execute("create table twin as select * from few")
    suites, written = {table: {"name": table, "expectations": []} for table in made.sizes}, {}
    for at in range(CHECKS):
        table, expectation = made.table(), made.expectation(f"check{at}")
        suites[table]["expectations"].append(expectation)
        written[f"check{at}"] = table, expectation
    theirs = their_statuses("gx", dbt_database, list(suites.values()), PARAMETERS, tmp_path)

    paths = [tmp_path / table / "suite.json" for table in suites]
    for path, suite in zip(paths, suites.values(), strict=True):
        path.parent.mkdir()
        path.write_text(json.dumps(suite))
    for each in (paths, list(map(converted, paths))):
        wrong = disagreements(each, theirs, written, connections={"gx": "dbt"}, variables=PARAMETERS)
        assert not wrong, "\n".join(wrong)


def test_each_format_finds_the_texts_that_sodas_does(tmp_path):
    program = "import json; from soda.execution.data_source import DataSource; "
    program += "print(json.dumps(DataSource.DEFAULT_FORMATS))"
    theirs, random = printed_by("soda", program, None, tmp_path), Random(FIRST)
    assert theirs.keys() == FORMATS.keys()
    texts = [*NOTES, "-1%", "-1.5%", "1.000,5 eur", "12/31/30", "2030-W05-3", "1:2::3:4", "::ffff:1.2.3.4", "1" * 14]
    for _ in range(20_000 * len(SEEDS)):
        text = random.choice(texts[: random.choice([25, 500, len(texts)])])
        at = random.randint(0, len(text))
        texts.append(text[:at] + random.choice(["", *"00123569 +-.,:%/aé"]) + text[at + random.randint(0, 1) :])
    for name, pattern in FORMATS.items():
        found = set(filter(re.compile(theirs[name]).search, texts))
        assert found and found == set(filter(re.compile(pattern).search, texts)), name
