"""A check as it is written becomes checks of one test each. What is wrong with it raises ``ValueError``."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cat_airflow.checks import KINDS
from cat_airflow.checks.base.check import Check, Fill
from cat_airflow.checks.base.forms import Settings, as_typed
from cat_airflow.loaders.placeholders import names_in
from cat_airflow.spec.options import has_jinja


class Written(NamedTuple):
    """One test's part of a check, with its templates still in it."""

    #: The check's key, by its Python name.
    kind: str
    value: Any
    #: The keys beside it that fill its fields, by their Python names.
    options: dict[str, Any]

    def read(self, fill: Fill | None = None) -> Check:
        """Make the check. Without ``fill``, a value with a template in it is left as it is."""
        return KINDS[self.kind].read(self.value, self.options, None if fill else holds_template, fill)


def split(kind: str, value: Any, options: Mapping[str, Any]) -> list[Written]:
    """Make a test of each column, where a check lists several."""
    value, inside = _without_options(KINDS[kind], as_typed(value))
    return [Written(kind, each, {**as_typed(options), **inside}) for each in KINDS[kind].form.split(value)]


def holds_template(value: Any) -> bool:
    """Tell whether a value holds a template, which is filled in only when the test runs."""
    return has_jinja(value) or bool(names_in(value))


def _without_options(kind: type[Check], value: Any) -> tuple[Any, dict[str, Any]]:
    """Take out the options that stand among the columns, as in ``Columns: {id: integer, Exact: true}``."""
    if not isinstance(value, dict) or isinstance(kind.form, Settings) or len(value) < 2:
        return value, {}
    columns, options = {}, {}
    for key, item in value.items():
        name = kind.field_called(key)
        if name in kind.options and not _suits_a_column(kind, {key: item}):
            options[name] = item
        else:
            columns[key] = item
    return columns, options


def _suits_a_column(kind: type[Check], value: dict[str, Any]) -> bool:
    try:
        kind.read(value, {})
    except ValueError:
        return False
    return True
