"""BigQuery's real hook and client talk to a stand-in for its API, behind which Google's own evaluator runs the SQL."""

import re
import threading
from base64 import b64encode
from contextlib import contextmanager
from decimal import Decimal
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

from pytest import MonkeyPatch

from cat_airflow.reading import ticks
from cat_airflow.reading.values import EXACT
from tests.support.answering import answering
from tests.support.servers import imported

DATASET, LOCATION = "shop", "europe-west3"
_API_NAMES = {"INT64": "INTEGER", "DOUBLE": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
#: The columns of an INSERT, which are always all of them.
_LISTED = re.compile(r"^\(`.*?`\) ")
_STATEMENT = re.compile(r"(create|drop|insert into) (?:(table|view) )?`((?:[^`\\]|\\.)*)` ?(.*)", re.DOTALL)
_COLUMN = re.compile(r"(?:`([^`]*)`|(\w+)) (\w+)( not null)?")


@contextmanager
def started():
    imported("zetasql")
    dataset = Dataset()
    with answering(Api(dataset).answer) as port, MonkeyPatch.context() as changes:
        changes.setenv("BIGQUERY_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        extra = {"is_anonymous": True, "project": "acme", "dataset": DATASET}
        yield {"conn_type": "google_cloud_platform", "extra": extra}, dataset.execute


def _quick_to_compile():
    from wasmtime import Config

    config = Config()
    config.cranelift_opt_level = "none"
    return config


class Dataset:
    """The evaluator only reads, so the tables are kept here, and handed over with each query."""

    def __init__(self):
        from zetasql.core import local_service
        from zetasql.types import LanguageOptions

        self._messages = local_service.local_service_pb2
        with patch("zetasql.core.wasm_client.Config", _quick_to_compile):
            self._client = local_service.ZetaSqlLocalService.get_instance().wasm_client
        self._language = LanguageOptions.maximum_features().to_proto()
        self._language.product_mode = 1  # The types that BigQuery has
        self._one_at_a_time = threading.Lock()
        #: By name: the result that holds its columns and its rows
        self._tables = {}
        #: By name: what INFORMATION_SCHEMA says of its kind and of its columns
        self._listed = {}

    def execute(self, statement):
        verb, what, name, rest = _STATEMENT.fullmatch(statement.replace("INSERT INTO", "insert into")).groups()
        if verb == "drop":
            del self._tables[name], self._listed[name]
        elif verb == "insert into":
            self._tables[name].content.table_data.row.extend(
                self.evaluate(_LISTED.sub("", rest)).content.table_data.row
            )
        elif what == "view":
            self._tables[name], self._listed[name] = self.evaluate(rest.removeprefix("as ")), ("VIEW", [])
        else:
            rest = rest.replace(" integer", " int64")  # One of BigQuery's own aliases
            columns = [(quoted or bare, kind, never) for quoted, bare, kind, never in _COLUMN.findall(rest)]
            cells = ", ".join(f"cast(null as {kind}) as `{column}`" for column, kind, _ in columns)
            self._tables[name], self._listed[name] = self.evaluate(f"select {cells} limit 0"), ("BASE TABLE", columns)

    def evaluate(self, sql, parameters=()):
        sql = sql.replace("@@dataset_id", f"'{DATASET}'").replace(f"`{DATASET}`.", "")
        sql = re.sub(r"collate\((.+?), ''\)", r"\1", sql)  # It has no collations.
        sql = re.sub(r"INFORMATION_SCHEMA\.(\w+)", lambda found: self._information(found[1]), sql)
        request = self._messages.EvaluateQueryRequest(sql=sql)
        request.options.default_timezone = "UTC"
        request.options.language_options.CopyFrom(self._language)
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(self._language)
        for name, stored in self._tables.items():
            table = request.simple_catalog.table.add(name=name)
            for column in stored.prepared.columns:
                table.column.add(name=column.name, type=column.type)
            request.table_content[name].table_data.CopyFrom(stored.content.table_data)
        for parameter in parameters:
            self._bind(request, parameter)
        with self._one_at_a_time:
            answer = self._messages.EvaluateQueryResponse
            return self._client.call_grpc_func("ZetaSqlLocalService_EvaluateQuery", request, answer)

    def _bind(self, request, parameter):
        text, kind = parameter["parameterValue"]["value"], parameter["parameterType"]["type"]
        value = self.evaluate(f"select cast({text!r} as {kind})")
        name, sql_type = parameter.get("name") or "", value.prepared.columns[0].type
        if name:
            request.options.query_parameters.add(name=name, type=sql_type)
        else:  # The evaluator takes parameters only by name.
            name = f"p{len(request.params)}"
            request.sql = request.sql.replace("?", f"@{name}", 1)
            request.options.query_parameters.add(name=name, type=sql_type)
        request.params.add(name=name, value=value.content.table_data.row[0].cell[0])

    def _information(self, view):
        rows = []
        for table, (kind, columns) in self._listed.items():
            if view == "TABLES":
                rows.append((table, kind))
                continue
            for at, (name, sql_type, never_null) in enumerate(columns, start=1):
                rows.append((table, at, name, sql_type.upper(), "NO" if never_null else "YES", "NO"))
        fields = "table_type string"
        if view == "COLUMNS":
            fields = (
                "ordinal_position int64, column_name string, data_type string, is_nullable string, is_hidden string"
            )
        return f"unnest(array<struct<table_name string, {fields}>>{rows})"


class Api:
    """The dataset is regional, so a job is found only by one who names its location."""

    def __init__(self, dataset):
        self._dataset = dataset
        self._jobs = {}

    def answer(self, url, body):
        if body:
            return self._insert(body)
        address = urlsplit(url)
        if parse_qs(address.query).get("location") != [LOCATION]:
            return {"error": {"code": 404, "message": "Not found: Job"}}
        job, result = self._jobs[address.path.removesuffix("/cancel").rpartition("/")[2]]
        if "/queries/" not in address.path:
            return {"job": job} if address.path.endswith("/cancel") else job
        types = [column.type for column in result.prepared.columns]
        rows = [_record(types, row.cell) for row in result.content.table_data.row]
        fields = [_field(column.name or f"f{at}_", column.type) for at, column in enumerate(result.prepared.columns)]
        done = {"jobReference": job["jobReference"], "jobComplete": True, "totalRows": str(len(rows))}
        return {**done, "schema": {"fields": fields}, "rows": rows}

    def _insert(self, job):
        from zetasql.core.exceptions import ServerError

        query = job["configuration"]["query"]
        assert query["defaultDataset"]["datasetId"] == DATASET
        try:
            result = self._dataset.evaluate(query["query"], query.get("queryParameters", []))
        except ServerError as error:
            return {"error": {"code": 400, "message": str(error)}}
        job["jobReference"]["location"] = LOCATION
        job["status"] = {"state": "DONE"}
        self._jobs[job["jobReference"]["jobId"]] = job, result
        return job


def _kind(sql_type):
    kinds = sql_type.DESCRIPTOR.fields_by_name["type_kind"].enum_type.values_by_number
    return kinds[sql_type.type_kind].name.removeprefix("TYPE_")


def _field(name, sql_type):
    kind = _kind(sql_type)
    if kind == "ARRAY":
        return {**_field(name, sql_type.array_type.element_type), "mode": "REPEATED"}
    parts = enumerate(sql_type.struct_type.field, start=1)
    fields = [_field(part.field_name or f"_field_{at}", part.field_type) for at, part in parts]
    return {"name": name, "type": _API_NAMES.get(kind, kind), "fields": fields}


def _record(types, values):
    return {"f": [{"v": _cell(*each)} for each in zip(types, values, strict=True)]}


def _cell(sql_type, message):
    """Give a value as the API prints it."""
    if not (which := message.WhichOneof("value")):
        return None
    kind, value = _kind(sql_type), getattr(message, which)
    if kind == "ARRAY":
        return [{"v": _cell(sql_type.array_type.element_type, item)} for item in value.element]
    if kind == "STRUCT":
        return _record([part.field_type for part in sql_type.struct_type.field], value.field)
    return _PRINTERS.get(kind, str)(value)


def _decimal(scale):
    return lambda packed: f"{EXACT.scaleb(Decimal(int.from_bytes(packed, 'little', signed=True)), -scale):f}"


def _clock(bits, nanoseconds):
    return f"{bits >> 12 & 31:02}:{bits >> 6 & 63:02}:{bits & 63:02}.{nanoseconds // 1000:06}"


def _datetime(value):
    bits = value.bit_field_datetime_seconds
    return f"{bits >> 26:04}-{bits >> 22 & 15:02}-{bits >> 17 & 31:02}T{_clock(bits, value.nanos)}"


_PRINTERS = {
    "BOOL": lambda truth: str(truth).lower(),
    "BYTES": lambda stored: b64encode(stored).decode(),
    "NUMERIC": _decimal(9),
    "BIGNUMERIC": _decimal(38),
    "DATE": lambda days: str(ticks.day(days)),
    "DATETIME": _datetime,
    "TIME": lambda bits: _clock(bits >> 30, bits & (2**30 - 1)),
    "TIMESTAMP": lambda value: str(value.seconds * 10**6 + value.nanos // 1000),
}
