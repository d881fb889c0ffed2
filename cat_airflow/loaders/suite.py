"""A suite is what a loader makes of one file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from cat_airflow.loaders.build_order import BuildOrder
from cat_airflow.loaders.draft import Draft, Listing
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.properties import Properties
from cat_airflow.loaders.sources.data_source import DataSource
from cat_airflow.loaders.text.document import Problem


class NamedQuery(BaseModel):
    """A query whose rows are the metadata of tests."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True, hide_input_in_errors=True)

    name: str
    description: str = ""
    data_source: str
    query: str


@dataclass(eq=False)
class Suite:
    """The drafts of one file, and all else that the file defines."""

    path: Path
    #: Both by name in lower case
    sources: dict[str, DataSource] = field(default_factory=dict)
    queries: dict[str, NamedQuery] = field(default_factory=dict)
    drafts: list[Draft] = field(default_factory=list)
    #: For "data_sources" and "queries": the lists that only a running test can read.
    listings: dict[str, list[Listing]] = field(default_factory=dict)
    #: The outermost first
    defaults: list[Layer] = field(default_factory=list)
    #: The entries under Output, as they are written. The sinks read them.
    outputs: list[Any] = field(default_factory=list)
    threads: int | None = None
    #: How many tests one process runs at once, in a format that has no way to say so. It holds back no tasks.
    usual_threads: int | None = None
    #: For a file of another tool: the same tests, as a suite file would hold them.
    translation: dict[str, Any] | None = None
    #: For a file that also tells how its tables are built
    build_order: BuildOrder | None = None
    warnings: list[Problem] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The file's name without ``.cat.yaml``."""
        return self.path.stem.removesuffix(".cat")

    @property
    def timeout(self) -> float | None:
        """The Timeout among its defaults, which also limits the work that belongs to no one test."""
        return Properties(self.defaults).profile.timeout
