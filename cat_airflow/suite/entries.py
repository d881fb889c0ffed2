"""What of a folder of projects becomes tasks, and under which ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cat_airflow.suite.loader import Project
from cat_airflow.suite.schedule import Step
from cat_airflow.suite.selection import Selection
from cat_airflow.suite.task_ids import listing_id, task_ids
from cat_airflow.suite.test_definition import TestDefinition, TestProfile


@dataclass(frozen=True, eq=False)
class Entry:
    """A test, or a list of tests."""

    project: Project
    task_id: str
    profile: TestProfile
    title: str
    #: A test, or the position of a listing in its file
    source: TestDefinition | int
    #: As typed, in lower case
    suite: str = ""

    @property
    def is_listed(self) -> bool:
        return isinstance(self.source, int) or bool(self.profile.metadata)

    @property
    def is_reconciliation(self) -> bool:
        return isinstance(self.source, TestDefinition) and self.source.scope is not None

    @property
    def step(self) -> Step:
        is_wide = self.is_listed or self.is_reconciliation or self.profile.partitions > 1
        return Step(self.suite, self.profile.order, self.project.path, self.project.threads, is_wide)


def select_entries(projects: Sequence[Project], root: Path, selection: Selection) -> list[Entry]:
    tests = [(project, test) for project in projects for test in project.tests]
    ids = task_ids([test for _, test in tests], root)
    suites_taken = {_suite(test) for _, test in tests if selection.takes(test)}

    def guards_a_taken_suite(test: TestDefinition) -> bool:
        """A filter that takes some of a suite must not make it run before its data is there."""
        return test.profile.wait and _suite(test) in suites_taken and not selection.excludes(test)

    entries = [
        Entry(project, task_id, test.profile, test.title, selection.narrowed(test), _suite(test))
        for (project, test), task_id in zip(tests, ids, strict=True)
        if selection.takes(test) or guards_a_taken_suite(test)
    ]
    for project in projects:
        for at, listing in enumerate(project.listings.get("tests", [])):
            source = listing.source if isinstance(listing.source, str) else listing.source.provider
            task_id = listing_id(project.path, root, f"{source} {listing.query}")
            task_id += f"_{at}" if any(entry.task_id == task_id for entry in entries) else ""
            entries.append(Entry(project, task_id, TestProfile(name="Listed tests"), "Listed tests", at))
    return entries


def _suite(test: TestDefinition) -> str:
    return str(test.properties.get("suite", "")).casefold()
