"""Every process of Airflow, 2 or 3, loads the plugin."""

import subprocess
import sys

import pytest

LOAD = """
import sys, airflow.plugins_manager
before = set(sys.modules)
from cat_airflow.page.plugin import ResultsPage
ResultsPage.validate()
print("imported:", *{name.partition(".")[0] for name in sys.modules.keys() - before})
"""


@pytest.mark.slow
def test_it_imports_nothing_but_itself():
    printed = subprocess.run([sys.executable, "-c", LOAD], check=True, capture_output=True, text=True).stdout
    assert printed.splitlines()[-1] == "imported: cat_airflow"
