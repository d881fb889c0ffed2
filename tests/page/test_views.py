"""The page's views in this process, with a real history and a stand-in for Airflow's database."""

import html
import re
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace
from typing import Annotated
from unittest.mock import Mock

import pytest

from cat_airflow import Result, run_test
from cat_airflow.history.connection import require_history
from cat_airflow.history.records import Place
from cat_airflow.history.store import Entry
from cat_airflow.spec.result import Cost, Offence, ResolvedTable
from tests.support import engines
from tests.support.damage import OF_ACCEPTANCES, OF_RESULTS, OF_TESTS

pytestmark = pytest.mark.airflow3

MARCH = datetime(2025, 3, 1, tzinfo=UTC)
TODAY = datetime.now(UTC).date()


class Site:
    """One DAG that runs daily from the first of March, with a task for each test."""

    def __init__(self, history):
        self.history, self.client, self._tasks, self._tries = history, None, {}, 0

    def task(self, day, name, state):
        from cat_airflow.page.airflow_state import Instance, Run

        moment = MARCH + timedelta(day - 1)
        run = Run(day, "dag", f"run {day}", moment, moment, "failed")
        self._tries += 1
        self._tasks[day, name] = Instance(run, name, -1, self._tries, state, "CatTestOperator", None, name)
        return Place("dag", run.run_id, name, -1, self._tries, moment)

    def add(self, on, name, verdict="Failed", **more):
        """Returns the query string of the try's view."""
        succeeds = verdict == "Passed" or more.get("only_warns")
        place = self.task(on, name, "success" if succeeds else "failed")
        about = {"started_at": MARCH + timedelta(40, self._tries), "test_id": place.test_id(name), "complete": True}
        entry = Entry(place, Result(verdict=verdict, name=name, **about | more))
        self.history.record([entry])
        return {"dag": "dag", "id": entry.result.test_id, "try": entry.as_try().id}

    def dags(self):
        return {"dag": False}

    def tags(self, dag_ids):
        return {}

    def newest_runs(self, dag_ids):
        return [max(task.run for task in self._tasks.values())]

    def runs_between(self, dag_ids, start, end):
        return list({task.run for task in self._tasks.values() if start <= task.run.tested_at < end})

    def instances(self, runs, states=(), scopes=()):
        return [task for task in self._tasks.values() if task.run in runs and task.state in (states or [task.state])]

    def get(self, view, **query):
        return self.client.get(f"/{view}", params=query).raise_for_status().text

    def text(self, view, **query):
        return text_of(self.get(view, **query))

    def accept(self, where, **typed):
        page = self.get("test", **where)
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', page))
        address = html.unescape(re.search(r'action="([^"]*)" class="accept"', page)[1])
        return self.client.post(f"/{address}", data=form | {"reason": "Known.", "until": str(TODAY)} | typed)


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split()).replace(" ,", ",")


@pytest.fixture
def site(request, tmp_path, connect, monkeypatch):
    from fastapi import Depends, Request
    from fastapi.testclient import TestClient

    from cat_airflow.page import access, app
    from cat_airflow.page.listing import Filters
    from cat_airflow.page.source import Source
    from cat_airflow.page.visit import Visit

    engine = getattr(request, "param", None)
    database = type(request.getfixturevalue(engine))() if engine else engines.Sqlite(tmp_path / "history.db")
    database.create()
    connect("cat_history", **database.fields)
    site = Site(require_history())
    importer = SimpleNamespace(history=site.history, runs_waiting=0, import_now=Mock(), catch_up=Mock())
    user = SimpleNamespace(get_id=lambda: "1", get_name=lambda: "ada")

    def visit(request: Request, filters: Annotated[Filters, Depends()]):
        return Visit(request, user, site, Source(importer, is_shared=True), filters)

    monkeypatch.setattr(access, "readable", lambda user, dag_ids: list(dag_ids))
    monkeypatch.setattr(access, "_allowed", lambda user, dag_ids, *_: list(dag_ids))
    monkeypatch.setitem(app.app.dependency_overrides, app._visit, visit)
    site.client = TestClient(app.app)
    yield site
    database.drop()


def offences(**sizes):
    return [Offence(cause=cause, size=size) for cause, size in sizes.items()]


def on(connection, name, found_in=""):
    return {"tables": [name], "resolved_tables": [ResolvedTable(connection=connection, name=name, found_in=found_in)]}


def test_a_bare_name_is_resolved_on_its_connection(engine):
    engine.execute("create table page_people (id integer)")
    try:
        query = {"expectation": "set is empty", "conn_id": engine.name}
        result = run_test(**query, query="select * from page_people")
        (table,) = result.resolved_tables
        assert (result.tables, table.connection, table.name) == (["page_people"], engine.name, "page_people")
        assert run_test(**query, query=f"select * from {table.found_in}.page_people").passed
    finally:
        engine.execute("drop table page_people")


def test_a_name_is_found_further_along_the_search_path(dbt_database):
    dbt_database.execute("create schema postgres", "create table public.far (id int)", "create table near (id int)")
    result = run_test(expectation="set is empty", conn_id="dbt", query="select * from far, near")
    assert {each.name: each.found_in for each in result.resolved_tables} == {"far": "public", "near": "postgres"}


def test_tables_go_by_the_connection_and_the_resolved_name(site):
    site.add(1, "bare", "Passed", **on("a", "people", "main"))
    site.add(1, "full", **on("a", "MAIN.people"))
    site.add(1, "broken", "Error", **on("a", "people"))
    site.add(1, "other", "Passed", **on("b", "people", "main"))
    site.add(1, "old", "Passed", tables=["pets"])
    rows = "Failed MAIN.people a 1 Failed, 1 Error, 1 Passed full broken Passed pets 1 Passed Passed main.people b 1"
    assert rows in site.text("tables")
    found = site.client.get("/api/tests", params={"table": "main.people", "connection": "a"}).json()["tests"]
    assert [test["name"] for test in found] == ["full", "broken", "bare"]


def test_a_failure_stands_under_the_furthest_table_upstream_that_fails(site):
    site.add(1, "a_mart", depends_on=["staged"], exposures=["Board"], **on("dwh", "mart", "main"))
    site.add(1, "b_apart", depends_on=["raw"], **on("dev", "mart", "main"))
    site.add(1, "b_raw", "Passed", **on("dev", "raw", "main"))
    site.add(1, "staged", "Passed", depends_on=["raw"], **on("dwh", "staged", "main"))
    site.add(1, "z_raw", **on("dwh", "raw", "main"))
    site.add(1, "y_copy", expectation="sets match", tables=["main.raw", "copied"])
    text = site.text("")
    assert re.findall(r"Failed (\w+_\w+)", text) == ["z_raw", "a_mart", "b_apart", "y_copy"]
    assert (
        "main.raw (dwh) fails, and so do the tables after it: main.mart (dwh). After main.raw (dwh) lie: Board." in text
    )


@pytest.mark.parametrize("view", ["", "tables", "month", "test"])
def test_no_headline_states_a_claim_that_failed(site, view):
    found = {"claim": "id is unique", "finding": "2 rows have a repeated id"}
    where = site.add(1, "orders: id is unique", **found, **on("a", "orders"))
    text = site.text(view, **where)
    assert "orders: 2 rows have a repeated id" in text
    assert "id is unique" not in text.replace("Test “orders: id is unique”", "")


@pytest.mark.parametrize("site", [None, "postgres", "mysql"], indirect=True)
def test_the_list_and_the_month_agree_on_since_when_a_test_fails(site):
    for day, verdict in ((1, "Failed"), (2, "Failed"), (2, "Passed"), (3, "Failed"), (4, "Error")):
        site.add(day, "mended", verdict)
    for verdict in ("Passed", "Failed"):
        site.add(2, "cleared", verdict)
    site.add(4, "fine", "Passed")
    for name in ("mended", "cleared", "fine"):
        site.task(5, name, "failed")
    for view in ("", "month"):
        assert sorted(re.findall(r"failing since (\S+)", site.text(view))) == ["2025-03-02", "2025-03-03"]
    assert "No result fine" in site.text("month", q="fine")
    assert "Every test passed" not in site.text("month", q="fine")


def test_a_month_lists_the_costliest_tables(site):
    def tables(*names):
        return [ResolvedTable(connection="dwh", name=name) for name in names]

    of_both = Cost(queries=4, bytes_scanned=3_000_000, shared_by=2)
    for day in (1, 2):
        for check in ("first", "second"):
            one = site.add(day, check, "Passed", cost=of_both, seconds=1, resolved_tables=tables("orders"))
    site.add(2, "slow", "Passed", cost=Cost(queries=2), seconds=60, resolved_tables=tables("<b>left", "right"))
    site.add(0, "first", "Passed", cost=Cost(bytes_scanned=10**9), resolved_tables=tables("orders"))
    listed = site.text("month", month="2025-03").partition("Queries")[2]
    assert listed.startswith(" orders dwh 6.0 MB 4 s 8 right dwh 30 s 1 <b>left dwh 30 s 1 ")
    assert "Queries 4, for 2 checks Scanned 3.0 MB, for 2 checks" in site.text("test", **one)


def test_a_month_counts_each_test_as_the_list_does(site):
    for name in "abcde":
        site.add(1, name, "Passed")
    site.add(2, "a", "Passed")
    site.add(2, "b", only_warns=True)
    site.add(2, "c", only_warns=True, accepted_until=TODAY)
    site.add(2, "d")
    site.task(2, "e", "skipped")
    page = site.get("month", month="2025-03")
    assert "2025-03-01 5 0 0 0 2025-03-02 1 2 1 1" in text_of(page)
    assert "Passed 60% Warned or accepted 20% Failed or Error 10% No verdict 10%" in text_of(page)
    assert re.findall(r'<rect class="([\w-]+)"', page) == ["passed", "passed", "warned", "failed", "not-run"]
    assert "No test has a result for these days." in site.text("month", month="2025-02")


@pytest.mark.parametrize(("value", "shown"), [(100.4, "100.4"), (999.6, "999.6"), (12345.5, "12,345.5")])
def test_a_measure_shows_its_value_first_and_unrounded(site, value, shown):
    text = site.text("test", **site.add(1, "sum", first_rows=3, measurements={"rows": 3, "value": value}))
    assert f"Past runs Value {shown} " in text
    assert "Differences" not in text


@pytest.mark.parametrize("address", ["?page=abc", "run", "month?month=13", "month?month=9999-12", "nowhere"])
def test_a_bad_address_gets_a_page(site, address):
    answer = site.client.get(f"/{address}")
    assert answer.status_code in (400, 404)
    assert "<h1>Data tests</h1>" in answer.text


def test_all_tests_leads_back_to_the_list_as_it_was(site):
    where = site.add(1, "t")
    link = html.unescape(re.search(r'href="(test\?[^"]*)"', site.get("", q="t", verdict="Failed"))[1])
    assert 'href="./?q=t&amp;verdict=Failed">← All tests' in site.client.get(f"/{link}").text
    assert 'href="./?dag=dag">← All tests' in site.get("test", **where, back="javascript:alert(1)")


def test_an_acceptance_has_the_causes_and_is_still_told_when_it_has_ended(site):
    where = site.add(1, "t", differences=7, offences=offences(changed=5, lost=2))
    assert "changed: 5 lost: 2" in site.text("test", **where)
    site.accept(where).raise_for_status()
    assert site.history.acceptances(["dag"])[where["id"]].sizes == {"changed": 5, "lost": 2}
    site.add(2, "t", "Passed", started_at=datetime.now(UTC))
    told = site.text("test", **where).partition("Earlier acceptances")[2]
    assert re.match(" ada accepted up to 7 differences .* It ended on .* Known. changed: up to 5 lost: up to 2", told)


@pytest.mark.parametrize("typed", [{"until": "2020-01-01"}, {"until": "soon"}, {"up_to": ""}, {"up_to": "9"}])
def test_a_refused_form_keeps_its_text(site, typed):
    where = site.add(1, "t", differences=10, complete=False, offences=offences(rows=10))
    assert 'name="up_to" required min="10" value=""' in site.get("test", **where)
    refused = site.accept(where, **{"reason": "A <long> story", "up_to": "300"} | typed)
    assert (refused.status_code, site.history.acceptances_of(where["id"])) == (400, [])
    assert 'value="A &lt;long&gt; story"' in refused.text
    assert 'role="alert">Give ' in refused.text
    site.accept(where, up_to="300").raise_for_status()
    assert site.history.acceptances(["dag"])[where["id"]].sizes == {"rows": 300}


@pytest.mark.parametrize("only_warns", [True, False])
def test_accepting_an_old_day_leaves_the_acceptance_that_is_in_force(site, only_warns):
    old = site.add(1, "t", day=date(2025, 3, 1), only_warns=only_warns, offences=offences(few=3))
    site.accept(site.add(2, "t", day=date(2025, 3, 2), offences=offences(many=9))).raise_for_status()
    shown = text_of(site.accept(old).raise_for_status().text)
    assert "ada accepted the day 2025-03-01" in shown
    assert "Accept this day" not in shown
    assert [each.day.day for each in site.history.acceptances_of(old["id"])] == [1, 2]
    assert site.history.acceptances(["dag"])[old["id"]].sizes == {"many": 9}


def test_a_warning_that_would_last_for_ever_can_be_accepted(site):
    where = site.add(1, "closed", only_warns=True, awaits_acceptance=True, offences=offences(changed=1))
    assert "Accept this failure" in site.text("test", **where)
    assert "Accept this failure" not in text_of(site.accept(where).raise_for_status().text)
    assert site.history.acceptances(["dag"])[where["id"]].sizes == {"changed": 1}


def test_any_other_warning_can_be_accepted_only_for_its_day(site):
    assert "Accept this" not in site.text("test", **site.add(1, "plain", only_warns=True))
    watched = site.add(1, "watched", only_warns=True, day=date(2025, 3, 1))
    site.accept(watched).raise_for_status()
    assert [each.day for each in site.history.acceptances_of(watched["id"])] == [date(2025, 3, 1)]


@pytest.mark.parametrize("damage", [*OF_RESULTS, *OF_ACCEPTANCES, *OF_TESTS])
def test_a_damaged_row_breaks_no_view(damage, site, tmp_path):
    where = site.add(1, "orders", message="Three rows differ.", differences=3, offences=offences(rows=3))
    site.accept(where).raise_for_status()
    engines.Sqlite(tmp_path / "history.db").execute(damage)
    for page in (site.text(""), site.text("test", **where)):
        assert "Three rows differ." in page
    assert ("Withdraw" in page) == (damage not in OF_ACCEPTANCES)
    assert "orders" in site.text("month", month="2025-03")
    (listed,) = site.client.get("/api/tests").raise_for_status().json()["tests"]
    assert (listed["verdict"], listed["result"] is None) == ("Failed", damage in OF_RESULTS)
