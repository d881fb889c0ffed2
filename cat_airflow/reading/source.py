"""One query on any ``DbApiHook``, through plain DB-API batches. The engines' own sources build on this one."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Any, ClassVar

from cat_airflow.reading.rowset import Batch, Column, Kind
from cat_airflow.reading.statement import STANDARD, Statement
from cat_airflow.reading.values import PLAIN, from_python
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import Parameters

NO_RESULT = "The statement returned no result set. A test needs a query."

_PYTHON_KINDS: dict[Any, Kind] = {
    **dict.fromkeys((int, float, Decimal, bool), Kind.NUMBER),
    **dict.fromkeys((date, datetime), Kind.INSTANT),
    str: Kind.TEXT,
}
_NAMED_KINDS = {
    Kind.NUMBER: r"(tiny|small|big|u)?int(eger|\d*)|(big)?numeric|number|decimal|double|real|float\d*|bool(ean)?",
    Kind.INSTANT: r"date(time)?\d*|timestamp",
    Kind.TEXT: r"n?varchar|string",
}


class Source:
    """All methods but ``cancel`` are called from one thread."""

    syntax: ClassVar[re.Pattern[str]] = STANDARD
    #: Whether ``fetch`` returns lines of text rather than tuples.
    in_lines = False
    #: Whether a query is held to a single statement.
    single: ClassVar[bool] = False
    #: The most rows fetched at once. It bounds memory when rows suddenly get large.
    fetch_rows: ClassVar[int] = 128
    #: What the numbers in ``cursor.description`` mean, for a driver that uses numbers.
    type_codes: ClassVar[Mapping[Any, Kind]] = {}

    def __init__(self, hook: Any, sql: str, parameters: Parameters | None = None, at_most: int | None = None) -> None:
        self.hook = hook
        self.statement = Statement(sql, self.syntax)
        self.statement.refuse_writing(single=self.single)
        self.parameters = parameters or None
        #: No more rows than this will be read. A source may tell its server.
        self.at_most = at_most
        self.cancelled = False
        self.connection: Any = None
        self.cursor: Any = None
        self._early: Batch = []

    def connect(self) -> None:
        self.connection = self.hook.get_conn()
        if self.hook.supports_autocommit:
            with suppress(Exception):  # Some ODBC drivers have no transactions to turn on.
                self.hook.set_autocommit(self.connection, False)

    def open(self) -> list[Column]:
        columns = self.execute()
        order = self.statement.order([column.name for column in columns])
        return [replace(column, order=order.get(at)) for at, column in enumerate(columns)]

    def execute(self) -> list[Column]:
        self.cursor = self.new_cursor()
        self.run(self.statement.sql)
        if not self.cursor.description:  # Some drivers learn the columns with the first row.
            self._early = self.fetch(1)
        if not self.cursor.description:
            raise CatTestError(NO_RESULT)
        return [self.column(entry) for entry in self.cursor.description]

    def new_cursor(self) -> Any:
        return self.connection.cursor()

    def run(self, sql: str) -> Any:
        # Without parameters, a % in the query is not a placeholder.
        return self.cursor.execute(sql, self.parameters) if self.parameters else self.cursor.execute(sql)

    def column(self, entry: Sequence[Any]) -> Column:
        code = entry[1]
        kind = _PYTHON_KINDS.get(code) if isinstance(code, type) else self.type_codes.get(code)
        if isinstance(code, str):
            bare = re.sub(r"^nullable\(|\(.*|\)$", "", code.lower())
            kind = next((kind for kind, names in _NAMED_KINDS.items() if re.fullmatch(names, bare)), None)
        scale = f" scale {entry[5]}" if len(entry) > 5 and entry[5] else ""
        return Column(str(entry[0]), kind or Kind.ANY, f"{getattr(code, '__name__', code)}{scale}")

    def fetch(self, size: int) -> Batch:
        """About ``size`` rows. None at all means that the query ended well."""
        early, self._early = self._early, []
        return early or to_rows(self.cursor.fetchmany(size) or ())

    def cancel(self) -> None:
        """Stop the query on the server. Called from another thread, again and again until the reader is done."""
        for owner, name in ((self.cursor, "cancel"), (self.connection, "cancel"), (self.connection, "interrupt")):
            if stop := getattr(owner, name, None):
                stop()
                return

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise CatTestError("The query was cancelled.")

    def close(self) -> None:
        try:
            self.connection.rollback()
        finally:
            self.connection.close()


def to_rows(fetched: Sequence[Any]) -> Batch:
    rows = [tuple(row.values() if isinstance(row, dict) else row) for row in fetched]
    if PLAIN.issuperset(map(type, chain.from_iterable(rows))):
        return rows
    columns = zip(*rows, strict=True)
    plain = [cells if PLAIN.issuperset(map(type, cells)) else map(from_python, cells) for cells in columns]
    return list(zip(*plain, strict=True))
