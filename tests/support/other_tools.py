"""Real Soda Core and Great Expectations, each in an environment of its own, on a PostgreSQL database."""

import json
import os
import subprocess
from pathlib import Path

from tests.support import ROOT, unavailable

PYTHONS = {
    "soda": Path(os.environ.get("CAT_TEST_SODA", ROOT / ".venv-soda/bin/python")),
    "gx": Path(os.environ.get("CAT_TEST_GX", ROOT / ".venv-gx/bin/python")),
}

# One bad check spoils a whole scan, and two that differ only in what is invalid share a metric. So each gets its own.
_SODA = """
import json, logging, sys
from soda.scan import Scan
logging.disable(logging.CRITICAL)
database, files, variables = json.load(sys.stdin)
source = {"type": "postgres", "host": "127.0.0.1", "username": "postgres", "database": database, "schema": "public"}
found, manager = {}, None
for name, text in files.items():
    scan = Scan()
    scan.set_data_source_name("own")
    scan.add_configuration_yaml_str(json.dumps({"data_source own": source}))
    if manager:
        scan._data_source_manager.data_sources = manager.data_sources
        for each in manager.data_sources.values():
            each.connection.rollback()
            each.logs = scan._logs
    manager = scan._data_source_manager
    scan._close = lambda: None
    scan.add_variables(variables)
    scan.add_sodacl_yaml_str(text)
    status = ["pass", "warn", "fail", "error"][scan.execute()]
    found[name] = "unjudged" if status == "pass" and any(not check.outcome for check in scan._checks) else status
print(json.dumps(found))
"""

_GX = """
import json, logging, sys
import great_expectations as gx
logging.disable(logging.CRITICAL)
database, suites, parameters = json.load(sys.stdin)
context, url = gx.get_context(mode="ephemeral"), f"postgresql+psycopg2://postgres@127.0.0.1/{database}"
source, found = context.data_sources.add_postgres("own", connection_string=url), {}
for suite in suites:
    asset = source.add_table_asset(suite["name"], table_name=suite["name"])
    batch = asset.add_batch_definition_whole_table("all").get_batch()
    for each in suite["expectations"]:
        try:
            (expectation,) = gx.ExpectationSuite(name="one", expectations=[each]).expectations
            result = batch.validate(expectation, expectation_parameters=parameters, result_format="BOOLEAN_ONLY")
            status = "pass" if result.success else "fail" if each["severity"] == "critical" else "warn"
            found[each["description"]] = "error" if "'raised_exception': True" in str(result.exception_info) else status
        except Exception:
            found[each["description"]] = "error"
print(json.dumps(found))
"""


def without_usage_statistics(home):
    """The environment of a tool's process, with its home in this folder."""
    (home / ".soda").mkdir(exist_ok=True)
    (home / ".soda/config.yml").write_text("send_anonymous_usage_stats: false\n")
    return {"PATH": os.environ["PATH"], "HOME": str(home), "GX_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}


def their_statuses(tool, database, checks, variables, home):
    return printed_by(tool, _SODA if tool == "soda" else _GX, [database.database, checks, variables], home)


def printed_by(tool, program, given, home):
    """Runs a program with a tool's Python. It reads and prints JSON."""
    if not PYTHONS[tool].exists():
        unavailable(f"Needs {tool}. Run `make .venv-{tool}/installed`.")
    command, environment = [PYTHONS[tool], "-c", program], without_usage_statistics(home)
    done = subprocess.run(command, input=json.dumps(given), env=environment, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])
