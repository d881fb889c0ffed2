"""A check as it is written becomes checks of one test each. What is wrong with it raises ``ValueError``."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cat_airflow.checks import KINDS
from cat_airflow.checks.base.check import Check, Fill
from cat_airflow.checks.base.forms import Settings, as_typed
from cat_airflow.loaders.text.placeholders import names_in
from cat_airflow.spec.options import has_jinja


@dataclass(frozen=True)
class WrittenCheck:
    """One test's part of a check, with its templates still in it."""

    #: The check's key, by its Python name.
    kind: str
    value: Any
    #: The keys beside it that fill its fields, by their Python names.
    options: dict[str, Any]
    #: What its table is called in its name.
    table_name: str
    #: The column that it is for, where a pattern was written. It is a name, and never a template.
    column: str = ""
    #: Set if its name would not find it again among the checks of its table.
    identity: str = ""
    #: The masks that other checks of its table have.
    shared_masks: tuple[str, ...] = ()

    def read(self, fill: Fill | None = None) -> Check:
        """Make the check. Without ``fill``, a value with a template in it is left as it is."""
        check = KINDS[self.kind].read(self.value, self.options, None if fill else holds_template, fill)
        return check.model_copy(update={str(check.column_field): self.column}) if self.column else check

    @property
    def column_pattern(self) -> str:
        """The pattern that stands for its columns, if those have yet to be looked up."""
        check = self.read()
        column = str(getattr(check, check.column_field or "", ""))
        return column if "*" in column and not (self.column or has_jinja(column)) else ""


def split(kind: str, value: Any, options: Mapping[str, Any], table_name: str) -> list[WrittenCheck]:
    """Make a test of each column, where a check lists several."""
    value, inside = _without_options(KINDS[kind], as_typed(value))
    options = {**as_typed(options), **inside}
    return [WrittenCheck(kind, each, dict(options), table_name) for each in KINDS[kind].form.split(value)]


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
