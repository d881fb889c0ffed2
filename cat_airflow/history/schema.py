"""The history's tables, and the migrations that make them. Times are in UTC, and are stored without a zone."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from cat_airflow.spec.errors import CatTestError

_METADATA = sa.MetaData()
_ID, _NAME = sa.String(32), sa.String(250)
_LONG_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")


class _Moment(sa.TypeDecorator):  # type: ignore[type-arg]
    """A moment with its microseconds, on every engine."""

    impl = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class _Json(sa.TypeDecorator):  # type: ignore[type-arg]
    """A value as the text of its JSON. One that is damaged reads as NULL, like one that was never stored."""

    impl = _LONG_TEXT
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Any) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: Any) -> Any:
        return from_json(value)


def from_json(text: str | None) -> Any:
    """Return the value of some JSON, or ``None`` if it is damaged."""
    try:
        return json.loads(text or "null")
    except (ValueError, TypeError, RecursionError):
        return None


def _table(name: str, *parts: Any) -> sa.Table:
    """MySQL would take two DAGs whose ids differ in letter case for one."""
    return sa.Table(name, _METADATA, *parts, mysql_charset="utf8mb4", mysql_collate="utf8mb4_bin")


#: It has one row.
ABOUT = _table(
    "cat_history",
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("pruned_before", _Moment),
    sa.Column("secret", sa.String(64)),
)
#: What a test's newest try says about it. The newest is the last one for the latest date that was tested.
TESTS = _table(
    "cat_tests",
    sa.Column("id", _ID, primary_key=True),
    sa.Column("dag_id", _NAME, nullable=False, index=True),
    sa.Column("scope", _NAME, nullable=False),
    sa.Column("about", _LONG_TEXT, nullable=False),
    sa.Column("try_id", _ID, nullable=False),
    sa.Column("tested_at", _Moment, nullable=False),
    sa.Column("ran_at", _Moment, nullable=False),
)
TRIES = _table(
    "cat_tries",
    sa.Column("id", _ID, primary_key=True),
    sa.Column("test_id", _ID, nullable=False),
    sa.Column("dag_id", _NAME, nullable=False),
    sa.Column("run_id", _NAME, nullable=False),
    sa.Column("task_id", _NAME, nullable=False),
    sa.Column("map_index", sa.Integer, nullable=False),
    sa.Column("try_number", sa.Integer, nullable=False),
    sa.Column("tested_at", _Moment, nullable=False),
    sa.Column("ran_at", _Moment, nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("summary", sa.String(500), nullable=False),
    sa.Column("day", sa.Date),
    sa.Index("cat_tries_of_a_test", "test_id", "tested_at"),
    sa.Index("cat_tries_of_a_run", "dag_id", "run_id"),
    sa.Index("cat_tries_by_date", "tested_at"),
)
#: They lie apart from the tries, which keeps those quick to scan.
RESULTS = _table(
    "cat_results",
    sa.Column("try_id", _ID, primary_key=True),
    sa.Column("result", _LONG_TEXT, nullable=False),
)
#: Each try's own share of the time and the cost of the checks that it ran with.
COSTS = _table(
    "cat_costs",
    sa.Column("try_id", _ID, primary_key=True),
    *(sa.Column(name, sa.Float(53)) for name in ("bytes_scanned", "rows_scanned", "seconds", "queries")),
)
#: The last alert about each test that each audience got.
ALERTS = _table(
    "cat_alerts",
    sa.Column("test_id", _ID, primary_key=True),
    sa.Column("audience", _ID, primary_key=True),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("differences", sa.BigInteger, nullable=False),
    sa.Column("tested_at", _Moment, nullable=False),
    sa.Column("sent_at", _Moment, nullable=False),
    sa.Column("message_id", _NAME, nullable=False),
    sa.Column("sizes", _Json),
    sa.Column("open_days", _Json),
)
ACCEPTANCES = _table(
    "cat_acceptances",
    sa.Column("id", _ID, primary_key=True),
    sa.Column("test_id", _ID, nullable=False, index=True),
    sa.Column("last_day", sa.Date, nullable=False),
    sa.Column("up_to", sa.BigInteger, nullable=False),
    sa.Column("who", _NAME, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("given_at", _Moment, nullable=False),
    sa.Column("ended_at", _Moment),
    sa.Column("faults", _LONG_TEXT, nullable=False),
    sa.Column("sizes", _Json),
    sa.Column("day", sa.Date),
)
#: In a topic, it stands before the digest of the table, the rows and the measure that the note describes.
SCOPE_MARK = "@"
#: What checks leave for their own later runs. A topic starts with a day in ISO, or with a word.
NOTES = _table(
    "cat_notes",
    sa.Column("test_id", _ID, primary_key=True),
    sa.Column("topic", _ID, primary_key=True),
    sa.Column("note", _LONG_TEXT, nullable=False),
)
#: The keyed hashes of offending rows. Their holder is an acceptance, by its id, or the test's newest try, or a key
#: range that waits to be merged, as in "range 20310314 RUN 0007".
ROW_HASHES = _table(
    "cat_row_hashes",
    sa.Column("test_id", _ID, primary_key=True),
    sa.Column("holder", _ID, primary_key=True),
    sa.Column("hashes", _LONG_TEXT, nullable=False),
)
NEWEST_TRY, RANGE = "newest try", "range"


def _make_tables(connection: Any) -> None:
    _METADATA.create_all(connection)


def _add_what_is_new(connection: Any) -> None:
    """Add each table and each column from above that the database lacks. All such columns take NULL."""
    _make_tables(connection)
    inspector = sa.inspect(connection)
    for table in _METADATA.sorted_tables:
        there = {column["name"] for column in inspector.get_columns(table.name)}
        for column in table.columns:
            if column.name not in there:
                definition = sa.schema.CreateColumn(column).compile(dialect=connection.dialect)
                connection.execute(sa.text(f"alter table {table.name} add column {definition}"))


#: The step from each version to the next, starting at 0. Each must be safe to run again: MySQL commits its DDL at once.
MIGRATIONS: list[Callable[[Any], None]] = [_make_tables, _add_what_is_new, _add_what_is_new]


def migrate(connection: Any) -> None:
    """Bring the tables to this release's version, or raise ``CatTestError`` if a newer release has made them."""
    version = 0
    if sa.inspect(connection).has_table(ABOUT.name):
        version = connection.execute(sa.select(ABOUT.c.version)).scalar() or 0
    if version > len(MIGRATIONS):
        raise CatTestError(f"Its tables have version {version}. Using them takes a newer cat-airflow.")
    for done, step in enumerate(MIGRATIONS[version:], start=version + 1):
        step(connection)
        is_there = connection.execute(sa.select(ABOUT.c.id)).first()  # MySQL would not count a row that stays the same.
        connection.execute((ABOUT.update() if is_there else ABOUT.insert()).values(id=1, version=done))
