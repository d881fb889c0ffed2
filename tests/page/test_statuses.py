"""What the page makes of tasks that were killed, by their roles."""

from datetime import UTC, datetime

import pytest

from cat_airflow.history.records import KnownTest, Try
from cat_airflow.page.airflow_state import Instance, Run
from cat_airflow.page.statuses import Statuses
from cat_airflow.spec.result import Labels
from cat_airflow.spec.roles import Role
from cat_airflow.tasks.fan_out import steps

NOW = datetime(2031, 3, 14, tzinfo=UTC)
RUN = Run(1, "dag", "run", NOW, NOW, "failed")


def shown(task_id, operator, known=()):
    killed = Instance(RUN, task_id, -1, 1, "failed", operator, NOW, task_id)
    tests = Statuses(known, {}, [killed], tells_states=True).of_the_runs()
    return [(test.known.title, test.latest.status) for test in tests]


@pytest.mark.parametrize("task_id", ["price", "price-list", "shop.plan", "shop.tables", "shop.summary"])
def test_a_killed_test_is_shown_whatever_its_id_ends_in(task_id):
    assert shown(task_id, "CatTestOperator") == [(task_id, "No result")]


@pytest.mark.parametrize("operator", ["ListShares", "ListTests", "PlanRanges", "CompareRange", "BashOperator"])
def test_a_task_that_is_no_test_is_not_shown_as_one(operator):
    assert shown("price-list", operator) == []


def test_a_test_that_0_3_took_for_a_step_is_found_by_its_task():
    passed = Try("try", "id", "dag", "earlier", "price-list", -1, 1, NOW, NOW, "Passed", "")
    known = KnownTest("id", "dag", "price", "t", "Its title", Labels(), [], False, passed)
    assert shown("price-list", "CatTestOperator", [known]) == [("Its title", "No result")]


def test_each_step_of_a_fan_out_has_a_role_of_its_own():
    classes = [each for each in vars(steps).values() if isinstance(each, type) and steps.Step in each.__mro__[1:]]
    assert {Role.of(each.__name__) for each in classes} == set(Role) - {Role.TEST, Role.OTHER}
