"""The three steps of a reconciliation. Each reads the catalogs anew, so a cleared table sees what was mended."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import ceil
from time import monotonic
from typing import TYPE_CHECKING, Any, NoReturn, TypedDict

from cat_airflow.spec.errors import NO_RESULT, CatTestError
from cat_airflow.spec.options import hides_data
from cat_airflow.spec.result import Result
from cat_airflow.suite.definitions import Output
from cat_airflow.suite.loader import Project
from cat_airflow.suite.selection import Selection
from cat_airflow.suite.test_definition import TestDefinition
from cat_airflow.tasks.assets import describe_events
from cat_airflow.tasks.compat import AirflowFailException, conf, log_url
from cat_airflow.tasks.operators import skip_unless_started
from cat_airflow.tasks.partitions import range_name
from cat_airflow.tasks.templating import TemplatedOperator
from cat_airflow.tasks.upstream import Upstream

if TYPE_CHECKING:
    from cat_airflow.suite.runtime import RunningProject
    from cat_airflow.tasks.compat import Context
    from cat_airflow.tasks.notifiers import CatNotifier
    from cat_airflow.tasks.origin import Origin

#: In XCom: tests that count as such, one key range of a table, and every table's result for the tasks after the group.
RESULTS_KEY, RANGE_KEY, SUMMARY_KEY = "cat_results", "cat_range", "cat_summary"
_MOST_LINES = 20


@dataclass(frozen=True)
class Job:
    """Airflow stores a mapped task's arguments as their text, so that holds nothing which could be a secret."""

    whole: TestDefinition = field(repr=False)
    origin: "Origin | None" = field(default=None, repr=False)
    selection: Selection = field(default_factory=Selection)

    def __str__(self) -> str:
        return self.whole.title


class Share(TypedDict):
    """The work of one mapped task: some whole tables, or one key range of one."""

    tables: list[str]
    key_range: list[Any] | None
    part: int


class _Step(TemplatedOperator):
    _running: "RunningProject | None" = None

    def __init__(self, *, job: Job, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.job = job

    def start(self, context: "Context") -> "RunningProject":
        from cat_airflow.suite.runtime import RunningProject
        from cat_airflow.tasks.origin import project_for

        def render(value: Any) -> Any:
            return self.render_template(value, context)

        log: Any = self.log
        origin, alone = self.job.origin, Project(self.job.whole.path)
        self._running = project_for(origin, log, render) if origin else RunningProject(alone, render, log)
        return self._running

    def tests_of(self, tables: Collection[str], running: "RunningProject") -> dict[str, TestDefinition | Result]:
        """Each table's test, or the Error that says why it has none."""
        from cat_airflow.report.message import error
        from cat_airflow.run.runner import failure

        tests, why = {}, error("The table was listed, but it is no longer there.")
        try:
            tests = {test.table: test for test in running.tables_of(self.job.whole, tables)} if tables else {}
        except Exception as trouble:
            why = failure(trouble, private=hides_data(self.job.whole.options))
        return {name: tests.get(name) or self.named(name, why) for name in tables}

    def named(self, table: str, result: Result) -> Result:
        whole = self.job.whole
        labels = whole.profile.labels.model_copy(update={"name": table, "suite": whole.title})
        return result.model_copy(update={"name": f"{whole.title} / {table}", "labels": labels})

    def push(self, context: "Context", key: str, results: Sequence[Result]) -> list[Result]:
        linked = [result.model_copy(update={"log_url": result.log_url or log_url(context["ti"])}) for result in results]
        context["ti"].xcom_push(key=key, value=[result.to_json() for result in linked])
        return linked

    def on_kill(self) -> None:
        if self._running:
            self._running.session.stop()


class ListTables(_Step):
    def execute(self, context: "Context") -> list[Share]:
        from cat_airflow.run.runner import failure

        skip_unless_started(self.job.origin, context)
        try:
            return self._shares(self.start(context))
        except Exception as error:
            result = failure(error, private=hides_data(self.job.whole.options))
        self.push(context, RESULTS_KEY, [result.model_copy(update={"name": self.job.whole.title})])
        raise CatTestError(result.message)

    def _shares(self, running: "RunningProject") -> list[Share]:
        every = running.tables_of(self.job.whole)
        if not (tests := list(filter(self.job.selection.takes, every))):
            raise CatTestError(self.job.selection.nothing_selected(every))
        ranges = [share for test in tests for share in self._ranges(test, running)]
        split = {share["tables"][0] for share in ranges}
        whole = [test.table for test in tests if test.table not in split]
        room = conf.getint("core", "max_map_length", fallback=1024) - len(ranges)
        if room < bool(whole):
            raise CatTestError("The partitions alone are more tasks than Airflow's max_map_length allows.")
        size = ceil(len(whole) / room) if whole else 1
        return ranges + [
            Share(tables=whole[at : at + size], key_range=None, part=0) for at in range(0, len(whole), size)
        ]

    def _ranges(self, test: TestDefinition, running: "RunningProject") -> list[Share]:
        from cat_airflow.run.partitions import plan_ranges, remove_part_files
        from cat_airflow.run.runner import failure
        from cat_airflow.suite.one_test import spec_of

        if test.profile.partitions == 1 or not (test.structure and test.structure.is_comparable):
            return []
        try:
            if not (spec := spec_of(test)).key:
                raise CatTestError("It has no key.")
            remove_part_files(spec)
            ranges = plan_ranges(spec, test.profile.partitions, running.session)
        except Exception as error:  # If the table itself is at fault, its own task will say so.
            self.log.warning(
                "%s", f"{test.title} is not split. {failure(error, private=hides_data(test.options)).message}"
            )
            return []
        return [Share(tables=[test.table], key_range=each, part=at) for at, each in enumerate(ranges)]


class CatReconciledTable(_Step):
    def __init__(self, *, share: Share, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share

    @property
    def share_name(self) -> str:
        key_range = self.share["key_range"]
        return (", ".join(self.share["tables"]) + (f" {range_name(key_range)}" if key_range else ""))[:250]

    def execute(self, context: "Context") -> None:
        from cat_airflow.tasks import task_log

        running, is_range = self.start(context), self.share["key_range"] is not None
        results = []
        for test in self.tests_of(self.share["tables"], running).values():
            results.append(self._run(test, running) if isinstance(test, TestDefinition) else test)
            task_log.log_details(self.log, test.options if isinstance(test, TestDefinition) else {}, results[-1])
            task_log.log_verdict(self.log, results[-1], is_warning=results[-1].only_warns)
        self.push(context, RANGE_KEY if is_range else RESULTS_KEY, results)
        # Only all ranges together have a verdict.
        if troubled := [result for result in results if (result.verdict == "Error" if is_range else result.blocks)]:
            _fail(self, troubled, "\n".join(f"{result.name}: {result.message}" for result in troubled))

    def _run(self, test: TestDefinition, running: "RunningProject") -> Result:
        from cat_airflow.run.partitions import run_range
        from cat_airflow.suite.one_test import labelled, run_definition, spec_of

        running.session.deadline = monotonic() + test.profile.timeout if test.profile.timeout else None
        if self.share["key_range"] is None:
            return run_definition(test, running.session)
        return labelled(test, run_range(spec_of(test), self.share["key_range"], self.share["part"], running.session))


class SumUpTables(_Step):
    #: Set once it has run, for callbacks.
    result: Result | None = None
    results: Sequence[Result] = ()

    def __init__(
        self,
        *,
        list_id: str,
        table_id: str,
        outputs: Sequence[Output] = (),
        digest: "CatNotifier | None" = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.list_id = list_id
        self.table_id = table_id
        self.outputs = outputs
        self.digest = digest

    def execute(self, context: "Context") -> None:
        from cat_airflow.report.alerts import headline, overview

        self.results = results = self.push(context, SUMMARY_KEY, self._gather(context))
        troubled = [result for result in results if result.blocks]
        lines = [f"{headline(result)}. {result.summary}" for result in results if not result.passed]
        more = [f"And {len(lines) - _MOST_LINES} more."] * (len(lines) > _MOST_LINES)
        message = "\n".join([overview(results), *lines[:_MOST_LINES], *more])
        verdict = "Failed" if any(each.verdict == "Failed" for each in troubled) else "Error" if troubled else "Passed"
        self.result = Result(
            verdict=verdict, message=message, name=self.job.whole.title, log_url=log_url(context["ti"])
        )
        self.log.info("%s", message)
        if self.digest:
            self.digest.send_digest(context, results, f"{self.dag_id}.{self.job.whole.title}")
        self._write_report(context)
        if troubled:
            _fail(self, troubled, message)
        describe_events(self.outlets, context, results)

    def _write_report(self, context: "Context") -> None:
        from cat_airflow.report.document import Report
        from cat_airflow.suite.outputs import write_output

        report = Report(self.results, interrupted=any(NO_RESULT in result.message for result in self.results))
        for output in self.outputs:
            rendered = Output(self.render_template(output.path, context), output.format)
            self.log.info("Wrote %s", write_output(rendered, report, self.job.whole.path))

    def _gather(self, context: "Context") -> list[Result]:
        from cat_airflow.report.message import error

        upstream = Upstream(context)
        if not (shares := upstream.returned(self.list_id)):
            if not (errors := upstream.results(self.list_id, RESULTS_KEY)):
                raise AirflowFailException("The tables were never listed: a task before this one did not succeed.")
            return errors
        results: list[Result] = []
        parts: dict[str, list[Result]] = {}
        unreported: list[Result] = []
        for at, share in enumerate(shares):
            missing = [self.named(table, error(NO_RESULT)) for table in share["tables"]]
            if share["key_range"] is not None:
                parts.setdefault(share["tables"][0], []).extend(
                    upstream.range_results(self.table_id, RANGE_KEY, at) or missing
                )
            elif found := upstream.results(self.table_id, RESULTS_KEY, at):
                results += found
            else:
                unreported += missing
        unreported += self._combined(parts, context)
        return sorted([*results, *self.push(context, RESULTS_KEY, unreported)], key=lambda result: result.name)

    def _combined(self, parts: dict[str, list[Result]], context: "Context") -> list[Result]:
        from cat_airflow.report.combine import combine
        from cat_airflow.run.partitions import with_part_file
        from cat_airflow.suite.one_test import conclude_definition, spec_of

        return [
            conclude_definition(test, combine(with_part_file(spec_of(test), "*"), parts[table]))
            if isinstance(test, TestDefinition)
            else test
            for table, test in self.tests_of(parts, self.start(context)).items()
        ]


def _fail(task: _Step, troubled: Sequence[Result], message: str) -> NoReturn:
    """Wrong data is not retried."""
    from cat_airflow.tasks import task_log

    task_log.fold_traceback(task.log)
    raise (AirflowFailException if any(result.verdict == "Failed" for result in troubled) else CatTestError)(message)
