import os
import stat
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import child, eventually, unavailable

pytestmark = pytest.mark.slow

CELLS = "i, i % 1000, concat('customer ', i), i * 0.25"


@pytest.fixture(autouse=True)
def linux():
    if not Path("/proc/self/status").exists():
        unavailable("Reads memory and open files from Linux's /proc.")


def grown(first, first_query, second, second_query, **options):
    result = child.finish(child.start(first, first_query, second, second_query, **options))
    assert result["verdict"] == "Passed", result["message"]
    return result["grown"]


def shuffled(engine, rows, step):
    """Multiplying by a prime visits every number once, and needs no sort."""
    return f"select {CELLS} from ({engine.series(rows, f'(i + 3000000000) * {step} % {rows} as i')}) shuffled"


@pytest.mark.parametrize("how", [{}, {"key": "1"}], ids=str)
def test_memory_does_not_grow_with_the_rows(server, how):
    small, large = (
        grown(server, server.series(rows, CELLS), server, server.series(rows, CELLS), **how)
        for rows in (500_000, 2_500_000)
    )
    assert large < small + 25  # Keeping the further rows would take over 100 MB.
    assert large < 100


@pytest.mark.parametrize("how", [{"key": "1"}, {"sort_data": True}], ids=str)
def test_ten_million_shuffled_rows(postgres, how, tmp_path):
    sets = [part for step in (7919, 104729) for part in (postgres, shuffled(postgres, 10_000_000, step))]
    result = child.finish(child.start(*sets, env={**os.environ, "TMPDIR": str(tmp_path)}, **how))
    assert (result["verdict"], result["first_rows"]) == ("Passed", 10_000_000)
    assert result["peak"] < 500
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("how", [{}, {"sort_data": True}], ids=str)
def test_rows_of_one_megabyte(server, how):
    query = server.series(600, "i, repeat(md5(concat(i)), 32768)")
    backwards = server.series(600, "601 - i, repeat(md5(concat(601 - i)), 32768)")
    assert grown(server, query, server, backwards if how else query, **how) < (400 if how else 200)


def test_a_thousand_columns(engine, postgres):
    cells = ", ".join(f"i + {at} as c{at}" for at in range(1000))
    assert grown(engine, engine.series(5000, cells), postgres, postgres.series(5000, cells)) < 200


def spill_files(process, folder):
    with suppress(FileNotFoundError):  # It closed another file just then.
        return [link for link in Path(f"/proc/{process.pid}/fd").iterdir() if str(folder) in os.readlink(link)]
    return []


def test_the_spill_file_is_private_and_gone_after_sigterm(postgres, tmp_path):
    sets = [part for step in (7919, 104729) for part in (postgres, shuffled(postgres, 5_000_000, step))]
    with child.start(*sets, sort_data=True, env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        (file,) = eventually(lambda: spill_files(process, tmp_path))
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert list(tmp_path.iterdir()) == []
        process.terminate()
    assert list(tmp_path.iterdir()) == []
    eventually(lambda: not postgres.sessions())


def test_a_disk_that_takes_no_more_is_a_clear_error(postgres, tmp_path):
    sets = [part for step in (7919, 104729) for part in (postgres, shuffled(postgres, 1_000_000, step))]
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    result = child.finish(child.start(*sets, sort_data=True, env=env, file_size_limit=1 << 20))
    assert result["verdict"] == "Error"
    assert f"Unpaired rows did not fit on the disk, in {tmp_path}" in result["message"]
    assert list(tmp_path.iterdir()) == []
