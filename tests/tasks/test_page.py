"""The results page, on a second API server that wants a login and lies under a path prefix."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count

import pytest

from tests.support import ROOT, engines, eventually
from tests.support.site import PASSWORDS, serving, signed_in

pytestmark = pytest.mark.airflow3

LATER_TRIES = count(10)
LAST_RUN = "scheduled__2025-01-03T00:00:00+00:00"


@pytest.fixture(scope="module")
def site(airflow, tmp_path_factory):
    """Its address. It has no history, and so reads XCom."""
    airflow.begin("page")
    with serving(airflow, tmp_path_factory.mktemp("site")) as address:
        for dag_id in ("shop_checks", "shop_suite"):
            airflow.run(dag_id)
        ended = "select 1 from dag_run where dag_id = 'page' and state in ('success', 'failed')"
        eventually(lambda: len(airflow.query(ended)) == 3, 400, 0.5)
        # Tests change this task's state. The scheduler would fail it if its worker's report came in meanwhile.
        reported = f"TaskInstance Finished: dag_id=page, task_id=several, run_id={LAST_RUN}"
        eventually(lambda: reported in (airflow.home / "scheduler.log").read_text(encoding="utf-8"))
        yield address


@pytest.fixture(scope="module")
def analyst(site):
    with signed_in(site, "analyst") as client:
        eventually(lambda: "still being read" not in client.get("").raise_for_status().text)
        yield client


def verdicts(client, **filters):
    tests = client.get("api/tests", params=filters).raise_for_status().json()["tests"]
    return [(test["task_id"], test["name"], test["verdict"]) for test in tests]


@contextmanager
def changed(airflow, table, task_id, column, value):
    """A task's row in the last run, for a while."""
    row = f"dag_id = 'page' and run_id = '{LAST_RUN}' and task_id = '{task_id}'"
    ((before,),) = airflow.query(f"select quote_nullable({column}) from {table} where {row}")
    airflow.metadata.execute(f"update {table} set {column} = $value${value}$value$ where {row}")
    try:
        yield
    finally:
        airflow.metadata.execute(f"update {table} set {column} = {before} where {row}")


def test_failures_come_first_and_a_test_that_did_not_run_is_not_green(analyst):
    assert verdicts(analyst, dag="page") == [
        ("worsening", "worsening", "Failed"),
        ("killed", "killed", "No result"),
        ("held_back", "mended", "Not run"),
        ("skipped", "skipped", "Not run"),
        ("held_back", "steady", "Not run"),
        ("accepted", "accepted", "Accepted"),
        ("several", "mended", "Passed"),
        ("several", "steady", "Passed"),
    ]


@pytest.mark.parametrize(
    ("state", "verdict"), [("upstream_failed", "Not run"), ("failed", "No result"), ("queued", "Not run")]
)
def test_a_pass_that_a_cleared_task_left_behind_does_not_count(airflow, analyst, state, verdict):
    with changed(airflow, "task_instance", "several", "state", state):
        assert {found for _, _, found in verdicts(analyst, dag="page", q="several")} == {verdict}


def test_a_cleared_task_that_died_in_the_queue_shows_none_of_its_earlier_verdicts(airflow, analyst):
    with (
        changed(airflow, "task_instance", "worsening", "try_number", 2),
        changed(airflow, "task_instance", "worsening", "queued_dttm", "tomorrow"),
    ):
        assert verdicts(analyst, dag="page", q="worsening") == [("worsening", "worsening", "No result")]


def test_a_test_that_is_running_stands_as_it_did_before(airflow, analyst):
    run = f"where dag_id = 'page' and run_id = '{LAST_RUN}'"
    airflow.metadata.execute("update dag set is_paused = true where dag_id = 'page'")
    with changed(airflow, "task_instance", "several", "state", "scheduled"):
        airflow.metadata.execute(f"update dag_run set state = 'running' {run}")
        try:
            assert verdicts(analyst, dag="page", q="several mended") == [("several", "mended", "Passed")]
            assert "running again" in analyst.get("", params={"dag": "page", "q": "mended"}).text
            assert "Running" in analyst.get("run", params={"dag": "page", "run": LAST_RUN}).text
        finally:
            airflow.metadata.execute(f"update dag_run set state = 'failed' {run}")


@contextmanager
def updated(airflow, table, row, change, undo):
    airflow.metadata.execute(f"update {table} set {change} where dag_id = 'page' and {row}")
    try:
        yield
    finally:
        airflow.metadata.execute(f"update {table} set {undo} where dag_id = 'page' and {row}")


@pytest.mark.parametrize(
    ("table", "row", "change", "undo"),
    [
        ("dag", "true", "is_stale = true, has_import_errors = true", "is_stale = false, has_import_errors = false"),
        ("dag_run", f"run_id = '{LAST_RUN}'", "state = 'queued'", "state = 'failed'"),
        ("dag_run", "logical_date = '2025-01-01Z'", "run_after = now()", "run_after = logical_date"),
    ],
    ids=["an import error", "a cleared run of a paused DAG", "a run of today for an old date"],
)
def test_what_must_not_hide_a_failure(airflow, analyst, table, row, change, undo):
    airflow.metadata.execute("update dag set is_paused = true where dag_id = 'page'")
    with updated(airflow, table, row, change, undo):
        assert verdicts(analyst, q="worsening") == [("worsening", "worsening", "Failed")]
        assert "2025-01-03 00:00" in analyst.get("", params={"q": "worsening"}).text


def test_partitioned_and_metadata_tests_count_once_under_their_names(analyst):
    names = [name for _, name, _ in verdicts(analyst, dag="shop_checks")]
    assert names.count("customers_copied") == 1
    assert not [name for name in names if "range" in name or "plan" in name]
    names = [name for _, name, _ in verdicts(analyst, dag="shop_suite", q="is not empty")]
    assert names == ["Tables / dim_customer is not empty", "Tables / fact_orders is not empty"]


def test_a_reconciled_table_is_one_test_however_many_tasks_it_takes(airflow, analyst, postgres, mysql):
    postgres.execute("create schema paged")
    for engine, schema, value in ((postgres, "paged.", 0), (mysql, "", 1)):
        for name, rows in (("p_large", "(1, 0), (50, 0), (99, 0)"), ("p_small", f"(1, {value})")):
            table = schema + name
            engine.execute(
                f"create table {table} (id integer primary key, v integer)", f"insert into {table} values {rows}"
            )
    airflow.run("page_tables")
    tests = verdicts(analyst, dag="page_tables")
    assert tests == [("copy.table", "copy / p_small", "Failed"), ("copy.summary", "copy / p_large", "Passed")]
    for task_id, name, verdict in tests:
        query = {"dag": "page_tables", "task": task_id, "name": name}
        assert f">{verdict}</span>" in analyst.get("test", params=query).text


@contextmanager
def tried_again(airflow, task_id, stored):
    """The task has left this in a later try. Afterwards it leaves what it had, in one more."""
    row = f"dag_id = 'page' and run_id = '{LAST_RUN}' and task_id = '{task_id}'"
    results = f"{row} and key like 'cat_result%'"
    ((before,),) = airflow.query(f"select cast(value as text) from xcom where {results}")

    def leave(value):
        started_at = f'"started_at": "{datetime.now(UTC).isoformat()}"'
        value = re.sub('"started_at": "[^"]*"', started_at, value)
        airflow.metadata.execute(
            f"update xcom set value = $value${value}$value$, timestamp = now() where {results}",
            f"update task_instance set try_number = {next(LATER_TRIES)} where {row}",
        )

    leave(stored)
    try:
        yield
    finally:
        leave(before)


def test_an_error_of_a_whole_table_is_that_of_each_check(airflow, analyst):
    broken = json.dumps([{"format": 1, "name": "several", "verdict": "Error"}])
    with (
        changed(airflow, "task_instance", "several", "operator", "CatTableOperator"),
        tried_again(airflow, "several", broken),
    ):
        assert verdicts(analyst, q="several", dag="page") == [
            ("several", name, "Error") for name in ("mended", "steady")
        ]
    assert {found for _, _, found in verdicts(analyst, q="several", dag="page")} == {"Passed"}


def test_a_month_counts_the_tests_that_left_no_result(airflow, analyst):
    today = datetime.now(UTC).date()
    dates = "logical_date = {0}, data_interval_start = {0}, data_interval_end = {0}"
    moved = dates.format(f"'{today}Z'"), dates.format("'2025-01-03Z'")
    with updated(airflow, "dag_run", f"run_id = '{LAST_RUN}'", *moved):
        # The tries keep their dates, which leaves the killed test, the two behind it, the skipped and the failed one.
        assert f"{today}: 0 of 5 passed" in analyst.get("month", params={"dag": "page"}).raise_for_status().text


def test_filters(analyst, mysql):
    assert verdicts(analyst, tag="nightly", verdict="failed") == [("worsening", "worsening", "Failed")]
    assert verdicts(analyst, dag="page", q="FINANCE exact") == [("worsening", "worsening", "Failed")]
    assert "Orders / Refunds are known" in [name for _, name, _ in verdicts(analyst, tag="finance")]
    assert verdicts(analyst, dag="page", owner="finance") == [("worsening", "worsening", "Failed")]
    assert "customers_copied" in [name for _, name, _ in verdicts(analyst, q="dim_customer")]
    assert f">{mysql.database}.dim_customer</a>" in analyst.get("tables").text
    assert "worsening" in analyst.get("month").text.partition("Longest failures")[2]
    assert "No test matches." in analyst.get("", params={"q": "<script>", "page": 9}).text


@pytest.mark.parametrize(
    ("stored", "verdict"),
    [
        ((ROOT / "tests/stored/3f8885a/result.json").read_text(encoding="utf-8"), "Failed"),
        (json.dumps(json.dumps({"format": 1, "verdict": "Error", "name": "accepted"})), "Error"),
        ('{"format": 2, "name": "accepted", "verdict": "Passed"}', "Unreadable"),
        ('{"format": 1, "sample": 7, "name": []}', "Unreadable"),
        ('"s3://bucket/xcom/1234"', "Unreadable"),
    ],
    ids=["first release", "JSON as text", "newer format", "damaged", "custom backend"],
)
def test_what_else_may_lie_in_xcom(airflow, analyst, stored, verdict):
    with tried_again(airflow, "accepted", stored):
        ((_, name, found),) = [each for each in verdicts(analyst, dag="page") if each[0] == "accepted"]
        assert found == verdict
        for view in ("", "run", "task", "test"):
            query = {"dag": "page", "run": LAST_RUN, "task": "accepted", "name": name}
            assert f">{verdict}</span>" in analyst.get(view, params=query).raise_for_status().text


@pytest.mark.parametrize("view", ["", "run", "task", "test", "api/tests"])
def test_access_is_airflow_s(site, analyst, view):
    query = {"dag": "page", "run": LAST_RUN, "task": "worsening", "name": "worsening"}
    assert "The sets do NOT match." in analyst.get(view, params=query).text
    with signed_in(site, "guest") as guest:
        refused = guest.get(view, params=query)
        assert refused.status_code == (200 if view in ("", "api/tests") else 403)
        assert "The sets do NOT match." not in refused.text
        del guest.headers["Authorization"]
        assert guest.get(view, params=query).status_code == 401


def test_each_user_has_their_own_list(site, analyst):
    with signed_in(site, "guest") as guest:
        seen = [{test["dag_id"] for test in each.get("api/tests").json()["tests"]} for each in (analyst, guest)]
        assert "nightly" not in guest.get("").text
    assert seen[0] - seen[1] == {"page", "shop_suite"}
    assert "shop_checks" in seen[1]


def test_a_role_that_may_not_read_tasks_sees_no_state(site):
    with signed_in(site, "auditor") as auditor:
        found = {task: verdict for task, _, verdict in verdicts(auditor, dag="page")}
        assert (found["worsening"], found["skipped"], found["held_back"]) == ("Failed", "No result", "No result")
        assert "A task before it failed" not in auditor.get("").text


def test_with_no_results_it_says_how_to_get_some(site):
    with signed_in(site, "newcomer") as newcomer:
        assert "No results yet" in newcomer.get("").text


@pytest.fixture(scope="module", params=["no history", "postgres"])
def browsed(request, airflow, site, tmp_path_factory):
    """The address of a site for the browser: the one that reads XCom, and one with a history on PostgreSQL."""
    if request.param == "no history":
        yield site
        return
    history = engines.Postgres()
    history.create()
    try:
        with serving(airflow, tmp_path_factory.mktemp("site"), cat_history=history.fields) as address:
            with signed_in(address, "analyst") as client:
                eventually(lambda: "still being read" not in client.get("").raise_for_status().text, 120, 0.5)
            assert history.execute("select 1 from cat_tries where dag_id = 'page'")
            yield address
    finally:
        history.drop()


@pytest.fixture(scope="module")
def window(browsed, browser):
    """Signed in, as a person does it. It must ask no other server for anything."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(90_000)
    asked = []
    page.on("request", lambda request: request.frame.parent_frame and asked.append(request.url))
    page.goto(f"{browsed}/")
    page.locator("[name=username]").fill("analyst")
    page.locator("[name=password]").fill(PASSWORDS["analyst"])
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Data tests").wait_for()
    yield page
    assert asked
    assert [url for url in asked if not url.startswith(f"{browsed}/cat/")] == []


def test_from_the_navigation_to_a_log(browsed, window):
    window.get_by_role("link", name="Data tests").click()
    frame = window.frame_locator("iframe")
    frame.get_by_role("searchbox").fill("worsening")
    window.keyboard.press("Enter")
    window.wait_for_url(re.compile("q=worsening"))
    row = frame.locator("tbody tr")
    assert "since 2025-01-02 00:00" in row.inner_text()
    assert [each.get_attribute("class") for each in row.locator(".strip a").all()] == ["passed", "failed", "failed"]

    frame.get_by_role("button", name="Search").focus()
    window.keyboard.press("Tab")
    window.keyboard.press("Enter")
    points = frame.get_by_role("group", name="Differences, by run").locator("a")
    points.first.wait_for()
    assert [each.text_content().strip()[0] for each in points.all()] == ["0", "1", "3"]
    points.nth(1).click()
    window.wait_for_url(re.compile(f"{browsed}/dags/page/runs/scheduled__2025-01-02.*/tasks/worsening"))
    window.get_by_role("link", name="Rendered Templates").wait_for()


@pytest.mark.parametrize("start", ["plugin/data-tests", "dags/page/plugin/dag-data-tests"])
def test_each_view_has_an_address_and_back_finds_the_one_before(browsed, window, start):
    window.goto(f"{browsed}/{start}")
    frame = window.frame_locator("iframe")
    frame.get_by_role("searchbox").fill("worsening")  # Other tests' failures may fill the first page.
    window.keyboard.press("Enter")
    window.wait_for_url(re.compile("worsening"))
    frame.get_by_role("link", name="1 All").wait_for()
    frame.get_by_role("link", name=re.compile("^worsening: .* differ")).click()
    frame.get_by_role("heading", name="Past runs").wait_for()
    window.reload()
    frame.get_by_role("link", name="Open the log").click()
    window.get_by_role("link", name="Rendered Templates").wait_for()
    window.go_back()
    frame.get_by_role("heading", name="Past runs").wait_for()
    window.go_back()
    frame.get_by_role("searchbox").wait_for()


def test_the_tabs_of_a_run_and_a_task(browsed, window):
    window.goto(f"{browsed}/dags/page/runs/scheduled__2025-01-01T00:00:00+00:00/plugin/run-data-tests")
    frame = window.frame_locator("iframe")
    frame.get_by_role("link", name="5 Passed").wait_for()

    window.goto(f"{browsed}/dags/page/runs/{LAST_RUN}/tasks/worsening/plugin/test-result")
    frame.get_by_text("Totals are <i>exact</i>.").wait_for()
    assert frame.locator("mark").all_inner_texts() == ["fine", "<img src=x>"] * 2
    assert frame.locator("tr.alone th").inner_text() == "only in (1)"
    assert frame.locator("img, i").count() == 0

    background = "each => getComputedStyle(each).backgroundColor"
    assert frame.locator("body").evaluate(background) == "rgb(255, 255, 255)"
    window.emulate_media(color_scheme="dark")
    window.evaluate("localStorage.setItem('theme', 'light')")
    window.reload()
    assert frame.locator("body:has(mark)").evaluate(background) == "rgb(255, 255, 255)"
    window.evaluate("dispatchEvent(new StorageEvent('storage', {key: 'theme', newValue: 'dark'}))")
    eventually(lambda: frame.locator("body").evaluate(background) != "rgb(255, 255, 255)")


def test_a_task_s_tab_follows_its_next_try(airflow, browsed, window):
    window.goto(f"{browsed}/dags/page/runs/{LAST_RUN}/tasks/accepted/plugin/test-result")
    window.frame_locator("iframe").get_by_text("Accepted until").first.wait_for()
    with tried_again(
        airflow, "accepted", '{"format": 1, "name": "accepted", "verdict": "Passed", "message": "Mended."}'
    ):
        window.frame_locator("iframe").get_by_text("Mended.").wait_for()


@pytest.mark.parametrize("width", [830, 950, 1050])
def test_a_name_has_room_at_any_width(browsed, window, width):
    window.set_viewport_size({"width": width, "height": 700})
    window.goto(f"{browsed}/cat/")
    assert window.locator("tbody th").first.bounding_box()["width"] > 230
    assert window.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    ("view", "shows"),
    [
        ("?dag=page", "worsening"),
        ("tables", "dim_customer"),
        ("month?month=2025-01", "Day by day"),
        ("test?dag=page&task=worsening&name=worsening", "column_8"),
        ("test?dag=page&task=several&name=steady", "Age in hours"),
    ],
)
def test_on_a_phone(browsed, window, view, shows):
    window.set_viewport_size({"width": 375, "height": 700})
    window.goto(f"{browsed}/cat/{view}")
    assert shows in window.inner_text("main")
    assert window.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_month_prints_from_within_airflow(browsed, window):
    window.set_viewport_size({"width": 1440, "height": 900})
    window.goto(f"{browsed}/dags/page/plugin/dag-data-tests")
    frame = window.frame_locator("iframe")
    frame.get_by_role("link", name="A month at a glance").click()
    with window.context.expect_page() as opened:
        frame.get_by_role("link", name="Print").click()
    paper = opened.value
    paper.goto(paper.url.replace("#print", "&month=2025-01"))
    paper.emulate_media(media="print")
    text = paper.inner_text("main")
    paper.close()
    assert "January 2025" in text
    assert "DAG “page”" in text
    assert "Search" not in text


def test_the_log_has_the_description_and_both_sides(airflow, site):
    lines = "Description: Totals are <i>exact</i>.\nOwner: finance\n(1) First set: shop\n(2) Second set: shop"
    assert lines in airflow.log("page", "worsening")
