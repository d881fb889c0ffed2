"""The checks of a table get their names, the columns that their patterns match, and each other's masks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.written_check import WrittenCheck
from cat_airflow.spec.options import Block
from cat_airflow.spec.privacy import hides_data
from cat_airflow.spec.spelling import matches
from cat_airflow.spec.tables import TableName


def written(draft: Draft) -> WrittenCheck:
    """Return what the draft of a check says."""
    assert draft.check
    return draft.check


def named(draft: Draft, **found: Any) -> Draft:
    """Return a check under its name. ``found`` are fields of ``WrittenCheck`` that have become known."""
    check = replace(written(draft), identity="", **found)
    model, name = check.read(), draft.properties.profile.name
    names_a_shared_mask = matches(model.open_claim, [f"*{mask}*" for mask in check.shared_masks])
    claim = model.claim if hides_data(draft.properties.values) or names_a_shared_mask else model.open_claim
    is_vague = not name and claim != model.open_claim
    if name and check.column:
        name += f" ({check.column})"
    if draft.table or not name:
        name = f"{check.table_name}: {name or claim}"
    draft = replace(draft, check=check).renamed(name)
    return _identified(draft) if is_vague else draft


def _identified(draft: Draft) -> Draft:
    """Return a check that the history knows by all that it says, and not by its name alone."""
    check, own_where = written(draft), draft.properties.layers[-1].values.get("where")
    identity = repr((draft.title, check.kind, check.value, check.options, own_where))
    return replace(draft, check=replace(check, identity=identity))


def told_apart(checks: Sequence[Draft]) -> tuple[Draft, ...]:
    """Give a number to each check that repeats an earlier one's name. The history does not go by that number."""
    namesakes, seen, drafts = Counter(draft.title for draft in checks), Counter[str](), []
    for draft in checks:
        title = draft.title
        seen[title] += 1
        if namesakes[title] > 1:
            draft = _identified(draft)
        if seen[title] > 1:
            draft = draft.renamed(f"{draft.profile.name} ({seen[title]})")
        drafts.append(draft)
    return tuple(drafts)


def for_table(table: Draft, name: TableName) -> Draft:
    """Return the draft of one of the tables that a pattern selects."""
    label = ".".join(name)
    checks = told_apart([named(replace(check, table=name), table_name=label) for check in table.checks])
    return replace(table, table=name, checks=checks).renamed(label)


def for_columns(table: Draft, columns: Sequence[str]) -> Draft:
    """Return a table with a check for each column that a pattern matches. A pattern that matches none stays."""
    checks = []
    for check in table.checks:
        pattern = written(check).column_pattern
        is_a_pattern = pattern and pattern not in columns
        found = [name for name in columns if matches(name, [pattern])] if is_a_pattern else []
        checks += [named(check, column=name) for name in found] or [named(check)]
    return replace(table, checks=tuple(each for each in told_apart(checks) if each.narrowed(table.selection)))


def masks_of(table: Draft) -> list[str]:
    """Return the masks that a table or any of its checks was given."""
    return list(dict.fromkeys(mask for check in table.checks for mask in check.properties.masks))


def with_masks(table: Draft, masks: Sequence[str]) -> Draft:
    """Return a table with these masks on each of its checks, so that no sample shows what another one hides."""
    shared = []
    for check in table.checks:
        own = check.properties.masks
        shared.append(tuple(mask for mask in masks if mask not in own))
    if not any(shared):
        return table
    checks = [named(check, shared_masks=masks) for check, masks in zip(table.checks, shared, strict=True)]
    return replace(table, checks=told_apart(checks))


def with_shared_masks(drafts: Sequence[Draft]) -> list[Draft]:
    """Give each table's entry the masks of the other entries for a table of its name."""
    masked = [(_table_name(draft), masks) for draft in drafts if (masks := masks_of(draft))]
    shared = []
    for draft in drafts:
        if draft.block is Block.TABLE and masked:
            name, own = _table_name(draft), dict[str, None]()
            for other, its_masks in masked:
                if matches(name, [other]) or matches(other, [name]):
                    own |= dict.fromkeys(its_masks)
            draft = with_masks(draft, list(own))
        shared.append(draft)
    return shared


def _table_name(draft: Draft) -> str:
    """Return the name of its file, or that of its table without a schema."""
    values = draft.properties.values
    return str(values.get("first_file") or str(values.get("table")).rpartition(".")[2].strip('"'))
