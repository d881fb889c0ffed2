"""How dbt turns a test's rows into a status, and the options of ours that give the same."""

import re
from typing import NamedTuple

from cat_airflow.loaders.formats.dbt.manifest import Node, config_of
from cat_airflow.loaders.formats.translation import Entry

_COUNT = "count(*)"


class Thresholds(NamedTuple):
    """dbt counts the failures by ``fail_calc``. It errs if they meet ``error_if``, or else warns by ``warn_if``."""

    fail_calc: str
    warn_if: str
    #: Empty for a test whose severity is warn.
    error_if: str
    limit: int | None

    @classmethod
    def of(cls, test: Node) -> "Thresholds":
        config = config_of(test)
        only_warns = str(config.get("severity", "error")).lower() == "warn"
        warn_if, error_if = (str(config.get(name) or "!= 0").strip() for name in ("warn_if", "error_if"))
        fail_calc = " ".join(str(config.get("fail_calc") or _COUNT).split())
        return cls(fail_calc, warn_if, "" if only_warns else error_if, config.get("limit"))

    @property
    def _most(self) -> list[int | None]:
        """The most failures that meet each condition not yet, or ``None`` if it is not of that form."""
        return [_most_failures(condition) for condition in filter(None, (self.warn_if, self.error_if))]

    @property
    def counts_rows(self) -> bool:
        return self.fail_calc.lower().replace(" ", "") == _COUNT

    @property
    def allows_none(self) -> bool:
        """Whether any failure settles the status, so that it does not matter how they are counted."""
        return self._most[-1] == 0 and self.limit != 0

    @property
    def is_plain(self) -> bool:
        """Whether more failures never give a better status, and no limit keeps them from being counted."""
        return all(most is not None and (self.limit is None or self.limit > most) for most in self._most)

    @property
    def severity(self) -> Entry:
        return {"Severity": "error" if self.error_if else "warn"}

    @property
    def options(self) -> Entry:
        """For plain thresholds."""
        quiet, allowed = self._most[0] or 0, self._most[-1] or 0
        options: Entry = {} if self.error_if else {"Severity": "warn"}
        if allowed:
            options["Allowed differences"] = allowed
        if quiet < allowed:
            options["Warn above"] = quiet
        return options

    def as_query(self, sql: str) -> tuple[str, Entry]:
        """For any thresholds: a query with one row for a warning and two for an error, and its options."""
        limited = f"{sql}\nlimit {self.limit:d}" if self.limit is not None else sql
        counted = f"select {self.fail_calc} as failures from ({limited}\n) dbt_internal_test"
        if not self.error_if:
            return f"select failures from ({counted}) counted where failures {self.warn_if}", {"Severity": "warn"}
        levels = "select 'warn_if' as reaches union all select 'error_if' as reaches"
        reached = f"(failures {self.error_if}) or (reaches = 'warn_if' and (failures {self.warn_if}))"
        query = f"select failures, reaches from ({counted}) counted cross join ({levels}) levels where {reached}"
        return query, {"Allowed differences": 1, "Warn above": 0}


def _most_failures(condition: str) -> int | None:
    if re.fullmatch(r"(!=|<>)\s*0", condition):
        return 0
    found = re.fullmatch(r">(=?)\s*([0-9]{1,18})", condition)
    most = int(found[2]) - len(found[1]) if found else -1
    return most if most >= 0 else None
