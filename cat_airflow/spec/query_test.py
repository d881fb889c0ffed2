"""A test of one or two queries."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Self

from pydantic import Field, PlainValidator, SkipValidation

from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.expectations import Expectation, RowCount
from cat_airflow.spec.option_types import (
    MatchColumns,
    ToleranceMode,
    WrittenSpan,
    read_row_count,
    read_span,
    read_tolerance,
)
from cat_airflow.spec.options import ColumnNames, Options, SetSpec, Text
from cat_airflow.spec.tables import TableName, read_table_name

MOST_PARTITIONS = 1024  # Airflow's default limit on mapped tasks
#: The options that name a file which one test writes, and the ends that its name may have.
OWN_FILES = {"differences_path": (".parquet", ".csv"), "repair_path": (".sql",)}


def _read_lag(value: object) -> timedelta | None:
    return None if value is None else read_span(value) or None


class Comparison(Options):
    """How rows are paired and compared, and how far the comparison goes."""

    key: ColumnNames = Field((), description="Columns that pair rows: names from either set, or positions from 1.")
    sort_data: bool = Field(False, description="Row order does not matter.")
    tolerance: Annotated[
        Decimal | dict[str, Decimal],
        PlainValidator(read_tolerance, json_schema_input_type=float | str | dict[str, float | str]),
    ] = Field(Decimal(0), description="How far apart numbers may be: one number, or a number per column.")
    tolerance_mode: Annotated[ToleranceMode, PlainValidator(ToleranceMode.read, json_schema_input_type=str)] = Field(
        ToleranceMode.ABSOLUTE, description="absolute, or percent of the smaller magnitude."
    )
    ignore_case: bool = Field(False, description="Letter case does not matter in text.")
    ignore_columns: ColumnNames = Field((), description="Columns left out before the rest are paired.")
    match_columns: Annotated[MatchColumns, PlainValidator(MatchColumns.read, json_schema_input_type=str)] = Field(
        MatchColumns.BY_POSITION, description="by position, or by name."
    )
    rename_columns: dict[str, Text] = Field(
        {}, description="With by name: names in the first set to those in the second."
    )
    log_number_of_errors: bool = Field(False, description="Read to the end and give exact totals.")
    pushdown: bool = Field(False, description="Let the database do the work where it can prove the answer.")
    differences_path: str | None = Field(None, description="A .parquet or .csv file that gets every difference.")
    allowed_lag: Annotated[timedelta | None, PlainValidator(_read_lag, json_schema_input_type=WrittenSpan)] = Field(
        None, description="How far a copy may be behind, such as 30s. Keys that differ are read again."
    )
    repair_path: str | None = Field(None, description="A .sql file that would make the second table equal the first.")
    repair_table: Annotated[TableName, PlainValidator(read_table_name, json_schema_input_type=str)] = Field(
        (), description="With Repair path: the table that the second query reads."
    )

    def with_file_names(self, part: str, unless: Collection[str] = ()) -> Self:
        """Return it with one more part in the name of each of its own files."""
        paths = {}
        for option in OWN_FILES:
            if (path := getattr(self, option)) and option not in unless:
                stem, _, suffix = path.rpartition(".")
                paths[option] = f"{stem}.{part}.{suffix}"
        return self.model_copy(update=paths)

    @property
    def loosened_by(self) -> tuple[str, ...]:
        """Each of these options that lets rows pass which are not identical."""
        unit = "%" if self.tolerance_mode is ToleranceMode.PERCENT else ""
        found = []
        if isinstance(self.tolerance, dict):
            for name, amount in self.tolerance.items():
                found.append(f"Tolerance of column {name}: {amount:f}{unit}")
        elif self.tolerance:
            found.append(f"Tolerance: {self.tolerance:f}{unit}")
        if self.ignore_case:
            found.append("Ignore case")
        if self.sort_data and not self.key:
            found.append("Sort data")
        if self.allowed_lag and self.key:
            found.append(f"Allowed lag: {self.allowed_lag.total_seconds():g}s")
        return tuple(found)


class Expecting(Options):
    """What must be true of a test's sets."""

    expectation: Annotated[Expectation, PlainValidator(Expectation.read, json_schema_input_type=str)] = Field(
        description=f"What must be true: {', '.join(Expectation)}."
    )
    expected_row_count: Annotated[
        RowCount | None,
        PlainValidator(read_row_count, json_schema_input_type=int | str | list[int | None] | dict[str, int]),
    ] = Field(None, description="For set row count: a number, or a range such as 10..20, 10.. or ..20.")


class QueryTest(BaseTest, Expecting, Comparison):
    """A test that reads one or two sets of rows, and holds them to an expectation."""

    sets: SkipValidation[tuple[SetSpec, ...]] = Field(repr=False)
    #: Into how many key ranges Airflow splits it.
    partitions: int = 1
    #: The tests of the tables that its repair script may mend too, by their ``repair_table``.
    fellows: SkipValidation[Mapping[TableName, "QueryTest"]] = Field({}, repr=False, exclude=True)

    @property
    def counts_all(self) -> bool:
        """Whether the test reads past its sample, to the end."""
        # A pass may leave the rest of a containing set unread, and so uncounted.
        counts_container = self.policy.minimum_rows and not all(self.expectation.needs_partner)
        has_allowance = self.policy.allowed_differences.amount or self.policy.accepted_up_to is not None
        needs_each = self.differences_path or self.repair_path or (self.allowed_lag and self.key)
        return bool(self.log_number_of_errors or has_allowance or needs_each or counts_container)

    @property
    def in_order(self) -> bool:
        """Whether the order of the rows is part of what is compared."""
        return self.expectation is Expectation.SETS_MATCH and not (self.key or self.sort_data)
