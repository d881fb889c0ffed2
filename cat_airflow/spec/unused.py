"""Options that a test's expectation cannot use. Its own earn a warning; those that it only inherits are left out."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.options import Spec, find_mistakes


def unusable_defaults(options: Mapping[str, Any], inherited: Collection[str]) -> list[str]:
    """A default is meant for the tests that can use it. These are the ones that this test cannot."""
    try:
        expectation = Expectation.read(options.get("expectation"))
    except ValueError:  # A mistake of its own, or not known yet
        return []
    return [name for name in options if name in inherited and not expectation.can_use(name)]


def idle_options(spec: Spec) -> Iterator[str]:
    """A warning for each option that was given a value and changes nothing."""
    for name, field in Spec.model_fields.items():
        if not spec.expectation.can_use(name) and _is_set(getattr(spec, name), field.default):
            yield f"{_both_spellings(name)} has no effect: '{spec.expectation}' does not use it."
    lower, upper = spec.warn_above, spec.allowed_differences
    if lower and spec.expectation.can_use("warn_above"):
        is_comparable = lower.percent == upper.percent or not upper.amount
        if is_comparable and lower.amount >= upper.amount:
            yield f"{_both_spellings('warn_above')} has no effect unless it is below Allowed differences."


def idle_before_running(options: Mapping[str, Any]) -> list[str]:
    """Like ``idle_options``, for options of which some have no usable value until the test runs."""
    if "warn_above" not in options and not unusable_defaults(options, options):
        return []
    unknown = {mistake.option for mistake in find_mistakes(options, whole=False)}
    if "expectation" in unknown:
        return []
    return list(idle_options(Spec(**{name: value for name, value in options.items() if name not in unknown})))


def _is_set(value: Any, default: Any) -> bool:
    return value is not None if default is None else bool(value != default)


def _both_spellings(name: str) -> str:
    return f"{name.replace('_', ' ').capitalize()} ({name})"
