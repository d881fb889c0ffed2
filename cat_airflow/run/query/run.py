"""Run a test of queries, or one key range of it."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from math import inf
from operator import add, sub

from cat_airflow.compare.columns.layout import Layout, Unpaired, lay_out
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.sets import AnotherPassError, Caution, Outcome, compare_sets, list_rows
from cat_airflow.compare.summary.tally import Sink
from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.message.comparison import bare_aggregate, unpaired_columns
from cat_airflow.message.sample import masked_findings
from cat_airflow.reading.columns import Column
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.statement import Statement
from cat_airflow.reading.syntax_tree import always_has_rows
from cat_airflow.run.judge import assess
from cat_airflow.run.query import strategy
from cat_airflow.run.query.repair.script import write_script
from cat_airflow.run.query.repair.table_repair import TableRepair
from cat_airflow.run.query.second_look import SecondLook
from cat_airflow.run.query.sides import Remainder, in_their_zones
from cat_airflow.run.query.trait_counts import count_in_all_rows
from cat_airflow.runtime.differences import differences_sink
from cat_airflow.runtime.known_rows import sieve_for
from cat_airflow.runtime.lag import MOST_SUSPECTS
from cat_airflow.runtime.session import Session
from cat_airflow.runtime.storage import remove
from cat_airflow.spec.assessment import Grade
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.option_types import MatchColumns
from cat_airflow.spec.privacy import MOST_ERRORS_LOGGED
from cat_airflow.spec.query_test import QueryTest


def run_query(test: QueryTest, session: Session, part: Remainder | None = None) -> Findings:
    """Read the test's sets. ``part`` has queries that stand in for the test's own, to cover some of their rows."""
    if not test.repair_path:
        return _run(test, session, part)
    remove(test.repair_path)
    with closing(Workspace(session.pulse)) as space:

        def compare(fellow: QueryTest) -> TableRepair:
            session.log.info("%s", f"Comparing {'.'.join(fellow.repair_table)} too, for the repair script.")
            other = TableRepair(fellow, session, space)
            _run(fellow.model_copy(update={"differences_path": None}), session, None, other)
            return other

        repair = TableRepair(test, session, space)
        found = _run(test, session, part, repair)
        if repair.is_compared:
            found.hints += write_script(repair, compare, space)
    return found


def _run(test: QueryTest, session: Session, part: Remainder | None, repair: TableRepair | None = None) -> Findings:
    if test.privacy.maximum_errors_logged > MOST_ERRORS_LOGGED:
        text = "MaximumErrorsLogged is %d. Using the most allowed, 50."
        session.log.warning(text, test.privacy.maximum_errors_logged)
    own = [session.query(each) for each in test.sets]
    always_has_one_row = not test.expectation.two_sets and always_has_rows(own[0].statement)
    one_row = Findings(first_rows=1, differences=0 if test.expectation.rule.only_counts else 1, complete=True)
    if always_has_one_row and assess(test, one_row).grade is Grade.PASS:
        raise CatTestError(f"It could never fail. {bare_aggregate(test)}")
    if test.allowed_lag and test.key and any(query.statement.may_vary for query in own):
        raise CatTestError(
            "Allowed lag reads rows again, and a query with a limit or a sample may then give others. "
            "Select the rows by a condition."
        )
    statements = [query.statement for query in own] if test.privacy.masks else []
    found = _Reading(test, session, replace(part or Remainder(own), statements=statements), repair).findings()
    if always_has_one_row:
        found.hints.append(bare_aggregate(test))
    return found


def _key_of_one_set(test: QueryTest, columns: Sequence[Column], statements: Sequence[Statement]) -> Sequence[int]:
    """Return where a set has the test's key. A key from the defaults need not fit, unless known rows go by it."""
    if not (test.key and (test.known_rows or test.row_memory)):
        return ()
    keyed = test.model_copy(update={"tolerance": Decimal(0), "match_columns": MatchColumns.BY_POSITION})
    try:
        layout = lay_out([columns, columns], keyed, [*statements, *statements])
    except CatTestError:
        if test.known_rows:
            raise
        return ()
    assert isinstance(layout, Layout)
    return layout.key


class _Reading:
    """The passes over a test's sets. Most tests need one."""

    def __init__(self, test: QueryTest, session: Session, whole: Remainder, repair: TableRepair | None) -> None:
        self._test = test
        self._session = session
        self._whole = whole
        self._repair = repair
        self._allows_lag = bool(test.allowed_lag and test.key and test.expectation.two_sets)

    def findings(self) -> Findings:
        test, session, whole = self._test, self._session, self._whole
        remainder = strategy.choose(test, whole, session)
        if test.expectation.rule.only_counts:
            return self._count(remainder)
        caution = Caution.NONE
        while True:
            try:
                found = self._compare(remainder, caution)
            except AnotherPassError as again:
                caution = again.caution
                session.log.info("Reading both sets again: %s.", caution.value)
                continue
            except CannotProveError as reason:
                remainder = strategy.stream(whole, str(reason), session)
                continue
            if self._allows_lag or not (remainder.is_second_reading and self._would_pass(found)):
                return found
            reason_to_stream = "some rows are not identical, and only a single reading can show that they pass"
            remainder = strategy.stream(whole, reason_to_stream, session)

    def _would_pass(self, found: Findings) -> bool:
        return not found.faults and assess(self._test, found).is_within_thresholds

    def _count(self, remainder: Remainder) -> Findings:
        enough = self._test.expectation.rule.enough_rows
        if remainder.rows:
            rows = remainder.rows[0]
        else:
            with self._session.read(remainder.queries, enough) as (only_set,):
                rows = sum(map(len, only_set.batches))
        return Findings(first_rows=min(rows, enough or rows), complete=not enough or rows < enough)

    def _compare(self, remainder: Remainder, caution: Caution) -> Findings:
        test = self._test
        # One row past the limit tells whether the scan was complete.
        at_most = None if test.expectation.two_sets or test.counts_all else int(test.most_counted) + 1
        with closing(Workspace(self._session.pulse)) as space, ExitStack() as files:
            with self._read(remainder, at_most) as sets:
                columns = [rows.columns for rows in sets]
                layout = lay_out(columns, test, self._whole.statements)
                if isinstance(layout, Unpaired):
                    return unpaired_columns(test, layout)
                sets = in_their_zones(sets, remainder.queries, layout)
                sink = files.enter_context(differences_sink(test.differences_path, layout, test.privacy))
                if not test.expectation.two_sets:
                    key = _key_of_one_set(test, columns[0], self._whole.statements)
                    sieve = sieve_for(test, key, layout.names, self._session)
                    return masked_findings(test, list_rows(sets[0], layout, test, space, sink, sieve))
                outcome = self._pair(sets, layout, remainder, space, caution, sink)
            return self._conclude(outcome, columns, space, sink, saw_all_rows=not remainder.rows)

    @property
    def _wanted_later(self) -> float:
        """How many of the differences are needed once the comparison is over."""
        if self._repair or (self._allows_lag and self._test.differences_path):
            return inf
        return MOST_SUSPECTS if self._allows_lag else 0

    def _pair(
        self,
        sets: Sequence[RowSet],
        layout: Layout,
        remainder: Remainder,
        space: Workspace,
        caution: Caution,
        sink: Sink | None,
    ) -> Outcome:
        # What pushdown leaves over comes in no promised order.
        test = self._test.model_copy(update={"sort_data": True}) if remainder.rows else self._test
        sink = None if self._allows_lag else sink  # Which differences count is not known yet.
        sieve = sieve_for(test, layout.key, layout.names, self._session)
        outcome = compare_sets(sets, layout, test, space, sink, caution, self._announce, self._wanted_later, sieve)
        if not remainder.rows:
            strategy.suggest_pushdown(test, remainder, self._session)
            return outcome
        for rows in sets:
            deque(rows.batches, 0)  # Only their ends show that these were the rows that it counted.
        grown = map(sub, outcome.rows, remainder.sizes) if self._allows_lag and remainder.sizes else (0, 0)
        return replace(outcome, rows=list(map(add, remainder.rows, grown)), orders_differ=False)

    def _conclude(
        self,
        outcome: Outcome,
        columns: Sequence[Sequence[Column]],
        space: Workspace,
        sink: Sink | None,
        *,
        saw_all_rows: bool,
    ) -> Findings:
        """Wait out the lag, write the files, and word what is left."""
        sides, settling = self._whole.sides(columns, outcome.layout.positions), None
        if self._allows_lag:
            outcome, settling = SecondLook(self._test, sides, outcome, space, self._session).outcome(self._wanted_later)
            saw_all_rows &= settling.was_skipped
            if sink:
                for difference in outcome.tally.kept():
                    sink(difference)
        if not saw_all_rows:
            outcome.traits = count_in_all_rows(outcome.traits, sides, self._session)
        if self._repair:
            self._repair.take(outcome, columns)
        found = masked_findings(self._test, outcome)
        found.settling = settling
        return found

    def _announce(self, way: str) -> None:
        self._session.log.info("Rows are paired %s.", way)

    @contextmanager
    def _read(self, remainder: Remainder, at_most: int | None) -> Iterator[Sequence[RowSet]]:
        if not remainder.queries:
            yield [RowSet(columns, iter(())) for columns in remainder.columns]
            return
        with self._session.read(remainder.queries, at_most) as sets:
            # Live rows need not be as many as were counted.
            yield (replace(remainder, sizes=()) if self._allows_lag else remainder).restore(sets)
