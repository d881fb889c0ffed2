"""What an alert says when a failure changes, for each kind of test."""

from datetime import UTC, date, datetime, timedelta

import pytest

from cat_airflow import CatNotifier, CatSuiteOperator, CatTableOperator
from cat_airflow.history.connection import require_history
from cat_airflow.history.records import Acceptance, sizes_to_accept
from tests.support import receivers
from tests.support.nights import START, night, task_of_night

#: The day that night 0 tests
DAY = START.date() - timedelta(1)


@pytest.fixture
def mail(connect, tmp_path, sqlite):
    """A notifier with a history, and a function that returns the mails that came since it was last called."""
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    with receivers.mail_server() as (fields, received):

        def new_mails():
            mails = [(each["Subject"], each.get_body(["plain"]).get_content().replace("\r", "")) for each in received]
            received.clear()
            return mails

        yield CatNotifier(to="a@example.com", smtp_conn_id=connect("mail", **fields)), new_mails


@pytest.fixture
def days(sqlite):
    """A table with 100 rows on each day, from eight weeks before night 0 to three weeks after."""
    rows = [f"{at}, '{DAY + timedelta(ago)}', {5 + at % 3}" for ago in range(-56, 21) for at in range(100)]
    return sqlite.table("n integer, day date, amount integer", rows)


def checked(number, table, check, notifier):
    return night(number, CatTableOperator, table=table, checks=[check], on_failure_callback=notifier).results[0]


@pytest.mark.parametrize(
    ("check", "kept"), [({"row_count": "7700.."}, 15), ({"volume": {"by": "day", "day": str(DAY)}}, 20)]
)
def test_too_few_rows_and_then_none(check, kept, mail, days, sqlite):
    notifier, new_mails = mail
    sqlite.execute(f"delete from {days} where n >= {kept} and (day = '{DAY}' or {'row_count' in check})")
    for number in (0, 1):
        checked(number, days, check, notifier)
    assert [subject.partition(" on ")[0] for subject, _ in new_mails()] == [f"Failed (new): {days}: too few rows"]
    sqlite.execute(f"delete from {days} where day = '{DAY}' or {'row_count' in check}")
    checked(2, days, check, notifier)
    ((subject, text),) = new_mails()
    assert subject.startswith(f"Failed (worse): {days}: no rows") and "New since the last alert: no rows.\n" in text


def test_a_check_that_no_longer_runs(mail, sqlite):
    (notifier, new_mails), table = mail, sqlite.table("a int", ["null"])
    checked(0, table, {"not_null": "a"}, notifier)
    sqlite.execute(f"alter table {table} rename to {table}_old")
    checked(1, table, {"not_null": "a"}, notifier)
    first, second = new_mails()
    assert first[0] == f"Failed (new): {table}: 1 row has no a" and f"Test: {table}: a is not null" in first[1]
    assert second[0] == f"Error (worse): “{table}: a is not null” could not be tested"
    assert "New since the last alert: the test no longer runs." in second[1]


def test_a_size_that_doubles_says_from_what(mail, sqlite):
    (notifier, new_mails), table = mail, sqlite.table("a int", ["null"] * 2)
    for number in range(3):
        checked(number, table, {"not_null": "a"}, notifier)
        sqlite.execute(f"insert into {table} values (null)")
    _, (subject, text) = new_mails()
    assert "Grown since the last alert, from 2 to 4: rows that break the rule." in text
    assert text.count(subject) == 1 and "Date tested: 2025-01-03 00:00 UTC" in text


@pytest.mark.parametrize("ending", ["mended", "accepted"])
def test_watch_tells_of_each_day_and_recovers_only_when_none_is_left(ending, mail, days, sqlite):
    (notifier, new_mails), watch, next_day = mail, {"watch": {"by": "day"}}, DAY + timedelta(1)
    sqlite.execute(f"update {days} set day = '2000-01-01' where day = '{DAY}' and n >= 50")
    sqlite.execute(f"update {days} set amount = amount * 100 where day = '{next_day}'")
    bad = [checked(number, days, watch, notifier) for number in range(10)][:2]
    mails = new_mails()
    assert [subject for subject, _ in mails] == [
        f"Warning (new): {days}: too few rows on {DAY}",
        f"Warning (worse): {days}: amount has an unusual level on {next_day}",
        f"Not mended (reminder): “{days}: nothing is unusual by day”: {DAY} and 1 more",
    ]
    assert f"Not yet mended or accepted: {DAY}, {next_day}." in mails[2][1]

    if ending == "mended":
        sqlite.execute(f"update {days} set day = '{DAY}' where day = '2000-01-01'")
        sqlite.execute(f"update {days} set amount = amount / 100 where day = '{next_day}'")
        checked(0, days, watch, notifier)
        assert new_mails() == []
        checked(1, days, watch, notifier)
    else:
        for result in bad:
            given = "ann", "A blizzard.", datetime.now(UTC), None, "", result.sizes, result.day
            require_history().accept(result.test_id, Acceptance(str(result.day), result.test_id, DAY, 0, *given))
        checked(10, days, watch, notifier)
    checked(11, days, watch, notifier)
    assert [subject.partition(":")[0] for subject, _ in new_mails()] == ["Recovered"]


def test_a_warning_that_was_asked_for_is_not_told_to_a_notifier_of_failures(mail, sqlite):
    (notifier, new_mails), table = mail, sqlite.table("a int", ["null"])
    checks = [{"not_null": "a", "severity": "warn"}, {"not_null": "a", "where": "a = 1"}]
    night(0, CatTableOperator, table=table, checks=checks, on_failure_callback=notifier)
    assert [subject for subject, _ in new_mails()] == [f"Warning (new): {table}: no rows (2)"]


def test_an_acceptance_covers_its_own_groups_and_an_age_that_grows(mail, sqlite):
    notifier, table = mail[0], sqlite.table("shop text, day date", ["'a', '2020-01-01'", f"'b', '{date.today()}'"])
    check = {"fresh": {"day": "3d"}, "per": "shop"}
    result = checked(0, table, check, notifier)
    given = "ann", "Closed.", START, None, "", sizes_to_accept(result, 1)
    require_history().accept(result.test_id, Acceptance("a", result.test_id, date(2999, 1, 1), 1, *given))
    sqlite.execute(f"update {table} set day = '2019-01-01' where shop = 'a'")
    assert checked(1, table, check, notifier).status == "Accepted"
    sqlite.execute(f"update {table} set shop = case shop when 'a' then 'b' else 'a' end")
    assert checked(2, table, check, notifier).status == "Failed"


def test_no_offence_gives_a_masked_value_away(sqlite):
    table = sqlite.table("shop text, n int", ["'hidden', 4711"])
    checks = [{"measure": {"of": "sum(n)", "per": "shop", "is": "< 0"}}, {"measure": {"of": "max(n)", "is": "< 0"}}]
    arguments = {"table": table, "checks": checks, "mask_columns": "shop, n", "on_failure_callback": id}
    for result in night(0, CatTableOperator, **arguments).results:
        assert result.offences and not {"hidden", "4711"} & {*f"{result.offences} {result.finding}".split()}
        assert [offence.size for offence in result.offences] == [1]


def test_a_digest_puts_failures_under_their_cause_and_lists_what_is_not_checked(mail, sqlite, suite):
    notifier, new_mails = mail
    raw, staged, mart, report = (sqlite.table("price int", [value]) for value in ("1", "null", "1", "null"))
    rule = "Prices are " + "very " * 60 + "fair"
    path = suite(f"""
        Defaults: {{Data source: sqlite}}
        Tables:
          - {{Table: {report}, Depends on: {mart}, Exposures: Board pack, Checks: [Not null: price]}}
          - {{Table: {mart}, Depends on: {staged}, Not checked: [{rule}], Checks: [Not null: price]}}
          - {{Table: {staged}, Depends on: {raw}, Checks: [Not null: price, Not checked: It is signed]}}
          - {{Table: {raw}, Checks: [Not null: price]}}
    """)
    night(0, CatSuiteOperator, path=path, on_failure_callback=notifier)
    ((subject, text),) = new_mails()
    assert subject.startswith(f"changes.t: {staged} fails, and 1 table after it. 3 new.")
    assert f"{staged} fails, and so do the tables after it: {report}.\n" in text
    assert f"look at how it is made from {raw}.\nAfter {staged} lie: Board pack.\n" in text
    assert text.index(f"Failed (new): {staged}") < text.index(f"Failed (new): {report}")
    assert text.count(f"\nNot checked: {rule}.\n") == text.count("Not checked: It is signed.") == 1


def test_a_table_keeps_its_borders_in_a_mail(mail, sqlite):
    notifier, new_mails = mail
    result = night(0, expectation="set is empty", query="select '::1' as host", on_failure_callback=notifier).result
    _, context = task_of_night(1, CatTableOperator, table="t", checks=[{"unique": "a"}])
    notifier({**context, "exception": RuntimeError(result.message)})
    assert ["│::1 " in text and "u2502" not in text for _, text in new_mails()] == [True, True]
