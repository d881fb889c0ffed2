"""The check that a query returns nothing."""

from typing import TYPE_CHECKING, Any

from cat_airflow.message.words import some_rows
from cat_airflow.run.table.check import Check
from cat_airflow.run.table.field_types import Name
from cat_airflow.run.table.forms import OneValue
from cat_airflow.run.table.seen import Plan, Scanned, Seen, Shown

if TYPE_CHECKING:
    from cat_airflow.run.table.subject import Subject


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
            from cat_airflow.run.query.remainder import Remainder
            from cat_airflow.run.query.run import run_query

            test, table = subject.test.offenders, subject.table
            # The table's own options name its columns, which the query need not select.
            masks = (*test.privacy.masks, *(table.columns[at].name for at in subject.layout.masked))
            own: dict[str, Any] = {"sets": (test.sets[0]._replace(query=self.query),), "key": (), "ignore_columns": ()}
            own |= {"privacy": test.privacy.model_copy(update={"mask_columns": (), "inherited_masks": masks})}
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
                Shown(found.sample),
                self.query.strip().removesuffix(";"),
            )

        return Plan(conclude, None)
