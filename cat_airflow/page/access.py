"""Whose results a user may see. Airflow's auth manager decides."""

from collections.abc import Iterable
from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.models import DagModel


def readable(user: Any, dag_ids: Iterable[str]) -> list[str]:
    """Those of the DAGs that the user may see, and whose XCom they may read."""
    manager = get_auth_manager()
    visible = sorted(manager.get_authorized_dag_ids(user=user).intersection(dag_ids))
    return [
        details.id
        for details in _details(visible)
        if manager.is_authorized_dag(method="GET", access_entity=DagAccessEntity.XCOM, details=details, user=user)
    ]


def _details(dag_ids: list[str]) -> list[Any]:
    if not hasattr(DagModel, "get_dag_id_to_team_name_mapping"):  # An Airflow from before teams
        return [DagDetails(id=dag_id) for dag_id in dag_ids]
    teams = DagModel.get_dag_id_to_team_name_mapping(dag_ids)
    return [DagDetails(id=dag_id, team_name=teams.get(dag_id)) for dag_id in dag_ids]
