"""The one step that turns a draft into a test: its templates are filled in, and its options are checked again."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from cat_airflow.checks import KINDS
from cat_airflow.checks.base.rules import SQL_KEY
from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.loaders import keys
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries import contradictions
from cat_airflow.loaders.entries.checks import for_columns, written
from cat_airflow.loaders.entries.table import TableError
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.loaders.text.paths import destination
from cat_airflow.loaders.text.placeholders import each_text
from cat_airflow.loaders.text.sql_placeholders import SqlText
from cat_airflow.spec.all_options import AllOptions, filled_as
from cat_airflow.spec.base_test import BaseTest, Provenance, SettledTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.fixtures import each_fixture, is_sql
from cat_airflow.spec.option_types import Severity, read_columns
from cat_airflow.spec.options import SIDES, Block, Fill, InvalidOptionsError, Mistake, SetSpec, has_jinja
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.profile import Profile
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.reconciliation import Reconciliation, Side, TableRules
from cat_airflow.spec.result import NOT_CHECKED


def compile_draft(draft: Draft, around: Surroundings) -> BaseTest:
    """Return the test of a draft. One that cannot be made is settled as an Error."""
    try:
        return _BUILDERS[draft.block](draft, around)
    except Exception as error:
        return settled_as_error(draft, error)


def settled_as_error(draft: Draft, error: BaseException) -> SettledTest:
    """Return a test that stands for a draft, reads no row, and has this error for its result."""
    from cat_airflow.runtime.session import error_text

    if isinstance(error, InvalidOptionsError):
        mistakes = _describe(draft, draft.properties.merged.as_given(error.mistakes))
        error = CatTestError(f"With its templates filled in, the test is not valid. {mistakes}")
    elif isinstance(error, TableError):
        error = CatTestError(str(error))
    unchecked = _unchecked(draft.properties.values.get("not_checked", ())) if draft.check else ()
    return SettledTest(
        name=draft.title,
        labels=draft.labels,
        identity=draft.check.identity if draft.check else "",
        provenance=Provenance(loosened_by=unchecked),
        error=error_text(error, private=draft.hides_data),
    )


def _describe(draft: Draft, mistakes: Sequence[Mistake]) -> str:
    """Word mistakes under the keys of a file, or under the names of Python's arguments."""
    if draft.check:
        return keys.Keys({**keys.TABLE.spellings, **keys.CHECK.spellings}).describe(mistakes)
    if draft.properties.suite_file:
        return keys.DEFAULTS.describe(mistakes)
    return str(InvalidOptionsError(mistakes))


class _Filled:
    """A draft's options with their templates filled in. Raises ``InvalidOptionsError`` if they are wrong now."""

    def __init__(self, draft: Draft, around: Surroundings) -> None:
        self.draft, self.around, properties = draft, around, draft.properties
        self._rendered = properties.rendered(around.render)
        self._values = properties.filled(self._rendered)
        if mistakes := contradictions.mistakes_in(draft.block, self._values, (), properties.merged.given_as):
            raise InvalidOptionsError(mistakes)
        self.options = AllOptions(**self._values)

    def fields(self, **changed: Any) -> dict[str, Any]:
        """Return the fields that every kind of test is made from. ``changed`` replaces some of the options."""
        draft, properties, values = self.draft, self.draft.properties, self._values | changed
        as_written = properties.merged.written(self._rendered)
        as_written = {name: value for name, value in as_written.items() if name not in Profile.model_fields}
        return values | {
            "name": draft.title,
            "labels": draft.labels,
            "policy": Policy(**values),
            "privacy": Privacy(**values, withheld_values=properties.withheld_values),
            "timeout": draft.profile.timeout,
            "is_awaited": draft.profile.wait,
            "partitions": draft.profile.partitions,
            "policy_is_intended": self.options.row_level_security is not None,
            "as_written": properties.placeholders.fill_columns(as_written),
        }

    def idle_options(self) -> tuple[str, ...]:
        """Return a warning for each option that changes nothing."""
        if self.draft.block is Block.TEST:
            return tuple(contradictions.idle_options(self.options.expectation, self._values))
        return tuple(contradictions.idle_threshold(self.options))

    def sql(self, text: str, source: SetSpec) -> SqlText:
        """Return SQL that is to run where this set lies."""
        return SqlText(text, self.draft.properties.placeholders, partial(self.around.session.syntax, source))

    def fixtures(self, source: SetSpec) -> dict[str, Any]:
        """Return the options that hold fixtures, with their placeholders filled in and their files located."""
        properties = self.draft.properties

        def fill(written: Any) -> Any:
            if isinstance(written, str) and is_sql(written):
                return self.sql(written, source).filled()
            value = properties.placeholders.fill(written)
            if isinstance(value, str) and properties.suite_file:
                return destination(properties.suite_file, value)
            return value

        return {name: each_fixture(self._values[name], fill) for name in filled_as(Fill.ROWS) if name in self._values}

    def field_of_check(self, name: str, value: Any, source: SetSpec) -> Any:
        """Fill in a field of the check text by text: a DAG that renders native objects would make 1.10 into 1.1."""
        properties, render = self.draft.properties, self.around.render

        def fill(part: Any, is_sql: bool) -> Any:
            if isinstance(part, dict):  # A rule may hold SQL among its values.
                return {key: fill(item, is_sql or key.upper() == SQL_KEY) for key, item in part.items()}
            if not isinstance(part, str):
                return [fill(item, is_sql) for item in part] if isinstance(part, list) else part
            rendered = render(part, properties.zone(render)) if has_jinja(part) else part
            if is_sql:
                return self.sql(str(rendered), source).filled()
            return each_text(rendered, properties.placeholders.fill_literal)

        return fill(value, name in KINDS[written(self.draft).kind].sql_fields)


def build_query_test(draft: Draft, around: Surroundings) -> QueryTest:
    filled = _Filled(draft, around)
    options, sets = filled.options, []
    for side in SIDES[: 1 if options.expected_rows else options.expectation.sets]:
        source = options.side(side)
        sql = filled.sql(source.query, source)
        sets.append(source._replace(query=sql.filled(), parameters=sql.filled_parameters(source.parameters)))
    sources = tuple(each.conn_id for each in sets)
    return QueryTest(
        **filled.fields(**filled.fixtures(sets[0])),
        sets=tuple(sets),
        provenance=Provenance(str(options.expectation), sources, options.loosened_by, options.ignore_columns),
        warnings=filled.idle_options(),
    )


def build_check(draft: Draft, around: Surroundings) -> CheckTest:
    filled, check = _Filled(draft, around), written(draft)
    options, source = filled.options, filled.options.side("first")
    changed: dict[str, Any] = {
        "table": draft.table or options.table,
        "rejects_path": options.rejects_path or "",
        "incremental": options.incremental,
        "mask_if_present": [*options.mask_if_present, *check.shared_masks],
    }
    if draft.table:  # The masks of a pattern are for those of its tables that have such columns.
        changed |= {"inherited_masks": [*options.inherited_masks, *options.mask_columns], "mask_columns": ()}
    try:
        model = check.read(partial(filled.field_of_check, source=source))
    except ValueError as error:
        raise InvalidOptionsError([Mistake(check.kind, str(error))]) from None
    if model.obstacle:
        raise CatTestError(model.obstacle)
    sources = (source.conn_id, *(other.conn_id for other in model.other_tables if other.conn_id))
    loosened_by = (*options.loosened_by_known_rows, *_unchecked(options.not_checked))
    provenance = Provenance(model.key.lower(), sources, loosened_by, options.ignore_columns)
    severities = [layer for layer in draft.properties.layers if "severity" in layer.values]  # The kind's own is one.
    where = filled.sql(options.first_where or "", source).filled()
    return CheckTest(
        **filled.fields(**changed),
        where=where,
        where_is_fixed=bool(draft.properties.suite_file) and where == draft.properties.merged.values.get("first_where"),
        check=model,
        identity=check.identity,
        source=source,
        inherited=frozenset(draft.properties.merged.inherited),
        provenance=provenance._replace(depends_on=options.depends_on, exposures=options.exposures),
        warns_by_default=model.severity == Severity.WARN and len(severities) == 1,
        warnings=filled.idle_options(),
    )


def _unchecked(rules: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{NOT_CHECKED}{rule}" for rule in rules)


def with_its_columns(table: Draft, around: Surroundings) -> Draft:
    """Look up a table's columns, if one of its checks has a pattern for them."""
    from cat_airflow.run.table_checks import open_table

    for check in table.checks:
        if written(check).column_pattern:
            columns = open_table(build_check(check, around), around.session).columns
            return for_columns(table, [column.name for column in columns])
    return table


def _build_table(draft: Draft, around: Surroundings) -> TableTest:
    draft = draft.unread.draft if draft.unread else draft
    with around.session.limited_to(draft.profile.timeout):
        drafts = with_its_columns(draft, around).checks
    if not drafts:
        raise CatTestError(draft.selection.nothing_selected())
    checks = tuple(compile_draft(check, around) for check in drafts)
    return TableTest(
        name=draft.title, labels=draft.labels, timeout=draft.profile.timeout, checks=checks, run_date=around.run_date
    )


def _build_reconciliation(draft: Draft, around: Surroundings) -> Reconciliation:
    filled = _Filled(draft, around)
    rules, overrides = _table_rules(filled, {}, ()), {}
    for table, override in draft.overrides.items():
        properties = override.properties
        own: dict[str, Any] = {name: properties.values.get(name) for name in properties.layers[-1].values}
        if "mask_columns" in own:
            all_masks = read_columns(own["mask_columns"])
            own["mask_columns"] = [mask for mask in all_masks if mask not in rules.privacy.mask_columns]
        overrides[table] = _table_rules(_Filled(override, around), own, rules.ignore_columns)
    return Reconciliation(**filled.fields(), rules=rules, overrides=overrides)


def _table_rules(filled: _Filled, own: Mapping[str, Any], ignored: Sequence[str]) -> TableRules:
    """Return how a reconciled table is compared. What is ``ignored`` in all tables stays so in one that names more."""
    options, sides = filled.options, []
    for side in SIDES:
        source, where = options.side(side), getattr(options, f"{side}_where")
        if where is not None:
            sql = filled.sql(where, source)
            source, where = source._replace(parameters=sql.filled_parameters(source.parameters)), sql.filled()
        sides.append(Side(source, where))
    return TableRules(
        **filled.fields(ignore_columns=(*ignored, *options.ignore_columns)),
        sides=(sides[0], sides[1]),
        own=dict(own),
        provenance=Provenance(str(options.expectation), tuple(side.source.conn_id for side in sides)),
        warnings=filled.idle_options(),
    )


_BUILDERS: dict[Block, Callable[[Draft, Surroundings], BaseTest]] = {
    Block.TEST: build_query_test,
    Block.TABLE: _build_table,
    Block.CHECK: build_check,
    Block.RECONCILIATION: _build_reconciliation,
}
