"""What the second table has lost of the first one's constraints and types."""

from collections.abc import Iterator, Mapping

from cat_airflow.engines.catalog import KeyKind
from cat_airflow.run.reconciliation.capacity import holds_less
from cat_airflow.run.reconciliation.schemas import Shape


def losses(first: Shape, second: Shape, partners: Mapping[str, str]) -> Iterator[str]:
    """``partners`` are the columns that are compared."""
    if second.lists_keys and not second.is_view:
        yield from _lost_keys(first, second, partners)
    for old, new in ((first.columns[one], second.columns[other]) for one, other in partners.items()):
        who = old.name if old.name.casefold() == new.name.casefold() else f"{old.name}, now {new.name},"
        if new.nullable and not old.nullable and not second.is_view:
            yield f"Column {who} is NOT NULL in the first table, and takes NULL in the second."
        if holds_less(old, first.dialect, new, second.dialect):
            yield f"Column {who} is {old.type_name} in the first table, and {new.type_name} in the second holds less."


def _lost_keys(first: Shape, second: Shape, partners: Mapping[str, str]) -> Iterator[str]:
    unique = [set(key.columns) for key in second.keys if key.kind is not KeyKind.FOREIGN]
    foreign = [set(key.columns) for key in second.keys if key.kind is KeyKind.FOREIGN]
    for key in (key for key in first.keys if partners.keys() >= set(key.columns)):
        there = {partners[name] for name in key.columns}
        is_kept = there in foreign if key.kind is KeyKind.FOREIGN else any(columns <= there for columns in unique)
        if not is_kept:
            yield f"The first table has a {key.kind} key on ({', '.join(key.columns)}), and the second has none there."
