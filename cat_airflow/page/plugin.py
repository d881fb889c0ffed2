"""What Airflow loads in each of its processes, so it imports nothing of the page. Airflow 2 has no use for it."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin


async def serve(scope: Any, receive: Any, send: Any) -> None:
    from cat_airflow.page.app import app

    await app(scope, receive, send)


def _view(destination: str, route: str, path: str, name: str = "Data tests") -> dict[str, Any]:
    """Its addresses are relative, so that they hold under any path prefix."""
    return {
        "name": name,
        "destination": destination,
        "url_route": route,
        "href": f"cat/{path}",
        "icon": "cat/static/icon.svg",
        "nav_top_level": True,
    }


class ResultsPage(AirflowPlugin):
    name = "cat_airflow"
    fastapi_apps = [{"name": "Data tests", "app": serve, "url_prefix": "/cat"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        _view("nav", "data-tests", ""),
        _view("dag", "dag-data-tests", "?dag={DAG_ID}"),
        _view("dag_run", "run-data-tests", "run?dag={DAG_ID}&run={RUN_ID}"),
        _view(
            "task_instance", "test-result", "task?dag={DAG_ID}&run={RUN_ID}&task={TASK_ID}&map={MAP_INDEX}", "Result"
        ),
    ]
