"""The freshness that a project asks of a source or a model."""

from typing import Any, NamedTuple

from cat_airflow.loaders.formats.dbt.generic_tests import fresh
from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, config_of, is_a_table
from cat_airflow.loaders.formats.translation import Entry, filled

_MINUTES = {"minute": 1, "hour": 60, "day": 24 * 60}


class Freshness(NamedTuple):
    """The ages in minutes past which a table gets a warning and an error, and where its newest load is read."""

    warn_after: int | None
    error_after: int | None
    field: str
    query: str
    where: str

    @classmethod
    def of(cls, node: Node) -> "Freshness | None":
        """A source has these settings at its top, and a model in its config. A ``build_after`` tests nothing."""
        holders = [node, config_of(node)]
        for rules in (holder.get("freshness") or {} for holder in holders):
            warn_after, error_after = (_minutes(rules.get(name)) for name in ("warn_after", "error_after"))
            if warn_after is not None or error_after is not None:
                break
        else:
            return None
        field, query = (
            next(filter(None, (holder.get(name) for holder in (*holders, rules))), "")
            for name in ("loaded_at_field", "loaded_at_query")
        )
        return cls(warn_after, error_after, field, query, rules.get("filter") or "")

    def check(self, manifest: Manifest, node: Node) -> Entry | str:
        """Return its check, or else why there can be none."""
        if not is_a_table(node):
            return "The freshness of what is no table can only be read by dbt."
        if not (self.query or self.field):
            return "Its freshness has no loaded_at_field or loaded_at_query, and only dbt reads a table's metadata."
        age = _age(self.warn_after if self.error_after is None else self.error_after)
        if not self.query:
            check = fresh(manifest, self.field, age) | {"Where": self.where}
        elif sql := manifest.rendered(node, self.query):  # dbt gives a query no filter.
            check = fresh(manifest, "load", age) | {"Newest from": sql}
        else:
            return "Its loaded_at_query has Jinja that only dbt can fill in. Known are this, ref and source."
        if self.error_after is None:
            check["Severity"] = "warn"
        elif self.warn_after is not None and self.warn_after < self.error_after:
            check["Warn after"] = _age(self.warn_after)
        return filled(check)


def _minutes(limit: Any) -> int | None:
    is_set = limit and limit.get("count") is not None and limit.get("period")
    return int(limit["count"]) * _MINUTES[limit["period"]] if is_set else None


def _age(minutes: int | None) -> str:
    assert minutes is not None
    return f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"
