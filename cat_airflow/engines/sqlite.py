"""SQLite, opened read-only: the hook's own connection would create a mistyped file."""

import sqlite3
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode

from cat_airflow.reading.rowset import Column
from cat_airflow.reading.source import Source
from cat_airflow.spec.errors import CatTestError


class SqliteSource(Source):
    single = True

    def connect(self) -> None:
        path, _, query = self.hook.get_uri().removeprefix("sqlite:///").partition("?")
        options = dict(parse_qsl(query))
        if options.get("mode") != "memory":
            options["mode"] = "ro"
        try:
            self.connection = sqlite3.connect(f"file:{path}?{urlencode(options)}", uri=True)
        except sqlite3.OperationalError as error:
            raise CatTestError(f"{error}: {path}") from None
        self.connection.execute("pragma query_only = on")

    def column(self, entry: Sequence[Any]) -> Column:
        return Column(entry[0], untyped=True)
