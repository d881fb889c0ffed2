"""Files on a real S3 server, through an Airflow connection."""

import os
import shutil
import subprocess
from urllib.error import URLError
from urllib.request import urlopen

import pyarrow as pa
import pytest

from cat_airflow import run_test
from demo.stack import free_port
from tests.support import eventually, unavailable

pytestmark = pytest.mark.warehouses
TABLE = pa.table({"id": [1, 2], "code": ["007", "b"]})


@pytest.fixture
def lake(tmp_path, connect):
    """The URL of a bucket on a real S3 server."""
    if not shutil.which("minio"):
        unavailable("Needs minio on PATH.")
    address = f"127.0.0.1:{free_port()}"
    (tmp_path / "s3" / "lake").mkdir(parents=True)
    env = {**os.environ, "MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "only-for-tests", "MINIO_UPDATE": "off"}
    command = ["minio", "server", "--quiet", "--address", address, tmp_path / "s3"]

    def is_ready():
        try:
            return urlopen(f"http://{address}/minio/health/cluster", timeout=5).status == 200
        except (URLError, OSError):
            return False

    with subprocess.Popen(command, env={**env, "MINIO_BROWSER": "off", "HOME": str(tmp_path)}) as server:
        try:
            eventually(is_ready, every=0.3)
            extra = {"endpoint_url": f"http://{address}", "region_name": "us-east-1"}
            yield f"s3://{connect('s3', conn_type='aws', login='tester', password='only-for-tests', extra=extra)}@lake"
        finally:
            server.terminate()


def test_object_storage(lake):
    for suffix in ("parquet", "csv"):
        for day in (1, 2):
            path = f"{lake}/out/day {day}.{suffix}"
            assert (
                run_test(expectation="set is empty", data=TABLE[day - 1 : day], differences_path=path).differences == 1
            )
        query = 'select "first.id", "first.code" from data order by 1'
        result = run_test(expectation="sets match", file=f"{lake}/out/day*.{suffix}", query=query, second_data=TABLE)
        assert result.verdict == "Passed", result.message
        assert run_test(expectation="set row count", expected_row_count=1, file=path).passed
    assert run_test(expectation="set is empty", file=f"{lake}/in/*.parquet").message.endswith("No file matches it.")
