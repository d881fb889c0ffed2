"""A check's notes belong to one table of one database, to its rows, and to what it measures."""

import json
import logging
from datetime import UTC, date, datetime, timedelta

import pytest

from cat_airflow.history.connection import require_history
from cat_airflow.history.records import Acceptance, Place
from cat_airflow.history.run_history import RunHistory, _Notes
from tests.support import engines
from tests.support.checks import check

NOW = datetime(2025, 3, 19, tzinfo=UTC)


@pytest.fixture
def notes(connect, tmp_path):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    return _Notes(RunHistory(Place("d", "r", "t", -1, 1, NOW), logging.getLogger()), "test")


@pytest.fixture
def has_a_past(notes, connect, tmp_path):
    """Stores weeks of sums as an earlier release did, and tells whether a check is judged by them."""
    for name in ("one", "other"):
        database = engines.Sqlite(tmp_path / f"{name}.db")
        database.execute("create table t as select 5 as n, '2025-01-01' as day")
        connect(name, **database.fields)
        connect(f"{name}_again", **database.fields, login="somebody", password="else")
    days = [NOW.date() - timedelta(ago) for ago in range(2, 30)]
    require_history().keep_notes("test", {str(day): {"value": "5", "rows": 1} for day in days})

    def has_a_past(conn_id="one", of="sum(n)", where="n > 0 and day < '2025-03-18'", **options):
        written = {"measure": {"of": of, "usual": True}}
        (result,) = check([written], NOW, notes, conn_id=conn_id, table="t", where=where, **options)
        return {"Passed": True, "Warned": False}[result.status]

    return has_a_past


@pytest.mark.slow
def test_notes_count_only_for_what_first_met_them(has_a_past):
    assert has_a_past()
    for change in [{"conn_id": "other"}, {"where": "n > 1"}, {"of": "max(n)"}, {"time_zone": "America/Lima"}]:
        assert not has_a_past(**change), change
    assert has_a_past(conn_id="one_again")
    assert has_a_past(where="n > 0  and day < '2025-03-19'")  # As a template would fill it in on the next day


def test_accepted_days(notes):
    for name, day in [("a", date(2025, 3, 1)), ("b", None)]:
        require_history().accept("test", Acceptance(name, "test", date.max, 1, "ann", "Known.", NOW, NOW, day=day))
    assert notes.accepted_days() == {date(2025, 3, 1)}


@pytest.mark.slow
def test_a_date_in_a_where_counts_unless_a_template_put_it_there(has_a_past, cli, tmp_path):
    suite = tmp_path / "past.cat.yaml"

    def passes(where):
        table = {"Table": "t", "Data source": "one", "Where": where, "Checks": [{"Unchanged": {"By": "day"}}]}
        suite.write_text(json.dumps({"Tables": [table]}))
        return "1 passed" in cli("run", suite)[1]

    assert [passes(f"day > '2024-01-0{day}'") for day in (1, 1, 2)] == [False, True, False]
    assert [passes(f"day > '{{{{ \"2024-01-0{day}\" }}}}'") for day in (3, 4)] == [False, True]
