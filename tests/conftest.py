import atexit
import os
import shutil
import signal
import tempfile
from textwrap import dedent

import pytest

from cat_airflow.cli.commands import main

# Before anything imports Airflow, which would otherwise read and write ~/airflow.
for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
    del os.environ[name]
os.environ["AIRFLOW_HOME"] = tempfile.mkdtemp(prefix="cat-airflow-tests-")
atexit.register(shutil.rmtree, os.environ["AIRFLOW_HOME"], ignore_errors=True)

pytest.register_assert_rewrite("tests.support")

from tests.support import engines  # noqa: E402


@pytest.fixture(scope="session")
def postgres():
    yield from engines.provide(engines.Postgres())


@pytest.fixture(scope="session")
def mysql():
    yield from engines.provide(engines.MySql())


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    yield from engines.provide(engines.Sqlite(tmp_path_factory.mktemp("sqlite") / "test.db"))


@pytest.fixture(scope="session")
def duckdb(tmp_path_factory):
    yield from engines.provide(engines.DuckDb(tmp_path_factory.mktemp("duckdb") / "test.duckdb"))


@pytest.fixture(params=engines.NAMES)
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgres", "mysql"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def connect(monkeypatch):
    """Defines an Airflow connection for this test, and returns its id."""
    return lambda conn_id, **fields: engines.define(conn_id, fields, monkeypatch.setenv)


@pytest.fixture
def dbt_database(connect):
    """An empty PostgreSQL database, as the connection dbt."""
    server = engines.Postgres()
    server.create()
    connect("dbt", **server.fields)
    yield server
    server.drop()


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process. Returns its exit status and all that it printed."""

    def cli(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    monkeypatch.setenv("AIRFLOW__LOGGING__LOGGING_LEVEL", "INFO")
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")  # Or the command would set it for the tests after it.
    handler = signal.getsignal(signal.SIGTERM)
    yield cli
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def suite(tmp_path):
    def suite(text, name="suite.cat.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return tmp_path / name

    return suite


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "airflow" in item.fixturenames:
            item.add_marker(pytest.mark.airflow)
