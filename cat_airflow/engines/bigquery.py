"""BigQuery, read from the API's own text. Its client would take JSON's null for NULL, and its true for 1."""

import re
import uuid
from base64 import b64decode
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Predicates
from cat_airflow.reading import parse, ticks
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.parts import struct_of
from cat_airflow.reading.source import NO_RESULT, Convert, Source, each, to_rows
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json, Range, Value
from cat_airflow.spec.errors import CatTestError

_PAGE_ROWS = 10_000


def _timestamp(text: str) -> Value:
    """Microseconds since 1970, or ISO text where it has more digits."""
    return parse.moment(text) if ":" in text else ticks.instant(6, int(text))


def _interval(text: str) -> Value:
    """Such as -1-2 3 -4:5:6.7, where the months, the days and the time each have a sign."""
    months, days, clock = text.split()
    years, _, rest = months.lstrip("-").partition("-")
    all_months = (12 * int(years) + int(rest)) * (-1 if months.startswith("-") else 1)
    padded = re.sub(r":(?=\d(?!\d))", ":0", clock)
    return parse.span(f"{all_months} months {days} days {padded}")


_TYPES: dict[str, tuple[Kind, Convert | None]] = {
    **dict.fromkeys(("INTEGER", "INT64"), (Kind.NUMBER, int)),
    **dict.fromkeys(("NUMERIC", "BIGNUMERIC"), (Kind.NUMBER, parse.decimal)),
    **dict.fromkeys(("FLOAT", "FLOAT64"), (Kind.NUMBER, parse.double)),
    **dict.fromkeys(("BOOLEAN", "BOOL"), (Kind.NUMBER, parse.flag)),
    **dict.fromkeys(("DATE", "DATETIME"), (Kind.INSTANT, parse.moment)),
    "TIMESTAMP": (Kind.INSTANT, _timestamp),
    "TIME": (Kind.CLOCK, parse.span),
    "INTERVAL": (Kind.CLOCK, _interval),
    "JSON": (Kind.JSON, Json),
    "BYTES": (Kind.BINARY, b64decode),
}


def _reading(field: Any) -> tuple[Kind, Convert | None]:
    kind, convert = _TYPES.get(field.field_type, (Kind.TEXT, None))
    if field.field_type in ("RECORD", "STRUCT"):
        names = [None if re.fullmatch(r"_field_\d+", part.name) else part.name for part in field.fields]
        struct = partial(struct_of, names, [_reading(part)[1] for part in field.fields])
        kind, convert = Kind.ANY, lambda record: struct(_cells(record["f"]))
    elif field.field_type == "RANGE":
        kind, convert = Kind.ANY, partial(_range, _TYPES[field.range_element_type.element_type][1])
    if field.mode == "REPEATED":
        return Kind.ANY, lambda items: each(convert, _cells(items))
    return kind, convert


def _cells(wrapped: list[dict[str, Any]]) -> list[Any]:
    return [cell["v"] for cell in wrapped]


def _range(convert: Convert | None, text: str) -> Range:
    lower, upper = each(convert, [None if end in ("UNBOUNDED", "NULL") else end for end in text[1:-1].split(", ")])
    return Range(lower, upper, "()" if lower is None else "[)")


class BigQuerySource(Source):
    """The hook's own cursor speaks legacy SQL and returns timestamps as floats, so this uses Google's client."""

    # A script answers with its last result alone, so it could hide others.
    syntax = Syntax("bigquery", reading_verbs=frozenset())
    single = True
    several_results = False
    binds_by_percent = True
    fetch_rows = 1024

    def connect(self) -> None:
        self._job_id = f"cat_airflow_{uuid.uuid4().hex}"
        self.connection = self.hook.get_client(project_id=self.hook.project_id, location=self.hook.location)

    def execute(self) -> list[Column]:
        from google.cloud.bigquery import QueryJobConfig, dbapi

        sql = self.without_rows() if self.columns_only else self.statement.sql
        # The cursor binds parameters only into a config that it is given. Even without any, it makes %% one sign.
        cursor = dbapi.Connection(self.connection, prefer_bqstorage_client=False).cursor()
        sent = sql if self.parameters else sql.replace("%", "%%")
        cursor.execute(sent, self.parameters, job_id=self._job_id, job_config=QueryJobConfig())
        result = self.connection.get_job(self._job_id, location=self.hook.location).result(page_size=_PAGE_ROWS)
        if not result.schema:
            raise CatTestError(NO_RESULT)
        result.item_to_value = lambda _, row: _cells(row["f"])
        self._rows: Iterator[Any] = iter(result)
        kinds, self.converters = zip(*map(_reading, result.schema), strict=True)
        return [
            Column(field.name, kind, f"ARRAY<{field.field_type}>" if field.mode == "REPEATED" else field.field_type)
            for field, kind in zip(result.schema, kinds, strict=True)
        ]

    def fetch(self, size: int) -> Batch:
        return to_rows(list(islice(self._rows, size)), self.converters)

    def cancel(self) -> None:
        self.connection.cancel_job(self._job_id, location=self.hook.location)

    def close(self) -> None:
        self.connection.close()


class BigQueryDialect(Dialect):
    instant_types = "timestamp"
    placeholders = ("%s", "%({})s")
    lists_columns = False
    # Text of no type suits both a DATETIME and a TIMESTAMP, for which it is UTC.
    timestamp_literal = "'{}'"
    bytes_literal = "from_hex('{}')"
    exact_text = ("cast({} as bytes)",)


class BigQueryPredicates(Predicates):
    table_shadows_column = True
    exact_text = "cast({0} as bytes)"
    matches = "regexp_contains(collate({0}, ''), {1})"
    is_nan = "is_nan({0})"


class BigQueryCatalog(Catalog):
    """A schema is a dataset. BigQuery does not enforce keys, so it lists none."""

    default_schema_sql = "select @@dataset_id"
    tables_sql = "select table_name, table_type from {quoted_schema}.INFORMATION_SCHEMA.TABLES"
    columns_sql = """
        select table_name, ordinal_position, column_name, data_type, is_nullable = 'YES' as nullable,
            null as most, null as digits, null as scale
        from {quoted_schema}.INFORMATION_SCHEMA.COLUMNS where is_hidden = 'NO'
    """


class BigQuery(Engine):
    name = "bigquery"
    title = "BigQuery"
    connection_types = ("gcpbigquery", "google_cloud_platform")
    hook = "airflow.providers.google.cloud.hooks.bigquery.BigQueryHook"
    requirement = "apache-airflow-providers-google"
    source = BigQuerySource
    dialect = BigQueryDialect(BigQuerySource.syntax)
    predicates = BigQueryPredicates
    catalog = BigQueryCatalog
    can = frozenset({Can.STREAM, Can.CANCEL, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})
