"""``cat-airflow history prune``."""

import sys
from datetime import UTC, datetime, timedelta

from cat_airflow.history.connection import require_history
from cat_airflow.runtime.session import error_text


def prune(older_than: timedelta | None, test_id: str | None) -> bool:
    """Delete old tries, or else all of one test's, and return whether that worked."""
    try:
        history = require_history()
        if older_than is None:
            print(f"Tries deleted: {history.forget(str(test_id)):,}.")
        else:
            before = datetime.now(UTC) - older_than
            which = f"They tested dates before {before:%Y-%m-%d %H:%M} UTC. Each test kept its newest."
            print(f"Tries deleted: {history.prune(before):,}. {which}")
    except Exception as error:
        print(error_text(error), file=sys.stderr)
        return False
    return True
