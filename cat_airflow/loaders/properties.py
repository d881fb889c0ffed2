"""A test's properties, from the layers that give them to the values that it runs with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from cat_airflow.loaders.layers import Layer, Merged, merge
from cat_airflow.loaders.text.document import MOST_BYTES
from cat_airflow.loaders.text.paths import beside, destination
from cat_airflow.loaders.text.placeholders import Placeholders, from_environment, names_in
from cat_airflow.spec.all_options import WITH_JINJA, filled_as
from cat_airflow.spec.fixtures import each_fixture
from cat_airflow.spec.options import Fill, InvalidOptionsError, Mistake, has_jinja
from cat_airflow.spec.privacy import MASK, Privacy
from cat_airflow.spec.profile import LABELS, Profile
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.spelling import matches
from cat_airflow.spec.time_zones import zone_or_utc

if TYPE_CHECKING:
    from cat_airflow.runtime.session import Session


class Render(Protocol):
    """Fills in the Jinja of a value. ``zone`` is the one in which the days of ``tested_day`` begin."""

    def __call__(self, value: Any, zone: tzinfo = UTC, /) -> Any: ...


_SQL, _PATHS, _ROWS = frozenset(filled_as(Fill.SQL)), filled_as(Fill.PATH), filled_as(Fill.ROWS)
#: Their placeholders are filled in only where the test runs, so that no secret is stored with the DAG.
_AT_RUN_TIME = frozenset(filled_as(*Fill))
_PLAIN_TEXT = frozenset(filled_as(Fill.TEXT, Fill.PATH, Fill.SECRET))
#: A DAG needs these before any metadata has been read.
_BEFORE_METADATA = ("metadata", "order", "wait", "partitions")
_SQL_FILE = re.compile(r"(?!(select|with|values)\s)[^\n]*\.sql", re.IGNORECASE)


def unchanged(value: Any, zone: tzinfo = UTC) -> Any:
    return value


@dataclass(frozen=True)
class Surroundings:
    """What the place where a test runs gives it."""

    session: "Session"
    #: Fills in Jinja.
    render: Render = unchanged
    run_date: RunDate = field(default_factory=RunDate)


class Properties:
    """A test's layers merged into one, with all filled in that can be before the test runs.

    ``suite_file`` is where relative paths start. ``row`` is the test's metadata, once that has been read.
    ``variables`` are placeholders in layers that once came from a file.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        suite_file: Path | None = None,
        row: Mapping[str, str] | None = None,
        variables: Sequence[str] = (),
    ) -> None:
        self.layers, self.suite_file, self.row = tuple(layers), suite_file, row
        self._awaits_row = row is None and any(layer.values.get("metadata") for layer in layers)
        self._columns = {name.casefold(): value for name, value in (row or {}).items()}
        self._unreadable: dict[str, str] = {}
        self._names = set(variables)
        self.merged = self._merge(self._columns)
        if masked := self._masked_columns():
            self.merged = self._merge(self._columns | masked)
        self.values = self.merged.values
        if row is not None:
            self.values.pop("metadata", None)
        self.placeholders = Placeholders(tuple(sorted(self._names)), self._columns)

    @property
    def used_row(self) -> dict[str, str] | None:
        """The columns of its metadata that it has a placeholder for."""
        if self.row is None:
            return None
        used = {name.casefold() for layer in self.layers for name in names_in(dict(layer.values)) | self._names}
        return {name: value for name, value in self._columns.items() if name in used}

    @property
    def later(self) -> set[str]:
        """The properties that have no usable value until the test runs."""
        found = set()
        for name, value in self.values.items():
            is_unfilled = name in _AT_RUN_TIME or self._awaits_row
            if (is_unfilled and names_in(value) & self._names) or (name in WITH_JINJA and is_late(value)):
                found.add(name)
        return found

    @property
    def mistakes(self) -> list[Mistake]:
        """What is wrong with the layers themselves, and with the profile."""
        given = set(self.merged.given_as.values())
        unreadable = [Mistake(name, text) for name, text in self._unreadable.items() if name in given]
        return [*self.merged.mistakes, *unreadable, *Profile.mistakes_in(self.values, self.later)]

    @property
    def profile(self) -> Profile:
        """The profile, less what is wrong or is not yet known."""
        return Profile.known_part(self.values)

    def rendered(self, render: Render) -> dict[str, Any]:
        """Return the values with their Jinja filled in."""
        self.placeholders.hide_secrets()
        zone = self.zone(render)
        return {name: render(value, zone) if name in WITH_JINJA else value for name, value in self.values.items()}

    def zone(self, render: Render) -> tzinfo:
        """Return the zone in which its days begin."""
        written = self.values.get("time_zone")
        return zone_or_utc(written and self.placeholders.fill(render(written)))

    def filled(self, rendered: Mapping[str, Any]) -> dict[str, Any]:
        """Fill in the placeholders and locate the paths. SQL and its parameters are left to ``SqlText``."""
        values = {}
        for name, typed in rendered.items():
            value = self.placeholders.fill(typed) if name in _PLAIN_TEXT else typed
            if value is not None and not _is_emptied(typed, value):
                values[name] = value
        for name in _PATHS:
            if self.suite_file and isinstance(values.get(name), str):
                try:
                    values[name] = destination(self.suite_file, values[name])
                except ValueError as error:
                    raise InvalidOptionsError([Mistake(name, str(error))]) from None
        return values

    def _merge(self, for_labels: Mapping[str, str]) -> Merged:
        layers = []
        for layer in self.layers:
            values = {}
            for name, typed in layer.values.items():
                value = self._read(name, typed, layer, for_labels if name in LABELS else self._columns)
                if not _is_emptied(typed, value):
                    values[name] = value
            layers.append(replace(layer, values=values))
        return merge(layers)

    def _read(self, name: str, value: Any, layer: Layer, columns: Mapping[str, str]) -> Any:
        if name in _SQL and self.suite_file:
            value = self._content(name, value, self.suite_file)
        if name in _ROWS and self.suite_file:
            value = each_fixture(value, partial(self._content, name, suite_file=self.suite_file))
        if not layer.is_in_file:
            return value
        names = names_in(value)
        if name in _AT_RUN_TIME or (self._awaits_row and name not in _BEFORE_METADATA):
            self._names |= names
            return value
        filled = Placeholders(names, columns).fill(value)
        return [item for item in filled if item != ""] if names and isinstance(filled, list) else filled

    def _content(self, name: str, query: Any, suite_file: Path) -> Any:
        if not _names_a_file(query) or (self._awaits_row and names_in(query)):
            return query
        try:
            return read_query(Placeholders(row=self._columns).fill_columns(query), suite_file)
        except ValueError as error:
            self._unreadable[name] = str(error)
            return query

    def _masked_columns(self) -> dict[str, str]:
        """Return the metadata's columns that a mask names. Labels get no value of theirs."""
        masks = self.masks if self._columns else ()
        return {name: MASK for name in self._columns if matches(name, masks)}

    @property
    def withheld_values(self) -> tuple[str, ...]:
        """The values of its metadata that a mask names."""
        return tuple(filter(None, (self._columns[name] for name in self._masked_columns())))

    @property
    def masks(self) -> Sequence[str]:
        """The masks of all its layers. There are none for as long as they cannot be read."""
        return () if Privacy.mistakes_in(self.merged.values) else Privacy(**self.merged.values).masks


def is_late(value: Any) -> bool:
    """Tell whether a value is Jinja, an XComArg, a DAG's param or a callable."""
    return has_jinja(value) or (hasattr(value, "resolve") and not isinstance(value, Path)) or callable(value)


def _is_emptied(typed: Any, filled: Any) -> bool:
    """Tell whether an empty cell has left nothing of a property, which is then not set."""
    return isinstance(filled, str) and not filled.strip() and bool(names_in(typed))


def _names_a_file(query: Any) -> bool:
    return isinstance(query, str) and bool(_SQL_FILE.fullmatch(query.strip()))


def read_query(query: Any, suite_file: Path) -> Any:
    """Return the query, or the content of the ``.sql`` file that it names. Raises ``ValueError``."""
    if not _names_a_file(query):
        return query
    path = beside(suite_file, from_environment(query))
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MOST_BYTES >> 20} MB.")
        return path.read_text(encoding="utf-8-sig") + "\n"  # Airflow takes text that ends in .sql for a file's name.
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8. Save it as UTF-8.") from None
