"""Every check by days keeps a bad day open until it is mended."""

from datetime import timedelta

import pytest

from cat_airflow import CatNotifier, CatTableOperator
from tests.support.nights import START, night

MEASURE = {"measure": {"of": "sum(n)", "usual": {"by": "day"}}}
VOLUME = {"volume": {"by": "day"}}


@pytest.mark.parametrize("check", [MEASURE, MEASURE | {"per": "shop"}, VOLUME | {"per": "shop"}])
def test_a_good_day_does_not_mend_the_bad_one_before_it(check, sqlite, connect, tmp_path):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    days = [(START + timedelta(number)).date() for number in range(-40, 3)]
    rows = [f"'{day}', '{shop}', 100" for day in days for shop in "ab"]
    table = sqlite.table("day date, shop text, n integer", rows + [f"'{START.date()}', 'a', 900"] * 30)
    heard = []
    notifier = CatNotifier(also=[lambda context: heard.append(context["cat_subject"].partition(":")[0])])

    def run(number):
        return night(number, CatTableOperator, table=table, checks=[check], on_failure_callback=notifier).results[0]

    bad, good = run(1), run(2)
    assert (bad.verdict, bad.day, good.verdict, good.day) == ("Failed", days[40], "Passed", days[41])
    assert heard == ["Failed (new)"]
    sqlite.execute(f"delete from {table} where n = 900")
    run(1)
    assert heard == ["Failed (new)", "Recovered"]
