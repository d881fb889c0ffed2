"""The history's rows as records. Any row may be damaged, and that must not keep the others from being read."""

import json
import logging
from datetime import UTC, date
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from cat_airflow.history.records import Acceptance, Alert, KnownTest, Try
from cat_airflow.history.schema import from_json
from cat_airflow.spec.result import Labels, ResolvedTable

_LOG = logging.getLogger(__name__)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def intact_acceptance(row: Any) -> Acceptance | None:
    """Return the acceptance in a row as the driver gives it. A damaged one covers nothing, lest it cover too much."""
    try:
        fields = row._asdict() | {"sizes": None if row.sizes is None else dict(json.loads(row.sizes).items())}
        found: Acceptance = _adapter(Acceptance).validate_python(fields)
    except (ValueError, TypeError, AttributeError, RecursionError):
        _LOG.warning("Passing over a damaged acceptance of the test %s in the history.", row.test_id)
        return None
    ended_at = found.ended_at and found.ended_at.replace(tzinfo=UTC)
    return found._replace(given_at=found.given_at.replace(tzinfo=UTC), ended_at=ended_at)


def intact_alert(row: Any) -> Alert | None:
    try:
        days = tuple(str(date.fromisoformat(day)) for day in row.open_days or ())
        found: Alert = _adapter(Alert).validate_python(row._asdict() | {"open_days": days})
    except (ValueError, TypeError):
        _LOG.warning("Passing over a damaged alert about the test %s in the history.", row.test_id)
        return None
    return found


def known_test(scope: str, about: str, latest: Try) -> KnownTest:
    """Return a test by what its newest try said about it. If that is damaged, its task's id stands for its name."""
    where = latest.test_id, latest.dag_id, scope
    try:
        fields = from_json(about)
        fields["labels"] = Labels.model_construct(**fields["labels"])
        fields["resolved_tables"] = [ResolvedTable(**each) for each in fields.get("resolved_tables", ())]
        return KnownTest(*where, **fields, latest=latest)
    except (ValueError, TypeError, KeyError):
        return KnownTest(*where, latest.task_id, latest.task_id, Labels(), [], False, latest)


def definition_in(about: str) -> str:
    fields = from_json(about)
    return str(fields.get("definition", "")) if isinstance(fields, dict) else ""
