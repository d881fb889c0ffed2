"""The keys of a suite file, in every spelling."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from cat_airflow.checks import KINDS
from cat_airflow.spec.all_options import DECLARED, SENSOR_ARGUMENTS, names_on
from cat_airflow.spec.options import Block, Mistake
from cat_airflow.spec.spelling import did_you_mean, squash

_FOR_THE_GROUP = frozenset(map(squash, ("retries", "retry_delay", "pool", "queue", *SENSOR_ARGUMENTS)))


class Keys:
    """The keys that one kind of block takes. Each has a Python name, and the spellings that the docs use."""

    def __init__(self, spellings: Mapping[str, list[str]]) -> None:
        self.spellings = spellings
        self._names = {squash(each): name for name, listed in spellings.items() for each in (name, *listed)}

    def name_of(self, key: str) -> str | None:
        return self._names.get(squash(key))

    def label(self, name: str) -> str:
        return self.spellings[name][0] if name in self.spellings else name

    def describe(self, mistakes: Iterable[Mistake]) -> str:
        """Word mistakes under the keys that the docs use."""
        return " ".join(f"{self.label(option)}: {text}" if option else text for option, text in mistakes)

    def all_spellings(self) -> Iterator[str]:
        return (each for listed in self.spellings.values() for each in listed)

    def is_misspelt(self, key: str) -> bool:
        """Whether an unknown key is a slip away from one of ours. ``Data source id`` is not: it only builds on one."""
        typed = squash(key)
        return any(name not in typed for name in get_close_matches(typed, self._names, n=1, cutoff=0.88))

    def read(
        self, block: Mapping[Any, Any], *, spare: bool = False
    ) -> tuple[dict[str, Any], dict[str, Any], list[tuple[Any, str]]]:
        """The values by Python name, the keys as they were typed, and each wrong key with what is wrong.

        With ``spare``, as in a list that has other uses too, an unknown key is wrong only if it is misspelt.
        """
        typed: dict[str, Any] = {}
        values, wrong = {}, []
        for key, value in block.items():
            if (name := self.name_of(key)) is None:
                if spare and not self.is_misspelt(key):
                    continue
                advice = did_you_mean(key, self.all_spellings()) or " If CAT has it, cat-airflow does not."
                if squash(key) in _FOR_THE_GROUP:
                    advice = " Airflow's own arguments go to CatTaskGroup."
                wrong.append((key, f"{str(key)!r} is not a known key.{advice}"))
            elif name in values:
                wrong.append((key, f"{str(key)!r} repeats the key {str(typed[name])!r}."))
            else:
                values[name], typed[name] = value, key
        return values, typed, wrong


def _spelled(*names: str) -> dict[str, list[str]]:
    return {name: [name.replace("_", " ").capitalize()] for name in names}


ROOT = Keys(
    {
        **_spelled("data_sources", "tests", "tables", "reconcile", "defaults", "threads"),
        "queries": ["Queries", "Named sets"],
        "output": ["Output", "Outputs"],
        **_spelled("get_list_of_tests_from", "get_list_of_data_sources_from", "get_list_of_queries_from"),
    }
)


def _options_on(block: Block) -> dict[str, list[str]]:
    return {name: list(DECLARED[name].keys) or _spelled(name)[name] for name in names_on(block)}


TEST = Keys(_options_on(Block.TEST))
DEFAULTS = Keys(_options_on(Block.DEFAULTS))
TABLE = Keys(_options_on(Block.TABLE))
# These two know a test's keys too, so that they can say why one of those has no place in them.
RECONCILE = Keys(_options_on(Block.TEST | Block.RECONCILIATION))
OVERRIDE = Keys(_options_on(Block.TEST | Block.OVERRIDE))
#: The keys that stand beside some kinds of check, and fill their fields.
CHECK_OPTIONS = {name: [kind.spellings()[name]] for kind in KINDS.values() for name in kind.options}
CHECK = Keys({name: [kind.key] for name, kind in KINDS.items()} | CHECK_OPTIONS | _options_on(Block.CHECK))
_CONNECTION = {
    **_spelled("provider", "technology", "settings", "extended_properties"),
    **_spelled("date_format", "decimal_separator", "header_row", "empty_rows", "sheets"),
    "connection_string": ["Connection string", "File path", "Folder"],
    "connection_id": ["Connection id", "Conn id"],
    "encoding": ["Encoding", "Charset"],
    "separator": ["Separator", "Delimiter"],
    "all_text": ["All text", "All varchar"],
    "normalize_column_names": ["Normalize column names", "Normalise column names"],
}
DATA_SOURCE = Keys({**_spelled("name", "description"), **_CONNECTION})
NAMED_QUERY = Keys(_spelled("name", "description", "data_source", "query"))
LIST = Keys({**_CONNECTION, **_spelled("name", "description", "data_source", "query")})
