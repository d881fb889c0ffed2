"""Tests that come from rows: one task lists them, and a mapped task runs each."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import HOOK_PARAMS, hides_data
from cat_airflow.suite.selection import Selection
from cat_airflow.suite.test_definition import TestDefinition
from cat_airflow.tasks.base import XCOM_KEY
from cat_airflow.tasks.group_arguments import only
from cat_airflow.tasks.operators import CatTestOperator, skip_unless_started
from cat_airflow.tasks.templating import TemplatedOperator

if TYPE_CHECKING:
    from cat_airflow.spec.result import Result
    from cat_airflow.tasks.compat import Context
    from cat_airflow.tasks.origin import Origin


class ListTests(TemplatedOperator):
    """Runs a metadata query, or a query that lists tests, and returns the arguments of a mapped task for each.

    Those lie in XCom, so they hold no hook parameters, which may be secret. A test that has some asks for them.
    """

    def __init__(
        self, *, origin: "Origin", source: TestDefinition | int, selection: Selection, may_be_empty: bool, **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "do_xcom_push": True})
        self.origin = origin
        #: A test with metadata, or the position of a listing in the file
        self.source = source
        self.selection = selection
        self.may_be_empty = may_be_empty
        self._stop = lambda: None

    def execute(self, context: "Context") -> list[dict[str, Any]]:
        skip_unless_started(self.origin, context)
        try:
            tests = self._list(context)
        except _ListingError as error:
            context["ti"].xcom_push(key=XCOM_KEY, value=error.result.to_json())
            raise CatTestError(error.result.message) from None
        return [self._arguments(test, place) for test, place in zip(tests, _places(tests), strict=True)]

    def hook_params_at(self, place: str, context: "Context") -> dict[str, Any]:
        tests = self._list(context)
        for test, its_place in zip(tests, _places(tests), strict=True):
            if its_place == place:
                return only(test.options, HOOK_PARAMS)
        raise CatTestError(f"The list no longer holds this test. Clear the task {self.task_id!r} to list them again.")

    def _list(self, context: "Context") -> list[TestDefinition]:
        from cat_airflow.run.runner import failure
        from cat_airflow.tasks.origin import project_for

        running = project_for(self.origin, self.log, lambda value: self.render_template(value, context))
        self._stop = running.session.stop
        try:
            if isinstance(self.source, int):
                tests = running.listed_tests(running.project.listings["tests"][self.source])
            else:
                tests = running.expand(self.source)
            chosen = [test for test in tests if self.selection.takes(test)]
            if not (chosen or self.may_be_empty):
                raise CatTestError(self.selection.nothing_selected(tests))
            return chosen
        except Exception as error:
            options = running.project.defaults if isinstance(self.source, int) else self.source.options
            result = failure(error, private=hides_data(options))
        raise _ListingError(result.model_copy(update={"name": self.origin["name"]}))

    def _arguments(self, test: TestDefinition, place: str) -> dict[str, Any]:
        origin = {
            **self.origin,
            "defaults": _without_hook_params(self.origin["defaults"]),
            "name": test.title,
            "labels": test.profile.labels.model_dump(),
            "variables": list(test.variables),
            "gate": None,
        }
        asks = {"hook_params_from": [self.task_id, place]} if only(test.options, HOOK_PARAMS) else {}
        return {**_without_hook_params(test.options), "origin": origin, "timeout_seconds": test.profile.timeout, **asks}

    def on_kill(self) -> None:
        self._stop()


class _ListingError(CatTestError):
    def __init__(self, result: "Result") -> None:
        super().__init__(result.message)
        self.result = result


def _without_hook_params(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in HOOK_PARAMS}


def _places(tests: list[TestDefinition]) -> list[str]:
    """What finds each test again, in whatever order the rows come. Namesakes are numbered by their options."""
    places, namesakes = [""] * len(tests), Counter[str]()
    for at, test in sorted(enumerate(tests), key=lambda pair: repr(sorted(pair[1].options.items()))):
        namesakes[test.title] += 1
        places[at] = f"{test.title} #{namesakes[test.title]}"
    sizes = [namesakes[test.title] for test in tests]
    return [f"{place} of {size}" for place, size in zip(places, sizes, strict=True)]


class ListedTest(CatTestOperator):
    """A test that ``ListTests`` found."""

    custom_operator_name = "CatTestOperator"

    def __init__(
        self, *, timeout_seconds: float | None = None, hook_params_from: list[str] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        #: The task that listed it, and its place in that list
        self.hook_params_from = hook_params_from
        if timeout_seconds:
            self.execution_timeout = timedelta(seconds=timeout_seconds)

    def render_template(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        """The list has rendered its options. Braces that are left in them, or that a row brought in, are data."""
        if any(content is value for value in self.options.values()):
            return content
        return super().render_template(content, context, *args, **kwargs)

    def run_once(self, context: "Context") -> "Result":
        from cat_airflow.run.runner import failure

        if self.hook_params_from:
            task_id, place = self.hook_params_from
            lister: Any = context["dag"].get_task(task_id)
            try:
                for name, value in lister.hook_params_at(place, context).items():
                    setattr(self, name, value)
            except _ListingError as error:
                return error.result
            except CatTestError as error:
                return failure(error, private=False)
        return super().run_once(context)
