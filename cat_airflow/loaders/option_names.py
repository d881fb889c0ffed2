"""The options of a test of queries, by the names that users give them."""

from typing import Any

from pydantic import Field

from cat_airflow.loaders.layers import ALIASES
from cat_airflow.spec.options import FilePath, Options, Parameters, SetSpec, Text
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import DERIVED_FIELDS, Privacy
from cat_airflow.spec.query_test import OWN_FILES, Comparison, Expecting
from cat_airflow.spec.time_zones import TimeZone


class Sets(Options):
    """Where a test's two sets come from."""

    time_zone: TimeZone = Field(None, description="The zone in which days begin, such as that of {{ tested_day }}.")
    first_conn_id: Text | None = Field(None, description="Connection of the first set.")
    first_query: Text | None = Field(None, description="The first set's SQL, or the name of a .sql file.")
    first_parameters: Parameters | None = Field(None, description="Values that the driver binds into the first query.")
    first_hook_params: dict[str, Any] | None = Field(None, description="Arguments for the first set's hook.")
    first_file: FilePath | None = Field(None, description="Files that are the first set: a path or a URL.")
    first_data: Any = Field(None, repr=False, description="A frame or an Arrow stream that is the first set.")
    first_time_zone: TimeZone = Field(None, description="The zone of the first set's timestamps that have none.")
    second_conn_id: Text | None = Field(None, description="Connection of the second set.")
    second_query: Text | None = Field(None, description="The second set's SQL, or the name of a .sql file.")
    second_parameters: Parameters | None = Field(None, description="Values bound into the second query.")
    second_hook_params: dict[str, Any] | None = Field(None, description="Arguments for the second set's hook.")
    second_file: FilePath | None = Field(None, description="Files that are the second set.")
    second_data: Any = Field(None, repr=False, description="A frame or an Arrow stream that is the second set.")
    second_time_zone: TimeZone = Field(None, description="The zone of the second set's timestamps that have none.")

    def side(self, side: str) -> SetSpec:
        conn_id, query, parameters, hook_params, file, data = (
            getattr(self, f"{side}_{name}")
            for name in ("conn_id", "query", "parameters", "hook_params", "file", "data")
        )
        zone = getattr(self, f"{side}_time_zone")
        if file or data is not None:
            conn_id = f"file {file}" if file else f"{side}_data"
            query = query or "select * from data"
        return SetSpec(side, conn_id or "", query or "", parameters, hook_params, file, data, zone)


class QueryOptions(Expecting, Sets, Comparison, Policy, Privacy):
    """All options of a test of queries, side by side and under their full names."""


def with_aliases(*names: str) -> tuple[str, ...]:
    """Return full names together with their short ones."""
    short = [alias for alias, name in {"conn_id": "first_conn_id", **ALIASES}.items() if name in names]
    return (*short, *names)


#: Only ``run_test`` takes these: a frame has no place in a DAG or in a suite.
FRAMES = with_aliases("first_data", "second_data")
FILES = with_aliases("first_file", "second_file")
QUERIES = with_aliases("first_query", "second_query")
PARAMETERS = with_aliases("first_parameters", "second_parameters")
HOOK_PARAMS = with_aliases("first_hook_params", "second_hook_params")
OPTIONS = tuple(name for name in with_aliases(*QueryOptions.model_fields) if name not in (*FRAMES, *DERIVED_FIELDS))
#: What defaults can hold: those, and the options that only tables have.
DEFAULT_OPTIONS = (*OPTIONS, "holidays", "row_level_security")
#: Options that take Jinja, and so may have no usable value until the test runs.
TEMPLATED = (
    "time_zone",
    *with_aliases("first_conn_id", "second_conn_id"),
    *(*QUERIES, *PARAMETERS, *FILES),
    *("expected_row_count", *OWN_FILES, "repair_table"),
)
#: Airflow's arguments for a sensor. They are no options of a test, but stand beside those.
SENSOR_ARGUMENTS = (
    *("poke_interval", "timeout", "mode", "deferrable"),
    *("soft_fail", "silent_fail", "never_fail", "exponential_backoff", "max_wait"),
)
