"""What a table's checks keep out of their results."""

import json

import pytest

from cat_airflow import run_suite
from cat_airflow.spec.personal_names import suggests_personal
from tests.support.checks import check


@pytest.fixture(scope="module")
def people(sqlite):
    return sqlite.table("age, code, email, city", ["null, 'MARKER', 'MAIL', 'Lyon'"])


def everything(results):
    return json.dumps([result.to_json() for result in results])


def test_a_mask_on_one_check_holds_for_every_entry_of_its_table(people, suite):
    path = suite(f"""
        Defaults: {{Data source: sqlite}}
        Tables:
          - Table: {people}
            Checks: [{{Unique: code, Mask columns: code, Tags: other}}, Not null: age, Holds: code <> 'MARKER']
          - {{Table: main.{people.upper()}, Name: again, Checks: [Not null: age, Holds: city = 'Oslo']}}
        """)
    results = run_suite(path, exclude_tags="other")
    assert [result.verdict for result in results] == ["Failed"] * 4
    assert "MARKER" not in everything(results)
    assert results[-1].name == "again: city = 'Oslo'"


def test_a_mask_for_other_tables_withholds_no_sql(people, suite):
    path = suite(f"""
        Defaults: {{Data source: sqlite, Mask columns: salary, Mask if present: cade}}
        Tables:
          - Table: {people}
            Checks: [Not null: age, No rows: select 1 from (select 5 as salary) where salary = 5]
        """)
    plain, quoting = run_suite(path)
    assert 'where "age" is null' in plain.message
    assert "The SQL is withheld" in quoting.message


def test_a_personal_column_is_shown_only_if_it_was_asked_for(sqlite, people, tmp_path):
    checks = [
        {"not_null": "age"},
        {"not_null": "age", "differences_path": str(tmp_path / "all.csv")},
        {"no_rows": f"select * from {people}"},
        {"not_null": "age", "key": "email"},
        {"pattern": {"email": ".*@.*"}},
        {"no_rows": f"select email from {people}"},
    ]
    results = check(checks, conn_id="sqlite", table=people)
    assert ["MAIL" in everything([result]) for result in results] == [False] * 3 + [True] * 3
    assert results[0].sample == results[1].sample
    assert results[0].sample.first_columns == ["age", "code", "city"]
    assert "MAIL" in (tmp_path / "all.csv").read_text()


def test_a_personal_primary_key_only_orders_the_sample(sqlite):
    table = sqlite.table("email text primary key, n, m", ["'b', null, 2", "'a', null, 1"])
    (result,) = check([{"not_null": "n"}], conn_id="sqlite", table=table)
    assert [row.cells for row in result.sample.rows] == [["NULL", "1"], ["NULL", "2"]]


def test_names_that_suggest_a_secret_or_a_person():
    personal = """password PasswordHash pwd api_token accessToken client_secret email EMAILADDRESS e_mail mail phone_no
        mobile name first_name lastName customer_name SURNAME street address_line1 ip birth_date dateOfBirth dob
        card_number creditcard card iban ssn national_id passport_no tax_id"""
    harmless = "id total status city country day product_name table_name discard_reason company_id mailing spin price"
    assert [name for name in personal.split() if not suggests_personal(name)] == []
    assert [name for name in harmless.split() if suggests_personal(name)] == []


def test_a_file_that_lost_its_header_shows_no_value_as_a_name(tmp_path):
    (tmp_path / "people.csv").write_text("Lyon,MARKER\nNice,other\n")
    checks = [{"not_null": "city"}, {"columns": {"city": "text"}, "exact": True}]
    results = check(checks, file=str(tmp_path / "people.csv"), maximum_errors_logged=0)
    assert all("its header may be missing" in result.message for result in results)
    assert "MARKER" not in everything(results)
