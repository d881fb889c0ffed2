"""What a suite says about a test, apart from its options."""

import re
from typing import Any

from pydantic import ConfigDict, Field, field_validator

from cat_airflow.spec.options import Options
from cat_airflow.spec.query_test import MOST_PARTITIONS
from cat_airflow.spec.result import Labels

#: The properties that are shown wherever the test is named.
LABELS = ("name", "suite", "test_case", "description", "owner", "tags", "categories")


class Profile(Options):
    """A test's labels, and its place among the other tests."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field("", pattern=r"\S", description="Shown in Airflow, alerts and reports.")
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
    first_is_key: bool = Field(False, description="Another way to say Key: 1.")

    @field_validator("tags", "categories", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _split(cls, value: Any) -> Any:
        return split_tags(value) if isinstance(value, str) else value

    @property
    def labels(self) -> Labels:
        fields = self.model_dump(include=Labels.model_fields.keys() - {"tags"})
        return Labels(**fields, tags=[*self.tags, *self.categories])

    @property
    def title(self) -> str:
        return " / ".join(filter(None, (self.suite, self.test_case, self.name)))


def split_tags(text: str) -> list[str]:
    return [tag.strip() for tag in re.split("[,;]", text) if tag.strip()]
