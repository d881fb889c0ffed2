"""What ``CatTestOperator`` and ``CatTestSensor`` share: their options are checked at once, and run as one test."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from inspect import signature
from typing import TYPE_CHECKING, Any, ClassVar

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries.test import idle_options_of, read_test
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loading import differs_by_task
from cat_airflow.loaders.properties import Properties
from cat_airflow.spec.all_options import TEST_ARGUMENTS, WITH_JINJA, AllOptions, filled_as
from cat_airflow.spec.options import Fill, InvalidOptionsError, Mistake
from cat_airflow.spec.privacy import hides_data
from cat_airflow.spec.query_test import OWN_FILES
from cat_airflow.spec.result import Result
from cat_airflow.spec.spelling import nearest
from cat_airflow.tasks.arguments import OptionArguments
from cat_airflow.tasks.compat import BaseOperator, BaseSensorOperator
from cat_airflow.tasks.origin import Origin, compile_rendered, suite_of
from cat_airflow.tasks.test_task import RESULT_KEY, Finished

if TYPE_CHECKING:
    from cat_airflow.tasks.compat import Context

_QUERIES = [name for name in filled_as(Fill.SQL) if name in TEST_ARGUMENTS]
_PARAMETERS = filled_as(Fill.PARAMETERS, Fill.ROWS)


class QueryTask(OptionArguments):
    """A task of one test of queries. ``QuerySignature`` names its options."""

    option_names = TEST_ARGUMENTS
    template_fields: Sequence[str] = tuple(name for name in TEST_ARGUMENTS if name in WITH_JINJA)
    template_fields_renderers: ClassVar[dict[str, str]] = {
        **dict.fromkeys(_QUERIES, "sql"),
        **dict.fromkeys(_PARAMETERS, "json"),
    }
    xcom_key = RESULT_KEY

    def __init__(
        self,
        *,
        received: Mapping[str, Any],
        inherited_masks: Sequence[str] | None = None,
        origin: Origin | None = None,
        **kwargs: Any,
    ) -> None:
        check_spelling(kwargs)
        super().__init__(**kwargs)
        self.take(received)
        #: Not public, like ``origin``. The masks of the defaults around it.
        self.inherited_masks = inherited_masks
        self.origin = origin
        if origin:  # A suite's loader has merged and checked its tests, and knows their lines.
            self.keep_only(Properties([self.own_layer(kwargs)]))
            return
        draft = checked_draft(self.layers(kwargs), f"Task {self.task_id!r}: ")
        self.keep_only(draft.properties)
        for name in OWN_FILES:
            self._refuse_shared_path(name)
        for warning in idle_options_of(draft):
            self.log.warning("%s", f"Task {self.task_id!r}: {warning}")

    @classmethod
    def partial(cls, **kwargs: Any) -> Any:
        check_spelling(kwargs)
        properties = Properties([Layer(kwargs).only(TEST_ARGUMENTS)])
        mistakes = AllOptions.mistakes_in(properties.values, properties.later)
        for name in OWN_FILES:
            if _is_the_same_for_each_task(kwargs.get(name)):
                mistakes.append(
                    Mistake(name, "each mapped task would write this one file. Put {{ ti.map_index }} in it.")
                )
        if mistakes:
            raise InvalidOptionsError(properties.merged.as_given(mistakes), f"Task {kwargs.get('task_id')!r}: ")
        return super().partial(**kwargs)

    def _refuse_shared_path(self, option: str) -> None:
        path = getattr(self, option)
        if not (_is_the_same_for_each_task(path) and self.has_dag()):
            return
        for other in self.dag.tasks:
            is_a_test = isinstance(other, QueryTask) and other.task_id != self.task_id
            if is_a_test and getattr(other, option, None) == path:
                text = f"the task {other.task_id!r} writes this file too. Put {{{{ ti.task_id }}}} in it."
                raise InvalidOptionsError([Mistake(option, text)], f"Task {self.task_id!r}: ")

    @property
    def withheld_fields(self) -> Collection[str]:
        return (*_QUERIES, *_PARAMETERS) if hides_data(vars(self)) else ()

    def render_template(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        """Airflow would take a cell of a row that ends in .sql for the name of a template."""
        if not (content and isinstance(content, list | tuple) and isinstance(content[0], Mapping)):
            return super().render_template(content, context, *args, **kwargs)
        endings, self.template_ext = self.template_ext, ()
        try:
            return super().render_template(content, context, *args, **kwargs)
        finally:
            self.template_ext = endings

    def run_tests(self, context: "Context") -> list[Result]:
        from cat_airflow.run.units import Unit

        session = self.open_suite(context).session
        return self.run_unit(Unit(compile_rendered(self.options, self.origin, session)), session, context)

    def get_openlineage_facets_on_start(self) -> Any:
        return self._lineage([])

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return self._lineage(self.results)

    def _lineage(self, results: Sequence[Result]) -> Any:
        """It starts from the options, since the test may not have run yet, or may have run in a triggerer."""
        from cat_airflow.loaders.open_suite import OpenSuite
        from cat_airflow.tasks.lineage import lineage

        session = OpenSuite(suite_of(self.origin)).session
        return lineage([Finished(compile_rendered(self.options, self.origin, session), results, session)])


def checked_draft(layers: Sequence[Layer], owner: str) -> Draft:
    """Return the draft of Python's arguments, or raise ``ValueError`` for the mistakes that show before rendering."""
    try:
        return read_test(Properties(layers))
    except InvalidOptionsError as error:
        raise InvalidOptionsError(error.mistakes, owner) from None


def _is_the_same_for_each_task(path: Any) -> bool:
    return isinstance(path, str) and not differs_by_task(path)


def check_spelling(arguments: Mapping[str, Any]) -> None:
    """Raise ``ValueError`` for an argument that is nearly an option. Airflow would refuse it without saying which."""
    mistakes = []
    for name in sorted(arguments.keys() - _known_arguments()):
        if meant := nearest(name, TEST_ARGUMENTS):
            mistakes.append(Mistake(name, f"there is no such option. Did you mean {meant!r}?"))
    if mistakes:
        raise InvalidOptionsError(mistakes, f"Task {arguments.get('task_id')!r}: ")


@cache
def _known_arguments() -> frozenset[str]:
    of_airflow = [name for cls in (BaseOperator, BaseSensorOperator) for name in signature(cls.__init__).parameters]
    return frozenset({*TEST_ARGUMENTS, "deferrable", "on_warning_callback", *of_airflow})
