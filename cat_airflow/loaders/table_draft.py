"""The drafts of a table and of its checks."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator

from cat_airflow.checks import KINDS
from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.loaders import contradictions, keys
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.option_names import Sets
from cat_airflow.loaders.placeholders import each_text
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.written_checks import Written
from cat_airflow.spec.base_test import Provenance, SettledTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.holidays import Calendar, Holidays
from cat_airflow.spec.option_types import RowLevelSecurityOption
from cat_airflow.spec.options import ColumnNames, InvalidOptionsError, Mistake, SetSpec, Text, has_jinja
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy, hides_data
from cat_airflow.spec.query_test import Comparison
from cat_airflow.spec.result import NOT_CHECKED, Labels
from cat_airflow.spec.spelling import matches
from cat_airflow.spec.tables import TableName, read_table_name


class CheckOptions(Sets, Comparison, Policy, Privacy):
    """The options that a table or one of its checks takes."""

    table: Annotated[TableName, PlainValidator(read_table_name, json_schema_input_type=str)] = Field(
        (), description="Its name, such as orders or sales.orders."
    )
    first_where: Text | None = Field(None, description="A condition in SQL. Only the rows that meet it are checked.")
    except_: ColumnNames = Field((), description="Names or patterns of tables to leave out.")
    rejects_path: Text | None = Field(None, description="A Parquet file for each row that breaks a check.")
    not_checked: list[Text] = Field([], description="Rules in prose. Summaries and reports list them.")
    remark: str = Field("", description="A sentence that ends the first line of the check's result.")
    holidays: Holidays = Calendar()
    row_level_security: RowLevelSecurityOption = None
    exact_names: bool = Field(False, description="Names of tables and columns count as quoted, in their letter case.")


def mistakes_of_a_check(values: Mapping[str, Any], later: Collection[str] = ()) -> list[Mistake]:
    return [
        *CheckOptions.mistakes_in(values, later),
        *contradictions.missing_sources(values, {}, 1, "a table"),
        *contradictions.in_comparison(values, later),
    ]


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckDraft(Draft):
    """One check of a table, with the table's properties handed down to it."""

    written: Written = field(repr=False)
    table_name: str
    #: Set if its name would not find it again among the checks of its table.
    identity: str = ""
    #: The table and the column that it is for, where a pattern was written. They are names, and never templates.
    table: TableName = ()
    column: str = ""
    #: The masks that other checks of its table have.
    shared_masks: tuple[str, ...] = ()

    @property
    def hides_data(self) -> bool:
        return bool(self.shared_masks) or hides_data(self.properties.values)

    def _may_quote_hidden(self, claim: str) -> bool:
        """Tell whether a name with the check's SQL in it could give a value away."""
        return hides_data(self.properties.values) or matches(claim, [f"*{mask}*" for mask in self.shared_masks])

    @property
    def column_pattern(self) -> str:
        check = self._with_column(self.written.read())
        column = str(getattr(check, check.column_field or "", ""))
        return column if "*" in column and not (self.column or has_jinja(column)) else ""

    def _with_column(self, check: Check) -> Check:
        return check.model_copy(update={str(check.column_field): self.column}) if self.column else check

    def named(self, **found: Any) -> Self:
        """Return it with the table or the column that a pattern has found, and with a name that says so."""
        draft = replace(self, identity="", **found)
        check, name = draft._with_column(self.written.read()), self.properties.profile.name
        claim = check.claim if self._may_quote_hidden(check.open_claim) else check.open_claim
        is_vague = not name and claim != check.open_claim
        if name and draft.column:
            name += f" ({draft.column})"
        if draft.table or not name:
            name = f"{draft.table_name}: {name or claim}"
        draft = replace(draft, profile=self.profile.model_copy(update={"name": name}))
        return draft.identified() if is_vague else draft

    def identified(self) -> Self:
        own_where = self.properties.layers[-1].values.get("where")
        return replace(self, identity=repr((self.title, *self.written, own_where)))

    def narrowed(self, selection: Selection) -> Self | None:
        """Its name is not known until its table is."""
        is_open = _is_a_pattern(self.properties.values.get("table")) and not self.table
        return self if selection.takes(self.profile.labels, any_name=is_open) else None

    @property
    def labels(self) -> Labels:
        """Without a Suite, its table is its suite."""
        return self.profile.labels.model_copy(update={"suite": self.profile.suite or self.table_name})

    def broken(self, error: BaseException) -> SettledTest:
        provenance = Provenance(loosened_by=_unchecked(self.properties.values.get("not_checked", ())))
        return super().broken(error).model_copy(update={"identity": self.identity, "provenance": provenance})

    def build(self, around: Surroundings) -> CheckTest:
        rendered = self.properties.rendered(around.render)
        values = self.properties.filled(rendered)
        if mistakes := mistakes_of_a_check(values):
            raise InvalidOptionsError(mistakes)
        options = CheckOptions(**values)
        values["mask_if_present"] = [*options.mask_if_present, *self.shared_masks]
        if self.table:  # The masks of a pattern are for those of its tables that have such columns.
            values |= {"inherited_masks": [*options.inherited_masks, *options.mask_columns], "mask_columns": ()}
        source = options.side("first")
        try:
            check = self._with_column(self.written.read(partial(self._filled, source=source, around=around)))
        except ValueError as error:
            raise InvalidOptionsError([Mistake(self.written.kind, str(error))]) from None
        if check.obstacle:
            raise CatTestError(check.obstacle)
        values["rejects_path"] = options.rejects_path or ""
        sources = (source.conn_id, *(other.conn_id for other in check.other_tables if other.conn_id))
        return CheckTest(
            **values | self.common_fields(values, rendered) | {"table": self.table or options.table},
            where=self.sql(options.first_where or "", source, around).filled(),
            check=check,
            identity=self.identity,
            source=source,
            policy_is_intended=options.row_level_security is not None,
            inherited=frozenset(self.properties.merged.inherited),
            provenance=Provenance(check.key.lower(), sources, _unchecked(options.not_checked), options.ignore_columns),
            warnings=tuple(contradictions.idle_threshold(options)),
        )

    def _filled(self, name: str, value: Any, source: SetSpec, around: Surroundings) -> Any:
        """Fill in a field of the check text by text: a DAG that renders native objects would make 1.10 into 1.1."""

        def fill(text: str) -> Any:
            rendered = around.render(text, self.properties.zone(around.render)) if has_jinja(text) else text
            if name in KINDS[self.written.kind].sql_fields:
                return self.sql(str(rendered), source, around).filled()
            return each_text(rendered, self.properties.placeholders.fill_literal)

        return each_text(value, fill)

    def describe(self, mistakes: Sequence[Mistake]) -> str:
        return keys.Keys({**keys.TABLE.spellings, **keys.CHECK.spellings}).describe(mistakes)


@dataclass(frozen=True, eq=False, kw_only=True)
class TableDraft(Draft):
    """An entry of ``Tables``, or the arguments of ``CatTableOperator``."""

    checks: tuple[CheckDraft, ...] = field(repr=False)
    #: What its checks must still be narrowed by, once their patterns have given them names.
    selection: Selection = field(default_factory=Selection, repr=False)

    @property
    def is_listed(self) -> bool:
        return _is_a_pattern(self.properties.values.get("table")) and not any(check.table for check in self.checks)

    @property
    def parts(self) -> Sequence[Draft]:
        return self.checks

    @property
    def data_sources(self) -> Collection[str]:
        others = [other for draft in self.checks for other in draft.written.read().other_tables]
        return [*super().data_sources, *(other.conn_id for other in others if other.conn_id)]

    def narrowed(self, selection: Selection) -> Self | None:
        checks = tuple(check for check in self.checks if check.narrowed(selection))
        return replace(self, checks=checks, selection=selection) if checks else None

    @property
    def masks(self) -> list[str]:
        """Those that the table or any of its checks was given."""
        return list(dict.fromkeys(mask for check in self.checks for mask in check.properties.masks))

    def with_masks(self, masks: Sequence[str]) -> Self:
        """Return it with these masks on each of its checks, so that no sample shows what another one hides."""
        checks = []
        for check in self.checks:
            own = check.properties.masks
            checks.append(replace(check, shared_masks=tuple(mask for mask in masks if mask not in own)))
        if not any(check.shared_masks for check in checks):
            return self
        return replace(self, checks=told_apart([check.named() for check in checks]))

    def for_table(self, name: TableName) -> Self:
        """Return the draft of one of the tables that its pattern selects."""
        label = ".".join(name)
        checks = told_apart([check.named(table=name, table_name=label) for check in self.checks])
        return replace(self, profile=self.profile.model_copy(update={"name": label}), checks=checks)

    def for_columns(self, columns: Sequence[str]) -> Self:
        """Return it with a check for each column that a pattern matches. A pattern that matches none stays."""
        checks = []
        for check in self.checks:
            pattern = check.column_pattern
            found = [] if pattern in columns else [name for name in columns if pattern and matches(name, [pattern])]
            checks += [check.named(column=name) for name in found] or [check.named()]
        return replace(self, checks=tuple(each for each in told_apart(checks) if each.narrowed(self.selection)))

    def with_its_columns(self, around: Surroundings) -> Self:
        """Look up the table's columns, if a check has a pattern for them."""
        from cat_airflow.run.table_checks import open_table

        if not (check := next((each for each in self.checks if each.column_pattern), None)):
            return self
        table = open_table(check.build(around), around.session)
        return self.for_columns([column.name for column in table.columns])

    def build(self, around: Surroundings) -> TableTest:
        with around.session.limited_to(self.profile.timeout):
            drafts = self.with_its_columns(around).checks
        if not drafts:
            raise CatTestError(self.selection.nothing_selected())
        checks = tuple(check.compile(around) for check in drafts)
        return TableTest(
            name=self.title, labels=self.labels, timeout=self.profile.timeout, checks=checks, run_date=around.run_date
        )


def with_shared_masks(drafts: Sequence[Draft]) -> list[Draft]:
    """Give each table's entry the masks of the other entries for a table of its name."""
    masked = [(_table_name(draft), draft.masks) for draft in drafts if isinstance(draft, TableDraft) and draft.masks]
    shared = []
    for draft in drafts:
        if isinstance(draft, TableDraft) and masked:
            name, masks = _table_name(draft), dict[str, None]()
            for other, its_masks in masked:
                if matches(name, [other]) or matches(other, [name]):
                    masks |= dict.fromkeys(its_masks)
            draft = draft.with_masks(list(masks))
        shared.append(draft)
    return shared


def _table_name(draft: TableDraft) -> str:
    """Return the name of its file, or that of its table without a schema."""
    values = draft.properties.values
    return str(values.get("first_file") or str(values.get("table")).rpartition(".")[2].strip('"'))


def _unchecked(rules: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{NOT_CHECKED}{rule}" for rule in rules)


def _is_a_pattern(table: Any) -> bool:
    """A star within double quotes or within a template is no wildcard."""
    return isinstance(table, str) and "*" in re.sub(r'"[^"]*"|\{[{%].*?[}%]\}', "", table)


def told_apart(checks: Sequence[CheckDraft]) -> tuple[CheckDraft, ...]:
    """A check that repeats an earlier one's name gets a number. The history knows it by what it says, not by that."""
    namesakes, seen, drafts = Counter(draft.title for draft in checks), Counter[str](), []
    for draft in checks:
        title = draft.title
        seen[title] += 1
        if namesakes[title] > 1:
            draft = draft.identified()
        if seen[title] > 1:
            name = f"{draft.profile.name} ({seen[title]})"
            draft = replace(draft, profile=draft.profile.model_copy(update={"name": name}))
        drafts.append(draft)
    return tuple(drafts)
