"""The tasks of a fan-out, a class for each role.

Airflow stores a task's class with each try, so the page knows the role even of a task that was killed.
``spec/roles.py`` has their names.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cat_airflow.loaders.suite import Suite
from cat_airflow.message.words import plural
from cat_airflow.publish.outputs import publish
from cat_airflow.publish.sink import Sink
from cat_airflow.run.units import Unit
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import NO_RESULT, CatTestError
from cat_airflow.spec.findings import Findings, KeyRange
from cat_airflow.spec.result import ERROR_OPENING, Result
from cat_airflow.tasks.compat import AirflowFailException
from cat_airflow.tasks.fan_out.jobs import Job, Share, UnplannedError
from cat_airflow.tasks.history import vanished_from
from cat_airflow.tasks.test_task import RESULTS_KEY, Finished, TestTask
from cat_airflow.tasks.upstream import Upstream

if TYPE_CHECKING:
    from cat_airflow.tasks.compat import Context
    from cat_airflow.tasks.notifiers import CatNotifier

#: In XCom: every table's result, for the tasks after a reconciliation.
SUMMARY_KEY = "cat_summary"


class Step(TestTask):
    """One of the tasks of a job."""

    def __init__(self, *, job: Job, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.job = job
        self.origin = job.origin
        self.xcom_key = job.xcom_key

    @property
    def test_name(self) -> str:
        return self.job.draft.title

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """A step that has given no verdict reports none."""
        return super().get_openlineage_facets_on_complete(task_instance) if self.finished else None


class ListShares(Step):
    """Returns the shares. It leaves a result only if it cannot."""

    _shares: list[Share] | None = None

    @property
    def has_several_tests(self) -> bool:
        return self.job.draft.has_open_labels

    def execute(self, context: "Context") -> Any:
        self._shares = None
        with self.guarded(context):
            suite = self.open_suite(context)
            try:
                self._shares = self.job.shares(suite)
            except UnplannedError as error:
                results = self.run_unit(Unit(error.test), suite.session, context)
        if self._shares is None:
            return self.conclude(context, results)
        if self.job.draft.is_listed:  # No later task of the job has all of its tests.
            self.call_back(context)
        return self._shares

    def vanished(self, context: "Context") -> list[Result]:
        if self._shares is None:
            return []
        history = self.history(context)
        listed = [Result(name=name) for share in self._shares for name in share["names"]]
        return vanished_from(history, history.place.scope, listed)


class RunShare(Step):
    """Gives the verdicts of whole tests. For a key range it returns the findings, and fails only on an Error."""

    custom_operator_name = "CatTestOperator"

    def __init__(self, *, share: Share, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if "keys" not in share:
            raise CatTestError("An older release planned this task. Clear the task before it, to plan again.")
        self.share = share
        self.gives_verdicts = "key_range" not in share
        self.xcom_key = self.job.xcom_key if self.gives_verdicts else self.job.range_key

    @property
    def test_name(self) -> str:
        return self.job.name_of(self.share)

    @property
    def share_name(self) -> str:
        """What Airflow shows in place of the map index."""
        return self.job.label_of(self.share)[:250]

    def instance(self, context: "Context") -> str:
        """Its tests have names of their own, and may have another index in the next run."""
        return ""

    def vanished(self, context: "Context") -> list[Result]:
        """It has only some of its job's tests."""
        return []

    def execute(self, context: "Context") -> Any:
        from cat_airflow.run import steps
        from cat_airflow.run.judge import judge

        if "key_range" not in self.share:
            return super().execute(context)
        with self.guarded(context):
            suite = self.open_suite(context)
            (unit,) = self.job.units([self.share], suite)
            unit = replace(unit, test=self.prepared(unit.test, context))
            (findings,) = steps.run(unit, suite.session)
        result = judge(unit.test, findings)
        if findings.error:
            self.conclude(context, [result])
        self.store(context, [result])
        self.history(context).keep_range_rows(unit.test.test_id, unit.part, findings.sifted.hashes)
        self.log.info("%s", f"Keys {unit.key_range}: {plural(findings.differences, 'difference')}.")
        ti: Any = context["ti"]
        # Clearing a task sets its max_tries to its tries so far, with its retries on top.
        cleared = {"run_clears": _run_clears(context), "tries_before": ti.max_tries - (self.retries or 0)}
        return findings.model_dump(mode="json") | cleared

    def run_tests(self, context: "Context") -> list[Result]:
        suite = self.open_suite(context)
        try:
            units = self.job.units([self.share], suite)
        except UnplannedError as error:
            units = [Unit(error.test.named(self.test_name))]
        return [result for unit in units for result in self.run_unit(unit, suite.session, context)]


class CompareRange(RunShare):
    """Compares one key range of a partitioned test, and so is never a test of its own."""

    custom_operator_name = "CompareRange"

    def prepared(self, test: BaseTest, context: "Context", within: str = "") -> BaseTest:
        """The history knows the test, and its acceptance, by the task that gives the verdict."""
        history = self.history(context)
        history.place = history.place._replace(task_id=self.task_id.removesuffix("range") + "verdict")
        return super().prepared(test, context, within)


class Mapped(NamedTuple):
    """Where in XCom the tasks of a job leave their shares and their results."""

    list_id: str
    run_id: str
    xcom_key: str
    range_key: str

    def shares(self, upstream: Upstream) -> list[Share] | None:
        """Return the shares, or ``None`` if they were not listed in a form that this release reads."""
        shares = upstream.returned(self.list_id)
        is_readable = shares is not None and all(isinstance(share, dict) and "keys" in share for share in shares)
        return list(shares) if is_readable else None

    def whole_results(self, upstream: Upstream, shares: Sequence[Share]) -> Iterator[Result]:
        """Yield a result for each whole test. One that lies at a share's index counts only under the right name."""
        for at, share in enumerate(shares):
            if "key_range" in share:
                continue
            left = upstream.results(self.run_id, self.xcom_key, at)
            for name in share["names"]:
                own = [result for result in left if result.name == name]
                yield left.pop(left.index(own[0])) if own else Result.of_error(NO_RESULT, name)

    def is_due_again(self, upstream: Upstream, at: int, context: "Context") -> bool:
        """Tell whether the gathering task was cleared, and a range has found nothing since."""
        tries_before = context["ti"].try_number - 1
        if tries_before < 1:
            return False
        returned = upstream.returned(self.run_id, at) or {}
        return returned.get("run_clears") != _run_clears(context) or returned["tries_before"] < tries_before

    def range_findings(self, upstream: Upstream, share: Share, at: int) -> Findings:
        if returned := upstream.returned(self.run_id, at):
            return Findings.model_validate(returned)
        for result in upstream.results(self.run_id, self.range_key, at):
            if result.verdict == "Error":
                return Findings(error=result.message.removeprefix(ERROR_OPENING))
        keys = KeyRange(*share["key_range"])
        return Findings(error=f"Keys {keys}: {NO_RESULT} Clear this task to run it again.")


class MergeRanges(Step):
    """Gives the job's verdict. It merges and judges the key ranges, and takes the other results as they are.

    If it is cleared without its ranges, it reads those again itself.
    """

    def __init__(self, *, mapped: Mapped, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mapped = mapped

    def run_tests(self, context: "Context") -> list[Result]:
        upstream = Upstream(context)
        shares = self.mapped.shares(upstream)
        if shares is None:
            if errors := upstream.results(self.mapped.list_id, self.mapped.xcom_key):
                return errors
            raise AirflowFailException(f"Nothing was planned. Clear the task {self.mapped.list_id!r} to plan again.")
        return [*self.mapped.whole_results(upstream, shares), *self._merged(context, upstream, shares)]

    def _merged(self, context: "Context", upstream: Upstream, shares: Sequence[Share]) -> Iterator[Result]:
        from cat_airflow.run import steps

        ranges = [(at, share) for at, share in enumerate(shares) if "key_range" in share]
        if not ranges:
            return
        suite = self.open_suite(context)
        tests: dict[str, BaseTest] = {}
        found: dict[str, list[Findings]] = defaultdict(list)
        hashes: dict[str, dict[int, str]] = {}
        for (at, share), unit in zip(ranges, self.job.units([share for _, share in ranges], suite), strict=True):
            if unit.key not in tests:
                tests[unit.key] = self.prepared(unit.test, context)
                hashes[unit.key] = self.history(context).take_range_rows(tests[unit.key].test_id)
            if self.mapped.is_due_again(upstream, at, context):
                found[unit.key] += steps.run(replace(unit, test=tests[unit.key]), suite.session)
            else:
                found[unit.key].append(self.mapped.range_findings(upstream, share, at))
                found[unit.key][-1].sifted.hashes = hashes[unit.key].get(unit.part, "")
        for key, test in tests.items():
            result = steps.merge_and_judge(test, found[key])
            self.finished = [*self.finished, Finished(test, [result], suite.session)]
            yield result


class SumUpTables(MergeRanges):
    """Gives the reconciliation's verdict, writes its report and sends its digest."""

    def __init__(self, *, sinks: Sequence[Sink] = (), digest: "CatNotifier | None" = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.xcom_key = SUMMARY_KEY
        self.sinks = sinks
        self.digest = digest

    def run_tests(self, context: "Context") -> list[Result]:
        """A table with no result in a task of its own, because it was split or never ran, counts as this task's."""
        results = super().run_tests(context)
        self.push(context, RESULTS_KEY, [self.placed(result, context) for result in results if not result.run_id])
        return sorted(results, key=lambda result: result.name)

    def after_tests(self, context: "Context", *, was_interrupted: bool = False) -> None:
        from cat_airflow.publish.report import Report

        if self.digest:
            results = [*self.results, *self.vanished(context)]
            self.digest.send_digest(context, results, f"{self.dag_id}.{self.test_name}")
        suite = self.open_suite(context, Suite(Path(self.dag.fileloc)))
        report = Report.of(self.results, was_interrupted=was_interrupted)
        publish((sink, report, suite) for sink in self.sinks)


def _run_clears(context: "Context") -> int:
    """Return how often the run was cleared after it had ended."""
    return int(getattr(context["dag_run"], "clear_number", 0))
