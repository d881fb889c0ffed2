"""A failed task's log in Airflow's own interface, in a window 1440 pixels wide."""

import pytest

pytestmark = pytest.mark.airflow3

#: Where the browser drew each upright border, as a list of x positions for each line of the screen.
BORDERS = """() => {
    const lines = new Map(), walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        for (const match of walker.currentNode.data.matchAll(/[│┌┬┐╞╪╡└┴┘]/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, match.index);
            range.setEnd(walker.currentNode, match.index + 1);
            const box = range.getBoundingClientRect(), y = Math.round(box.bottom / 6);
            if (box.width) lines.set(y, [...(lines.get(y) ?? []), box.x]);
        }
    }
    return [...lines.values()];
}"""


@pytest.fixture(scope="module")
def open_log(airflow, browser):
    page = browser.new_page(viewport={"width": 1440, "height": 900})

    def open_log(dag_id, task_id):
        airflow.run(dag_id)
        page.goto(airflow.result(dag_id, task_id)["log_url"])
        page.get_by_text(f"Failed: {task_id}").wait_for(timeout=90_000)
        page.wait_for_timeout(1000)
        return page

    return open_log


@pytest.mark.parametrize(
    ("dag_id", "task_id", "lines"), [("shop_checks", "orders_copied", 11), ("log_view", "hostile", 14)]
)
def test_the_table_shows_once_and_lines_up(open_log, dag_id, task_id, lines):
    page = open_log(dag_id, task_id)
    drawn = page.evaluate(BORDERS)
    assert len(drawn) == lines
    assert all(line == pytest.approx(drawn[0], abs=1) for line in drawn)
    assert drawn[0][-1] < 1440
    assert 0 < page.get_by_text(f"Failed: {task_id}").bounding_box()["y"] < 700


def test_data_stays_text(open_log):
    text = open_log("log_view", "hostile").inner_text("body")
    for value in ("<b>bold</b>", "{{ 7 * 7 }}", r"\u001b[31mred", r"\u003a:group::x"):
        assert value in text


def test_a_wide_table_becomes_blocks(open_log, airflow):
    page = open_log("log_view", "wide")
    assert page.evaluate(BORDERS) == []
    assert "column_11  (1) ! " in page.inner_text("body")
    assert "┌────┬────┬" in airflow.result("log_view", "wide")["message"]


def test_the_verdict_is_in_view_below_a_tall_table(open_log):
    verdict = open_log("log_view", "tall").get_by_text("↑ Failed. The sets do NOT match. 50 differences found.")
    assert 300 < verdict.bounding_box()["y"] < 900
