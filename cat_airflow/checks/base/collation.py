"""The option of the checks that tell values apart, to do so as the engine does."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PlainValidator

from cat_airflow.spec.spelling import Choice

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class Collation(Choice):
    """Whether text must be identical to be equal, or need only be equal by the engine's own =."""

    EXACT = "exact"
    ENGINE = "engine"

    def applied_to(self, subject: "Subject") -> "Subject":
        return subject if self is Collation.EXACT else replace(subject, table=subject.table.by_its_collation())


CollationOption = Annotated[
    Collation,
    PlainValidator(Collation.read, json_schema_input_type=str),
    Field(description="engine compares text as the engine's own = does, which may pass over letter case."),
]
