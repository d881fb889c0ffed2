"""What the options of every kind of test share: their field types, and how a wrong one is reported."""

from collections.abc import Collection, Iterable, Mapping
from datetime import tzinfo
from os import PathLike, fspath
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from cat_airflow.spec.option_types import read_columns

SIDES = ("first", "second")


def _read_path(value: Any) -> Any:
    return fspath(value) if isinstance(value, PathLike) else value


Parameters = dict[str, Any] | list[Any]
ColumnNames = Annotated[
    tuple[str, ...], PlainValidator(read_columns, json_schema_input_type=str | int | list[str | int])
]
Text = Annotated[str, Field(pattern=r"\S", coerce_numbers_to_str=True)]
FilePath = Annotated[Text, BeforeValidator(_read_path)]


class SetSpec(NamedTuple):
    """Where one set of rows comes from."""

    side: str
    conn_id: str
    query: str
    parameters: Parameters | None
    hook_params: dict[str, Any] | None
    #: With either of these there is no connection, and ``conn_id`` only names the set's source for people.
    file: str | None = None
    data: Any = None
    #: The zone of its timestamps that have none, if that is not UTC.
    time_zone: tzinfo | None = None


class Mistake(NamedTuple):
    """An option that is wrong, and the sentence that says why."""

    option: str
    text: str


class InvalidOptionsError(ValueError):
    """Every mistake in a test's options, a line each."""

    def __init__(self, mistakes: Iterable[Mistake], owner: str = "") -> None:
        self.mistakes = list(mistakes)
        super().__init__(owner + "\n".join(f"{option}: {text}" for option, text in self.mistakes))


class Options(BaseModel):
    """A group of options. It takes its own from all of a test's, and passes over the rest."""

    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True, arbitrary_types_allowed=True)

    @classmethod
    def mistakes_in(cls, values: Mapping[str, Any], later: Collection[str] = ()) -> list[Mistake]:
        """List what is wrong with these values. Those in ``later`` have none to check until the test runs."""
        mistakes: dict[str, Mistake] = {}
        try:
            cls(**{name: value for name, value in values.items() if name not in later})
        except ValidationError as error:
            for mistake in map(explain_problem, error.errors()):
                if mistake.option not in later:
                    mistakes[mistake.option] = mistake
        return list(mistakes.values())


def has_jinja(value: Any) -> bool:
    if isinstance(value, str):
        return "{{" in value or "{%" in value
    if isinstance(value, dict):
        return any(map(has_jinja, value.values()))
    return isinstance(value, list | tuple) and any(map(has_jinja, value))


def explain_problem(problem: Mapping[str, Any]) -> Mistake:
    """Turn one of pydantic's errors into a sentence of ours."""
    option = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "missing":
        text = "is missing."
    elif problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "string_pattern_mismatch":
        text = "is empty." if not problem["input"].strip() else f"must match {problem['ctx']['pattern']}."
    elif option.endswith("parameters"):  # The value is not repeated: it may hold a secret.
        text = "must be a mapping of names to values, or a list."
    elif option.endswith("hook_params"):
        text = "must be a mapping of names to values."
    elif problem["type"] == "string_type":
        text = f"must be text, not a {type(problem['input']).__name__}."
    else:
        text = f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}."
    return Mistake(option, text)
