"""Publish with no task."""

import threading
import uuid
from collections import Counter

from cat_airflow.loaders.compile import compile_draft
from cat_airflow.loaders.entries.table import read_table
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.loaders.publishing import STAND_IN, as_a_publish
from cat_airflow.run.publishing.publish import publish as publish_test
from cat_airflow.runtime.session import Session
from cat_airflow.spec.publishing import Order

_OF_THE_ORDER = ("staged", "mode", "where", "rejects_table", "allowed_rejects", "dry_run")


def publish(conn_id, staged, table, checks=({"row_count": "0..1000000000"},), stopped=None, **options):
    """Return the results, of which the first is that of the publish itself."""
    order = Order.read({name: options.pop(name, None) for name in _OF_THE_ORDER} | {"staged": staged})
    session = Session(stopped=stopped or threading.Event())
    entry = {"conn_id": getattr(conn_id, "name", conn_id), "table": table, "checks": [STAND_IN, *checks], **options}
    test = as_a_publish(compile_draft(read_table(entry), Surroundings(session)), [])
    return [result for _, result in publish_test(test, order, session)]


def rows_of(engine, table, columns="*"):
    return Counter(engine.execute(f"select {columns} from {table}"))


def told(results):
    return "\n".join(result.message for result in results)


def published(*arguments, **options):
    """Require a publish to go through. Returns how many rows it added, changed and removed."""
    results = publish(*arguments, **options)
    assert results[0].message.startswith("Published to") and not any(each.blocks for each in results), told(results)
    return tuple(results[0].measurements[name] for name in ("added", "changed", "removed"))


def refused(engine, staged, table, *arguments, verdict="Failed", **options):
    """Require a publish to leave the table as it was. Returns all of its messages."""
    before = rows_of(engine, table)
    results = publish(engine, staged, table, *arguments, **options)
    assert results[0].verdict == verdict and results[0].message.startswith("Nothing was published"), told(results)
    assert rows_of(engine, table) == before
    return told(results)


def new_name():
    return f"t_{uuid.uuid4().hex[:12]}"


def family(engine):
    """Return an engine's name, which MySQL and MariaDB share."""
    return engine.fields["conn_type"]
