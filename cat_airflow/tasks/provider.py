"""What the package tells Airflow's list of providers about itself."""

from typing import Any

from cat_airflow.spec.version import __version__

_NAME = "CAT for Airflow"


def _modules(*names: str) -> list[dict[str, Any]]:
    return [{"integration-name": _NAME, "python-modules": [f"cat_airflow.{name}" for name in names]}]


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "cat-airflow",
        "name": _NAME,
        "description": "Data tests that fail with a table of the offending rows.",
        "versions": [__version__],
        "integrations": [{"integration-name": _NAME, "tags": ["software"]}],
        "operators": _modules("operators", "task_groups"),
        "sensors": _modules("sensors"),
        "triggers": _modules("triggers"),
        "notifications": ["cat_airflow.notifiers.CatNotifier"],
    }
