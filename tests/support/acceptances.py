"""A failure that somebody accepts, as on the page."""

from datetime import UTC, date, datetime
from uuid import uuid4

from cat_airflow.history.records import Acceptance, sizes_to_accept


def accept(history, result):
    given_at, sizes = datetime(2025, 1, 1, tzinfo=UTC), sizes_to_accept(result, result.differences)
    covered = result.differences, "ann", "Known.", given_at, None, "\n".join(result.faults), sizes
    history.accept(result.test_id, Acceptance(uuid4().hex, result.test_id, date(2999, 1, 1), *covered))
