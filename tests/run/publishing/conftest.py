import os

import pytest

from tests.support import engines, servers


def pytest_collection_modifyitems(items):
    """A single round leaves the generated cases and the faults of the MySQL family to MariaDB."""
    if os.environ.get("CAT_TEST_ROUNDS", "1") == "1":
        long = ("test_publish_faults.py", "test_publish_oracle.py", "test_publish_values.py")
        items[:] = [item for item in items if not (item.path.name in long and "mysql84" in item.name)]


@pytest.fixture(scope="session")
def mysql84():
    with servers.mysql("mysql84") as fields:
        yield engines.MySql84(fields)


@pytest.fixture(params=[*engines.NAMES, "mysql84"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgres", "mysql", "mysql84"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["mysql", "mysql84"])
def any_mysql(request):
    return request.getfixturevalue(request.param)
