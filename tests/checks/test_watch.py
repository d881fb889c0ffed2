"""Watch, and the usual band that it judges by."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest

from cat_airflow.checks.baseline.band import Occasion, deviations_for, usual_band
from cat_airflow.checks.baseline.scales import Count, Reading
from demo import nightly
from tests.support.checks import check
from tests.support.days import TUESDAY, Notes, orders, saved


def watch(folder, by_day, day=TUESDAY, **options):
    (result,) = check([{"watch": {"by": "day", "day": day}}], file=saved(by_day, folder), **options)
    return result


def changed(**cells):
    return lambda rows: [{**row, **{name: cell(row) for name, cell in cells.items()}} for row in rows]


def struck(incident, days=1, **shape):
    by_day = orders(**shape)
    for day in list(by_day)[-days:]:
        by_day[day] = incident(by_day[day])
    return by_day


def half(rows):
    return rows[::2]


def without_us(rows):
    return [row for row in rows if row["partner"] != "US"]


IN_CENTS = changed(amount=lambda row: row["amount"] * 100)
RENAMED = changed(partner=lambda row: row["partner"].replace("US", "USA"))


def test_an_ordinary_day_passes_with_its_band(tmp_path):
    result = watch(tmp_path, orders())
    assert result.passed and result.summary.endswith("rows, which is usual, and so are its 5 columns.")
    numbers = result.measurements
    assert 450 < numbers["usual_low"] < numbers["rows"] < numbers["usual_high"] < 800


@pytest.mark.slow
@pytest.mark.parametrize(
    ("incident", "cause", "shows_rows"),
    [
        (half, "rows, where Tuesdays have", False),
        (lambda rows: [], "2025-03-18 has no rows, where Tuesdays have", False),
        (lambda rows: rows * 2, "id repeats in", True),
        (without_us, "All that are missing have partner = 'US'.", False),
        (changed(city=lambda row: None if row["id"] % 5 < 2 else row["city"]), "city is NULL in", True),
        (IN_CENTS, "amount is 100 times its usual level", True),
        (changed(amount=lambda row: row["amount"] * 0.7), "amount is 0.7", True),
        (changed(amount=lambda row: 0.0), "amount is 0 in", True),
        (changed(amount=lambda row: -row["amount"]), "amount is negative in", True),
        (changed(partner=lambda row: "XX" if row["id"] % 20 == 0 else row["partner"]), "'XX', and usually none.", True),
        (changed(city=lambda row: row["city"] and f"ID-{row['city']}"), "city has letters in upper case in", True),
        (changed(city=lambda row: row["city"] and f"{row['city']} "), "city starts or ends with a space in", True),
        (
            changed(city=lambda row: row["city"] and row["city"].upper()),
            "in lower case in no row",
            True,
        ),
        (changed(city=lambda row: "" if row["id"] % 5 < 2 else row["city"]), "city is empty in", True),
        (changed(city=lambda row: row["city"] and row["city"] + "Ã©"), "city has characters beyond ASCII in", True),
        (changed(amount=lambda row: row["amount"] // 1), "amount is a whole number in", True),
        (changed(id=lambda row: -1 if row["id"] % 3 else row["id"]), "have id = '-1', and its", True),
    ],
)
def test_an_incident_is_a_warning_that_names_one_cause(tmp_path, incident, cause, shows_rows):
    result = watch(tmp_path, struck(incident))
    assert result.status == "Warned" and cause in result.summary, result.message
    assert "Also" not in result.message and "on Tuesdays before" in result.message
    assert (result.sample is not None) == shows_rows


def test_a_severity_that_is_set_counts(tmp_path):
    assert watch(tmp_path, struck(half), severity="error").status == "Failed"


@pytest.mark.slow
@pytest.mark.parametrize("privacy", [{"mask_columns": ["partner", "amount"]}, {"maximum_errors_logged": 0}])
@pytest.mark.parametrize("incident", [without_us, RENAMED, IN_CENTS])
def test_what_is_withheld_stays_so(tmp_path, privacy, incident):
    past = Notes()
    result = watch(tmp_path, struck(incident), past=past, **privacy)
    assert result.status == "Warned" and past.kept == {f"{TUESDAY} offended": "true"}
    assert not [word for word in ("US", "'DE'", "'FR'", "typically") if word in str(result.to_json())]


@pytest.mark.parametrize("days", [24, 56])
@pytest.mark.parametrize("incident", [half, IN_CENTS, RENAMED])
@pytest.mark.slow
def test_an_incident_is_not_usual_after_a_week(tmp_path, incident, days):
    by_day = orders(days + 7)
    for day in list(by_day)[-8:]:
        by_day[day] = incident(by_day[day])
    assert watch(tmp_path, by_day).status == "Warned"


@pytest.mark.parametrize("incident", [half, IN_CENTS, RENAMED])
@pytest.mark.parametrize("days", [1, 7, 14])
@pytest.mark.slow
def test_good_data_passes_after_an_incident(tmp_path, incident, days):
    by_day = struck(incident, days + 1) | {TUESDAY: orders()[TUESDAY]}
    assert watch(tmp_path, by_day).passed


@pytest.mark.slow
@pytest.mark.parametrize("step", [half, IN_CENTS, RENAMED])
def test_a_step_settles_within_two_weeks(tmp_path, step):
    assert watch(tmp_path, struck(step, 14)).passed


def test_a_table_that_died_keeps_failing(tmp_path):
    assert "nor has the week before it" in watch(tmp_path, orders(), TUESDAY + timedelta(40)).summary


def test_too_little_past_is_a_warning_whatever_the_severity(tmp_path):
    result = watch(tmp_path, orders(9), severity="error")
    assert result.status == "Warned" and result.summary.endswith("9 days, and it needs 21.")


@pytest.mark.slow
@pytest.mark.parametrize(("earlier", "today", "status"), [(9, 9, "Passed"), (9, 0, "Warned"), (0, 0, "Passed")])
def test_on_a_holiday_only_an_empty_day_offends(tmp_path, earlier, today, status):
    by_day, other = orders(), date(2025, 2, 17)
    del by_day[other][earlier:], by_day[TUESDAY][today:]
    assert watch(tmp_path, by_day, holidays=[other, TUESDAY]).status == status


@pytest.mark.slow
def test_a_country_has_its_holidays(tmp_path):
    presidents_day = date(2025, 2, 17)
    by_day = struck(half, last=presidents_day)
    assert [watch(tmp_path, by_day, presidents_day, holidays=each).passed for each in ("us", "DE-BY")] == [True, False]
    with pytest.raises(ValueError, match="Holidays: 'Atlantis' is not a known country"):
        watch(tmp_path, by_day, holidays="Atlantis")


@pytest.mark.parametrize("daily", [3, 20, 20_000])
def test_chance_alone_hardly_ever_alarms(daily):
    chance, alarms = random.Random(daily), 0
    for _ in range(200):
        counts = [_poisson(chance, daily) for _ in range(57)]
        past = {TUESDAY - timedelta(ago): Reading(rows, rows) for ago, rows in enumerate(counts) if ago}
        band = usual_band(past, Occasion(TUESDAY), Reading(counts[0], counts[0]), Count(), deviations_for(1))
        alarms += not band.holds(counts[0])
        assert daily < 1000 or not band.holds(0.75 * daily)
    assert alarms <= 1


def _poisson(chance, mean):
    return sum(chance.random() < 0.1 for _ in range(10 * mean)) if mean < 100 else round(chance.gauss(mean, mean**0.5))


@pytest.mark.slow
def test_the_demo_s_columns_without_a_type_are_watched(tmp_path, connect):
    connect("nightly", **nightly.create(tmp_path))
    yesterday = datetime.now(UTC).date() - timedelta(1)
    before, after = (
        check([{"watch": {"by": "day", "day": day}}], conn_id="nightly", table="visits")[0]
        for day in (yesterday - timedelta(1), yesterday)
    )
    assert before.passed and after.summary.endswith("All that are missing have channel = 'app'.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("incident", "cause"),
    [
        (changed(partner=lambda row: str(row["id"] % 150)), "partner has 150 different values, and usually 3."),
        (changed(amount=lambda row: float("nan")), "amount is no finite number in"),
    ],
)
def test_what_cannot_be_measured_is_not_usual(tmp_path, incident, cause):
    assert cause in watch(tmp_path, struck(incident)).summary


def test_one_odd_day_does_not_end_the_watch_on_a_constant(tmp_path):
    by_day = {day: changed(partner=lambda row: "EUR")(rows) for day, rows in orders().items()}
    for day, value in ((TUESDAY - timedelta(40), "eur"), (TUESDAY, "XXX")):
        by_day[day] = [{**row, "partner": value} for row in by_day[day]]
    assert "partner = " in watch(tmp_path, by_day).summary


def test_the_rows_where_a_masked_column_is_zero_are_not_named(tmp_path):
    result = watch(tmp_path, struck(changed(amount=lambda row: row["amount"] * (row["id"] % 2))), mask_columns="amount")
    assert "amount is *** in" in result.summary and result.sample is None


@pytest.mark.slow
@pytest.mark.parametrize("lost", [1, 6])
def test_a_table_with_a_row_a_day_must_have_it(tmp_path, lost):
    by_day = {day: rows[:1] for day, rows in list(orders().items())[:-lost]}
    checks = [{"measure": {"of": "sum(amount)", "usual": {"by": "day", "day": TUESDAY}}}]
    assert watch(tmp_path, by_day).status == "Warned"
    assert check(checks, file=saved(by_day, tmp_path))[0].status == "Failed"


def test_a_summary_s_one_row_a_day_must_have_its_figure(tmp_path):
    days = [TUESDAY - timedelta(ago) for ago in range(57)]
    by_day = {day: [{"day": day, "revenue": None if day == TUESDAY else 100 + day.day}] for day in days}
    assert "revenue is NULL in 1 row (100%), and usually in none." in watch(tmp_path, by_day).summary


def test_a_column_that_collapses_to_one_value_is_not_usual(tmp_path):
    result = watch(tmp_path, struck(changed(city=lambda row: row["city"] and "?")))
    assert result.status == "Warned" and "(100%) have city = '?', and its commonest value" in result.summary
    assert "Also" not in result.message and result.sample is not None
