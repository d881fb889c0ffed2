"""Run one test. The operator, the sensor and the command line all come through here."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from time import monotonic
from typing import Any

from cat_airflow.compare.columns.layout import Layout, Unpaired, lay_out
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.sets import AnotherPassError, Caution, compare_sets, list_rows
from cat_airflow.compare.summary.tally import Sink
from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.engines.secrets import redact
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.syntax_tree import is_bare_aggregate
from cat_airflow.report import message
from cat_airflow.report.differences import DifferencesWriter
from cat_airflow.report.findings import findings
from cat_airflow.report.provenance import with_provenance
from cat_airflow.report.storage import whole_file
from cat_airflow.run import strategy
from cat_airflow.run.pushdown.remainder import Remainder
from cat_airflow.run.session import Query, Session, StoppedError, explain
from cat_airflow.run.time_zones import in_their_zones
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import MOST_ERRORS_LOGGED, Spec, make_spec
from cat_airflow.spec.result import Result

#: A variable or a tag. An array such as '{{1,2}}' or '{{a,b}}' is neither.
_JINJA = re.compile(r"\{\{-?\s*[A-Za-z_]\w*\s*([.|(\[+~]|-?\}\}|-\s|if\s)|\{%-?\s*(if|for|set|raw|include)\b")


def run_test(**options: Any) -> Result:
    """Run one test with no DAG. Options that make no sense raise ``ValueError``; any other trouble is an Error."""
    spec = make_spec(options)
    for each in spec.sets:
        if _JINJA.search(repr((each.query, each.parameters, each.file))):
            raise ValueError(f"The {each.side} set holds Jinja, which run_test does not render. Fill it in first.")
    return run(spec, Session())


def run(spec: Spec, session: Session, name: str = "", part: Callable[[], Remainder] | None = None) -> Result:
    """``part`` gives queries that stand in for the test's own, to cover only some of their rows."""
    started = monotonic()
    if spec.maximum_errors_logged > MOST_ERRORS_LOGGED:
        session.log.warning("MaximumErrorsLogged is %d. Using the most allowed, 50.", spec.maximum_errors_logged)
    try:
        result = _verdict(spec, session, part() if part else Remainder([session.query(each) for each in spec.sets]))
    except (Exception, StoppedError) as error:
        result = failure(error, private=spec.private)
    seconds = round(monotonic() - started, 3)
    return with_provenance(spec, result.model_copy(update={"name": name, "seconds": seconds}))


def failure(error: BaseException, *, private: bool) -> Result:
    """The Error that stands for an exception. The exception itself goes no further: its text may quote data."""
    return message.error(redact(explain(error, private=private)))


def _verdict(spec: Spec, session: Session, whole: Remainder) -> Result:
    if spec.expectation.two_sets or not is_bare_aggregate(whole.queries[0].statement):
        return _look(spec, session, whole)
    if message.judge(spec, Result(first_rows=1, differences=1, complete=True)).passed:
        raise CatTestError(f"It could never fail. {_bare_aggregate(spec)}")
    return _look(spec, session, whole, [_bare_aggregate(spec)])


def _bare_aggregate(spec: Spec) -> str:
    return (
        f"An aggregate such as count(*) returns one row even when it counts none, and '{spec.expectation}' looks at "
        "the rows, not at the number in them. Select the rows themselves, or add a HAVING."
    )


def _look(spec: Spec, session: Session, whole: Remainder, hints: Sequence[str] = ()) -> Result:
    remainder = strategy.choose(spec, whole, session)
    if spec.expectation.rule.only_counts:
        enough = spec.expectation.rule.enough_rows
        rows = remainder.rows[0] if remainder.rows else _count(session, whole.queries, enough)
        found = Result(first_rows=min(rows, enough or rows), complete=not enough or rows < enough, hints=list(hints))
        return message.judge(spec, found)
    caution = Caution.NONE
    while True:
        try:
            result = _compare(spec, session, remainder, caution, hints)
            remainder.vouch_for(result)
            return result
        except AnotherPassError as again:
            caution = again.caution
            session.log.info("Reading both sets again: %s.", caution.value)
        except CannotProveError as reason:
            remainder = strategy.stream(whole, str(reason), session)


def _count(session: Session, queries: Sequence[Query], at_most: int | None) -> int:
    with session.read(queries, at_most) as (rows,):
        return sum(map(len, rows.batches))


def _compare(spec: Spec, session: Session, remainder: Remainder, caution: Caution, hints: Sequence[str]) -> Result:
    def announce(way: str) -> None:
        session.log.info("Rows are paired %s.", way)

    # One row past the limit tells whether the scan was complete.
    at_most = None if spec.expectation.two_sets or spec.counts_all else max(spec.sample_size, 1) + 1
    with _read(session, remainder, at_most) as sets, closing(Workspace(session.pulse)) as space:
        layout = lay_out([rows.columns for rows in sets], spec)
        if isinstance(layout, Unpaired):
            return message.unpaired_columns(spec, layout)
        sets = in_their_zones(sets, remainder.queries, layout)
        with differences_sink(spec, layout) as sink:
            if spec.expectation.two_sets:
                # What pushdown leaves over comes in no promised order.
                how = spec.model_copy(update={"sort_data": True}) if remainder.rows else spec
                outcome = compare_sets(sets, layout, how, space, sink, caution, announce)
                for rows in sets if remainder.sizes else ():
                    deque(rows.batches, 0)  # Only their ends show that these were the rows that it counted.
            else:
                outcome = list_rows(sets[0], layout, spec, space, sink)
        if remainder.rows:
            outcome.rows, outcome.orders_differ = remainder.rows, False
            outcome.tally.whereabouts = None  # It has seen only some of the rows.
        found = findings(spec, outcome, redact)
        found.hints += hints
        return message.judge(spec, found)


@contextmanager
def _read(session: Session, remainder: Remainder, at_most: int | None) -> Iterator[Sequence[RowSet]]:
    if not remainder.queries:
        yield [RowSet(columns, iter(())) for columns in remainder.columns]
        return
    with session.read(remainder.queries, at_most) as sets:
        yield remainder.restore(sets)


@contextmanager
def differences_sink(spec: Spec, layout: Layout) -> Iterator[Sink | None]:
    if not spec.differences_path:
        yield None
        return
    with whole_file(spec.differences_path) as file:
        writer = DifferencesWriter(file, spec.differences_path, layout, redact)
        try:
            yield writer
        finally:
            writer.finish()
