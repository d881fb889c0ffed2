"""BigQuery, read from the API's own text. Its client would take JSON's null for NULL, and its true for 1."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from copy import deepcopy
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Predicates
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse, ticks
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.parts import struct_of
from cat_airflow.reading.source import NO_RESULT, Convert, Source, each, to_rows
from cat_airflow.reading.tag import APPLICATION, Tag
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json, Range, Value
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Cost

_LONGEST_LABEL = 63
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


def _typed_column(field: Any) -> tuple[Column, Convert | None]:
    """A single value stays text, which the comparator reads a column at a time."""
    kind, convert = _reading(field)
    if field.mode == "REPEATED":
        return Column(field.name, kind, f"ARRAY<{field.field_type}>"), convert
    if kind is Kind.ANY or field.field_type == "TIMESTAMP":
        return Column(field.name, kind, field.field_type), convert
    return Column(field.name, kind, field.field_type, convert or str), None


def _cells(wrapped: list[dict[str, Any]]) -> list[Any]:
    return [cell["v"] for cell in wrapped]


def _range(convert: Convert | None, text: str) -> Range:
    lower, upper = each(convert, [None if end in ("UNBOUNDED", "NULL") else end for end in text[1:-1].split(", ")])
    return Range(lower, upper, "()" if lower is None else "[)")


def _job_config(hook: Any, tag: Tag) -> Any:
    """Give what the connection asks of every job, such as a cap on the bytes billed."""
    from google.cloud.bigquery import QueryJobConfig

    config = QueryJobConfig.from_api_repr({"query": {}, **_mapping(hook.api_resource_configs)})
    if config.destination:
        raise CatTestError("A test changes no data, so api_resource_configs cannot have a destinationTable.")
    config.use_legacy_sql = False
    config.priority = config.priority or hook.priority
    labels = {f"cat_{name}": text.lower() for name, text in tag.spelled(r"[^A-Za-z0-9_-]+", _LONGEST_LABEL).items()}
    config.labels = {"application": APPLICATION, **labels, **config.labels, **_mapping(hook.labels)}
    if dataset := hook.get_connection(hook.gcp_conn_id).schema or hook.extras.get("dataset"):
        config.default_dataset = dataset if "." in dataset else f"{hook.project_id}.{dataset}"
    return config


def _mapping(field: Any) -> dict[str, Any]:
    """Airflow's form stores a mapping as its JSON."""
    return dict(json.loads(field) if isinstance(field, str) else deepcopy(field or {}))


class BigQuerySource(Source):
    """The hook's own cursor speaks legacy SQL and returns timestamps as floats, so this uses Google's client."""

    # A script answers with its last result alone, so it could hide others.
    syntax = Syntax("bigquery", reading_verbs=frozenset())
    single = True
    several_results = False
    binds_by_percent = True
    fetch_rows = 1024
    reuses_connections = True
    interruptions = "TransportError|RetryError|ServerError|TooManyRequests|499"
    _job: Any = None

    def log_in(self) -> Any:
        return self.hook.get_client(project_id=self.hook.project_id, location=self.hook.location)

    def execute(self) -> list[Column]:
        from google.cloud.bigquery.dbapi import _helpers, cursor

        sql = self.without_rows() if self.columns_only else self.statement.sql
        config = _job_config(self.hook, self.tag)
        if self.parameters:  # As the client's cursor does, which keeps its job to itself
            sql, types = cursor._format_operation(sql, self.parameters)
            config.query_parameters = _helpers.to_query_parameters(self.parameters, types)
        # The job knows its own location, which is that of the datasets that it reads.
        self._job = self.connection.query(sql, config, job_id_prefix="cat_airflow_", job_retry=None)
        result = self._job.result(page_size=_PAGE_ROWS)
        if not result.schema:
            raise CatTestError(NO_RESULT)
        result.item_to_value = lambda _, row: _cells(row["f"])
        self._rows: Iterator[Any] = iter(result)
        columns, self.converters = zip(*map(_typed_column, result.schema), strict=True)
        return list(columns)

    def fetch(self, size: int) -> Batch:
        return to_rows(list(islice(self._rows, size)), self.converters)

    def cost(self) -> Cost:
        return Cost(queries=1, bytes_scanned=self._job and self._job.total_bytes_processed)

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def end(self) -> None:
        """A job leaves nothing on the client."""

    def close(self) -> None:
        self.connection.close()


class BigQueryDialect(Dialect):
    chance = "rand()"
    instant_types = "timestamp"
    placeholders = ("%s", "%({})s")
    lists_columns = False
    # Text of no type suits both a DATETIME and a TIMESTAMP, for which it is UTC.
    timestamp_literal = "'{}'"
    bytes_literal = "from_hex('{}')"
    own_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {".*": (-(2**63), 2**63 - 1)}
    huge_integer_literal = "bignumeric '{}'"
    exact_text = ("cast({} as bytes)",)
    hash_sum = "sum(cast({} as numeric))"

    def decimal(self, value: Decimal, type_name: str) -> str:
        """A bare number with a point would be a float."""
        return f"bignumeric '{value:f}'" if "." in f"{value:f}" else super().decimal(value, type_name)


class BigQueryPredicates(Predicates):
    table_shadows_column = True
    exact_text = "cast({0} as bytes)"
    matches = "regexp_contains(collate({0}, ''), {1})"
    is_nan = "is_nan({0})"


class BigQueryForms(CommonForms):
    printed = "cast({0} as string)"
    in_utc = "cast(datetime({0}, 'UTC') as string)"
    text = "collate({0}, '')"
    hexadecimal = "to_hex({0})"
    digest = "cast('0x' || substr(to_hex(sha256({0})), 1, 15) as int64)"


class BigQuerySideEffects(SideEffects):
    database_sql = "select @@project_id"


class BigQueryChanges(Changes):
    side_effects = BigQuerySideEffects
    begin, commit = ("BEGIN TRANSACTION",), ("COMMIT TRANSACTION",)
    one_row = " FROM UNNEST([1])"
    json, json_text = "parse_json({0})", "to_json_string({0})"
    null = "cast(NULL as {0})"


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
    odbc_names = "(Google )?BigQuery"
    requirement = "apache-airflow-providers-google"
    source = BigQuerySource
    dialect = BigQueryDialect(BigQuerySource.syntax)
    predicates = BigQueryPredicates
    catalog = BigQueryCatalog
    changes = BigQueryChanges
    why_no_publisher = (
        "Two of its transactions that only add rows neither wait for nor see each other, "
        "so a retry beside an earlier try could publish the rows twice."
    )
    common_forms = BigQueryForms
    can = frozenset({Can.STREAM, Can.CANCEL, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})

    def new_hook(self, connection: Any, params: Mapping[str, Any]) -> Any:
        if params.get("use_legacy_sql"):
            raise CatTestError("A test runs GoogleSQL, so it has no use for the hook parameter 'use_legacy_sql'.")
        return super().new_hook(connection, {**params, "use_legacy_sql": False})
