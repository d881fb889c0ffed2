"""A mail in a browser of a phone's size."""

import pytest

from cat_airflow.message.alerts import News
from cat_airflow.message.digest import Digests
from cat_airflow.publish.html import mail_parts
from tests.support.lists import check

pytestmark = [pytest.mark.airflow3, pytest.mark.slow]

SIDEWAYS = "[...document.querySelectorAll('html, div')].some(each => each.scrollWidth > each.clientWidth)"


@pytest.mark.parametrize(("columns", "length"), [(2, 6), (12, 40)])
def test_it_fits_and_marks_a_missing_row(browser, columns, length):
    first, second = ([(at, *[text * length] * columns) for at in range(rows)] for text, rows in (("a", 3), ("b", 2)))
    names = " ".join(["id", *(f"column_{at}" for at in range(columns))])
    result = check(first, second, names=names, key="id", maximum_errors_logged=9)
    result = result.model_copy(update={"name": "long_name_" * 12})
    page = browser.new_page(viewport={"width": 375, "height": 700}, is_mobile=True)
    page.set_content(mail_parts(Digests([result], "").of([News(result)]))[1])
    assert page.evaluate("innerWidth") == 375
    assert not page.evaluate(SIDEWAYS)
    assert page.get_by_text("only in (1)").count() == 1
