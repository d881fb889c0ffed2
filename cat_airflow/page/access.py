"""What a user may see and do. Airflow's auth manager decides."""

import hashlib
import hmac
from collections.abc import Iterable
from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.configuration import conf
from airflow.models import DagModel
from fastapi import Request


def readable(user: Any, dag_ids: Iterable[str]) -> list[str]:
    """Return the DAGs that the user may see, and whose XCom they may read."""
    visible = get_auth_manager().get_authorized_dag_ids(user=user).intersection(dag_ids)
    return _allowed(user, visible, "GET", DagAccessEntity.XCOM)


def may_see_tasks(user: Any, dag_ids: set[str]) -> bool:
    return len(_allowed(user, dag_ids, "GET", DagAccessEntity.TASK_INSTANCE)) == len(dag_ids)


def may_edit(user: Any, dag_id: str) -> bool:
    return bool(_allowed(user, {dag_id}, "PUT", None))


def _allowed(user: Any, dag_ids: set[str], method: Any, entity: Any) -> list[str]:
    allowed = []
    for details in _details(sorted(dag_ids)):
        if get_auth_manager().is_authorized_dag(method=method, access_entity=entity, details=details, user=user):
            allowed.append(details.id)
    return allowed


def _details(dag_ids: list[str]) -> list[Any]:
    if not hasattr(DagModel, "get_dag_id_to_team_name_mapping"):  # An Airflow from before teams
        return [DagDetails(id=dag_id) for dag_id in dag_ids]
    teams = DagModel.get_dag_id_to_team_name_mapping(dag_ids)
    return [DagDetails(id=dag_id, team_name=teams.get(dag_id)) for dag_id in dag_ids]


def form_token(user: Any, test_id: str) -> str:
    """Return what only a page that we served to this user can know."""
    secret = conf.get("api_auth", "jwt_secret", fallback="") or conf.get("api", "secret_key")
    return hmac.new(str(secret).encode(), repr(("cat", user.get_id(), test_id)).encode(), hashlib.sha256).hexdigest()


def is_from_our_form(request: Request, user: Any, test_id: str, token: str) -> bool:
    is_from_here = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    return is_from_here and hmac.compare_digest(token.encode(), form_token(user, test_id).encode())
