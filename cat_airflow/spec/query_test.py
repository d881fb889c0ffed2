"""A test of one or two queries."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from decimal import Decimal
from math import inf
from typing import Annotated, Self

from pydantic import Field, PlainValidator, SkipValidation

from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.expectations import Expectation, RowCount
from cat_airflow.spec.fixtures import Fixtures
from cat_airflow.spec.option_types import (
    MatchColumns,
    ToleranceMode,
    WrittenSpan,
    read_row_count,
    read_span,
    read_tolerance,
)
from cat_airflow.spec.options import Block, ColumnNames, FilePath, Fill, Option, Options, SetSpec, Text
from cat_airflow.spec.tables import TableName, read_table_name

MOST_PARTITIONS = 1024  # Airflow's default limit on mapped tasks
#: A test that counts on past its sample may stop at so many differences.
MOST_COUNTED = 100_000


def _read_lag(value: object) -> timedelta | None:
    return None if value is None else read_span(value) or None


class Comparison(Options):
    """How rows are paired and compared, and how far the comparison goes."""

    key: Annotated[
        ColumnNames,
        Option(
            "Columns that pair rows, and lead a sample: names from either set, or positions from 1.",
            Block.EVERYWHERE,
            not_inherited_by=Block.RECONCILIATION,
        ),
    ] = ()
    sort_data: Annotated[bool, Option("Row order does not matter.", Block.COMPARISONS)] = False
    tolerance: Annotated[
        Decimal | dict[str, Decimal],
        PlainValidator(read_tolerance, json_schema_input_type=float | str | dict[str, float | str]),
        Option(
            "How far apart numbers may be: one number, or a number per column.",
            Block.COMPARISONS,
            python="float | Decimal | str | Mapping[str, float | Decimal | str]",
        ),
    ] = Decimal(0)
    tolerance_mode: Annotated[
        ToleranceMode,
        PlainValidator(ToleranceMode.read, json_schema_input_type=str),
        Option("absolute, or percent of the smaller magnitude.", Block.COMPARISONS),
    ] = ToleranceMode.ABSOLUTE
    ignore_case: Annotated[bool, Option("Letter case does not matter in text.", Block.COMPARISONS)] = False
    ignore_columns: Annotated[
        ColumnNames, Option("Columns that are left out of a comparison, or of a check's sample.", Block.EVERYWHERE)
    ] = ()
    match_columns: Annotated[
        MatchColumns,
        PlainValidator(MatchColumns.read, json_schema_input_type=str),
        Option("How the columns of two sets are paired: by position, or by name.", Block.QUERIES),
    ] = MatchColumns.BY_POSITION
    rename_columns: Annotated[
        dict[str, Text],
        Option(
            "With by name: names in the first set to those in the second.",
            Block.COMPARISONS,
            not_inherited_by=Block.RECONCILIATION,
            python="Mapping[str, str]",
        ),
    ] = Field({})
    log_number_of_errors: Annotated[bool, Option("Read to the end and give exact totals.", Block.EVERYWHERE)] = False
    pushdown: Annotated[
        bool, Option("Let the database do the work where it can prove the answer.", Block.EVERYWHERE)
    ] = False
    differences_path: Annotated[
        str | None,
        Option(
            "A .parquet or .csv file that gets every difference.",
            Block.COMPARISONS | Block.CHECK,
            fill=Fill.PATH,
            endings=(".parquet", ".csv"),
        ),
    ] = None
    known_rows: Annotated[
        FilePath | None,
        Option(
            "A CSV or Parquet file with the keys of rows that are known to offend. They are no differences.",
            Block.TEST | Block.OVERRIDE | Block.CHECK,
            fill=Fill.PATH,
        ),
    ] = None
    allowed_lag: Annotated[
        timedelta | None,
        PlainValidator(_read_lag, json_schema_input_type=WrittenSpan),
        Option(
            "How far a copy may be behind, such as 30s. Keys that differ are read again.",
            Block.EVERYWHERE,
            python="str | timedelta",
        ),
    ] = None
    repair_path: Annotated[
        str | None,
        Option(
            "A .sql file that would make the second table equal the first.",
            Block.COMPARISONS,
            fill=Fill.PATH,
            endings=(".sql",),
        ),
    ] = None
    repair_table: Annotated[
        TableName,
        PlainValidator(read_table_name, json_schema_input_type=str),
        Option("With Repair path: the table that the second query reads.", Block.QUERIES, fill=Fill.TEXT, python="str"),
    ] = ()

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
        return (*found, *self.loosened_by_known_rows)

    @property
    def loosened_by_known_rows(self) -> tuple[str, ...]:
        return (f"Known rows: {self.known_rows}",) if self.known_rows else ()


#: The options that name a file which one test writes, and the ends that its name may have.
OWN_FILES = {name: option.endings for name, option in Comparison.declared().items() if option.endings}


class Expecting(Options):
    """What must be true of a test's sets."""

    #: A test of queries must give it. The default is that of a reconciliation's tables.
    expectation: Annotated[
        Expectation,
        PlainValidator(Expectation.read, json_schema_input_type=str),
        Option(f"What must be true: {', '.join(Expectation)}.", Block.QUERIES),
    ] = Expectation.SETS_MATCH
    expected_row_count: Annotated[
        RowCount | None,
        PlainValidator(read_row_count, json_schema_input_type=int | str | list[int | None] | dict[str, int]),
        Option(
            "For set row count: a number, or a range such as 10..20, 10.. or ..20.",
            Block.QUERIES,
            fill=Fill.TEXT,
            python="int | str | Sequence[int | None] | Mapping[str, int]",
        ),
    ] = None


class QueryTest(BaseTest, Expecting, Fixtures, Comparison):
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
        needs_each = self.differences_path or self.known_rows or self.repair_path or (self.allowed_lag and self.key)
        return bool(self.log_number_of_errors or has_allowance or needs_each or counts_container)

    @property
    def counts(self) -> bool:
        """Whether the test counts the differences beyond its sample, to the end or to ``MOST_COUNTED``."""
        return self.counts_all or self.counts_on

    @property
    def most_counted(self) -> float:
        """The number of differences at which the test may stop."""
        if self.counts_all:
            return inf
        return MOST_COUNTED if self.counts else max(self.privacy.sample_size, 1)

    @property
    def in_order(self) -> bool:
        """Whether the order of the rows is part of what is compared."""
        return self.expectation is Expectation.SETS_MATCH and not (self.key or self.sort_data)
