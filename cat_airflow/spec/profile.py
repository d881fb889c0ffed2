"""What a suite says about a test, apart from its options."""

import re
from typing import Annotated, Any

from pydantic import ConfigDict, Field, field_validator

from cat_airflow.spec.options import Block, Option, Options
from cat_airflow.spec.query_test import MOST_PARTITIONS
from cat_airflow.spec.result import Labels

#: The properties that are shown wherever the test is named.
LABELS = ("name", "suite", "test_case", "description", "owner", "tags", "categories")
_EACH_TASK = Block.COMPARISONS | Block.TABLE


class Profile(Options):
    """A test's labels, and its place among the other tests."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[
        str,
        Field(pattern=r"\S"),
        Option(
            "Shown in Airflow, alerts and reports.",
            Block.EVERYWHERE,
            not_inherited_by=Block.TABLE,
            keys=("Name", "Test name"),
        ),
    ] = ""
    suite: Annotated[str, Option("Tests of one suite form a task group.", _EACH_TASK, keys=("Suite", "Test suite"))] = (
        ""
    )
    order: Annotated[int | None, Option("Lower numbers of a suite run first.", _EACH_TASK)] = None
    test_case: Annotated[str, Option("Tells apart tests that share a name.", Block.EVERYWHERE)] = ""
    description: Annotated[str, Option("The task's documentation.", Block.EVERYWHERE)] = ""
    owner: Annotated[str, Option("Who looks after it. Shown in alerts and on the results page.", Block.EVERYWHERE)] = ""
    tags: Annotated[list[str], Option("For filters: a list, or text with commas or semicolons.", Block.EVERYWHERE)] = (
        Field([])
    )
    categories: Annotated[list[str], Option("More tags.", Block.EVERYWHERE)] = Field([])
    timeout: Annotated[
        float | None, Field(ge=0, le=1e9), Option("Seconds that the test may run, or wait. 0: no limit.", _EACH_TASK)
    ] = None
    metadata: Annotated[str | None, Option("Repeat the test for each row of this named query.", Block.QUERIES)] = None
    wait: Annotated[bool, Option("Make it a sensor that the rest of its suite waits for.", Block.QUERIES)] = False
    partitions: Annotated[
        int,
        Field(ge=1, le=MOST_PARTITIONS),
        Option("Split it into so many key ranges.", Block.QUERIES | Block.OVERRIDE),
    ] = 1
    first_is_key: Annotated[
        bool, Option("Another way to say Key: 1.", Block.COMPARISONS, not_inherited_by=Block.RECONCILIATION)
    ] = False

    @field_validator("tags", "categories", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _split(cls, value: Any) -> Any:
        return split_tags(value) if isinstance(value, str) else value

    @property
    def labels(self) -> Labels:
        return self.labels_in(self.suite)

    def labels_in(self, suite: str) -> Labels:
        fields = self.model_dump(include=Labels.model_fields.keys() - {"tags", "suite"})
        return Labels(**fields, suite=suite, tags=[*self.tags, *self.categories])

    @property
    def title(self) -> str:
        return " / ".join(filter(None, (self.suite, self.test_case, self.name)))


def split_tags(text: str) -> list[str]:
    return [tag.strip() for tag in re.split("[,;]", text) if tag.strip()]
