import json

import pytest

from cat_airflow import render
from cat_airflow.report.alerts import slack_message
from tests.support.lists import check


def large(name="big"):
    first, second = ([(at, *[text * 30] * 9) for at in range(60)] for text in "&<")
    result = check(first, second, names=" ".join("iabcdefghj"), key="i", maximum_errors_logged=50)
    return result.model_copy(update={"name": name, "log_url": "https://airflow.example.com/log?a=1&b=2"})


@pytest.mark.parametrize("failures", [1, 12, 40, 300])
def test_slack_s_size_limits(failures):
    blocks = slack_message("title", [large()] * failures)["blocks"]
    texts = [block["text"]["text"] for block in blocks[1:]]
    assert len(blocks) <= 50
    assert max(map(len, texts)) <= 3000
    assert len(json.dumps(blocks, ensure_ascii=False)) < 40_000
    assert all("The sets do NOT match." in text and text.endswith("|Open the log>") for text in texts[:45])


def test_a_name_stays_text_in_every_form():
    result = large("a\r\nBcc: x@example.com <!channel> <b>")
    assert render(result, "subject") == r"Failed: a\r\nBcc: x@example.com <!channel> <b>"
    assert "<b>" not in render(result, "html")
    assert "<!channel>" not in render(result, "slack")


def test_a_stored_result_renders_like_a_fresh_one():
    result = large()
    assert render(result.to_json()) == render(result) == f"Failed: big\n{result.message}\nLog: {result.log_url}"
    with pytest.raises(ValueError, match="text, html, slack, subject"):
        render(result, "pdf")
