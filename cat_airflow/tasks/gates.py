"""Tasks that only hold others back."""

from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import BaseOperator

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context


class Gate(BaseOperator):
    """Succeeds, and leaves an XCom that says so."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "do_xcom_push": True})

    def execute(self, context: "Context") -> bool:
        return True
