"""The check that a query returns nothing."""

import re
from typing import TYPE_CHECKING, Any

from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.field_types import Name
from cat_airflow.checks.base.forms import OneValue
from cat_airflow.checks.table.plan import Plan, Scanned, Seen, Shown
from cat_airflow.message.words import some_rows
from cat_airflow.spec.personal_names import suggests_personal
from cat_airflow.spec.privacy import MASK
from cat_airflow.spec.result import Sample

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class NoRows(Check):
    """This query returns no row. It runs where the table lies, and in the table's task."""

    key = "No rows"
    form = OneValue("query")
    reads_rows = False
    sql_fields = ("query",)

    query: Name

    @property
    def claim(self) -> str:
        return "the query returns no row"

    def plan(self, subject: "Subject") -> Plan:
        def conclude(_: Scanned) -> Seen:
            from cat_airflow.checks.table.samples import with_columns
            from cat_airflow.run.query.run import run_query
            from cat_airflow.run.query.sides import Remainder

            test, table = subject.test.offenders, subject.table
            # The table's own options name its columns, which the query need not select.
            masks = (*test.privacy.masks, *(table.columns[at].name for at in subject.layout.masked))
            own: dict[str, Any] = {"sets": (test.sets[0]._replace(query=self.query),), "key": (), "ignore_columns": ()}
            only_if_present = {"mask_columns": (), "inherited_masks": (), "mask_if_present": masks}
            own |= {"privacy": test.privacy.model_copy(update=only_if_present)}
            test = test.model_copy(update={**own, "log_number_of_errors": True})
            found = run_query(test, table.session, Remainder([table.query(self.query)]))
            count = found.differences
            summary = (
                f"No row was expected, but the query returned {some_rows(count)}."
                if count
                else "The query returned no row."
            )
            return Seen(
                summary,
                count,
                None,
                {"offending_rows": count},
                found.hints,
                Shown(with_columns(found.sample, self._columns_to_show(found.sample))),
                self.query.strip().removesuffix(";"),
            )

        return Plan(conclude, None)

    def _columns_to_show(self, sample: Sample | None) -> list[int]:
        """Leave out the personal columns that only a ``*`` has brought in, unless they are masked."""
        if sample is None:
            return []
        positions = []
        for at, name in enumerate(sample.first_columns):
            is_named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.query, re.IGNORECASE)
            if is_named or not suggests_personal(name) or all(row.cells[at] == MASK for row in sample.rows):
                positions.append(at)
        return positions
