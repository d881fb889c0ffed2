"""One test as a project file defines it."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from cat_airflow.spec.option_types import Expectation
from cat_airflow.spec.options import (
    HOOK_PARAMS,
    MOST_PARTITIONS,
    OPTIONS,
    TEMPLATED,
    Mistake,
    explain_problem,
    find_mistakes,
    has_jinja,
    partition_mistakes,
)
from cat_airflow.spec.reconciliation import Scope, Structure
from cat_airflow.spec.result import Labels
from cat_airflow.spec.spelling import squash
from cat_airflow.spec.unused import unusable_defaults
from cat_airflow.suite.document import MOST_BYTES, as_text, as_values
from cat_airflow.suite.keys import TEST
from cat_airflow.suite.placeholders import beside, fill, names_in
from cat_airflow.suite.tables.reading import Written

QUERIES = ("query", "sql", "first_query", "second_query")
#: Their %VARIABLES% are replaced only where the test runs, so that no secret is stored with the DAG.
AT_RUN_TIME = frozenset({*TEMPLATED, *HOOK_PARAMS})
#: A DAG needs these before any metadata has been read.
_BEFORE_METADATA = ("metadata", "order", "wait", "partitions")
_OPTIONS = frozenset(OPTIONS)
_SQL_FILE = re.compile(r"(?!(select|with|values)\s)[^\n]*\.sql", re.IGNORECASE)


class TestProfile(BaseModel):
    """What a file says about a test, apart from its options."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    name: str = Field(pattern=r"\S", description="Shown in Airflow, alerts and reports.")
    suite: str = Field("", description="Tests of one suite form a task group.")
    order: int | None = Field(None, description="Lower numbers of a suite run first.")
    test_case: str = Field("", description="Tells apart tests that share a name.")
    description: str = Field("", description="The task's documentation.")
    owner: str = Field("", description="Who looks after it. Shown in alerts and on the results page.")
    tags: list[str] = Field([], description="For filters: a list, or text with commas or semicolons.")
    categories: list[str] = Field([], description="More tags.")
    timeout: float | None = Field(
        None, ge=0, le=1e9, description="Seconds that the test may run, or wait. 0: no limit."
    )
    metadata: str | None = Field(None, description="Repeat the test for each row of this named query.")
    wait: bool = Field(False, description="Make it a sensor that the rest of its suite waits for.")
    partitions: int = Field(1, ge=1, le=MOST_PARTITIONS, description="Split it into so many key ranges.")
    first_is_key: bool = Field(False, description="An older way to say Key: 1.")

    @field_validator("tags", "categories", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _split(cls, value: Any) -> Any:
        return split_tags(value) if isinstance(value, str) else value

    @property
    def all_tags(self) -> list[str]:
        return [*self.tags, *self.categories]

    @property
    def labels(self) -> Labels:
        return Labels(**self.model_dump(include=Labels.model_fields.keys() - {"tags"}), tags=self.all_tags)


def split_tags(text: str) -> list[str]:
    return [tag.strip() for tag in re.split("[,;]", text) if tag.strip()]


@dataclass(frozen=True)
class TestDefinition:
    profile: TestProfile
    options: dict[str, Any]
    #: As in the file, by Python name.
    properties: dict[str, Any]
    path: Path
    #: The %NAMES% in its options that are the environment's to fill.
    variables: tuple[str, ...]
    #: The properties that it has only from defaults.
    inherited: frozenset[str] = frozenset()
    #: Those of a table's masks that come from defaults, and so need not match a column.
    spare_masks: tuple[str, ...] = ()
    line: int = 0
    #: Set if it is a reconciliation, which stands for a test of each table.
    scope: Scope | None = None
    #: Set if it is one of those tests: the table's name, and what the catalogs say.
    table: str = ""
    structure: Structure | None = None
    #: Set if it is an entry of Tables, whose name is then in ``table``: a test for each check, all run together.
    checks: tuple["TestDefinition", ...] = ()
    #: Set if it is one of those.
    check: Written | None = None

    @property
    def tests(self) -> tuple["TestDefinition", ...]:
        """Those that get a result each, as far as the file tells."""
        return self.checks or (self,)

    @property
    def title(self) -> str:
        return " / ".join(filter(None, (self.profile.suite, self.profile.test_case, self.profile.name)))


class DefinitionError(ValueError):
    def __init__(self, mistakes: list[Mistake]) -> None:
        self.mistakes = mistakes
        super().__init__(" ".join(f"{TEST.label(option)}: {text}" for option, text in mistakes))


def read_properties(values: Mapping[str, Any]) -> dict[str, Any]:
    """A test's values as Python objects, less those left empty."""
    read = {
        name: as_values(value, float) if name.endswith(("parameters", "hook_params")) else as_text(value)
        for name, value in values.items()
    }
    return {name: value for name, value in read.items() if value is not None}


def read_query(query: Any, project_file: Path) -> Any:
    """The query, or the content of the ``.sql`` file that it names. Raises ``ValueError``."""
    if not (isinstance(query, str) and _SQL_FILE.fullmatch(query.strip())):
        return query
    path = beside(project_file, query)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MOST_BYTES >> 20} MB.")
        return path.read_text(encoding="utf-8-sig") + "\n"  # Airflow takes text that ends in .sql for a file's name.
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8. Save it as UTF-8.") from None


def define(
    own: Mapping[str, Any],
    defaults: Mapping[str, Any],
    project_file: Path,
    row: Mapping[str, str] | None = None,
    render: Callable[[Any], Any] = lambda value: value,
) -> TestDefinition:
    """Check a test, or raise ``DefinitionError``. ``row`` and ``render`` fill in its metadata and its Jinja."""
    properties, inherited = {**defaults, **own}, frozenset(defaults.keys() - own.keys())
    filled = _Filled(properties, project_file, row, render)
    mistakes = filled.mistakes
    about = {name: value for name, value in filled.values.items() if name not in _OPTIONS}
    if row is not None:
        about.pop("metadata", None)
    profile = _profile(about, filled.later, mistakes)
    options = _options(filled, profile, inherited)

    mistakes += find_mistakes(options, filled.later)
    if profile.partitions > 1:
        mistakes += partition_mistakes(options)
    if profile.wait + (profile.partitions > 1) + bool(properties.get("metadata")) > 1:
        mistakes.append(Mistake("wait" if profile.wait else "partitions", "Wait, Partitions and Metadata do not mix."))
    if mistakes:
        raise DefinitionError(mistakes)
    return TestDefinition(profile, options, properties, project_file, tuple(sorted(filled.variables)), inherited)


class _Filled:
    """A test's properties, with all filled in that can be by now. A metadata column wins over a variable."""

    def __init__(
        self,
        properties: Mapping[str, Any],
        project_file: Path,
        row: Mapping[str, str] | None,
        render: Callable[[Any], Any],
    ) -> None:
        self.values: dict[str, Any] = {}
        #: The properties that have no usable value until the test runs.
        self.later: set[str] = set()
        #: The %NAMES% that the environment fills then.
        self.variables: set[str] = set()
        self.mistakes: list[Mistake] = []
        self._columns = {name.casefold(): value for name, value in (row or {}).items()}
        self._awaits_row = row is None and bool(properties.get("metadata"))
        self._project_file = project_file
        self._render = render
        for name, typed in properties.items():
            value = self._for_run_time(name, typed) if name in AT_RUN_TIME else self._for_now(name, typed)
            if isinstance(value, list) and names_in(typed) and name not in AT_RUN_TIME:
                value = [item for item in value if item != ""]
            if not (names_in(typed) and str(value).strip() == ""):  # An empty cell sets nothing.
                self.values[name] = value

    def _column(self, name: str) -> str | None:
        return self._columns.get(name.casefold())

    def _column_or_variable(self, name: str) -> str | None:
        return self._columns.get(name.casefold(), os.environ.get(name))

    def _for_now(self, name: str, value: Any) -> Any:
        if not self._awaits_row or name in _BEFORE_METADATA:
            value = fill(value, self._column_or_variable)
        if self._awaits_row and names_in(value):
            self.later.add(name)
        return value

    def _for_run_time(self, name: str, value: Any) -> Any:
        if name in QUERIES:
            value = self._query(name, value)
        self.variables |= {each for each in names_in(value) if self._column(each) is None}
        value = fill(self._render(value) if name in TEMPLATED else value, self._column)
        if names_in(value) or (name in TEMPLATED and has_jinja(value)):
            self.later.add(name)
        return value

    def _query(self, name: str, value: Any) -> Any:
        if not _SQL_FILE.fullmatch(str(value).strip()) or (self._awaits_row and names_in(value)):
            return value
        try:
            return read_query(fill(value, self._column), self._project_file)
        except ValueError as error:
            self.mistakes.append(Mistake(name, str(error)))
            return value


def _options(filled: _Filled, profile: TestProfile, inherited: Collection[str]) -> dict[str, Any]:
    """In today's spellings, and less the defaults that this test has no use for."""
    options = {name: value for name, value in filled.values.items() if name in _OPTIONS}
    if profile.first_is_key and "key" not in options:
        options["key"] = "1"
        inherited = {*inherited, "key"} if "first_is_key" in inherited else inherited
    if profile.wait:
        options.setdefault("expectation", str(Expectation.NOT_EMPTY))
    is_count = squash(str(options.get("expectation"))) == squash(Expectation.ROW_COUNT)
    if is_count and "second_query" in options and "expected_row_count" not in options:
        options["expected_row_count"] = options.pop("second_query")
        if "second_query" in filled.later:
            filled.later.add("expected_row_count")
    if unusable := {name: options.pop(name) for name in unusable_defaults(options, inherited)}:
        filled.mistakes += find_mistakes(unusable, filled.later, whole=False)
    return options


def _profile(about: dict[str, Any], later: set[str], mistakes: list[Mistake]) -> TestProfile:
    try:
        return TestProfile(**about)
    except ValidationError as error:
        wrong = [explain_problem(problem) for problem in error.errors()]
    mistakes += [mistake for mistake in wrong if mistake.option not in later]
    sound = {name: value for name, value in about.items() if name not in {mistake.option for mistake in wrong}}
    return TestProfile(**{"name": "?", **sound})
