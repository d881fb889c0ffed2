"""A template that cannot be rendered says what to do about it."""

import re
from typing import Any

import jinja2

from cat_airflow.spec.errors import CatTestError
from cat_airflow.suite.templates import RAW_ADVICE, TOO_DEEP
from cat_airflow.tasks.compat import BaseOperator, has_logical_date

_FROM_THE_LOGICAL_DATE = re.compile(r"\b(ds|ts|[dt]s_nodash\w*|logical_date|data_interval_(start|end))\b")


class TemplatedOperator(BaseOperator):
    def render_template(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().render_template(content, context, *args, **kwargs)
        except jinja2.TemplateSyntaxError as error:
            advice = f"Jinja: {str(error.message).rstrip('.')}. {RAW_ADVICE}"
        except RecursionError:
            advice = f"Jinja: {TOO_DEEP}. {RAW_ADVICE}"
        except jinja2.UndefinedError as error:
            advice = f"In a template, {error}. {RAW_ADVICE}"
            if not has_logical_date(context) and _FROM_THE_LOGICAL_DATE.search(str(error)):
                advice = (
                    f"In a template, {error}: this run has no logical date, as when an asset event starts it. "
                    "Write {{ dag_run.run_after | ds }} in place of {{ ds }}."
                )
        raise CatTestError(advice)
