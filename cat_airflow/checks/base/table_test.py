"""The checks of one table, as tests that are ready to run."""

from collections.abc import Sequence

from pydantic import ConfigDict, Field, SkipValidation

from cat_airflow.checks.base.check import Check
from cat_airflow.checks.table.state import SavedState, without_dates
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.incremental import Incremental
from cat_airflow.spec.options import SetSpec
from cat_airflow.spec.query_test import Comparison, QueryTest
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.tables import TableName


class CheckTest(BaseTest, Comparison):
    """One check of a table, which gets a result of its own."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    check: SkipValidation[Check]
    #: Where the table lies. Its query is not used.
    source: SkipValidation[SetSpec] = Field(repr=False)
    table: TableName
    where: str = ""
    #: Whether no template can have put anything into ``where``.
    where_is_fixed: bool = False
    #: A sentence that ends its result's first line.
    remark: str = ""
    #: Whether the rows that a policy of row-level security shows are the ones to check.
    policy_is_intended: bool = False
    #: Whether a name in another letter case than the database's is left to the engine to find or to refuse.
    exact_names: bool = False
    #: The options that it has only from defaults, which are meant for other tables too.
    inherited: frozenset[str] = frozenset()
    #: The file for the offending rows of all of its table's checks.
    rejects_path: str = ""
    incremental: SkipValidation[Incremental | None] = None
    state: SkipValidation[SavedState] = Field(SavedState(), repr=False)

    @property
    def typed(self) -> str:
        """All that its author wrote into its check and its Where, as one text."""
        return f"{self.where} {[value for _, value in self.check]}"

    @property
    def lasting_where(self) -> str:
        """Its Where, less the layout and the dates that may move with the run."""
        return " ".join((self.where if self.where_is_fixed else without_dates(self.where)).split())

    @property
    def offenders(self) -> QueryTest:
        """The test that lists its offending rows, and wants none."""
        sets = (self.source._replace(query=self.where),)
        return QueryTest.model_construct(**dict(self), expectation=Expectation.EMPTY, sets=sets)


class TableTest(BaseTest):
    """Checks of one table, which run together and share one scan."""

    #: A check that could not be compiled is a settled test.
    checks: SkipValidation[tuple[BaseTest, ...]]
    run_date: RunDate = RunDate()

    @property
    def parts(self) -> Sequence[BaseTest]:
        return self.checks
