"""What a publish is asked to do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from cat_airflow.spec.option_types import Allowance, read_allowance
from cat_airflow.spec.spelling import Choice
from cat_airflow.spec.tables import TableName, read_table_name


class Mode(Choice):
    """Whether the staged rows take the place of all that ``where`` selects, or of those with the same key."""

    REPLACE = "replace"
    MERGE = "merge"


@dataclass(frozen=True, kw_only=True)
class Order:
    """The rows to publish, and how. The table, its connection and its key are those of the checks."""

    staged: TableName = ()
    mode: Mode = Mode.REPLACE
    #: The only rows of the table that may change. Empty: all.
    where: str = ""
    rejects_table: TableName = ()
    allowed_rejects: Allowance = Allowance(Decimal(1), percent=True)  # noqa: RUF009 - It is a tuple.
    dry_run: bool = False

    @classmethod
    def read(cls, written: Mapping[str, Any], *, is_late: Callable[[Any], bool] = lambda value: False) -> Self:
        """Read the operator's arguments, less those that are still templates. Raises ``ValueError``."""
        values = {}
        for name, value in written.items():
            try:
                if value is not None and not is_late(value):
                    values[name] = _READERS[name](value)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        if written.get("allowed_rejects") is not None and written.get("rejects_table") is None:
            raise ValueError("allowed_rejects: has no use without rejects_table.")
        return cls(**values)


def _read_where(value: Any) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise ValueError("must be a condition in SQL. To replace all rows, leave it out.")
    return value


def _read_flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be True or False.")
    return value


_READERS: dict[str, Callable[[Any], Any]] = {
    "staged": read_table_name,
    "mode": Mode.read,
    "where": _read_where,
    "rejects_table": read_table_name,
    "allowed_rejects": read_allowance,
    "dry_run": _read_flag,
}
