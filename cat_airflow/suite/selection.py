"""Which tests run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

from cat_airflow.spec.spelling import did_you_mean
from cat_airflow.suite.document import Problem, ProjectError
from cat_airflow.suite.loader import Project
from cat_airflow.suite.placeholders import names_in
from cat_airflow.suite.test_definition import TestDefinition, split_tags

Tags = str | Iterable[str] | None


@dataclass(frozen=True)
class Selection:
    include_tags: tuple[str, ...] = ()
    exclude_tags: tuple[str, ...] = ()
    name_pattern: str = ""

    @classmethod
    def of(cls, include_tags: Tags = None, exclude_tags: Tags = None, name_pattern: str | None = None) -> Self:
        def read(tags: Tags) -> tuple[str, ...]:
            return tuple(split_tags((tags if isinstance(tags, str) else ",".join(tags or ())).casefold()))

        return cls(read(include_tags), read(exclude_tags), name_pattern or "")

    def __str__(self) -> str:
        parts = {
            "with a tag of": self.include_tags,
            "with no tag of": self.exclude_tags,
            "named like": [self.name_pattern],
        }
        return "; ".join(f"tests {label} {', '.join(texts)}" for label, texts in parts.items() if any(texts))

    def excludes(self, test: TestDefinition) -> bool:
        return any(tag.casefold() in self.exclude_tags for tag in test.profile.all_tags)

    def takes(self, test: TestDefinition) -> bool:
        """What metadata or the catalogs have yet to fill in is given the benefit of the doubt."""
        if test.checks:
            return any(map(self.takes, test.checks))
        profile = test.profile
        if self.excludes(test):
            return False
        tagged = any(tag.casefold() in self.include_tags for tag in profile.all_tags)
        may_be_tagged = (profile.metadata and names_in(profile.all_tags)) or (test.scope and test.scope.has_own_tags)
        if self.include_tags and not tagged and not may_be_tagged:
            return False
        if not self.name_pattern or test.scope or (profile.metadata and names_in(test.title)):
            return True
        labels, pattern = profile.labels, f"*{self.name_pattern.casefold().replace('[', '[[]')}*"
        spellings = (labels.full_name, ".".join(labels.parts), ".".join(filter(None, labels.parts)))
        return any(fnmatchcase(name.casefold(), pattern) for name in spellings)

    def narrowed(self, test: TestDefinition) -> TestDefinition:
        """A table, with only the checks that are taken."""
        return replace(test, checks=tuple(filter(self.takes, test.checks))) if test.checks else test

    def require_some(self, projects: Sequence[Project]) -> None:
        tests = [test for project in projects for test in project.tests]
        if not any(map(self.takes, tests)) and not any(project.listings.get("tests") for project in projects):
            raise ProjectError([Problem(projects[0].path, 0, self.nothing_selected(tests))])

    def nothing_selected(self, tests: Sequence[TestDefinition]) -> str:
        tests = [each for test in tests for each in test.tests]
        tags = sorted({tag for test in tests for tag in test.profile.all_tags})
        unknown = [tag for tag in self.include_tags if tag not in map(str.casefold, tags)]
        if unknown:
            advice = f" No test has the tag {unknown[0]!r}.{did_you_mean(unknown[0], tags)}"
        else:
            advice = did_you_mean(self.name_pattern, [test.profile.name for test in tests]) if self.name_pattern else ""
        return f"The filter selects no test.{advice}"
