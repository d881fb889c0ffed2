"""``CatTestSensor``."""

from datetime import timedelta
from time import time
from typing import TYPE_CHECKING, Any

from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.migrations import migrate_event
from cat_airflow.spec.result import Result
from cat_airflow.tasks.compat import AirflowSensorTimeout, AirflowSkipException, BaseSensorOperator, conf
from cat_airflow.tasks.origin import with_paths_rendered
from cat_airflow.tasks.signatures import QuerySignature

if TYPE_CHECKING:
    from cat_airflow.tasks.compat import Context


class CatTestSensor(QuerySignature, BaseSensorOperator):
    """Wait until a test passes: by default, until a query returns a row.

    It takes the arguments of ``CatTestOperator`` and those of Airflow's sensors. A broken query is an error at once.
    """

    ui_color = BaseSensorOperator.ui_color
    _last: Result | None = None
    _has_timed_out = False

    def __init__(self, *, expectation: str = "set is not empty", deferrable: bool | None = None, **kwargs: Any) -> None:
        super().__init__(expectation=expectation, **kwargs)
        default = conf.getboolean("operators", "default_deferrable", fallback=False)
        self.deferrable = default if deferrable is None else deferrable

    def prepared(self, test: BaseTest, context: "Context", within: str = "") -> BaseTest:
        """A poke needs only the verdict, so it stops at its sample."""
        test = super().prepared(test, context, within)
        return test if self._has_timed_out else test.model_copy(update={"counts_on": False, "row_memory": None})

    def poke(self, context: "Context") -> bool:
        with self.guarded(context):
            (result,) = self.run_tests(context)
        self._last = result
        if result.verdict == "Failed":
            self.log.info("Not yet. %s", result.summary)
            return False
        self.conclude(context, [result])
        return True

    def execute(self, context: "Context") -> Any:
        if self.deferrable:
            return self._defer(context)
        try:
            return BaseSensorOperator.execute(self, context)
        except (AirflowSensorTimeout, AirflowSkipException) as timeout:
            if self._last is None or self._last.verdict != "Failed":
                raise
            self._time_out(context, self._last, str(timeout))

    def _defer(self, context: "Context") -> None:
        from cat_airflow.tasks.triggers import HANDOVER_SECONDS, OVERTIME_SECONDS, CatTestTrigger

        trigger = CatTestTrigger(
            options=self.options,
            origin=self.origin and with_paths_rendered(self.origin, self.open_suite(context).render),
            deadline=time() + self.timeout,
            poke_interval=self.poke_interval,
            exponential_backoff=self.exponential_backoff,
            max_wait=self.max_wait.total_seconds() if self.max_wait else None,
            silent_fail=self.silent_fail,
            not_before=time() + HANDOVER_SECONDS,
            acceptance=self._acceptance(context),
        )
        # The trigger keeps the timeout, since it knows the last failure. Airflow's own is a backstop.
        backstop = timedelta(seconds=self.timeout + 2 * OVERTIME_SECONDS)
        self.defer(trigger=trigger, method_name="resume", timeout=backstop)

    def _acceptance(self, context: "Context") -> dict[str, Any] | None:
        """Look up the test's acceptance here, since a triggerer need not reach the history."""
        history = self.history(context)
        found = history.acceptances.get(history.test_id(self.test_name + self.instance(context)))
        if found is None:
            return None
        covered = {"up_to": found.up_to, "faults": found.faults.splitlines(), "sizes": found.sizes}
        return {"last_day": found.last_day.isoformat(), **covered}

    def resume(self, context: "Context", event: dict[str, Any]) -> None:
        result = Result.from_json(migrate_event(event, self.field("severity"))["result"])
        if event["timed_out"]:
            self._time_out(context, result, f"Sensor has timed out after {self.timeout} seconds.")
        elif result.verdict == "Error" and self.never_fail:
            raise AirflowSkipException(self.report(context, [result], is_warning=True).message)
        else:
            self.conclude(context, [result])

    def _counted(self, context: "Context", last: Result) -> Result:
        """Return the last failure as the history needs it, for which the test runs once more and counts on."""
        if not (last.verdict == "Failed" and last.differences and self.history(context).is_set_up):
            return last
        self._has_timed_out = True
        with self.guarded(context):
            (counted,) = self.run_tests(context)
        return counted if counted.verdict == "Failed" else last

    def _time_out(self, context: "Context", last: Result, why: str) -> None:
        self.log.warning("%s", why)
        last = self.report(context, [self._counted(context, last)], is_warning=self.soft_fail)
        if not last.only_warns:
            kind = AirflowSkipException if self.soft_fail else AirflowSensorTimeout
            self.fail(kind, f"{why} The last result:\n{last.message}")
        self.call_back(context)
