"""How an option is declared, and how a wrong value is reported.

An option is a field of a subclass of ``Options``, annotated with an ``Option``. That one declaration gives its key in a
suite, its Python argument, its templates, its JSON Schema and its row in the reference.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import tzinfo
from enum import Enum, Flag, auto
from os import PathLike, fspath
from typing import Annotated, Any, NamedTuple, Self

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


class Block(Flag):
    """A place where options are written, in a suite or as the arguments of its operator."""

    NONE = 0
    TEST = auto()
    TABLE = auto()
    CHECK = auto()
    RECONCILIATION = auto()
    OVERRIDE = auto()
    DEFAULTS = auto()
    #: The arguments that only ``run_test`` takes, since they have no place in a DAG or in a suite.
    RUN_TEST = auto()

    QUERIES = TEST | DEFAULTS
    COMPARISONS = QUERIES | RECONCILIATION | OVERRIDE
    EVERYWHERE = COMPARISONS | TABLE | CHECK


class Fill(Enum):
    """What kind of text an option holds, if it is filled in only when its test runs. All but a secret take Jinja."""

    TEXT = auto()
    #: It may be relative to the suite's file.
    PATH = auto()
    #: It may be the name of a ``.sql`` file, and its placeholders follow the rules for SQL.
    SQL = auto()
    PARAMETERS = auto()
    #: It holds fixtures, each of which is rows of values, SQL or a path.
    ROWS = auto()
    SECRET = auto()


class ShortName(NamedTuple):
    """Another name for an option of the first set."""

    name: str
    #: The blocks that take this name, though they do not take the full one.
    also_on: Block = Block.NONE
    #: Whether it also sets the same option of the second set.
    for_both_sets: bool = False
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Option:
    """All that there is to say about an option, apart from its name, its type and its default."""

    description: str
    #: The blocks that take it. With ``Block.DEFAULTS``, the others among them inherit it from there.
    on: Block
    _: KW_ONLY
    #: The blocks that take it, but not from defaults, where it is meant for another kind of test.
    not_inherited_by: Block = Block.NONE
    fill: Fill | None = None
    #: Its keys in a suite, the documented one first. By default there is one, which is its name with spaces.
    keys: tuple[str, ...] = ()
    short_names: tuple[ShortName, ...] = ()
    #: The type that an editor shows for its argument, where that is wider than the field's own.
    python: str = ""
    #: For a file that one test writes: the ends that its name may have.
    endings: tuple[str, ...] = ()

    @property
    def takes_jinja(self) -> bool:
        return self.fill not in (None, Fill.SECRET)

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: Any) -> dict[str, Any]:
        return {**handler(core_schema), "description": self.description}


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

    @property
    def has_connection(self) -> bool:
        return not self.file and self.data is None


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
    def declared(cls) -> dict[str, Option]:
        """Return the declaration of each of its fields that a user can set."""
        options = {}
        for name, field in cls.model_fields.items():
            for annotation in field.metadata:
                if isinstance(annotation, Option):
                    options[name] = annotation
        return options

    @classmethod
    def known_part(cls, values: Mapping[str, Any]) -> Self:
        """Read the options, less those that are wrong or still hold a template."""
        try:
            return cls(**values)
        except ValidationError as error:
            wrong = {explain_problem(problem).option for problem in error.errors()}
        return cls(**{name: value for name, value in values.items() if name not in wrong})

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
