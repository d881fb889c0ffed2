"""``run_test`` in a process of its own, whose memory can be measured and whose disk can be filled."""

import json
import os
import resource
import subprocess
import sys

from tests.support import ROOT


def start(first, first_query, second, second_query, *, env=None, file_size_limit=None, **options):
    sets = {"first_conn_id": first.name, "first_query": first_query}
    sets |= {"second_conn_id": second.name, "second_query": second_query}
    arguments = json.dumps([{"expectation": "sets match", **sets, **options}, file_size_limit])
    command = [sys.executable, "-m", __name__, arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env, cwd=ROOT)


def finish(process):
    """The result, with the peak memory in all and above the imports."""
    return json.loads(process.communicate()[0].splitlines()[-1])


def peak_megabytes():
    # Unlike getrusage, this does not start from the peak of the parent.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


if __name__ == "__main__":
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # Arrow's own keeps pages that a test has given back.
    from cat_airflow import run_test

    options, file_size_limit = json.loads(sys.argv[1])
    run_test(**{**options, "first_query": "select 1", "second_query": "select 1", "key": None})
    imports = peak_megabytes()
    if file_size_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    result = run_test(**options).to_json()
    print(json.dumps({**result, "peak": peak_megabytes(), "grown": peak_megabytes() - imports}))
