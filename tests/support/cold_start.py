"""A new process in which more tests start while the first ones still load their libraries, as in a triggerer.

Prints each different verdict or Error.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from cat_airflow import run_test

#: For each package, after how many of its modules the next test starts.
STEPS = {"sqlglot": 2, "airflow": 15, "psycopg": 10, "MySQLdb": 3, "duckdb": 2}


class Intruder:
    def __init__(self, tests):
        self.pool = ThreadPoolExecutor(200)
        self.started = []
        self._tests = tests
        self._imported = {package: count(1) for package in STEPS}

    def start_next(self):
        self.started.append(self.pool.submit(run_test, **self._tests[len(self.started) % len(self._tests)]))

    def find_spec(self, name, *_):
        package = name.partition(".")[0]
        if package in STEPS and next(self._imported[package]) % STEPS[package] == 0:
            self.start_next()
            time.sleep(0.03)


sys.meta_path.insert(0, intruder := Intruder(json.loads(sys.argv[1])))
intruder.start_next()
results = [each.result() for each in intruder.started]  # The list grows meanwhile.
print(json.dumps(sorted({result.message if result.verdict == "Error" else result.verdict for result in results})))
