"""Read a test of one or two queries or, with ``Metadata``, the pattern of one for each row."""

from typing import Any

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries import contradictions
from cat_airflow.loaders.properties import Properties
from cat_airflow.spec.all_options import AllOptions
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.options import Block, InvalidOptionsError, Mistake


def read_test(properties: Properties) -> Draft:
    """Return the draft, or raise ``InvalidOptionsError`` with every mistake that shows before the test runs."""
    mistakes, profile, values = properties.mistakes, properties.profile, properties.values
    _translate(properties)
    if unusable := _drop_unusable_defaults(properties):
        mistakes += AllOptions.mistakes_in(unusable)
    mistakes += contradictions.mistakes_in(Block.TEST, values, properties.later, properties.merged.given_as)
    if profile.partitions > 1:
        mistakes += contradictions.against_partitions(values)
    has_metadata = bool(profile.metadata) or properties.row is not None
    if [profile.wait, profile.partitions > 1, has_metadata].count(True) > 1:
        text = "Wait, Partitions and Metadata do not mix."
        mistakes.append(Mistake("wait" if profile.wait else "partitions", text))
    if mistakes:
        raise InvalidOptionsError(properties.merged.as_given(mistakes))
    return Draft(Block.TEST, properties, profile)


def idle_options_of(draft: Draft) -> list[str]:
    """Return a warning for each option of a test of queries that changes nothing."""
    values = draft.properties.values
    is_a_test = draft.block is Block.TEST and not draft.listing
    expectation = contradictions.expectation_in(values) if is_a_test else None
    return list(contradictions.idle_options(expectation, values)) if expectation else []


def _translate(properties: Properties) -> None:
    """Put what a suite may say in another way into today's options."""
    profile, merged, values = properties.profile, properties.merged, properties.values
    if profile.first_is_key and "key" not in values:
        merged.set("key", "1", "key", is_default="first_is_key" in merged.inherited)
    if profile.wait and "expectation" not in values:
        merged.set("expectation", str(Expectation.NOT_EMPTY), "expectation", is_default=False)
    if "expected_rows" in values and ("expectation" not in values or "expectation" in merged.inherited):
        merged.set("expectation", str(Expectation.SETS_MATCH), "expectation", is_default=False)
    is_count = contradictions.expectation_in(values) is Expectation.ROW_COUNT
    is_in_file = properties.layers[-1].is_in_file
    if is_count and is_in_file and "second_query" in values and "expected_row_count" not in values:
        merged.set("expected_row_count", values.pop("second_query"), "expected_row_count", is_default=False)


def _drop_unusable_defaults(properties: Properties) -> dict[str, Any]:
    """Remove and return the defaults that this test cannot use. They are meant for the tests that can."""
    merged, expectation = properties.merged, contradictions.expectation_in(properties.values)
    later, unusable = properties.later, {}
    for name in list(merged.values):
        is_spare = name in merged.inherited or merged.given_as[name] == "conn_id"
        lacks_key = name == "allowed_lag" and "key" not in merged.values
        if is_spare and expectation and (lacks_key or not expectation.can_use(name)):
            unusable[name] = merged.values.pop(name)
    return {name: value for name, value in unusable.items() if name not in later}
