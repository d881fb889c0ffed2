import re

import pytest

from tests.support import eventually


@pytest.fixture(scope="module")
def alerts(airflow):
    airflow.run("alerts")
    return airflow


def delivered(airflow, task_id, subject):
    (mail,) = eventually(lambda: [mail for mail in airflow.mail if mail["To"] == f"{task_id}@example.com"])
    (post,) = eventually(lambda: [post for post in airflow.posts if post["text"].startswith(subject)])
    assert mail["Subject"] == post["text"]
    return *(mail.get_body([part]).get_content() for part in ("plain", "html")), post["blocks"][1]["text"]["text"]


def test_a_failure(alerts):
    plain, html, slack = delivered(alerts, "failed", "Failed: failed")
    result = alerts.result("alerts", "failed")
    assert result["message"] in plain.replace("\r\n", "\n")
    assert 'font-weight:bold">! &lt;!channel&gt;&lt;b&gt;```</td>' in html
    assert "&lt;!channel&gt;" in slack
    assert slack.count("```") == 2
    assert "alerts" in result["log_url"]
    assert all(result["log_url"].partition("?")[0] in text for text in (plain, html, slack))


def test_an_error_is_told_from_a_failure(alerts):
    assert all("UndefinedTable" in text for text in delivered(alerts, "error", "Error: error"))


def test_a_warning_alerts_and_a_pass_does_not(alerts):
    delivered(alerts, "warned", "Warning: warned")
    assert "passed@example.com" not in [mail["To"] for mail in alerts.mail]


def test_a_failed_delivery_is_logged_and_hides_nothing(alerts):
    eventually(lambda: "The alert was not delivered by email" in alerts.log("alerts", "undelivered"))
    before = alerts.log("alerts", "undelivered").partition("The alert was not delivered")[0]
    folded = before[before.rindex("::group::Airflow's traceback") :]
    assert folded.count("::endgroup::") >= folded.count("::group::")
    eventually(lambda: any(post["text"].startswith("Failed: undelivered: ") for post in alerts.posts))
    assert alerts.states("alerts")["undelivered"] == "failed"


def test_an_alert_says_where_it_comes_from(alerts):
    result = alerts.result("alerts", "failed")
    plain, html, _ = delivered(alerts, "failed", "Failed: failed")
    (post,) = [post for post in alerts.posts if post["text"].startswith("Failed: failed: ")]
    for text in (plain, re.sub("<[^>]*>", "", html), str(post)):
        assert "DAG: alerts" in text
        assert f"Run: {result['run_id']}" in text
        assert "(2) Second set: " in text
