"""``diff`` on random changes: the models against dbt's own selection, and the numbers against a plain model."""

import json
import os
import random

import pytest

from tests.support.dbt import Project
from tests.support.dbt_changes import EDITS, Written, build, expected, random_change, reported, write_project

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", 18))
pytestmark = pytest.mark.slow


def assert_agreement(cli, manifests, old, new, output):
    status, printed = cli("diff", *manifests, "--output", output)
    wanted = expected(old, new)
    assert reported(output) == wanted, printed
    assert status == any(verdict != "Passed" for verdict, *_ in wanted.values()), printed
    for name, (_, *numbers) in wanted.items():
        if numbers and numbers[-1]:
            before, after = (sum(shop.rows(name).values()) for shop in (old, new))
            assert f"| {before:,} | {after:,} | {after - before:+,}" in printed


def test_the_numbers_are_those_of_a_plain_model(cli, dbt_database, tmp_path):
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        shops = random_change(chance, 6, [EDITS[seed % len(EDITS)], *chance.sample(EDITS, chance.randint(0, 2))])
        places = [Written(tmp_path / name, name) for name in (f"old_{seed}", f"new_{seed}")]
        manifests = [build(shop, place, dbt_database) for shop, place in zip(shops, places, strict=True)]
        assert_agreement(cli, manifests, *shops, tmp_path / "diff.json")


@pytest.mark.parametrize("seed", range(max(ROUNDS // 18, 1)))
def test_the_models_are_those_that_dbt_selects(seed, cli, dbt_database, tmp_path):
    chance = random.Random(f"dbt {seed}")
    old, new = random_change(chance, 14, [edit for edit in EDITS if edit != "seed" or seed % 2])
    project = Project(tmp_path, dbt_database, "prod")
    write_project(project, old)
    project.dbt("build", "--target-path", "old", "--exclude-resource-type", "test")
    project = Project(tmp_path, dbt_database, "ci")
    write_project(project, new)
    project.dbt("build", "--defer", "--state", "old", "--select", "state:modified+", "--exclude-resource-type", "test")

    assert_agreement(cli, [tmp_path / "old/manifest.json", project.manifest], old, new, tmp_path / "diff.json")
    built = json.loads(project.manifest.with_name("run_results.json").read_text())["results"]
    listed = set(filter(new.has_table, reported(tmp_path / "diff.json")))
    assert listed == {result["unique_id"].rpartition(".")[2] for result in built}
    assert seed or set() < listed < set(filter(new.has_table, new.models))
