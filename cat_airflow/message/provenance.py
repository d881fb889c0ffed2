"""What a report says about how strict a test was."""

from collections.abc import Callable, Iterator

from cat_airflow.engines.secrets import redact
from cat_airflow.message.cells import harmless
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.option_types import Severity
from cat_airflow.spec.privacy import MASK, Privacy


def fit_to_show(text: str) -> str:
    return harmless(redact(text))


def concealer(privacy: Privacy) -> Callable[[str], str]:
    """Return what hides the text of a cell: Airflow's secrets in it, or all of it if it holds something masked."""
    if not privacy.masks:
        return redact
    return lambda text: MASK if privacy.holds_withheld(text) else redact(text)


def loosening(test: BaseTest) -> Iterator[str]:
    """Yield each option that lets the test pass, or only warn, where it otherwise would not."""
    yield from test.provenance.loosened_by
    policy = test.policy
    if policy.allowed_differences.amount:
        unit = "%" if policy.allowed_differences.percent else ""
        yield f"Allowed differences: {policy.allowed_differences.amount:f}{unit}"
    if policy.severity is Severity.WARN:
        yield "Severity: warn"
    if policy.accepted_until:
        yield f"Accepted until: {policy.accepted_until}"
    if policy.accepted_until and policy.accepted_up_to is not None:
        yield f"Accepted up to: {policy.accepted_up_to}"
