"""``cat-airflow history prune``."""

import sys
from datetime import UTC, datetime, timedelta

from cat_airflow.publish.history.connection import require_history
from cat_airflow.run.session import error_text


def prune(older_than: timedelta) -> bool:
    """Delete old tries, and return whether that worked."""
    before = datetime.now(UTC) - older_than
    try:
        count = require_history().prune(before)
    except Exception as error:
        print(error_text(error), file=sys.stderr)
        return False
    print(f"Tries deleted: {count:,}. They tested dates before {before:%Y-%m-%d %H:%M} UTC. Each test kept its newest.")
    return True
