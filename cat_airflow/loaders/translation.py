"""What the loaders of other tools' files share. Each writes its tests as a suite file would hold them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from cat_airflow.loaders import keys
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loader import Loader
from cat_airflow.loaders.placeholders import PLACEHOLDER, each_text
from cat_airflow.loaders.properties import Properties, Surroundings
from cat_airflow.loaders.query_draft import QueryDraft
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.table_draft import TableDraft
from cat_airflow.loaders.table_reader import TableError, read_table
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import InvalidOptionsError
from cat_airflow.spec.result import Labels

#: A test, a table or a check, under the keys that the docs use.
Entry = dict[str, Any]

_THREADS = 4
_TEMPLATE_MARK = re.compile(rf"\{{(?=[{{%#])|{PLACEHOLDER.pattern}")


def as_data(value: Any) -> Any:
    """Keep text from being taken for Jinja or for a placeholder."""
    return each_text(value, lambda text: _TEMPLATE_MARK.sub(lambda mark: f"{{{{ '{mark[0]}' }}}}", text))


def table_name(parts: Sequence[str]) -> str:
    """Return a table's name as a suite has it. It has yet to go through ``as_data``."""
    quoted = [
        part if re.fullmatch(r"[\w$-]+( +[\w$-]+)*", part) else '"' + part.replace('"', '""') + '"' for part in parts
    ]
    return ".".join(quoted)


def filled(entry: Mapping[str, Any]) -> Entry:
    return {key: value for key, value in entry.items() if value not in (None, "", [])}


@dataclass(frozen=True, eq=False, kw_only=True)
class TranslatedTable(Draft):
    """A table whose checks are read only when they are needed, so that a DAG of thousands parses quickly."""

    entry: Entry = field(repr=False)
    defaults: Sequence[Layer] = field(repr=False)

    @cached_property
    def whole(self) -> TableDraft:
        """Raises ``TableError``."""
        return read_table(self.entry, self.defaults, self.properties.suite_file)

    @property
    def parts(self) -> Sequence[Draft]:
        return self.whole.parts

    @property
    def may_write(self) -> bool:
        return False

    def narrowed(self, selection: Selection) -> Self | None:
        if not str(selection):
            return self
        taken = []
        for at, check in enumerate(self.entry["Checks"]):
            if "Name" in check:
                labels = Labels(name=check["Name"], tags=check.get("Tags", self.profile.tags))
            else:
                labels = self.whole.checks[at].profile.labels
            if selection.takes(labels):
                taken.append(check)
        return replace(self, entry={**self.entry, "Checks": taken}) if taken else None

    def build(self, around: Surroundings) -> BaseTest:
        try:
            return self.whole.build(around)
        except TableError as error:
            raise CatTestError(str(error)) from None


class TranslatingLoader(Loader):
    """A loader that hands over entries of a suite. Each entry of ``Checks`` must be one test."""

    def begin(self, defaults: Entry) -> None:
        self.suite.translation = {"Defaults": defaults}
        self.suite.usual_threads = _THREADS
        self.suite.defaults.append(Layer(keys.DEFAULTS.read(defaults)[0], is_default=True))

    def add_table(self, entry: Entry, node: Any = None, *, at_once: bool = True) -> None:
        """``node`` knows the line. Without ``at_once``, a mistake shows only when the table's checks run."""
        own = Layer(keys.TABLE.read(entry)[0]).without("checks")
        properties = Properties([*self.suite.defaults, own], self.suite.path)
        draft = TranslatedTable(properties.profile, properties, entry=entry, defaults=self.suite.defaults)
        try:
            if at_once:
                _ = draft.whole
        except TableError as error:
            for _, text in error.problems:
                self.complain(node, f"{entry['Name']}: {text}")
        else:
            self._add("Tables", entry, draft)

    def add_test(self, entry: Entry) -> None:
        own = Layer(keys.TEST.read(entry)[0])
        try:
            self._add("Tests", entry, QueryDraft.read(Properties([*self.suite.defaults, own], self.suite.path)))
        except InvalidOptionsError as error:
            self.complain(None, f"{entry['Name']}: {keys.TEST.describe(error.mistakes)}")

    def _add(self, section: str, entry: Entry, draft: Draft) -> None:
        assert self.suite.translation
        self.suite.translation.setdefault(section, []).append(entry)
        self.suite.drafts.append(draft)
