"""The base class of loaders, and the registry that each of them joins."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries.test import read_test
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.properties import Properties
from cat_airflow.loaders.sources.data_source import DataSource
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.document import Problem
from cat_airflow.loaders.text.templates import template_mistakes

LOADERS: list[type["Loader"]] = []
#: So many bytes of a file are searched for its kind.
_START = 1 << 18


@dataclass(frozen=True)
class Settings:
    """What the caller of a loader decides."""

    #: Airflow connections that replace data sources, by name.
    connections: Mapping[str, str] = field(default_factory=dict)
    #: They yield to a file's own.
    defaults: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: In a DAG, Airflow judges the templates, with whatever syntax the DAG chose.
    checks_jinja: bool = False


class Loader:
    """Turns one file into a suite. A subclass with ``patterns`` is a kind of file.

    It reports each mistake with ``complain``.
    """

    #: The names of its files, in any letter case and with ``*`` for any text.
    patterns: ClassVar[tuple[str, ...]]
    #: Whether a folder is searched for them. If not, a file must be named to be loaded.
    is_searched_for: ClassVar[bool] = True
    #: What one of its files holds, for a tool that has no names for them, and the endings that such a file may have.
    content: ClassVar[re.Pattern[str] | None] = None
    suffixes: ClassVar[tuple[str, ...]] = ()
    #: What the author of a file that has no tests is told.
    how_to_add_tests: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "patterns"):
            LOADERS.append(cls)

    @classmethod
    def recognises(cls, file: Path) -> bool:
        """Tell whether a file is of its kind by what it holds."""
        if not (cls.content and file.suffix.lower() in cls.suffixes):
            return False
        try:
            with file.open("rb") as opened:
                start = opened.read(_START)
        except OSError:
            return False
        return bool(cls.content.search(start.decode(json.detect_encoding(start), errors="replace")))

    def __init__(self, path: Path, settings: Settings) -> None:
        self.settings = settings
        self.suite = Suite(path, defaults=[Layer(settings.defaults, is_default=True)])
        self.problems: list[Problem] = []
        #: The file being read: the suite's own, or one that it takes a list from.
        self.file = path
        #: The files that are loaded with it, from one folder.
        self.companions: Sequence[Path] = ()
        for name, conn_id in settings.connections.items():
            self.suite.sources[name.casefold()] = DataSource(name=name, connection_id=conn_id)

    def read(self) -> None:
        """Fill ``self.suite``. Raise ``SuiteError`` for a file that cannot be read any further."""
        raise NotImplementedError

    def draft_of(self, own: Layer) -> Draft:
        """Return the draft of a test of queries, under the suite's defaults. Raises ``InvalidOptionsError``."""
        return read_test(Properties([*self.suite.defaults, own], self.suite.path))

    def complain(self, node: Any, text: str) -> None:
        """Note a mistake. A node from ``read_document`` knows its line."""
        self.problems.append(Problem(self.file, getattr(node, "line", 0), text))

    def warn(self, node: Any, text: str) -> None:
        self.suite.warnings.append(Problem(self.file, getattr(node, "line", 0), text))

    def jinja_mistakes(self, value: Any) -> Iterator[str]:
        return template_mistakes(value) if self.settings.checks_jinja else iter(())
