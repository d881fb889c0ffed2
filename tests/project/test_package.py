"""What a user installs, and the demo."""

import json
import os
import shutil
import subprocess
import sys
from importlib import resources
from importlib.util import find_spec

import jsonschema
import pytest

from cat_airflow.tasks.provider import get_provider_info
from demo import run as demo
from tests.support import ROOT

USER_PROGRAM = """
import importlib.resources, cat_airflow
files = importlib.resources.files("cat_airflow")
result = cat_airflow.run_test(expectation="set is empty", conn_id="sqlite", query="select 'found' as word")
assert ">found</td>" in cat_airflow.render(result, "html")
print(files, (files / "py.typed").is_file(), (files / "suite.schema.json").is_file(), result.verdict)
"""


def files_of(package):
    files = (file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(package): file.read_bytes() for file in files}


def committed_copy(folder):
    """A repository of the files as they are now. Installing from the checkout would test its last commit."""
    shutil.copytree(ROOT / "cat_airflow", folder / "cat_airflow")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=tests", "-c", "user.email=tests@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *command], check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_it_runs_outside_the_checkout(origin, tmp_path, sqlite):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if origin == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{committed_copy(tmp_path / 'clone').as_uri()}"
    site = tmp_path / "site"
    subprocess.run([*pip, "install", "--no-deps", "--target", site, package], check=True)
    assert files_of(site / "cat_airflow") == files_of(ROOT / "cat_airflow")
    env = {**os.environ, "PYTHONPATH": str(site)}
    output = subprocess.check_output([sys.executable, "-c", USER_PROGRAM], cwd=tmp_path, env=env, text=True)
    assert output.splitlines()[-1] == f"{site / 'cat_airflow'} True True Failed"


@pytest.mark.slow
def test_airflow_lists_the_provider():
    output = subprocess.check_output([sys.executable, "-m", "airflow", "providers", "list", "-o", "plain"], text=True)
    assert "\ncat-airflow " in output


def test_the_provider_s_info_fits_airflow_s_schema_and_names_real_modules():
    info = get_provider_info()
    jsonschema.validate(info, json.loads((resources.files("airflow") / "provider_info.schema.json").read_text()))
    for kind in ("operators", "sensors", "triggers"):
        assert all(map(find_spec, info[kind][0]["python-modules"]))


@pytest.mark.slow
def test_the_demo_finds_the_planted_failures(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert demo.main(tmp_path / "demo") == 0
    output = capsys.readouterr().out
    assert "│ <  │    │103        │! refunded │" in output
    assert "Passed  orders: customer_id references dim_customer" in output
    assert "Warned  payments" in output and "100 times its usual level where channel = 'app'" in output
    assert "Nothing was published to mart_payouts." in output and "Passed  the mart is still clean" in output
    assert len(output.splitlines()) < 125
    assert not (tmp_path / "airflow").exists()
