"""What ``airflow providers list`` shows."""

from typing import Any

from cat_airflow.spec.version import __version__


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "cat-airflow",
        "name": "CAT for Airflow",
        "description": "Data tests that fail with a table of the offending rows.",
        "versions": [__version__],
        "notifications": ["cat_airflow.notifiers.CatNotifier"],
    }
