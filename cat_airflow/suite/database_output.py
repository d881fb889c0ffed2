"""Results as rows of a table, or as calls of a procedure: all of a run's, or none."""

import re
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.secrets import redact
from cat_airflow.run.session import explain
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Labels, Result
from cat_airflow.spec.spelling import squash
from cat_airflow.suite.definitions import NAME_PART, SQL_NAME, DatabaseOutput
from cat_airflow.suite.placeholders import from_environment
from cat_airflow.suite.runtime import RunningProject

Record = dict[str, Any]

_EXECUTION = "executionguid"
_ALSO = {"testname": "name", "testsuite": "suite", "testfullname": "fullname", "testorder": "order"}
_ALSO |= {"result": "testresult", "verdict": "testresult", "differences": "numberoferrors"}


class UncertainWriteError(CatTestError):
    """The rows may have been stored, so that another try could store them twice."""


def write_rows(output: DatabaseOutput, results: Sequence[Result], running: RunningProject, run_id: str) -> None:
    """The same results of the same run have one execution id. A table that already holds it is left alone."""
    target = from_environment(output.target)
    if not SQL_NAME.fullmatch(target):
        raise CatTestError(f"{target!r} is not a name. Write it like reports.test_results.")
    project = running.project.path
    execution = str(uuid.uuid5(uuid.NAMESPACE_URL, repr([run_id, project.name, *map(Result.to_json, results)])))
    records = [_record(result, project.name.partition(".")[0], execution) for result in results]
    database = running.resolve(from_environment(output.database))
    hook = database.new_hook()
    if not hasattr(hook, "get_conn"):
        raise CatTestError("Its data source is a file, not a database.")
    try:
        with closing(hook.get_conn()) as connection:
            if hook.supports_autocommit:
                hook.set_autocommit(connection, False)
            writer = _Writer(hook, connection, target)
            try:
                if output.is_procedure:
                    writer.call(database.engine.dialect, records)
                else:
                    writer.insert(records)
            except BaseException:
                with suppress(Exception):
                    connection.rollback()
                raise
            _commit(connection)
    except CatTestError:
        raise
    except Exception as error:
        raise CatTestError(f"{redact(explain(error, private=False))} No row was stored.") from None


def _commit(connection: Any) -> None:
    try:
        connection.commit()
    except Exception as error:
        cause = redact(explain(error, private=False))
        raise UncertainWriteError(f"The commit was not confirmed, so see whether the rows are there. {cause}") from None


class _Writer:
    def __init__(self, hook: Any, connection: Any, target: str) -> None:
        self._cursor = connection.cursor()
        self._target = target
        self._mark = hook.placeholder
        self._quote = hook.escape_word_format.format

    def insert(self, records: Sequence[Record]) -> None:
        self._cursor.execute(f"select * from {self._target} where 1 = 0")
        names = [entry[0] for entry in self._cursor.description]
        self._cursor.fetchall()
        fields = {self._quote(name): _field(name) for name in names if _field(name) in records[0]}
        if not fields:
            raise CatTestError("None of its columns is named like a part of a result, such as name or test_result.")
        for column, field in fields.items():
            if field == _EXECUTION and self._holds(column, records[0][_EXECUTION]):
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

    def _parameters(self, current_schema: str) -> list[str]:
        name, *outer = [part.strip('"[]`').lower() for part in reversed(re.findall(NAME_PART, self._target))]
        self._cursor.execute(
            "select p.specific_name, p.parameter_name from information_schema.parameters p"
            " join information_schema.routines r"
            " on r.routine_schema = p.specific_schema and r.specific_name = p.specific_name"
            f" where r.routine_type = 'PROCEDURE' and lower(r.routine_name) = {self._mark}"
            f" and lower(r.routine_schema) = lower({self._mark if outer else current_schema})"
            " order by p.ordinal_position",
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
