"""The base of our tasks. A template that fails says what to do, and what a test withholds is not stored."""

import re
import threading
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import jinja2

from cat_airflow.loaders.properties import Render
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.placeholders import from_environment
from cat_airflow.loaders.text.templates import RAW_ADVICE, TOO_DEEP
from cat_airflow.publish.sink import PublishError, UncertainWriteError
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.time_zones import zone_or_utc
from cat_airflow.tasks.compat import AirflowFailException, BaseOperator, has_logical_date, run_date
from cat_airflow.tasks.origin import Origin, suite_of

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite
    from cat_airflow.tasks.compat import Context

_FROM_THE_LOGICAL_DATE = re.compile(r"\b(ds|ts|[dt]s_nodash\w*|logical_date|data_interval_(start|end))\b")


@dataclass(frozen=True, repr=False)
class Withheld:
    """A rendered value that must not stand in Rendered Templates, where Airflow stores an object as its text."""

    value: Any

    def __repr__(self) -> str:
        return "(not shown)"


class CatTask(BaseOperator):
    """A task that renders templates, with ``tested_day`` in their context, and runs queries that a kill stops."""

    #: Not public. Where a suite's task comes from.
    origin: Origin | None = None
    _is_rendering = False

    @cached_property
    def stopped(self) -> threading.Event:
        return threading.Event()

    def on_kill(self) -> None:
        self.stopped.set()

    def open_suite(self, context: "Context", suite: Suite | None = None) -> "OpenSuite":
        """Return this suite, or else the task's own, ready to run here."""
        from cat_airflow.loaders.open_suite import OpenSuite

        log: Any = self.log
        return OpenSuite(suite or suite_of(self.origin), self.renderer(context), log, self.stopped, run_date(context))

    def fail_for(self, trouble: PublishError) -> NoReturn:
        """A retry could write twice what may have been written."""
        raise (AirflowFailException if isinstance(trouble, UncertainWriteError) else CatTestError)(trouble) from None

    @property
    def withheld_fields(self) -> Collection[str]:
        """The template fields that may hold a value which the test keeps hidden."""
        return ()

    def field(self, name: str) -> Any:
        """Return a field's value, even if it is withheld."""
        value = getattr(self, name)
        return value.value if isinstance(value, Withheld) else value

    def render_template(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._is_rendering:  # Airflow calls this again for each item of a list or a mapping.
            zone = self._rendered(getattr(self, "time_zone", None), context)
            context["tested_day"] = run_date(context).tested_day(zone_or_utc(from_environment(zone)))
        return self._rendered(content, context, *args, **kwargs)

    def _rendered(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        was_rendering, self._is_rendering = self._is_rendering, True
        try:
            rendered = super().render_template(content, context, *args, **kwargs)
        except (jinja2.TemplateSyntaxError, jinja2.UndefinedError, RecursionError) as error:
            raise CatTestError(_advice(error, context)) from None
        finally:
            self._is_rendering = was_rendering
        is_withheld = any(content is getattr(self, name) for name in self.withheld_fields)
        return Withheld(rendered) if is_withheld and content and not isinstance(content, Withheld) else rendered

    def renderer(self, context: Any) -> Render:
        """Return what renders a value that is no template field, as Airflow would one that is."""

        def render(value: Any, zone: tzinfo = UTC) -> Any:
            context["tested_day"] = run_date(context).tested_day(zone)
            if callable(value):
                return value(context=context, jinja_env=self.get_template_env())
            return self._rendered(value, context)

        return render


def _advice(error: Exception, context: Any) -> str:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"Jinja: {str(error.message).rstrip('.')}. {RAW_ADVICE}"
    if isinstance(error, RecursionError):
        return f"Jinja: {TOO_DEEP}. {RAW_ADVICE}"
    if not has_logical_date(context) and _FROM_THE_LOGICAL_DATE.search(str(error)):
        return (
            f"In a template, {error}: this run has no logical date, as when an asset event starts it. "
            "Write {{ tested_day }} in place of {{ ds }}."
        )
    return f"In a template, {error}. {RAW_ADVICE}"
