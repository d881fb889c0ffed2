"""Two weeks of nights with a history, as somebody on call lives through them."""

import json
import re
from datetime import UTC, datetime

import pytest

from tests.support import eventually
from tests.support.site import serving, signed_in

pytestmark = pytest.mark.airflow3


def wait_for_nights(airflow, count):
    ended = "select 1 from dag_run where dag_id = 'nights' and state in ('success', 'failed')"
    eventually(lambda: len(airflow.query(ended)) == count, 900, 0.5)


def accept(site):
    """Only an editor can, and only from the page."""
    with signed_in(site, "editor") as editor, signed_in(site, "analyst") as analyst:
        (test,) = editor.get("api/tests", params={"dag": "nights", "q": "whole"}).raise_for_status().json()["tests"]
        where = {"dag": "nights", "id": test["id"]}
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', editor.get("test", params=where).text))
        form |= {"until": str(datetime.now(UTC).date()), "reason": "The <b>vendor</b> knows.", "up_to": "1000"}
        assert "Accept this failure" not in analyst.get("test", params=where).text
        refused = [
            analyst.post("accept", params=where, data=form),
            editor.post("accept", params=where, data=form | {"token": "guessed"}),
            editor.post("accept", params=where, data=form, headers={"Sec-Fetch-Site": "cross-site"}),
            editor.post("accept", params=where, data=form | {"reason": " "}),
        ]
        assert [each.status_code for each in refused] == [403, 403, 403, 400]
        assert editor.post("accept", params=where, data=form).status_code == 303
        shown = " ".join(analyst.get("test", params=where).text.split())
        assert "editor accepted up to 7 differences" in shown
        assert "The &lt;b&gt;vendor&lt;/b&gt; knows." in shown
    return where


def test_each_mail_is_one_that_is_wanted(airflow, tmp_path):
    airflow.begin("nights")
    with serving(airflow, tmp_path, cat_history=json.loads(airflow.env["NIGHTS_HISTORY"])) as site:
        wait_for_nights(airflow, 7)
        where = accept(site)
        (airflow.home / "accepted").touch()
        wait_for_nights(airflow, 14)
        with signed_in(site, "analyst") as analyst:
            past = re.findall(r'<td><span class="badge (\w+)', analyst.get("test", params=where).text)
    assert " ".join(reversed(past)) == " ".join(
        ["passed"] * 2 + ["failed"] * 5 + ["accepted"] * 2 + ["failed"] * 3 + ["passed"] * 2
    )

    def mail_to(address):
        own = [mail for mail in airflow.mail if mail["To"] == address]
        nights = [int(re.search(r"Run: \w+2025-01-(\d\d)", each.get_body(["plain"]).get_content())[1]) for each in own]
        return own, [
            (night, ": ".join(each["Subject"].split(": ")[:2])) for night, each in zip(nights, own, strict=True)
        ]

    mails, subjects = mail_to("nights@example.com")
    assert subjects == [
        (3, "Failed (new): orders"),
        (6, "Failed (worse): orders"),
        (10, "Failed (worse): orders"),
        (13, "Recovered: orders"),
    ]
    assert {each["In-Reply-To"] for each in mails[1:]} == {mails[0]["Message-ID"]}
    assert mail_to("crm@example.com")[1] == [(1, "Failed (new): emails"), (8, "Failed (reminder): emails")]
