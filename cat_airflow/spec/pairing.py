"""How the tables or the columns of two sides find their partners by name."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from cat_airflow.spec.spelling import squash

Item = TypeVar("Item", bound=Hashable)

#: From strict to loose. The last makes ``OrderLine`` and ``order_line`` one name.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, str.casefold, squash)


class Pairing(NamedTuple, Generic[Item]):
    """The outcome of pairing two sides."""

    #: From an item of the first side to its partner.
    partners: dict[Item, Item]
    #: For each side, the items that more than one pairing would suit.
    ambiguous: tuple[list[Item], list[Item]]


def pair_by_name(first: Mapping[Item, str], second: Mapping[Item, str]) -> Pairing[Item]:
    """Pair the items of two sides, each given with its name. A stricter likeness wins over a looser one."""
    pairing: Pairing[Item] = Pairing({}, ([], []))
    waiting = dict(first), dict(second)
    for spell in _SPELLINGS:
        alike: dict[str, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate(waiting):
            for item, name in items.items():
                alike[spell(name)][side].append(item)
        for group in filter(all, alike.values()):
            ones, others = group
            if len(ones) == len(others) == 1:
                pairing.partners[ones[0]] = others[0]
            else:
                pairing.ambiguous[0].extend(ones)
                pairing.ambiguous[1].extend(others)
            for side, settled in enumerate(group):
                for item in settled:
                    del waiting[side][item]
    return pairing
