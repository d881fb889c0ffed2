"""What only ClickHouse has."""

import re

import pytest

from tests.support import targets
from tests.support.engines import compare

pytestmark = pytest.mark.slow


@pytest.fixture
def clickhouse(request):
    with targets.open_target("clickhouse", request) as target:
        yield target
        target.clean_up()


@pytest.mark.parametrize("stored", ["ff00", "ffff", "6100", "6162", "0000"])
def test_pushdown_reads_a_fixed_string_as_streaming_does(clickhouse, postgres, stored):
    fixed = f"select 1 as id, toFixedString(unhex('{stored}'), 2) as v"
    short = stored.removesuffix("00")
    others = [(postgres, f"select 1, decode('{digits}', 'hex')") for digits in (stored, short)]
    others += [(clickhouse, f"select 1 as id, unhex('{short}') as v"), (postgres, "select 1, 'a'::text")]
    for other, query in others:
        verdicts = {compare(clickhouse, fixed, other, query, key="1", pushdown=each).verdict for each in (False, True)}
        assert len(verdicts) == 1 and "Error" not in verdicts, query


@pytest.mark.parametrize(
    ("rest", "value", "says"),
    [
        ("engine = MergeTree order by id", "null", "would not keep the value NULL"),
        ("engine = MergeTree order by id", "300", "would not keep the value 300|does not take"),
        ("engine = MergeTree order by v", "2", "does not let the column v"),
        ("engine = ReplacingMergeTree order by id", "2", "merges or forwards rows"),
    ],
)
def test_without_a_transaction_what_could_fail_gets_no_script(clickhouse, duckdb, tmp_path, rest, value, says):
    name, table = clickhouse.create("table", f"(id Int32, v UInt8) {rest}")
    clickhouse.execute(f"insert into {table} values (1, 1), (2, 1)")
    options = {"key": "1", "repair_path": str(tmp_path / "m.sql"), "repair_table": name}
    result = compare(duckdb, f"select 1, {value}::int", clickhouse, f"select * from {table}", **options)
    assert re.search(says, result.message) and not list(tmp_path.iterdir()), result.message
