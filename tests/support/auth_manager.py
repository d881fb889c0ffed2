"""Airflow's simple auth manager has no rights per DAG, as those in production do. This adds some."""

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    """``guest`` may see neither the XCom of the DAG ``page``, nor the DAG ``shop_suite``. ``newcomer`` sees no DAG.

    ``auditor`` sees no task instance.
    """

    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        if user.username == "newcomer":
            return False
        if user.username == "auditor" and access_entity is DagAccessEntity.TASK_INSTANCE:
            return False
        asked = (details and details.id, access_entity)
        if user.username == "guest" and asked in [("page", DagAccessEntity.XCOM), ("shop_suite", None)]:
            return False
        return super().is_authorized_dag(method=method, user=user, access_entity=access_entity, details=details)
