import json

import pytest

from cat_airflow import Result, render
from cat_airflow.message.alerts import News
from cat_airflow.message.digest import Digests
from cat_airflow.publish.formats.markdown import markdown
from cat_airflow.publish.report import Report
from cat_airflow.publish.slack import slack_message
from cat_airflow.spec.result import Labels
from tests.support.lists import check


def large(name="big"):
    first, second = ([(at, *[text * 30] * 9) for at in range(60)] for text in "&<")
    result = check(first, second, names=" ".join("iabcdefghj"), key="i", maximum_errors_logged=50)
    return result.model_copy(update={"name": name, "log_url": "https://airflow.example.com/log?a=1&b=2"})


@pytest.mark.parametrize("failures", [1, 3, 8, 300])
@pytest.mark.parametrize("word", ["plain", "&<`数😀" * 300])
@pytest.mark.slow
def test_slack_s_size_limits(failures, word):
    about = {"labels": Labels(description=word, owner=word), "origins": [word, word], "dag_id": word, "run_id": word}
    results = [large(word).model_copy(update=about)] * failures
    message = slack_message(Digests(results, word).of(list(map(News, results))))
    title, *texts, closing = [block["text"]["text"] for block in message["blocks"]]
    assert len(json.dumps(message)) < 10_000
    if failures > 1:
        assert texts.pop(0).count("Failed: ") == min(failures, 20)
    assert max(map(len, texts)) <= 3000
    assert len(title) <= 150
    assert f"0 passed, {failures} failed" in title
    assert all("The sets do NOT match." in text and text.endswith("|Open the log>") for text in texts)
    assert ("And 292 more" in closing) == (failures == 300)


@pytest.mark.parametrize(
    ("form", "explains"),
    [("text", "! under (1) or (2) is a row"), ("slack", "! under (1) or (2) is a row"), ("html", ">only in (1)<")],
)
def test_an_alert_stands_alone(form, explains):
    result = check([(1, "a"), (2, "b")], [(1, "x")], names="id v", key="id", maximum_errors_logged=9, severity="warn")
    labels = Labels(description="Every order\narrives.", owner="finance")
    about = {"labels": labels, "origins": ["shop", "dwh"], "dag_id": "nightly", "run_id": "run_7"}
    text = render(result.model_copy(update=about), form)
    for words in ("Every order arrives.", "finance", "shop", "dwh", "nightly", "run_7", "Only a warning", explains):
        assert words in text


def test_a_name_stays_text_in_every_form():
    result = large("a\r\nBcc: x@example.com <!channel> <b>")
    assert render(result, "subject") == r"Failed: “a\r\nBcc: x@example.com <!channel> <b>”: at least 50 rows differ"
    assert "<b>" not in render(result, "html")
    assert "<!channel>" not in render(result, "slack")


def test_a_stored_result_renders_like_a_fresh_one():
    result = large()
    assert render(result.to_json()) == render(result)
    assert render(result).startswith(f"Failed: big: at least 50 rows differ\n{result.message}\n")
    assert render(result).endswith(f"\nLog: {result.log_url}")
    with pytest.raises(ValueError, match="text, html, slack, subject"):
        render(result, "pdf")


@pytest.mark.parametrize("failures", [1, 3, 200])
def test_markdown_names_a_failure_however_long_its_message_is(failures):
    results = [Result(verdict="Failed", name=f"test {at}", message="long\n" * 20_000) for at in range(failures)]
    text = markdown(Report(results)).decode()
    assert len(text) < 65_536
    assert all(f"` “test {at}”" in text for at in range(min(failures, 50)))
    assert "more characters" in text and ("more that did not pass" in text) == (failures == 200)
