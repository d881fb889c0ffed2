"""A draft is a test as a loader gives it: checked as far as can be, and with its templates still in it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from cat_airflow.loaders import keys
from cat_airflow.loaders.profile import Profile
from cat_airflow.loaders.properties import Properties, Surroundings
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.sql_placeholders import SqlText
from cat_airflow.spec.base_test import BaseTest, SettledTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import InvalidOptionsError, SetSpec
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy, hides_data
from cat_airflow.spec.result import Labels


@dataclass(frozen=True, eq=False)
class Draft:
    """The base of the drafts of each kind of test. Its text holds no property, since Airflow may store that text."""

    profile: Profile = field(repr=False)
    properties: Properties = field(repr=False)
    #: In its suite's file, if it stands there
    line: int = 0

    @property
    def title(self) -> str:
        return self.profile.title

    @property
    def labels(self) -> Labels | None:
        """The labels of its result. A test with no name has none."""
        return self.profile.labels if self.profile.name else None

    @property
    def parts(self) -> Sequence["Draft"]:
        """The drafts that get a result each, as far as the file tells."""
        return (self,)

    @property
    def hides_data(self) -> bool:
        return hides_data(self.properties.values)

    @property
    def is_listed(self) -> bool:
        """Whether it stands for tests that only the rows of a query can tell."""
        return False

    @property
    def has_open_labels(self) -> bool:
        """Whether only running it tells if a filter takes any of its tests."""
        return self.is_listed

    @property
    def may_write(self) -> bool:
        """Whether it or one of its parts could name a file to write."""
        return True

    @property
    def data_sources(self) -> Collection[str]:
        return [str(value) for name, value in self.properties.values.items() if name.endswith("conn_id")]

    @property
    def warnings(self) -> Sequence[str]:
        return ()

    def narrowed(self, selection: Selection) -> Self | None:
        """Return what of it a filter may take."""
        return self if selection.takes(self.profile.labels) else None

    def compile(self, around: Surroundings) -> BaseTest:
        """Fill in the templates. A test that cannot be made so is settled as an Error."""
        try:
            return self.build(around)
        except Exception as error:
            return self.broken(error)

    def build(self, around: Surroundings) -> BaseTest:
        raise NotImplementedError

    def broken(self, error: BaseException) -> SettledTest:
        from cat_airflow.runtime.session import error_text

        if isinstance(error, InvalidOptionsError):
            mistakes = self.properties.merged.as_given(error.mistakes)
            error = CatTestError(f"With its templates filled in, the test is not valid. {self.describe(mistakes)}")
        return SettledTest(name=self.title, labels=self.labels, error=error_text(error, private=self.hides_data))

    def describe(self, mistakes: Sequence[Any]) -> str:
        """Word mistakes under the keys of a file, or under the names of Python's arguments."""
        is_in_file = self.properties.suite_file is not None
        return keys.DEFAULTS.describe(mistakes) if is_in_file else str(InvalidOptionsError(mistakes))

    def common_fields(self, values: Mapping[str, Any], rendered: Mapping[str, Any]) -> dict[str, Any]:
        """Return what every kind of test has, from its filled values and from those that are only rendered."""
        written = self.properties.merged.written(rendered)
        as_written = {name: value for name, value in written.items() if name not in Profile.model_fields}
        return {
            "name": self.title,
            "labels": self.labels,
            "policy": Policy(**values),
            "privacy": Privacy(**values, withheld_values=self.properties.withheld_values),
            "timeout": self.profile.timeout,
            "is_awaited": self.profile.wait,
            "as_written": self.properties.placeholders.fill_columns(as_written),
        }

    def sql(self, text: str, source: SetSpec, around: Surroundings) -> SqlText:
        """Return SQL that is to run where this set lies."""
        return SqlText(text, self.properties.placeholders, partial(around.session.syntax, source))
