"""Random projects are compiled, and then their data breaks. Each status must be the one that real dbt now gives."""

import os
import shutil
from collections import Counter

import pytest

from tests.support.dbt import OURS, PACKAGES, Project, converted, results
from tests.support.dbt_projects import RandomProject

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", 1))
TESTS = 150 if PACKAGES else 60


def agrees(result, theirs, may_be_refused):
    ours = OURS[result.status]
    if "To leave it to dbt" in result.message or "Not checked" in result.message:
        return may_be_refused
    if "could never fail" in result.message:  # It holds a table against itself.
        return theirs != "fail"
    # Where dbt cannot run a test, such as one of a lost column, we may be able to say what is wrong.
    return ours != "pass" if theirs == "error" else ours == theirs


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, ROUNDS + 1))
def test_each_status_is_the_one_that_dbt_gives_later(seed, dbt_database, tmp_path, monkeypatch):
    monkeypatch.setenv("my_var", "x")
    monkeypatch.setenv("MY_VAR", "ok")
    made, project = RandomProject(seed, bool(PACKAGES)), Project(tmp_path / "shop", dbt_database)
    for path, content in made.files(TESTS).items():
        project.write(path, content)
    for package in ("dbt_utils", "dbt_expectations", "dbt_date") if PACKAGES else ():
        project.install(package)
    dbt_database.execute(f"alter database {dbt_database.database} set timezone = '{made.zone}'")
    dbt_database.execute(*made.clean())
    project.dbt("compile", "--empty", "--exclude", "test_name:*_for_every_n_datepart")  # It needs a row to compile.
    emptied = shutil.copy(project.manifest, tmp_path / "emptied.manifest.json")
    project.dbt("compile")
    compiled = shutil.copy(project.manifest, tmp_path / "manifest.json")

    dbt_database.execute(*made.broken())
    theirs = project.statuses()
    assert {"pass", "fail"} <= set(theirs.values()), Counter(theirs.values())

    wrong = []
    for path in (compiled, converted(compiled), project.manifest, emptied):
        ours = results(path)
        assert ours.keys() == theirs.keys()
        for name, result in ours.items():
            may_be_refused = name in made.only_for_dbt or (path == emptied and "--empty" in result.message)
            if not agrees(result, theirs[name], may_be_refused):
                wrong.append(f"{path}: dbt has {theirs[name]} for {name}. {result.message}")
    assert not wrong, "\n".join(wrong)
