"""A value that the options withhold, looked for in every place that we write to."""

import zipfile

from tests.support import eventually


def text_of(file):
    if file.suffix != ".xlsx":
        return file.read_text(encoding="utf-8")
    with zipfile.ZipFile(file) as book:
        return "".join(book.read(name).decode() for name in book.namelist())


def test_a_planted_value_shows_nowhere(airflow, postgres, cli, tmp_path, monkeypatch):
    postgres.execute("create table withheld_results (name text, message text)")
    assert airflow.run("withheld") == "failed"
    verdicts = sorted(result["verdict"] for result in airflow.results("withheld").values())
    assert verdicts == ["Error", "Error", "Failed", "Failed", "Failed"]

    # An output that cannot be written is tried again. The digest and the rows are not.
    assert airflow.tries("withheld", "suite.suite-report") == [2]
    assert len([mail for mail in airflow.mail if mail["To"] == "withheld-digest@example.com"]) == 1
    assert len(postgres.execute("table withheld_results")) == 5

    monkeypatch.setenv("WITHHELD_OUTPUTS", str(tmp_path))
    printed = cli("run", airflow.home / "dags/suites/withheld.cat.yaml")[1]
    files = [*(airflow.home / "withheld").iterdir(), *tmp_path.iterdir()]
    assert len(files) == 14
    eventually(lambda: len([mail for mail in airflow.mail if mail["To"] == "withheld@example.com"]) == 5)
    places = {
        "logs and exceptions": airflow.log("withheld"),
        "XCom, rendered fields and the DAG": airflow.everything_stored(),
        "mail": str([mail.get_body([part]).get_content() for mail in airflow.mail for part in ("plain", "html")]),
        "Slack": str(airflow.posts),
        "the database output": str(postgres.execute("table withheld_results")),
        "the command line": printed,
        **{str(file): text_of(file) for file in files},
    }
    if (lineage := airflow.home / "lineage.jsonl").exists():  # The tests on Airflow 2 do without the provider.
        places["lineage"] = text_of(lineage)
        assert "withheld.suite.in_a_row" in places["lineage"]
    assert all(len(text) > 100 for text in places.values())
    assert [place for place, text in places.items() if "MARKER" in text] == []
