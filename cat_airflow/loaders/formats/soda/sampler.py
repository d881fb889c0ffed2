"""What Soda's ``configuration.yml`` keeps out of samples. Nothing else is taken from that file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cat_airflow.loaders.formats.translation import Entry, filled
from cat_airflow.loaders.text.document import as_text, read_document
from cat_airflow.spec.spelling import matches


class Sampler:
    """The settings of all data sources together, from beside a file of checks and from the folder above it."""

    def __init__(self, checks: Path) -> None:
        """Raises ``SuiteError`` if such a file cannot be read, since it is then not known what it withholds."""
        self.shows_nothing = False
        #: Patterns for a dataset, each with those for its columns.
        self._excluded: list[tuple[str, list[str]]] = []
        for settings in _settings_around(checks.absolute()):
            self.shows_nothing |= str(settings.get("disable_samples")).lower() == "true"
            excluded = settings.get("exclude_columns")
            for dataset, columns in excluded.items() if isinstance(excluded, dict) else ():
                listed = columns if isinstance(columns, list) else [columns]
                self._excluded.append((_pattern(dataset).rpartition(".")[2], list(map(_pattern, listed))))

    def of(self, table: str = "*") -> Entry:
        """Return the keys that withhold as much of a table. A pattern gets those of every dataset."""
        name = table.rpartition(".")[2].strip('"')
        is_open = "*" in name or "{" in name
        masks = {mask for dataset, some in self._excluded if is_open or matches(name, [dataset]) for mask in some}
        return filled({"Mask if present": sorted(masks), "Maximum errors logged": 0 if self.shows_nothing else None})


def _settings_around(checks: Path) -> Iterator[dict[str, Any]]:
    for file in (file for folder in checks.parents[:2] for file in sorted(folder.glob("configuration*.y*ml"))):
        document = as_text(read_document(file, []))
        for key, section in document.items() if isinstance(document, dict) else ():
            if key.startswith(("data_source ", "soda_cloud")) and isinstance(section, dict):
                yield from (each for each in (section, section.get("sampler")) if isinstance(each, dict))


def _pattern(written: Any) -> str:
    return str(written).replace("%", "*")
