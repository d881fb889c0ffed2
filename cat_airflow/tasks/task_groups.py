"""``CatTaskGroup``: YAML suites as tasks."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cat_airflow.loaders.selection import Selection, Tags
from cat_airflow.loaders.suite import Suite
from cat_airflow.publish.outputs import load_for_run
from cat_airflow.publish.sink import Sink
from cat_airflow.run.units import Wait, waits
from cat_airflow.tasks.compat import TaskGroup, display_name
from cat_airflow.tasks.entries import Entry, select_entries
from cat_airflow.tasks.fan_out.layout import Span
from cat_airflow.tasks.gates import Gates
from cat_airflow.tasks.group_arguments import Paths, file_sinks, take_group_arguments
from cat_airflow.tasks.suite_tasks import Announce, Gate, Reported, RequireSome, SendDigest, WriteOutputs
from cat_airflow.tasks.task_factory import TaskFactory
from cat_airflow.tasks.task_ids import output_id, suite_id

if TYPE_CHECKING:
    from cat_airflow.tasks.notifiers import CatNotifier


class CatTaskGroup(TaskGroup):
    """A nested group per suite and a task per test, from a ``*.cat.yaml`` file or a folder of them.

    :param path: relative to the DAG's file.
    :param connections: Airflow connections to use for data sources, by name.
    :param include_tags: run only tests with one of these tags.
    :param exclude_tags: run no test with one of these tags.
    :param name_pattern: run only tests whose full name holds this text, in which ``*`` is any text.
    :param output: files for one report of all its tests, relative to the DAG's file, or URLs of object storage.
    :param digest: sends one alert for all tests that did not pass.
    :param gates: for dbt's manifest: the task or group that builds each model, by the model's ``unique_id``. A model's
        tests then run after it and before its children, as in ``dbt build``.
    :param arguments: for every test. Test options among them are defaults, which the files override.
        ``outlets`` are the group's: they get one event, when all of it has passed.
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
        output: Paths = (),
        digest: "CatNotifier | None" = None,
        gates: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(group_id=group_id, **take_group_arguments(arguments))
        root = (Path(self.dag.fileloc).parent / path).absolute()
        selection = Selection.of(include_tags, exclude_tags, name_pattern)
        factory = TaskFactory(self, dict(connections or {}), selection, arguments)
        sinks = load_for_run([root], factory.settings, selection, logging.getLogger(__name__).warning)

        build = None if gates is None else Gates(self, list(sinks), gates)
        graph = _Graph(self, factory, select_entries(list(sinks), root, selection, build.parts if build else None))
        graph.add_sensors()
        graph.add_tests()
        if build:
            graph.tie_to(build)
        graph.add_ending()
        graph.add_reports(sinks, root, file_sinks(output, f"Task group {group_id!r}: "), digest)


class _Graph:
    """Lays out a group's tasks, in the order of its public methods."""

    def __init__(self, group: TaskGroup, factory: TaskFactory, entries: Sequence[Entry]) -> None:
        self._group = group
        self._factory = factory
        self._entries = entries
        self._tests = [entry for entry in entries if not entry.draft.profile.wait]
        self._waits = waits([entry.step for entry in self._tests])
        self._groups: dict[str, TaskGroup] = {"": group}
        self._spans: dict[Entry, Span] = {}
        #: By suite, what its tests start after: its sensors, or a gate behind those.
        self._starts: dict[str, list[Any]] = defaultdict(list)
        self._all_passed: list[Gate] = []

    def add_sensors(self) -> None:
        for entry in self._entries:
            if entry.draft.profile.wait:
                self._starts[entry.group].append(self._add(entry).last)

    def add_tests(self) -> None:
        followers = {self._tests[at] for wait in self._waits for at in wait.later}
        for entry in self._tests:
            if entry in followers or len(self._starts[entry.group]) > 1:
                self._add_start_gate(entry)
        for entry in self._tests:
            starts = self._starts[entry.group]
            if entry in followers:  # It runs whatever the verdict before it, so it asks the gate whether to run at all.
                self._add(entry, gate=starts[0].task_id, trigger_rule="all_done").first.set_upstream(starts)
            elif starts:
                self._add(entry, trigger_rule="all_success").first.set_upstream(starts)
            else:
                self._add(entry)
        for wait in self._waits:
            self._tie(wait)

    def tie_to(self, gates: Gates) -> None:
        gates.tie([(entry.turn, span.last) for entry, span in self._spans.items() if entry.turn])

    def add_ending(self) -> None:
        rule = "none_failed_min_one_success"
        is_filtered = bool(str(self._factory.selection))
        lists = [each for each in self._entries if each.draft.has_open_labels]
        if is_filtered and len(self._entries) == len(lists) > 1:
            message = self._factory.selection.nothing_selected()
            some = self._factory.helper(
                RequireSome, "suite-filter", self._group, tests=self._reported(), message=message
            )
            some.set_upstream([span.first for span in self._spans.values()])
        is_gated = any(entry.turn for entry in self._entries)
        if self._waits or is_gated or any(is_filtered or entry.draft.is_listed for entry in lists):
            # Only the last tasks decide a run, and a failed test may have a passed one after it.
            # The tests of a build stand among its models, so this task stands for them in the group.
            self._all_passed = [self._factory.helper(Gate, "all-passed", self._group, trigger_rule=rule)]
            self._all_passed[0].set_upstream(self._verdicts())
        if outlets := self._factory.outlets:
            own = {"tests": self._reported(), "outlets": outlets, "trigger_rule": rule}
            announce = self._factory.helper(Announce, "suite-outlets", self._group, **own)
            announce.set_upstream(self._all_passed or self._verdicts())

    def add_reports(
        self, sinks: Mapping[Suite, Sequence[Sink]], root: Path, for_all: Sequence[Sink], digest: "CatNotifier | None"
    ) -> None:
        """Sinks that can be written again share a task. Each other one has its own, which a retry repeats alone."""
        filter_ = str(self._factory.selection)
        shared: list[tuple[Path | None, Sink]] = [(None, sink) for sink in for_all]
        for suite, own in sinks.items():
            shared += [(suite.path, sink) for sink in own if sink.replaces]
            for sink in own:
                if not sink.replaces and (tests := self._reported(suite)):
                    task_id, origin = output_id(suite.path, root, str(sink)), self._factory.origin(suite, str(sink))
                    arguments = {"tests": tests, "origin": origin, "sinks": [(suite.path, sink)], "filter": filter_}
                    self._add_teardown(WriteOutputs, task_id, **arguments)
        if shared:
            self._add_teardown(WriteOutputs, "suite-report", tests=self._reported(), sinks=shared, filter=filter_)
        if digest:
            title = f"{self._group.dag.dag_id}.{self._group.group_id}"
            task_id = "suite-digest" if shared else "suite-report"
            self._add_teardown(SendDigest, task_id, tests=self._reported(), digest=digest, title=title)

    def _add(self, entry: Entry, gate: str | None = None, **placed: Any) -> Span:
        is_alone = len(self._entries) == 1
        self._spans[entry] = self._factory.tasks(entry, self._group_of(entry), gate=gate, is_alone=is_alone, **placed)
        return self._spans[entry]

    def _group_of(self, entry: Entry) -> TaskGroup:
        if entry.group not in self._groups:
            where: dict[str, Any] = {"dag": self._group.dag, "parent_group": self._group}
            self._groups[entry.group] = TaskGroup(
                suite_id(entry.group), **where, **display_name(entry.draft.profile.suite)
            )
        return self._groups[entry.group]

    def _add_start_gate(self, entry: Entry) -> None:
        starts = self._starts[entry.group]
        if not (starts and isinstance(starts[0], Gate)):
            rule = {} if starts else self._factory.trigger_rule
            gate = self._factory.helper(Gate, "suite-start", self._group_of(entry), **rule)
            gate.set_upstream(starts)
            self._starts[entry.group] = [gate]

    def _tie(self, wait: Wait) -> None:
        """Many tests wait for many through one task between them, and not each for each."""
        earlier = [self._spans[self._tests[at]].last for at in wait.earlier]
        later = [self._tests[at] for at in wait.later]
        if len(earlier) > 1 and len(later) > 1:
            task_id = f"before-order-{later[0].draft.profile.order}"
            between = self._factory.helper(Gate, task_id, self._group_of(later[0]), trigger_rule="all_done")
            between.set_upstream(earlier)
            earlier = [between]
        for entry in later:
            self._spans[entry].first.set_upstream(earlier)

    def _add_teardown(self, operator: Any, task_id: str, **own: Any) -> None:
        """As a teardown, it runs whatever the verdicts, and neither decides the run nor starts other tasks."""
        task = self._factory.helper(operator, task_id, self._group, **own)
        task.as_teardown().set_upstream([*self._all_passed, *self._verdicts()])

    def _verdicts(self) -> list[Any]:
        return [span.last for span in self._spans.values()]

    def _reported(self, suite: Suite | None = None) -> list[Reported]:
        reported = []
        for entry, (first, last, mapped) in self._spans.items():
            if suite in (None, entry.suite):
                key = mapped.xcom_key if mapped else last.xcom_key
                ids, is_gated = (first.task_id, last.task_id), bool(entry.turn)
                reported.append(Reported(entry.suite.path, entry.draft.title, *ids, key, mapped, is_gated))
        return reported
