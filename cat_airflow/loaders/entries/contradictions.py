"""Options that are each valid, but do not go together or change nothing."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cat_airflow.loaders.layers import SOURCES
from cat_airflow.spec.all_options import AllOptions
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.fixtures import Fixtures
from cat_airflow.spec.option_types import ToleranceMode
from cat_airflow.spec.options import SIDES, Block, Mistake
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy, hides_data
from cat_airflow.spec.query_test import OWN_FILES, Comparison


def mistakes_in(
    block: Block, values: Mapping[str, Any], later: Collection[str] = (), given_as: Mapping[str, str] | None = None
) -> list[Mistake]:
    """List all that is wrong with a block's options. Those in ``later`` have no value to check until the test runs."""
    mistakes = AllOptions.mistakes_in(values, later)
    if block in (Block.TABLE, Block.CHECK):
        mistakes += missing_sources(values, {}, 1, "a table")
    elif block is not Block.TEST:
        mistakes += missing_sources(values, {}, len(SIDES), "a reconciliation")
    elif expectation := expectation_in(values):
        mistakes += against_expectation(expectation, values)
        mistakes += missing_sources(values, given_as or {}, expectation.sets, f"'{expectation}'")
    elif "expectation" in values:
        return mistakes
    else:
        return [Mistake("expectation", f"is missing. Valid: {', '.join(Expectation)}."), *mistakes]
    return [*mistakes, *in_comparison(values, later)]


def expectation_in(values: Mapping[str, Any]) -> Expectation | None:
    """Return the expectation, unless it is missing, wrong or not yet known."""
    try:
        return Expectation.read(values.get("expectation"))
    except ValueError:
        return None


def missing_sources(values: Mapping[str, Any], given_as: Mapping[str, str], sides: int, who: str) -> Iterator[Mistake]:
    """Each set needs exactly one place to come from."""
    for side in SIDES[:sides]:
        found = [name for name in SOURCES[side] if name in values]
        if len(found) > 1:
            first = given_as.get(found[0], found[0])
            yield Mistake(found[1], f"the {side} set already comes from {first}. Give one of them.")
        elif not found:
            yield Mistake("conn_id" if side == "first" else "second_conn_id", f"is missing, and {who} needs it.")


def against_expectation(expectation: Expectation, values: Mapping[str, Any]) -> Iterator[Mistake]:
    """Yield what an expectation needs and lacks, and what it cannot take."""
    needed = list(expectation.rule.needs)
    for side in SIDES[: expectation.sets]:
        if values.keys().isdisjoint(SOURCES[side][:-1]):
            needed.append(f"{side}_query")
    for name in needed:
        if name not in values:
            yield Mistake(name.removeprefix("first_"), f"is missing, and '{expectation}' needs it.")
    for name in ("second_query", "expected_rows"):
        if name in values and not expectation.two_sets:
            yield Mistake(name, f"'{expectation}' reads one set only.")
    if "second_query" in values and "expected_rows" in values:
        yield Mistake("second_query", "the second set already comes from expected_rows. Give one of them.")
    if "repair_path" in values and _has_fixtures(values):
        yield Mistake("repair_path", "would change a real table to fit rows that are made up.")
    if "expected_row_count" in values and not expectation.can_use("expected_row_count"):
        yield Mistake("expected_row_count", f"belongs to 'set row count', not to '{expectation}'.")
    if "differences_path" in values and not expectation.can_use("differences_path"):
        yield Mistake("differences_path", f"'{expectation}' has no rows to write.")
    if "known_rows" in values and not (expectation.can_use("known_rows") and values.get("key")):
        yield Mistake("known_rows", "needs a key, and an expectation that single rows can break.")
    yield from _against_keyed_options(expectation, values)
    policy = Policy.known_part(values)
    for name, allowance in (("allowed_differences", policy.allowed_differences), ("warn_above", policy.warn_above)):
        if allowance and allowance.percent and expectation.can_use(name) and not expectation.two_sets:
            yield Mistake(name, f"must be a number for '{expectation}': there is no set to take a share of.")


def _against_keyed_options(expectation: Expectation, values: Mapping[str, Any]) -> Iterator[Mistake]:
    for name in ("allowed_lag", "repair_path"):
        if name in values and not (expectation.two_sets and values.get("key")):
            yield Mistake(name, "needs a test of two sets, with a key.")
    if "repair_path" in values and "repair_table" not in values:
        yield Mistake("repair_table", "is missing. Name the table that the statements are to change.")
    if "repair_table" in values and "repair_path" not in values:
        yield Mistake("repair_path", "is missing. Name the .sql file that gets the statements.")


def in_comparison(values: Mapping[str, Any], later: Collection[str]) -> Iterator[Mistake]:
    comparison = Comparison.known_part(values)
    amounts = comparison.tolerance.values() if isinstance(comparison.tolerance, dict) else [comparison.tolerance]
    if comparison.tolerance_mode is ToleranceMode.PERCENT and any(amount >= 200 for amount in amounts):
        yield Mistake("tolerance", "must be below 200 percent, or a number would be near its own negative.")
    if "differences_path" in values and _shows_no_data(values):
        yield Mistake("differences_path", "would write the values that maximum_errors_logged: 0 keeps hidden.")
    if "repair_path" in values and hides_data(values):
        yield Mistake(
            "repair_path", "holds whole rows, so it is refused with mask_columns or maximum_errors_logged: 0."
        )
    if comparison.known_rows and comparison.known_rows == comparison.differences_path:
        yield Mistake("known_rows", "is also the file of Differences path, so each run would overwrite it. Copy it.")
    for name, ends in OWN_FILES.items():
        path = getattr(comparison, name)
        if path and name not in later and not path.lower().endswith(ends):
            yield Mistake(name, f"must end in {' or '.join(ends)}.")


def against_partitions(values: Mapping[str, Any], *, needs_key: bool = True) -> Iterator[Mistake]:
    """Yield what keeps a test from being split into key ranges."""
    expectation = expectation_in(values)
    if needs_key and expectation and not (expectation.two_sets and values.get("key")):
        yield Mistake("partitions", "needs a test of two sets, with a key.")
    elif _shows_no_data(values):
        yield Mistake("partitions", "would show key ranges, which maximum_errors_logged: 0 keeps hidden.")
    elif _has_fixtures(values):
        yield Mistake("partitions", "does not go with given, expected_rows or unit_test.")


def _has_fixtures(values: Mapping[str, Any]) -> bool:
    return not values.keys().isdisjoint(Fixtures.model_fields)


def _shows_no_data(values: Mapping[str, Any]) -> bool:
    return Privacy.known_part(values).maximum_errors_logged == 0


def idle_options(expectation: Expectation, values: Mapping[str, Any]) -> Iterator[str]:
    """Yield a warning for each option that was given a value and changes nothing."""
    unusable = [name for name in AllOptions.model_fields if name in values and not expectation.can_use(name)]
    options = AllOptions.known_part({**values, "expectation": expectation}) if unusable else None
    for name in unusable:
        value, default = getattr(options, name), AllOptions.model_fields[name].default
        if value is not None and (default is None or value != default):
            yield f"{_both_spellings(name)} has no effect: '{expectation}' does not use it."
    if "accepted_up_to" in values or ("warn_above" in values and expectation.can_use("warn_above")):
        yield from idle_threshold(Policy.known_part(values))


def idle_threshold(policy: Policy) -> Iterator[str]:
    if policy.accepted_up_to is not None and not policy.accepted_until:
        yield f"{_both_spellings('accepted_up_to')} has no effect without Accepted until."
    lower, upper = policy.warn_above, policy.allowed_differences
    if lower and (lower.percent == upper.percent or not upper.amount) and lower.amount >= upper.amount:
        yield f"{_both_spellings('warn_above')} has no effect unless it is below Allowed differences."


def _both_spellings(name: str) -> str:
    return f"{name.replace('_', ' ').capitalize()} ({name})"
