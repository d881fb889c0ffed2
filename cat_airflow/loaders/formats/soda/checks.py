"""One check of SodaCL becomes ours. What cannot raises ``UntranslatableError``."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cat_airflow.checks.table.rows import bracketed
from cat_airflow.loaders.formats.other_tools import (
    UntranslatableError,
    all_of,
    any_of,
    is_null,
    meets,
    opposite,
    refuse_other_keys,
)
from cat_airflow.loaders.formats.soda import validity
from cat_airflow.loaders.formats.soda.schema import schema_checks
from cat_airflow.loaders.formats.soda.syntax import NAME, Limits, Threshold, column_name, dataset_name, names_in
from cat_airflow.loaders.formats.soda.validity import Validity
from cat_airflow.loaders.formats.translation import Entry, filled

#: Our checks for one of Soda's, each by what tells it from the others.
Parts = dict[str, Entry]

#: These say what a failure may show.
SAMPLE_KEYS = ("samples limit", "samples columns", "collect failed rows")
_ALWAYS = ("name", "identity", "attributes", *SAMPLE_KEYS)
_OUTCOMES = ("warn", "fail")
_OF_ANOMALIES = (
    "model",
    "training_dataset_parameters",
    "severity_level_parameters",
    "warn_only",
    "take_over_existing_anomaly_score_check",
)
_STATISTICS = {
    **{name: name.replace("_", " ") for name in ("min", "max", "sum", "avg", "min_length", "max_length", "avg_length")},
    **dict.fromkeys(("stddev", "stddev_samp"), "stddev"),
    **dict.fromkeys(("variance", "var_samp"), "variance"),
    **dict.fromkeys(("percentile", "percentile_disc"), "percentile"),
    "stddev_pop": "stddev pop",
    "var_pop": "variance pop",
}
_COUNTED = re.compile(r"(missing|invalid|duplicate)_(count|percent)")
_BY_THE_PAST = r"anomaly (?:score|detection) for|change (?:(?:avg|min|max) last \d+ |same day last week |percent )*for"
_METRIC = re.compile(rf"(?:({_BY_THE_PAST}) +)?([^\s()<>=!]+)(?:\((.*?)\))?(?: +(\S.*))?")
_CROSS = re.compile(rf"row_count same as +({NAME})(?: +\[([^\]]+)])?(?: +in +({NAME}))?")
_REFERENCE = re.compile(rf"values in +(\(.*?\)|{NAME}) +must +(not +)?exist in +({NAME}) +(\(.*\)|{NAME})")
_OUR_RULE = "The rule is ours, not Soda's: the value must be as it usually is, by the history."
_NEVER_TOO_OLD = "36500d"


@dataclass(frozen=True)
class Dataset:
    """What a file says of the table that some checks are about."""

    #: The condition of the filter that their header names.
    where: str = ""
    #: The settings of its configurations, by the column as it is written.
    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class SodaCheck:
    """A check's line and its settings."""

    line: str
    settings: Mapping[str, Any]
    #: Gives the condition of a dataset's filter, by their names.
    filter_of: Callable[[str, str], str]
    #: Gives the text of a file of SQL.
    read_sql: Callable[[str], str]

    def of_dataset(self, dataset: Dataset) -> Parts:
        if self.line == "schema":
            self._take(*_OUTCOMES)
            return dict(schema_checks(self.settings)) or _refuse("It has nothing under warn or fail.")
        if query := self._failed_rows_query:
            return {"": self._counted({"No rows": query, **_marks(query)}, self._limits_of_failed_rows)}
        metric = _METRIC.fullmatch(self.line)
        if metric and not metric[1] and (query := self._query_of(metric[2])):
            return {"": self._measured({"Query": query}, metric[4])}
        if found := _REFERENCE.fullmatch(self.line):
            return self._reference(found, dataset)
        return _within({"": self._of_rows(dataset)}, dataset)

    def of_no_dataset(self) -> Parts:
        """Return tests of queries, for a check under ``checks``."""
        if query := self._failed_rows_query:
            limits = self._limits_of_failed_rows
            if limits.allows_none:
                return {"": _no_rows(query) | {"Log number of errors": True, **limits.severity}}
            query = f"select count(*) from {bracketed(query)} cat_failed"
        elif (metric := _METRIC.fullmatch(self.line)) and not metric[1] and (query := self._query_of(metric[2])):
            limits = Limits.read(metric[4] or "", self.settings)
        else:
            raise UntranslatableError("Under checks, it needs a query.")
        tests, _ = {}, limits.first
        for outcome, passing in zip(("fail", "warn"), limits, strict=True):
            if passing:
                wrong = f"metric is null or not ({passing.condition(of='metric')})"
                test = _no_rows(f"select metric from (select {bracketed(query)} as metric) cat_metric where {wrong}")
                tests[outcome] = test | ({"Severity": "warn"} if outcome == "warn" else {})
        return tests

    @property
    def could_fail(self) -> bool:
        """Whether it could do more than warn."""
        if self.line.startswith("anomaly"):
            return " score " not in self.line and str(self.settings.get("warn_only")).lower() != "true"
        has_threshold = re.search(r"[<>=]| between ", self.line)
        return bool(has_threshold) or "fail" in self.settings or "warn" not in self.settings

    def _take(self, *keys: str) -> None:
        refuse_other_keys(self.settings, [*_ALWAYS, *keys])

    def _text(self, key: str) -> str:
        value = self.settings.get(key, "")
        if key in self.settings and not (isinstance(value, str) and value.strip()):
            raise UntranslatableError(f"{key} must be text.")
        return str(value).strip()

    @property
    def _filter(self) -> Entry | None:
        return {"SQL": self._text("filter")} if "filter" in self.settings else None

    @property
    def _failed_rows_query(self) -> str:
        if self.line != "failed rows" or "fail condition" in self.settings:
            return ""
        self._take("fail query", *_OUTCOMES)
        return self._text("fail query").rstrip("; \n") or _refuse("It needs a fail condition or a fail query.")

    @property
    def _limits_of_failed_rows(self) -> Limits:
        limits = Limits.read("", self.settings)
        return limits if any(limits) else Limits(Threshold.read("= 0"), None)

    def _query_of(self, metric: str) -> str:
        keys = f"{metric} query", f"{metric} sql_file"
        if not self.settings.keys() & keys:
            return ""
        self._take(*keys, *_OUTCOMES, "failed rows query", "failed rows sql_file")
        return (self._text(keys[0]) or self.read_sql(self._text(keys[1]))).strip().rstrip("; \n")

    def _of_rows(self, dataset: Dataset) -> Entry:
        if self.line == "failed rows":
            self._take("fail condition", *_OUTCOMES)
            return self._counted(
                meets({"Not": {"SQL": self._text("fail condition")}}, None), self._limits_of_failed_rows
            )
        if found := _CROSS.fullmatch(self.line):
            self._take()
            other = {"Table": dataset_name(found[1]), "Where": found[2] and self.filter_of(found[1], found[2])}
            return {"Measure": {"Of": "count(*)", "Equals": filled(other | {"Data source": found[3]})}}
        if self.line in ("group by", "group evolution") or not (found := _METRIC.fullmatch(self.line)):
            raise UntranslatableError("No check of ours stands for it.")
        by_the_past, metric, listed, threshold = found.groups()
        if by_the_past:
            return self._usual(metric, listed, dataset)
        if metric == "freshness":
            return self._freshness(names_in(listed or ""), Limits.read(threshold, self.settings))
        if counted := _COUNTED.fullmatch(metric):
            self._take(*_OUTCOMES, "filter", *validity.KEYS)
            check = self._offenders(counted[1], names_in(listed or ""), dataset)
            return self._counted(check, Limits.read(threshold, self.settings), is_share=counted[2] == "percent")
        return self._measured(self._aggregate(metric, listed, dataset), threshold)

    def _validity(self, written: list[str], dataset: Dataset) -> Validity:
        if len(written) != 1:
            raise UntranslatableError("Its metric takes one column.")
        return Validity(column_name(written[0]), self.settings, dataset.columns.get(written[0], {}))

    def _offenders(self, kind: str, written: list[str], dataset: Dataset) -> Entry:
        """Return the check that is broken by the rows which a metric counts."""
        if kind == "duplicate":
            return filled({"Unique": list(map(column_name, written)), "Collation": "engine", "Among": self._filter})
        return meets(opposite(self._counted_rows(kind, written, dataset)), self._filter)

    def _counted_rows(self, kind: str, written: list[str], dataset: Dataset) -> Entry:
        rule: Entry | None = getattr(self._validity(written, dataset), kind)
        return rule or _refuse("It does not say which values are valid, so no value could be invalid.")

    def _counted(self, check: Entry, limits: Limits, *, is_share: bool = False) -> Entry:
        if limits.allows_none and not is_share:
            return check | limits.severity
        count: Entry = {"Breaking": check, **limits.settings("%" * is_share)}
        if is_share:
            count |= filled({"Places": 2, "Share of values": "Unique" in check or None})
        return {"Count": count, **limits.severity}

    def _measured(self, aggregate: Entry, threshold: str | None) -> Entry:
        """Soda does not judge an aggregate that is NULL, and goes on. A query that gives NULL is an error there."""
        limits = Limits.read(threshold or "", self.settings)
        if aggregate == {"Statistic": "rows"} and not all(limits) and limits.first.condition() in ("> 0", ">= 1"):
            return {"Row count": "1..", **limits.severity}
        may_be_null = (aggregate.get("Statistic") != "rows" and "Query" not in aggregate) or None
        return {"Measure": filled(aggregate | limits.settings() | {"Null warns": may_be_null}), **limits.severity}

    def _aggregate(self, metric: str, listed: str | None, dataset: Dataset, *more_keys: str) -> Entry:
        """Return the settings of a ``Measure`` that say what it measures."""
        if (key := f"{metric} expression") in self.settings:
            self._take(key, *_OUTCOMES, *more_keys, "failed rows query", "failed rows sql_file")
            return {"Of": self._text(key)}
        if metric not in (*_STATISTICS, "row_count", "missing_count", "invalid_count", "valid_count"):
            raise UntranslatableError(f"The metric {metric} is not known.")
        self._take(*_OUTCOMES, *more_keys, "filter", *validity.KEYS)
        if metric == "row_count":
            return filled({"Statistic": "rows", "Among": self._filter})
        written = names_in(listed or "")
        if metric.endswith("_count"):
            rows = self._counted_rows(metric.removesuffix("_count"), written, dataset)
            return {"Statistic": "rows", "Among": all_of(self._filter, rows)}
        fraction = written.pop() if _STATISTICS[metric] == "percentile" and written[1:] else None
        column = self._validity(written, dataset)
        column.refuse_numbers_in_text()
        among = all_of(self._filter, column.valid if column.is_configured else None)
        statistic = {"Statistic": _STATISTICS[metric], "Column": column_name(written[0])}
        return filled(statistic | {"Fraction": fraction, "Among": among})

    def _usual(self, metric: str, listed: str | None, dataset: Dataset) -> Entry:
        """A share is watched as the count that it is made of."""
        metric = re.sub(r"^(missing|invalid|duplicate)_percent$", r"\1_count", metric)
        if metric == "duplicate_count" and len(written := names_in(listed or "")) == 1:
            self._take(*_OUTCOMES, *_OF_ANOMALIES, "filter")
            aggregate = filled(
                {"Statistic": "repeated values", "Column": column_name(written[0]), "Among": self._filter}
            )
        else:
            aggregate = self._aggregate(metric, listed, dataset, *_OF_ANOMALIES)
        severity = {} if self.could_fail else {"Severity": "warn"}
        return {"Measure": aggregate | {"Usual": True}, "Remark": _OUR_RULE, **severity}

    def _freshness(self, written: list[str], limits: Limits) -> Entry:
        """No value at all fails, even where only a warning is set."""
        self._take(*_OUTCOMES, "filter")
        column, *others = written
        if others[1:] or "${" in column:
            raise UntranslatableError("Freshness takes a column, and the name of a variable.")
        ages = [threshold and threshold.age for threshold in limits] if limits.first else []
        check = {"Fresh": {column_name(column): ages[0] or _NEVER_TOO_OLD}, "Warn after": ages[1]}
        check |= {"As of": f"${{{others[0] if others else 'NOW'}}}", "Where": self._text("filter")}
        return filled(check) | {"Time zone": "UTC", "Future counts": True, "Whole days": True}

    def _reference(self, found: re.Match[str], dataset: Dataset) -> Parts:
        self._take()
        own, theirs = (names_in(found[at].removeprefix("(").removesuffix(")")) for at in (1, 4))
        if len(own) != len(theirs):
            raise UntranslatableError("It names more columns of one dataset than of the other.")
        if found[2]:
            rows = f"select * from {{table}} where {bracketed(dataset.where or '1 = 1')}"
            pairs = " and ".join(f"cat_other.{to} = cat_own.{name}" for name, to in zip(own, theirs, strict=True))
            query = f"select * from ({rows}) cat_own where exists (select 1 from {found[3]} cat_other where {pairs})"
            return {"": {"No rows": query, "Table mark": True}}
        columns = list(map(column_name, own))
        reference = {"Columns": columns, "Table": dataset_name(found[3]), "To": list(map(column_name, theirs))}
        parts: Parts = {"": {"References": reference, "Collation": "engine"}}
        if columns[1:]:  # To Soda, a row with NULL in only some of them has no partner.
            nulls = list(map(is_null, columns))
            parts["partly NULL"] = meets(any_of(all_of(*nulls), all_of(*map(opposite, nulls))), None)
        return _within(parts, dataset)


def _within(parts: Parts, dataset: Dataset) -> Parts:
    """Narrow checks to the rows of their header's filter."""
    for check in parts.values() if dataset.where else ():
        own = check.get("Where")
        check["Where"] = f"{bracketed(dataset.where)} and {bracketed(own)}" if own else dataset.where
    return parts


def _marks(query: str) -> Entry:
    return {"Table mark": True} if "{table}" in query else {}


def _no_rows(query: str) -> Entry:
    return {"Expectation": "set is empty", "Query": query}


def _refuse(reason: str) -> Any:
    raise UntranslatableError(reason)
