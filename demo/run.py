"""``make demo``: run the example DAGs through Airflow, and show each test's result without Airflow's logging."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from demo import samples
from demo.stack import ROOT, Stack

#: The tests that must not pass, and the status of each.
PLANTED = {
    "orders_copied": "Failed",
    "Orders / Refunds are known": "Failed",
    "payments: nothing is unusual by day": "Warned",
    "mart_payouts: is published": "Failed",
    "mart_payouts: amount is not null": "Failed",
}
FAILED_TASKS = 3


def _results(stack: Stack, dag_id: str) -> list[tuple[str, dict[str, Any]]]:
    """By task: the tests that are a task each, then the checks of the tables."""
    found = [(task_id, result) for (task_id, _), result in stack.results(dag_id).items()]
    lists = "select task_id, value from xcom where dag_id = :dag_id and key = 'cat_results' order by timestamp"
    for task_id, value in stack.query(lists, dag_id=dag_id):
        while not isinstance(value, list):
            value = json.loads(value)
        found += [(task_id, result) for result in value]
    return found


def main(home: Path) -> int:
    shutil.rmtree(home, ignore_errors=True)
    stack = Stack(home, ROOT / "dags", samples.create(home))
    print("Setting up a private Airflow…", flush=True)
    found, failed_tasks = {}, 0
    try:
        stack.migrate()
        for dag_id in ("shop_checks", "shop_suite", "shop_publish"):
            print(f"\nRunning dags/{dag_id}.py…", flush=True)
            stack.start(dag_id, "dags", "test", dag_id, "2025-01-15").wait()
            for task_id, result in _results(stack, dag_id):
                status = "Warned" if result.get("only_warns") else result["verdict"]
                if not task_id.endswith(".range"):
                    print(f"  {status:6}  {result['name']}")
                if status != "Passed":
                    found[result["name"]] = status
                    print("", *(f"    {line}" for line in result["message"].splitlines()), "", sep="\n")
            failed_tasks += sum(task.state == "failed" for task in stack.tasks(dag_id))
    finally:
        stack.stop()
    as_planted = found == PLANTED and failed_tasks == FAILED_TASKS
    print("\nThese are the planted faults." if as_planted else "\nThese are not the planted faults.")
    print(f"Airflow's logs are in {home}.")
    return 0 if as_planted else 1


if __name__ == "__main__":
    sys.exit(main(ROOT / ".demo" / "run"))
