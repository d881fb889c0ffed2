"""Write results into a database in one transaction, which a timeout or a kill leaves uncommitted."""

import re
import threading
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from cat_airflow.engines.connections import Database
from cat_airflow.engines.dialect import Dialect
from cat_airflow.publish.report import Report
from cat_airflow.publish.sink import UncertainWriteError
from cat_airflow.runtime.session import Session, StoppedError, error_text
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Labels, Result
from cat_airflow.spec.spelling import squash

Record = dict[str, Any]

_EXECUTION = "executionguid"
_NAMES, _TIMES = ("fullname", "name"), ("startedon", "finishedon")
#: A column may keep only whole seconds.
_ROUNDING = timedelta(seconds=1)
_ALSO = {"testname": "name", "testsuite": "suite", "testfullname": "fullname", "testorder": "order"}
_ALSO |= {"result": "testresult", "verdict": "testresult", "differences": "numberoferrors"}


def records_of(report: Report, suite: str) -> list[Record]:
    """The same outcomes of the same run have one execution id, so that a second try stores nothing twice."""
    outcomes = [(result.name, result.verdict, result.differences) for result in report.results]
    execution = str(uuid.uuid5(uuid.NAMESPACE_URL, repr([report.run_id, suite, outcomes])))
    return [_record(result, suite, execution) for result in report.results]


def write_records(
    records: Sequence[Record], database: Database, target: str, session: Session, *, is_procedure: bool, is_retry: bool
) -> None:
    """Write in a thread of its own: a driver that waits for a lock hears of neither a timeout nor a signal."""
    transaction = _Transaction(database, target, is_procedure=is_procedure, is_retry=is_retry)
    threading.Thread(target=transaction.run, args=(records,), daemon=True, name="cat-airflow-output").start()
    try:
        while wait([transaction.outcome], timeout=0.1).not_done:
            session.pulse()
    except BaseException as error:
        was_in_time = transaction.abandon()
        if not isinstance(error, StoppedError):
            raise
        if not was_in_time:
            raise _uncertain("The database did not answer in time.") from None
        raise CatTestError("It was stopped, or ran past its timeout. No row was stored.") from None
    transaction.outcome.result()


def _uncertain(cause: str) -> UncertainWriteError:
    return UncertainWriteError(f"The commit was not confirmed, so see whether the rows are there. {cause}")


class _Transaction:
    """One write, which another thread can call off until it commits."""

    def __init__(self, database: Database, target: str, *, is_procedure: bool, is_retry: bool) -> None:
        self.outcome: Future[None] = Future()
        self._hook = database.new_hook()
        if not hasattr(self._hook, "get_conn"):
            raise CatTestError("Its data source is a file, not a database.")
        self._source = database.source
        self._dialect = database.engine.dialect
        self._target = target
        self._is_procedure = is_procedure
        self._is_retry = is_retry
        self._connection: Any = None
        #: Whoever takes it first decides between the commit and the rollback.
        self._decision = threading.Lock()

    def run(self, records: Sequence[Record]) -> None:
        try:
            with closing(self._source(self._hook, "select 1").log_in()) as self._connection:
                self._write(records)
            self.outcome.set_result(None)
        except CatTestError as error:
            self.outcome.set_exception(error)
        except Exception as error:
            self.outcome.set_exception(CatTestError(f"{error_text(error)} No row was stored."))

    def abandon(self) -> bool:
        """Keep it from committing, and return whether that was in time."""
        was_in_time = self._decision.acquire(blocking=False)
        for method in ("cancel", "interrupt"):
            with suppress(Exception):  # Not every driver has one.
                getattr(self._connection, method)()
        return was_in_time

    def _write(self, records: Sequence[Record]) -> None:
        writer = _Writer(self._hook, self._connection, self._target)
        try:
            if self._is_procedure:
                writer.call(self._dialect, records)
            else:
                writer.insert(records, is_retry=self._is_retry)
            if not self._decision.acquire(blocking=False):
                raise CatTestError("It was called off.")
        except BaseException:
            with suppress(Exception):
                self._connection.rollback()
            raise
        try:
            self._connection.commit()
        except Exception as error:
            raise _uncertain(error_text(error)) from None


class _Writer:
    """The statements that store records."""

    def __init__(self, hook: Any, connection: Any, target: str) -> None:
        self._cursor = connection.cursor()
        self._target = target
        self._mark = hook.placeholder
        self._quote = hook.escape_word_format.format

    def insert(self, records: Sequence[Record], *, is_retry: bool) -> None:
        """Leave a table alone that already holds the execution id or, on a retry, all of these very results."""
        self._cursor.execute(f"select * from {self._target} where 1 = 0")
        names = [entry[0] for entry in self._cursor.description]
        self._cursor.fetchall()
        fields = {self._quote(name): _field(name) for name in names if _field(name) in records[0]}
        if not fields:
            raise CatTestError("None of its columns is named like a part of a result, such as name or test_result.")
        for column, field in fields.items():
            if field == _EXECUTION and self._holds(column, records[0][_EXECUTION]):
                return
        if is_retry and _EXECUTION not in fields.values() and all(self._holds_row(fields, each) for each in records):
            return
        statement = f"insert into {self._target} ({', '.join(fields)}) values ({self._marks(len(fields))})"
        self._cursor.executemany(statement, [tuple(map(record.get, fields.values())) for record in records])

    def call(self, dialect: Dialect, records: Sequence[Record]) -> None:
        if not dialect.procedure_call:
            raise CatTestError("A Procedure works on PostgreSQL, MySQL and SQL Server. Give a Table in its place.")
        fields = list(map(_field, self._parameters(dialect.procedure_schema)))
        if records[0].keys().isdisjoint(fields):
            raise CatTestError("There is no such procedure, or it has no parameter such as name or test_result.")
        call = dialect.procedure_call.format(self._target, self._marks(len(fields)))
        for record in records:
            self._cursor.execute(call, tuple(map(record.get, fields)))

    def _holds(self, column: str, value: str) -> bool:
        self._cursor.execute(f"select count(*) from {self._target} where {column} = {self._mark}", (value,))
        return bool(self._cursor.fetchall()[0][0])

    def _holds_row(self, fields: Mapping[str, str], record: Record) -> bool:
        """Look for a result by its name and its time. A table that lacks either cannot tell it from another night's."""
        names = {column: record[field] for column, field in fields.items() if field in (*_NAMES, "project")}
        times = [column for column, field in fields.items() if field in _TIMES]
        if not times or set(_NAMES).isdisjoint(fields.values()):
            return False
        moment = record[fields[times[0]]]
        terms = [*(f"{column} = {self._mark}" for column in names), f"{times[0]} between {self._mark} and {self._mark}"]
        values = (*names.values(), moment - _ROUNDING, moment + _ROUNDING)
        self._cursor.execute(f"select count(*) from {self._target} where {' and '.join(terms)}", values)
        return bool(self._cursor.fetchall()[0][0])

    def _parameters(self, current_schema: str) -> list[str]:
        name, *outer = [part.strip('"[]`').lower() for part in reversed(self._target.split("."))]
        self._cursor.execute(
            "select p.SPECIFIC_NAME, p.PARAMETER_NAME from INFORMATION_SCHEMA.PARAMETERS p"
            " join INFORMATION_SCHEMA.ROUTINES r"
            " on r.ROUTINE_SCHEMA = p.SPECIFIC_SCHEMA and r.SPECIFIC_NAME = p.SPECIFIC_NAME"
            f" where r.ROUTINE_TYPE = 'PROCEDURE' and lower(r.ROUTINE_NAME) = {self._mark}"
            f" and lower(r.ROUTINE_SCHEMA) = lower({self._mark if outer else current_schema})"
            " order by p.ORDINAL_POSITION",
            (name, *outer[:1]),
        )
        found = self._cursor.fetchall()
        if len({procedure for procedure, _ in found}) > 1:
            raise CatTestError("Several procedures have that name.")
        return [parameter or "" for _, parameter in found]

    def _marks(self, count: int) -> str:
        return ", ".join([self._mark] * count)


def _field(name: str) -> str:
    """``TestResult``, ``test_result``, ``@TestResult`` and ``p_test_result`` are one."""
    plain = squash(re.sub(r"^(@|p_|in_)", "", name, flags=re.IGNORECASE))
    return _ALSO.get(plain, plain)


def _record(result: Result, project: str, execution: str) -> Record:
    labels = result.labels or Labels(name=result.name)
    start = (result.started_at or datetime.now(UTC)).astimezone(UTC).replace(tzinfo=None)
    values = {
        "execution_guid": execution,
        "project": project,
        "full_name": labels.full_name,
        **labels.model_dump(),
        "tags": "; ".join(labels.tags),
        "expectation": result.expectation,
        "test_result": result.verdict,
        "message": result.message,
        "raw_message": result.message,
        "exception": result.message if result.verdict == "Error" else None,
        "number_of_errors": result.differences,
        "first_rows": result.first_rows,
        "second_rows": result.second_rows,
        "started_on": start,
        "finished_on": start + timedelta(seconds=result.seconds),
        "log_url": result.log_url,
    }
    return {squash(name): value for name, value in values.items()}
