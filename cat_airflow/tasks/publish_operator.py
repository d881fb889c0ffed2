"""``CatPublishOperator``."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.loaders.loader import Settings
from cat_airflow.loaders.loading import load
from cat_airflow.loaders.publishing import STAND_IN, as_a_publish, entries_for
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import has_jinja
from cat_airflow.spec.publishing import Order
from cat_airflow.spec.result import Result
from cat_airflow.tasks.compat import XComArg
from cat_airflow.tasks.signatures import TableSignature
from cat_airflow.tasks.test_task import Finished

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite
    from cat_airflow.tasks.compat import Context

_NOT_BEGUN = "Nothing was published."
_BROKEN_OFF = "Nothing was published, unless the task was stopped just as it committed. A retry is safe."


class CatPublishOperator(TableSignature):
    """Check the rows of ``staged`` and, only if they pass, put them into ``table`` all at once.

    It also takes the arguments of ``CatTableOperator``, but ``where`` selects the rows to replace. The results are in
    XCom, under ``cat_results``, and the first is that of the publish itself. See docs/publishing.md.
    """

    template_fields: Sequence[str] = (*TableSignature.template_fields, "staged", "rejects_table", "path")
    ui_color = "#e5f5e3"
    _has_begun = _is_published = False

    def __init__(
        self,
        *,
        staged: str | XComArg,
        table: str | XComArg,
        checks: Sequence[Mapping[str, Any]] = (),
        path: str | PathLike[str] | None = None,
        mode: str = "replace",
        where: str | XComArg | None = None,
        rejects_table: str | XComArg | None = None,
        allowed_rejects: int | str | None = None,
        dry_run: bool = False,
        **kwargs: Any,
    ) -> None:
        if dry_run:  # Airflow sends an event for each outlet of a task that succeeds.
            kwargs["outlets"] = []
        super().__init__(table=table, where=where, checks=[STAND_IN, *checks], **kwargs)
        self.staged, self.mode, self.path = staged, mode, str(path) if isinstance(path, PathLike) else path
        self.rejects_table, self.allowed_rejects, self.is_dry_run = rejects_table, allowed_rejects, dry_run
        self._given = [name for name in ("staged", "where", "rejects_table") if getattr(self, name) is not None]
        try:
            self._order(is_late=lambda value: isinstance(value, XComArg) or has_jinja(value))
            if not (checks or path):
                raise ValueError("give checks, or a path that has them.")
            if "rejects_path" in self.options or self.read_draft().has_table_pattern:
                raise ValueError("it publishes one table, and its rejects go to rejects_table.")
        except ValueError as error:
            raise ValueError(f"Task {self.task_id!r}: {error}") from None

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in super().options.items() if name != "where"}

    def _order(self, **how: Any) -> Order:
        names = ("staged", "mode", "where", "rejects_table", "allowed_rejects")
        written = {name: self.field(name) for name in names} | {"dry_run": self.is_dry_run}
        for name in self._given:  # A template that gives None must not come to mean all rows.
            written[name] = "" if written[name] is None else written[name]
        return Order.read(written, **how)

    def run_tests(self, context: "Context") -> list[Result]:
        from cat_airflow.run.publishing.publish import publish

        self._has_begun = self._is_published = False
        suite = self.open_own_suite(context)
        own = suite.compile(self.read_draft())
        first = own.parts[0]
        if not (isinstance(own, TableTest) and isinstance(first, CheckTest)):
            raise CatTestError(getattr(first, "error", ""))
        from_a_file: list[BaseTest] = []
        if self.path:
            suite, from_a_file = self._checks_of_path(first, context)
        test = self.prepared(as_a_publish(own, from_a_file), context)
        assert isinstance(test, TableTest)
        order, self._has_begun = self._order(), True
        tests, results = zip(*publish(test, order, suite.session), strict=True)
        self.finished = [Finished(test.model_copy(update={"checks": tests}), results, suite.session)]
        self._is_published = results[0].passed
        return list(results)

    def _checks_of_path(self, own: CheckTest, context: "Context") -> tuple["OpenSuite", list[BaseTest]]:
        path = (Path(self.dag.fileloc).parent / str(self.path)).absolute()
        if path.is_dir():
            raise CatTestError("path must be one file: a suite, a contract or a manifest.")
        (loaded,) = load([path], Settings({}, {"conn_id": own.source.conn_id}))
        entries = entries_for(own.table, own.source.conn_id, loaded)
        suite = self.open_suite(context, loaded)
        return suite, [check for entry in entries for check in suite.compile(entry).parts]

    def store(self, context: "Context", results: Sequence[Result]) -> Result:
        """The task's message starts with what became of the table."""
        summary = super().store(context, results)
        opening = results[0].summary if self.finished else _NOT_BEGUN if not self._has_begun else _BROKEN_OFF
        self.result = summary.model_copy(update={"message": f"{opening} {summary.message}"})
        return self.result

    def vanished(self, context: "Context") -> list[Result]:
        """A publish that stops early does not get as far as all of its checks."""
        return super().vanished(context) if self._is_published else []

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from cat_airflow.tasks.lineage import lineage_of_a_publish

        is_written = self._is_published and not self.is_dry_run
        return lineage_of_a_publish(self.finished, self._order().staged, is_written=is_written)
