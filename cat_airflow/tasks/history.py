"""What a task tells others of its results, besides its log and XCom: the history, metrics, asset events and a link."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from cat_airflow.spec.result import Result
from cat_airflow.tasks.compat import BaseOperatorLink, conf, tested_date

if TYPE_CHECKING:
    from cat_airflow.history.records import KnownTest
    from cat_airflow.history.run_history import RunHistory


def history_of(context: Mapping[str, Any], log: Any, **about_the_task: Any) -> "RunHistory":
    """Return the history as this task sees it. A DAG's own callback has no task."""
    from cat_airflow.history.records import Place
    from cat_airflow.history.run_history import RunHistory

    ti = context.get("ti")
    dag_id, run_id, task_id = (getattr(ti, name, "") for name in ("dag_id", "run_id", "task_id"))
    index, try_number = getattr(ti, "map_index", None), getattr(ti, "try_number", 0)
    tested_at = tested_date(context) or datetime.now(UTC)
    place = Place(dag_id, run_id, task_id, -1 if index is None else index, try_number, tested_at, **about_the_task)
    return RunHistory(place, log)


def vanished_from(
    history: "RunHistory", scope: str, results: Sequence[Result], is_due: Callable[["KnownTest"], bool] | None = None
) -> list[Result]:
    """Return a stand-in for each test of a scope that is due to run, and is not among all of its results."""
    if any(result.stands_for_all for result in results):
        return []
    ids = {result.test_id for result in results}
    names = {result.name for result in results if not result.test_id}  # Their tasks have not run, or left no result.
    return history.vanished(
        scope, lambda test: test.id not in ids and test.name not in names and (is_due is None or is_due(test))
    )


def send_metrics(results: Sequence[Result], task_id: str) -> None:
    """Each metric has the test in its tags, and also in its name, for a StatsD that takes no tags."""
    from cat_airflow.tasks.compat import Stats

    for result in results:
        tags = {"dag_id": result.dag_id, "task_id": task_id, "test": _slug(result.name)}
        start = f"cat.{_slug(result.dag_id)}.{tags['test']}"
        Stats.incr(f"cat.{result.status.lower()}", tags=tags)
        numbers = {"passed": float(result.passed), "seconds": result.seconds, **result.measurements}
        if result.verdict != "Error":
            numbers["differences"] = result.differences
        for name, value in numbers.items():
            Stats.gauge(f"{start}.{_slug(name)}", value, tags=tags)


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_")[:80]


class ResultLink(BaseOperatorLink):
    """The button on a task that leads to its tab Result."""

    name = "Result"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        parts = (quote(each, "") for each in (ti_key.dag_id, ti_key.run_id, ti_key.task_id))
        mapped = f"/mapped/{ti_key.map_index}" if ti_key.map_index not in (None, -1) else ""
        return "{}/dags/{}/runs/{}/tasks/{}{}/plugin/test-result".format(_base_url(), *parts, mapped)


def _base_url() -> str:
    return str(conf.get("api", "base_url", fallback="")).rstrip("/")


if TYPE_CHECKING:
    from cat_airflow.spec.result import Result


def describe_events(outlets: Sequence[Any], context: Any, results: Sequence["Result"]) -> None:
    """Counts only, never a value. Airflow sends the events if the task succeeds."""
    from cat_airflow.tasks.compat import Asset

    def total(counts: list[int | None]) -> int | None:
        known = [count for count in counts if count is not None]
        return sum(known) if known else None

    extra = {
        "verdict": next((result.verdict for result in results if not result.passed), "Passed"),
        "tests": len(results),
        "warned": sum(result.only_warns for result in results),
        "first_rows": total([result.first_rows for result in results]),
        "second_rows": total([result.second_rows for result in results]),
        "differences": sum(result.differences for result in results),
    }
    for asset in (outlet for outlet in outlets if isinstance(outlet, Asset)):
        event = context["outlet_events"][asset]
        event.extra = {**event.extra, **extra}
