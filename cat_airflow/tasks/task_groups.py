"""``CatTaskGroup``: YAML suites as tasks."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import TaskGroup

from cat_airflow.spec.options import OPTIONS
from cat_airflow.suite.loader import Project, load
from cat_airflow.suite.pitfalls import check_pitfalls
from cat_airflow.suite.schedule import Step, predecessors
from cat_airflow.suite.selection import Selection, Tags
from cat_airflow.suite.task_ids import listing_id, suite_id, task_ids
from cat_airflow.suite.test_definition import TestDefinition, TestProfile
from cat_airflow.tasks.group_arguments import display_name, helper_arguments, take_group_arguments
from cat_airflow.tasks.operators import CatTestOperator
from cat_airflow.tasks.partitions import CatPartitionedTest
from cat_airflow.tasks.sensors import CatTestSensor
from cat_airflow.tasks.suite_tasks import Gate, ListedTest, ListTests, Report, Reported

if TYPE_CHECKING:
    from cat_airflow.tasks.notifiers import CatNotifier
    from cat_airflow.tasks.origin import Origin

_SENSOR_ARGUMENTS = (
    *("poke_interval", "timeout", "mode", "deferrable"),
    *("soft_fail", "silent_fail", "never_fail", "exponential_backoff", "max_wait"),
)


class CatTaskGroup(TaskGroup):
    """A nested group per suite and a task per test, from a ``*.cat.yaml`` file or a folder of them.

    :param path: relative to the DAG's file.
    :param connections: Airflow connections to use for data sources, by name.
    :param include_tags: run only tests with one of these tags.
    :param exclude_tags: run no test with one of these tags.
    :param name_pattern: run only tests whose full name holds this text, in which ``*`` is any text.
    :param digest: sends one alert for all tests that did not pass.
    :param arguments: for every task. Test options among them are defaults, which the files override.
    """

    def __init__(
        self,
        group_id: str,
        *,
        path: str | PathLike[str],
        connections: Mapping[str, str] | None = None,
        include_tags: Tags = None,
        exclude_tags: Tags = None,
        name_pattern: str | None = None,
        digest: "CatNotifier | None" = None,
        **arguments: Any,
    ) -> None:
        super().__init__(group_id=group_id, **take_group_arguments(arguments))
        root = (Path(self.dag.fileloc).parent / path).absolute()
        selection = Selection.of(include_tags, exclude_tags, name_pattern)
        _Builder(self, root, dict(connections or {}), selection, arguments).build(digest)


@dataclass(eq=False)
class _Entry:
    """A test, or a list of tests, and the tasks that stand for it."""

    project: Project
    task_id: str
    profile: TestProfile
    title: str
    #: A test, or the position of a listing in its file
    source: TestDefinition | int
    suite: str = ""
    first: Any = None
    last: Any = None

    @property
    def is_listed(self) -> bool:
        return isinstance(self.source, int) or bool(self.profile.metadata)


class _Builder:
    def __init__(
        self, group: TaskGroup, root: Path, connections: dict[str, str], selection: Selection, arguments: dict[str, Any]
    ) -> None:
        self._group = group
        self._root = root
        self._connections = connections
        self._selection = selection
        given = {**group.dag.default_args, **group.default_args, **arguments}
        self._defaults = {name: given[name] for name in OPTIONS if given.get(name) is not None}
        self._sensor_arguments = {name: arguments[name] for name in _SENSOR_ARGUMENTS if name in arguments}
        self._arguments = {name: arguments[name] for name in arguments.keys() - {*OPTIONS, *_SENSOR_ARGUMENTS}}
        self._suites: dict[str, TaskGroup] = {"": group}
        self._reported: list[Reported] = []

    def build(self, digest: "CatNotifier | None") -> None:
        projects = load(self._root, self._connections, self._defaults)
        self._selection.require_some(projects)
        for warning in check_pitfalls(projects, self._connections):
            logging.getLogger(__name__).warning("%s", warning)
        self._entries = entries = self._select(projects)
        tests = [entry for entry in entries if not entry.profile.wait]
        before = predecessors([_step(entry) for entry in tests])

        # What a suite's tests start after: its sensors, and behind them a gate if some tests cannot tell otherwise.
        starts: dict[str, list[Any]] = defaultdict(list)
        for entry in entries:
            if entry.profile.wait:
                starts[entry.suite].append(self._add(entry, None).last)
        for entry in (entry for entry, earlier in zip(tests, before, strict=True) if earlier):
            if not any(isinstance(task, Gate) for task in starts[entry.suite]):
                rule = {} if starts[entry.suite] else self._trigger_rule()
                gate = self._helper(Gate, "suite-start", self._suite(entry), **rule)
                gate.set_upstream(starts[entry.suite])
                starts[entry.suite] = [gate]
        for entry, earlier in zip(tests, before, strict=True):
            self._add(entry, starts[entry.suite][0].task_id if earlier else None, is_root=not starts[entry.suite])
            if starts[entry.suite]:
                entry.first.set_upstream(starts[entry.suite])
        for entry, earlier in zip(tests, before, strict=True):
            for at in earlier:
                tests[at].last >> entry.first

        ends = [entry.last for entry in entries]
        if any(before) or any(entry.is_listed for entry in entries):
            # Only the last tasks decide a run, and a failed test may have a passed one after it.
            ends = [self._helper(Gate, "all-passed", self._group, trigger_rule="none_failed_min_one_success")]
            ends[0].set_upstream([entry.last for entry in entries])
        outputs = [(project.path, output) for project in projects for output in project.outputs]
        if digest or outputs:
            title = f"{self._group.dag.dag_id}.{self._group.group_id}"
            report = self._helper(
                Report, "suite-report", self._group, tests=self._reported, outputs=outputs, digest=digest, title=title
            )
            report.as_teardown().set_upstream([*ends, *(entry.last for entry in entries if entry.last not in ends)])

    def _select(self, projects: list[Project]) -> list[_Entry]:
        owners = [project for project in projects for _ in project.tests]
        tests = [test for project in projects for test in project.tests]
        entries = [
            _Entry(project, task_id, test.profile, test.title, test, str(test.properties.get("suite", "")).casefold())
            for project, task_id, test in zip(owners, task_ids(tests, self._root), tests, strict=True)
        ]
        chosen = {entry for entry, test in zip(entries, tests, strict=True) if self._selection.takes(test)}
        suites = {entry.suite for entry in chosen}
        # A filter that takes some of a suite must not make it run before its data is there.
        entries = [
            entry
            for entry, test in zip(entries, tests, strict=True)
            if entry in chosen or (test.profile.wait and entry.suite in suites and not self._selection.excludes(test))
        ]
        for project in projects:
            for at, listing in enumerate(project.listings.get("tests", [])):
                source = listing.source if isinstance(listing.source, str) else listing.source.provider
                task_id = listing_id(project.path, self._root, f"{source} {listing.query}")
                task_id += f"_{at}" if any(entry.task_id == task_id for entry in entries) else ""
                entries.append(_Entry(project, task_id, TestProfile(name="Listed tests"), "Listed tests", at))
        return entries

    def _suite(self, entry: _Entry) -> TaskGroup:
        if entry.suite not in self._suites:
            where: dict[str, Any] = {"dag": self._group.dag, "parent_group": self._group}
            self._suites[entry.suite] = TaskGroup(suite_id(entry.suite), **where, **display_name(entry.profile.suite))
        return self._suites[entry.suite]

    def _helper(self, operator: Any, task_id: str, group: TaskGroup, **arguments: Any) -> Any:
        return operator(
            task_id=task_id, dag=group.dag, task_group=group, **helper_arguments(self._arguments), **arguments
        )

    def _trigger_rule(self) -> dict[str, Any]:
        return {name: self._arguments[name] for name in ("trigger_rule",) if name in self._arguments}

    def _add(self, entry: _Entry, gate: str | None, *, is_root: bool = True) -> _Entry:
        profile, test, group = entry.profile, entry.source, self._suite(entry)
        origin: Origin = {
            "path": str(entry.project.path),
            "connections": self._connections,
            "defaults": self._defaults,
            "name": entry.title,
            "variables": [] if isinstance(test, int) else list(test.variables),
            "gate": gate,
        }
        label = " / ".join(filter(None, (profile.test_case, profile.name)))
        arguments = {**self._arguments, "dag": group.dag, "task_display_name": label[:1000]}
        if not is_root:
            arguments["trigger_rule"] = "all_done" if gate else "all_success"
        if profile.description:  # Airflow takes a doc that ends in .md for a file's name.
            arguments["doc_md"] = profile.description + "\n" * profile.description.endswith(".md")
        if profile.timeout and not profile.wait:
            arguments["execution_timeout"] = timedelta(seconds=profile.timeout)
        threads = entry.project.threads
        width = {"max_active_tis_per_dagrun": threads} if threads else {}

        if isinstance(test, int) or entry.is_listed:
            own: dict[str, Any] = {
                "origin": origin,
                "source": test,
                "selection": self._selection,
                "may_be_empty": len(self._entries) > 1,
            }
            # Its failure must alert like a test's, since the tests after it never run.
            listing = {**arguments, "task_display_name": f"List: {label[:1000]}"}
            listing.pop("on_success_callback", None)
            entry.first = ListTests(task_id=f"{entry.task_id}-list", task_group=group, **own, **listing)
            arguments |= {"trigger_rule": "all_success", "map_index_template": "{{ task.test_name }}", **width}
            mapped = ListedTest.partial(task_id=entry.task_id, task_group=group, **arguments)
            entry.last = mapped.expand_kwargs(entry.first.output)
        elif profile.partitions > 1:
            arguments |= {"parent_group": group, "origin": origin, **width, **display_name(label), **test.options}
            split = CatPartitionedTest(entry.task_id, partitions=profile.partitions, **arguments)
            entry.first, entry.last = split.plan, split.verdict
        else:
            if profile.wait:
                arguments |= self._sensor_arguments | ({"timeout": profile.timeout} if profile.timeout else {})
            operator = CatTestSensor if profile.wait else CatTestOperator
            entry.first = entry.last = operator(
                task_id=entry.task_id, task_group=group, origin=origin, **arguments, **test.options
            )
        ids = entry.first.task_id, entry.last.task_id
        self._reported.append(Reported(entry.project.path, entry.title, *ids, entry.is_listed))
        return entry


def _step(entry: _Entry) -> Step:
    is_wide = entry.is_listed or entry.profile.partitions > 1
    return Step(entry.suite, entry.profile.order, entry.project.path, entry.project.threads, is_wide)
