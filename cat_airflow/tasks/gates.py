"""Tasks that only hold others back."""

from typing import TYPE_CHECKING, Any

from cat_airflow.tasks.compat import BaseOperator

if TYPE_CHECKING:
    from cat_airflow.tasks.compat import Context


class Gate(BaseOperator):
    """Succeeds, and leaves an XCom that says so."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "do_xcom_push": True})

    def execute(self, context: "Context") -> bool:
        return True
