"""What an asset event says about the tests behind it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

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
