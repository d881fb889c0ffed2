"""MySQL and MariaDB, through an unbuffered cursor that leaves every cell as the server printed it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from importlib import import_module
from typing import Any

from cat_airflow.reading import lines, parse
from cat_airflow.reading.rowset import Batch, Column, Kind
from cat_airflow.reading.source import NO_RESULT, Source
from cat_airflow.reading.statement import MYSQL
from cat_airflow.reading.values import Json, text_of
from cat_airflow.spec.errors import CatTestError

#: By the protocol's type numbers. Any other type is text, or bytes if its cells arrive as bytes.
_TYPES: dict[int, tuple[str, Kind, lines.Parser]] = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), ("integer", Kind.NUMBER, int)),
    **dict.fromkeys((0, 246), ("decimal", Kind.NUMBER, parse.decimal)),
    4: ("float", Kind.NUMBER, parse.single),
    5: ("double", Kind.NUMBER, parse.double),
    16: ("bit", Kind.NUMBER, int),
    **dict.fromkeys((10, 14), ("date", Kind.INSTANT, parse.moment)),
    **dict.fromkeys((7, 12), ("datetime", Kind.INSTANT, parse.moment)),
    11: ("time", Kind.CLOCK, parse.span),
    245: ("json", Kind.JSON, Json),
}
_TEXT = ("text", Kind.TEXT, str)
_BINARY_FLAG, _BINARY_CHARSET = 128, 63
_NO_LIMIT = 2**64 - 1
_A_YEAR = 31536000
_IDENTITY = "select concat_ws(' ', connection_id(), @@server_id, @@hostname, @@port)"


class MySqlSource(Source):
    syntax = MYSQL
    single = True
    in_lines = True

    def connect(self) -> None:
        self.connection = self.hook.get_conn()
        self._driver = type(self.connection).__module__.partition(".")[0]
        if self._driver == "mysql":
            self.connection.set_charset_collation("utf8mb4")
        elif self.connection.character_set_name() != "utf8mb4":  # Any other would print some characters as ?
            self.connection.set_character_set("utf8mb4")
        self._session, self._server = self._identify(self.connection)
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(
                # UTC makes a TIMESTAMP print as its instant. The long timeout lets this side wait for the other.
                f"set session time_zone = '+00:00', net_write_timeout = {_A_YEAR},"
                f" sql_select_limit = {self.at_most or _NO_LIMIT}"
            )
            cursor.execute("set session transaction read only")

    @staticmethod
    def _identify(connection: Any) -> list[str]:
        with closing(connection.cursor()) as cursor:
            cursor.execute(_IDENTITY)
            (row,) = cursor
        (identity,) = row.values() if isinstance(row, dict) else row
        return str(identity).split(" ", 1)

    def new_cursor(self) -> Any:
        if self._driver == "mysql":
            return self.connection.cursor(raw=True, buffered=False)
        if self._driver == "pymysql":  # Installed under the name MySQLdb
            self.connection.decoders = {}
        else:
            text_or_bytes = [(_BINARY_FLAG, bytes), (None, str)]
            self.connection.converter = {code: str if code in _TYPES else text_or_bytes for code in range(256)}
            self.connection.converter[16] = bytes
        return self.connection.cursor(import_module(f"{self._driver}.cursors").SSCursor)

    def execute(self) -> list[Column]:
        columns = self._start(self.statement.sql)
        if any(column.type_name == "float" for column in columns) and self.statement.is_select:
            # The server prints only six digits of a FLOAT, so 16777216 and 16777215 would pass as equal.
            self.cancel()
            self.close()
            self.connect()
            self._start(self._with_whole_floats(columns))
        self._encoders = [self._encoder(*pair) for pair in zip(columns, self.cursor.description, strict=True)]
        return columns

    def _start(self, sql: str) -> list[Column]:
        self.cursor = self.new_cursor()
        self.run(sql)
        if not self.cursor.description:
            raise CatTestError(NO_RESULT)
        columns = []
        for name, code, *_ in self.cursor.description:
            type_name, kind, parser = _TYPES.get(code, _TEXT)
            columns.append(Column(name, kind, type_name, parser))
        return columns

    def _with_whole_floats(self, columns: Sequence[Column]) -> str:
        names = [f"c{at}" for at in range(len(columns))]
        cells = [f"c{at} + 0e0" if column.type_name == "float" else f"c{at}" for at, column in enumerate(columns)]
        limit = "" if self.statement.is_limited else f"limit {self.at_most or _NO_LIMIT}"  # Or ORDER BY is dropped.
        inner = f"{self.statement.sql}\n{limit}"
        return f"with cat_rows ({', '.join(names)}) as ({inner}) select {', '.join(cells)} from cat_rows"

    def _encoder(self, column: Column, entry: Sequence[Any]) -> Callable[[Sequence[Any]], Sequence[str]]:
        """A function from one column's cells to their text in a line."""
        encode = _bits if column.type_name == "bit" else _text if column.kind in (Kind.TEXT, Kind.JSON) else _plain
        if column.type_name in ("datetime", "time") and entry[5] != 0:
            encode = _fractions
        elif column.type_name == "float":
            encode = _singles
        if self._driver != "mysql" or encode is _bits:
            return encode
        # This driver gives every cell as bytes.
        binary = column.kind is Kind.TEXT and entry[8] == _BINARY_CHARSET
        return lambda cells: encode([cell if cell is None or binary else cell.decode() for cell in cells])

    def fetch(self, size: int) -> Batch:
        columns = zip(*self.cursor.fetchmany(size), strict=True)
        cells = [encode(column) for encode, column in zip(self._encoders, columns, strict=False)]
        return list(map("\t".join, zip(*cells, strict=True)))

    def cancel(self) -> None:
        with closing(self.hook.get_conn()) as killer:
            # Behind a load balancer the same number may be somebody else's session on another server.
            if self._identify(killer)[1] == self._server:
                killer.cursor().execute(f"kill {int(self._session)}")

    def close(self) -> None:
        if self._driver == "pymysql" and (result := self.connection._result):
            result.unbuffered_active = False  # Or it would try to read the rest when it is collected.
        self.connection.close()  # Closing the cursor would read every remaining row first.


def _plain(cells: Sequence[Any]) -> Sequence[str]:
    return cells if all(cells) else [lines.NULL if cell is None else cell for cell in cells]


def _fractions(cells: Sequence[Any]) -> Sequence[str]:
    """Without trailing zeros, as PostgreSQL prints them."""
    return [cell.rstrip("0").rstrip(".") if cell and "." in cell else cell or lines.NULL for cell in cells]


def _singles(cells: Sequence[Any]) -> Sequence[str]:
    """As their shortest form. Widened, a FLOAT's 0.1 would print just like a DOUBLE that is not 0.1."""
    return [lines.NULL if cell is None else text_of(parse.single(cell)) for cell in cells]


def _bits(cells: Sequence[Any]) -> Sequence[str]:
    return [lines.NULL if cell is None else str(cell if type(cell) is int else int.from_bytes(cell)) for cell in cells]


def _text(cells: Sequence[Any]) -> Sequence[str]:
    if isinstance(next((cell for cell in cells if cell is not None), ""), str) and not lines.needs_escaping(
        "".join(filter(None, cells))
    ):
        return _plain(cells)
    return [lines.NULL if cell is None else lines.escape(cell) for cell in cells]
