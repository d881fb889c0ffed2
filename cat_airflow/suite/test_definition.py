"""One test as a project file defines it."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from cat_airflow.spec.option_types import Expectation
from cat_airflow.spec.options import (
    MOST_PARTITIONS,
    OPTIONS,
    TEMPLATED,
    Mistake,
    explain_problem,
    find_mistakes,
    has_jinja,
    partition_mistakes,
)
from cat_airflow.spec.spelling import squash
from cat_airflow.suite.document import MOST_BYTES
from cat_airflow.suite.keys import TEST
from cat_airflow.suite.placeholders import beside, fill, from_environment, names_in

QUERIES = ("query", "sql", "first_query", "second_query")
#: Their %VARIABLES% are replaced only where the test runs, so that no secret is stored with the DAG.
AT_RUN_TIME = frozenset({*TEMPLATED, "hook_params", "first_hook_params", "second_hook_params"})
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
    tags: list[str] = Field([], description="For filters: a list, or text with commas or semicolons.")
    timeout: float | None = Field(
        None, ge=0, le=1e9, description="Seconds that the test may run, or wait. 0: no limit."
    )
    metadata: str | None = Field(None, description="Repeat the test for each row of this named query.")
    wait: bool = Field(False, description="Make it a sensor that the rest of its suite waits for.")
    partitions: int = Field(1, ge=1, le=MOST_PARTITIONS, description="Split it into so many key ranges.")
    first_is_key: bool = Field(False, description="An older way to say Key: 1.")

    @field_validator("tags", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _split(cls, value: Any) -> Any:
        return split_tags(value) if isinstance(value, str) else value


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
    line: int = 0

    @property
    def title(self) -> str:
        return " / ".join(filter(None, (self.profile.suite, self.profile.test_case, self.profile.name)))


class DefinitionError(ValueError):
    def __init__(self, mistakes: list[Mistake]) -> None:
        self.mistakes = mistakes
        super().__init__(" ".join(f"{TEST.label(option)}: {text}" for option, text in mistakes))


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
    properties: Mapping[str, Any],
    project_file: Path,
    row: Mapping[str, str] | None = None,
    render: Callable[[Any], Any] = lambda value: value,
) -> TestDefinition:
    """Check a test, or raise ``DefinitionError``. ``row`` and ``render`` fill in its metadata and its Jinja."""
    columns = {name.casefold(): value for name, value in (row or {}).items()}
    unfilled = row is None and bool(properties.get("metadata"))

    def from_row(value: Any) -> Any:
        return fill(value, lambda name: None if name in os.environ else columns.get(name.casefold())) if row else value

    values, later, variables, mistakes = {}, set(), set(), []
    for name, value in properties.items():
        if name in QUERIES and not (unfilled and names_in(value)):
            try:
                value = read_query(from_row(value), project_file) if _SQL_FILE.fullmatch(str(value).strip()) else value
            except ValueError as error:
                mistakes.append(Mistake(name, str(error)))
        if name in AT_RUN_TIME:
            variables |= names_in(value)
            value = from_row(render(value) if name in TEMPLATED else value)
        else:
            value = from_row(from_environment(value))
        if (names_in(value) and (unfilled or name in AT_RUN_TIME)) or (name in TEMPLATED and has_jinja(value)):
            later.add(name)
        values[name] = value

    options = {name: value for name, value in values.items() if name in _OPTIONS}
    about = {name: value for name, value in values.items() if name not in _OPTIONS}
    if row is not None:
        about.pop("metadata", None)
    profile = _profile(about, later, mistakes)
    if profile.first_is_key:
        options.setdefault("key", "1")
    if profile.wait:
        options.setdefault("expectation", str(Expectation.NOT_EMPTY))
    is_count = squash(str(options.get("expectation"))) == squash(Expectation.ROW_COUNT)
    if is_count and "second_query" in options and "expected_row_count" not in options:
        options["expected_row_count"] = options.pop("second_query")
        later |= {"expected_row_count"} if "second_query" in later else set()

    mistakes += find_mistakes(options, later)
    if profile.partitions > 1:
        mistakes += partition_mistakes(options)
    if profile.wait + (profile.partitions > 1) + bool(properties.get("metadata")) > 1:
        mistakes.append(Mistake("wait" if profile.wait else "partitions", "Wait, Partitions and Metadata do not mix."))
    if mistakes:
        raise DefinitionError(mistakes)
    return TestDefinition(profile, options, dict(properties), project_file, tuple(sorted(variables)))


def _profile(about: dict[str, Any], later: set[str], mistakes: list[Mistake]) -> TestProfile:
    try:
        return TestProfile(**about)
    except ValidationError as error:
        wrong = [explain_problem(problem) for problem in error.errors()]
    mistakes += [mistake for mistake in wrong if mistake.option not in later]
    sound = {name: value for name, value in about.items() if name not in {mistake.option for mistake in wrong}}
    return TestProfile(**{"name": "?", **sound})
