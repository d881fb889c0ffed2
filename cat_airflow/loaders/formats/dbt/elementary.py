"""Elementary's tests work only inside a run of dbt. Each usual one becomes our own check of the same thing."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.predicates import NUMBERS
from cat_airflow.loaders.formats.dbt.generic_tests import Tested
from cat_airflow.loaders.formats.dbt.manifest import config_of, is_rendered, kind_of
from cat_airflow.loaders.formats.dbt.names import unquoted
from cat_airflow.loaders.formats.translation import Entry, filled
from cat_airflow.reading.tokens import Syntax

_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 31 * 24}
#: Elementary's metrics of a column that are the same SQL on every engine.
_METRICS = {
    **{name: f"{name}({{0}})" for name in ("min", "max", "sum")},
    "average": "avg(1.0 * {0})",
    "null_count": "count(*) - count({0})",
    "null_percent": "100.0 * (count(*) - count({0})) / count(*)",
}


class _NoCheckError(Exception):
    """No check of ours stands for the test as it is written."""


class _Arguments:
    """A test's arguments, with its model's config of Elementary behind them. It notes which of them are used."""

    def __init__(self, tested: Tested) -> None:
        self.tested = tested
        self.unused = set(tested.arguments)
        config, self._values = config_of(tested.model), dict[str, Any]()
        for holder in (config, config.get("meta"), tested.model.get("source_meta"), tested.model.get("meta")):
            if isinstance(own := (holder or {}).get("elementary"), Mapping):
                self._values |= own
        self._values |= tested.arguments

    def get(self, name: str) -> Any:
        self.unused.discard(name)
        if is_rendered(value := self._values.get(name)):
            raise _NoCheckError
        return value

    def column(self, name: str = "timestamp_column") -> str:
        """Return the column or the expression of an argument that must be there."""
        if not (sql := self.get(name)):
            raise _NoCheckError
        return self.tested.column(sql) or f"({sql})"

    def columns(self, name: str) -> list[str]:
        written = self.get(name) or []
        columns = [self.tested.column(each) for each in ([written] if isinstance(written, str) else written)]
        if not (columns and all(columns)):
            raise _NoCheckError
        return list(filter(None, columns))

    @property
    def where(self) -> str:
        return self.tested.where(self.get("where_expression"))


def our_check(tested: Tested) -> Entry | None:
    """Return the check that stands for one of Elementary's tests, if there is one."""
    (package, name), arguments = kind_of(tested.test), _Arguments(tested)
    if package != "elementary" or name not in _CHECKS or tested.needs_subquery:
        return None
    try:
        check = filled(_CHECKS[name](arguments))
    except _NoCheckError:
        return None
    unused = f" Not used: {', '.join(sorted(arguments.unused))}." if arguments.unused else ""
    remark = f"The rule is ours: cat-airflow's {next(iter(check))} stands for Elementary's {name}.{unused}"
    return check | tested.thresholds.severity | {"Remark": remark}


def _usual(arguments: _Arguments, aggregate: str) -> Entry:
    """Without a column of days, the earlier values come from the history."""
    usual = {"By": arguments.column()} if arguments.get("timestamp_column") else True
    return {"Measure": {"Of": aggregate, "Usual": usual}, "Where": arguments.where}


def _volume(arguments: _Arguments) -> Entry:
    return _usual(arguments, "count(*)")


def _volume_threshold(arguments: _Arguments) -> Entry:
    within = arguments.get("error_threshold_percent") or 10
    return {"Volume": {"By": arguments.column(), "Within": f"{within}%"}, "Where": arguments.where}


def _dimensions(arguments: _Arguments) -> Entry:
    measure = {"Of": "count(*)", "Usual": {"By": arguments.column()}}
    return {"Measure": measure, "Per": arguments.columns("dimensions"), "Where": arguments.where}


def _freshness(arguments: _Arguments, column: str = "timestamp_column") -> Entry:
    """A table is stale once two of its time buckets have gone by."""
    bucket = arguments.get("time_bucket") or {}
    if bucket.get("period", "day") not in _HOURS:
        raise _NoCheckError
    hours = 2 * int(bucket.get("count", 1)) * _HOURS[bucket.get("period", "day")]
    return {"Fresh": {arguments.column(column): f"{hours}h"}, "Time zone": "UTC", "Where": arguments.where}


def _table(arguments: _Arguments) -> Entry:
    return _freshness(arguments) if arguments.get("table_anomalies") == ["freshness"] else _volume(arguments)


def _column(arguments: _Arguments) -> Entry:
    metrics = arguments.tested.arguments.get("column_anomalies") or []
    if len(metrics) == 1 and metrics[0] in _METRICS:
        return _usual(arguments, _METRICS[arguments.get("column_anomalies")[0]].format(arguments.get("column_name")))
    return {"Watch": {"By": arguments.column(), "Columns": arguments.columns("column_name")}, "Where": arguments.where}


def _all_columns(arguments: _Arguments) -> Entry:
    left_out = [arguments.get("exclude_regexp"), re.escape(arguments.get("exclude_prefix") or "")]
    watch = {"By": arguments.column(), "Except matching": "|".join(filter(None, left_out))}
    return {"Watch": filled(watch), "Where": arguments.where}


def _baseline(arguments: _Arguments) -> Entry:
    """The baseline is the columns that the project lists. Like Elementary, it goes by the kind of each type."""
    listed = arguments.tested.model.get("columns") or {}
    if not listed:
        raise _NoCheckError
    kinds = {unquoted(name): _kind_of_type(column.get("data_type") or "") for name, column in listed.items()}
    return {"Columns": kinds, "Exact": bool(arguments.get("fail_on_added"))}


def _kind_of_type(type_name: str) -> str:
    kind = Dialect(Syntax()).type_kind(type_name)
    if kind in (TypeKind.DATE, TypeKind.TIMESTAMP):
        return "date or timestamp"
    return "number" if kind in NUMBERS else "any" if kind is TypeKind.OTHER else str(kind)


_CHECKS: dict[str, Callable[[_Arguments], Entry]] = {
    "volume_anomalies": _volume,
    "volume_threshold": _volume_threshold,
    "dimension_anomalies": _dimensions,
    "freshness_anomalies": _freshness,
    "event_freshness_anomalies": lambda arguments: _freshness(arguments, "event_timestamp_column"),
    "table_anomalies": _table,
    "column_anomalies": _column,
    "all_columns_anomalies": _all_columns,
    "schema_changes": lambda _: {"Columns": "unchanged"},
    "schema_changes_from_baseline": _baseline,
}
