"""What earlier releases stored, brought to today's form. No other module knows of those forms."""

import re
from typing import Any

from cat_airflow.spec.spelling import squash

#: The format of a stored result. Raise it when one changes meaning, and migrate the older ones here.
FORMAT = 1


def migrate_result(stored: dict[str, Any]) -> dict[str, Any]:
    if stored.get("format") != FORMAT:
        raise ValueError(f"This result has format {stored.get('format')!r}. Reading it takes a newer cat-airflow.")
    if stored.get("sample") and "below_sample" not in stored:  # Version 0.1.0 kept them in the message alone.
        stored = {**stored, "below_sample": stored["message"].partition("\n└")[2].split("\n")[1:]}
    if "was_not_checked" not in stored:  # These two were once told by their words.
        is_skipped = stored.get("verdict") == "Failed" and stored.get("message", "").startswith("Not checked: ")
        lost_key = next((text for text in stored.get("warnings", ()) if "has a primary key" in text), "")
        stored = {**stored, "was_not_checked": is_skipped, "lost_key": lost_key}
    return stored


def migrate_event(event: dict[str, Any], severity: str | None) -> dict[str, Any]:
    """A trigger of version 0.1.0 judged without its test's severity, and its result lacks ``only_warns``."""
    result = event["result"]
    only_warns = result["verdict"] == "Failed" and str(severity).strip().lower() == "warn"
    return {**event, "result": {**result, "only_warns": result.get("only_warns") or only_warns}}


def is_data_of_an_old_suite(node: Any) -> bool:
    """Tell whether ``Tables`` or ``Reconcile`` holds nothing that could run. In 0.1.0 they were free for data."""
    for entry in node if isinstance(node, list) else [node]:
        keys = {squash(key): value for key, value in entry.items()} if isinstance(entry, dict) else {}
        if isinstance(keys.get("checks"), list) or not keys.keys().isdisjoint(("firstdatasource", "seconddatasource")):
            return False
    return True


def migrate_operator(name: str) -> str:
    """Return today's class for that of a task's try. Up to 0.3.0, each kind of fan-out had classes of its own."""
    if name in ("PlanRanges", "ListTests", "ListTables"):
        return "ListShares"
    return "RunShare" if name in ("ListedTest", "ListedTable", "CatReconciledTable") else name


def scope_in_0_3(task_id: str) -> str:
    """Return the scope of a task's tests in 0.3.0, which took any task with such an ending for part of a fan-out."""
    return re.sub(r"\.(tables|table|summary|plan|verdict)$|-list$", "", task_id)


def stood_for_all(verdict: str, name: str, operator: str | None, task_title: str) -> bool:
    """Tell whether a result from before ``stands_for_all`` was the Error of a task that had several tests."""
    if verdict != "Error":
        return False
    if operator in ("ListTests", "ListTables", "SumUpTables"):
        return operator != "SumUpTables" or " / " not in name
    return operator in ("CatTableOperator", "CatSuiteOperator", "SuiteTable") and name.endswith(task_title)
