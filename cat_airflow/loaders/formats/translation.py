"""What the loaders of other tools' files share. Each writes its tests as a suite file would hold them."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from cat_airflow.loaders import keys
from cat_airflow.loaders.draft import Draft, UnreadTable
from cat_airflow.loaders.entries.table import TableError, read_table
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loader import Loader
from cat_airflow.loaders.properties import Properties
from cat_airflow.loaders.text.placeholders import PLACEHOLDER, each_text
from cat_airflow.spec.options import Block, InvalidOptionsError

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


def stand_in(reason: str, how_to_leave_out: str, *, could_fail: bool) -> Entry:
    """Return the check for a test that cannot run. One that could have failed its tool's run is an Error."""
    return {"To do": f"{reason} {how_to_leave_out}"} if could_fail else {"Not checked": reason}


class TranslatingLoader(Loader):
    """A loader that hands over entries of a suite. Each entry of ``Checks`` must be one test."""

    def begin(self, defaults: Entry) -> None:
        self.suite.translation = {"Defaults": defaults}
        self.suite.usual_threads = _THREADS
        self.suite.defaults.append(Layer(keys.DEFAULTS.read(defaults)[0], is_default=True))

    def add_table(self, entry: Entry, node: Any = None, *, at_once: bool = True) -> Draft | None:
        """Return its draft, unless it has a mistake. Without ``at_once``, that shows only when its checks run.

        ``node`` knows the line.
        """
        own = Layer(keys.TABLE.read(entry)[0]).without("checks")
        properties = Properties([*self.suite.defaults, own], self.suite.path)
        unread = UnreadTable(entry, partial(read_table, defaults=self.suite.defaults, suite_file=self.suite.path))
        draft = Draft(Block.TABLE, properties, properties.profile, unread=unread)
        try:
            if draft.has_table_pattern:
                draft = unread.draft
            elif at_once:
                _ = unread.draft
        except TableError as error:
            for _, text in error.problems:
                self.complain(node, f"{entry['Name']}: {text}")
            return None
        return self._add("Tables", entry, draft)

    def add_test(self, entry: Entry) -> Draft | None:
        own = Layer(keys.TEST.read(entry)[0])
        try:
            return self._add("Tests", entry, self.draft_of(own))
        except InvalidOptionsError as error:
            self.complain(None, f"{entry['Name']}: {keys.TEST.describe(error.mistakes)}")
            return None

    def _add(self, section: str, entry: Entry, draft: Draft) -> Draft:
        assert self.suite.translation
        self.suite.translation.setdefault(section, []).append(entry)
        self.suite.drafts.append(draft)
        return draft
