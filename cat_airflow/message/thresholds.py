"""What ``Allowed differences`` and ``Warn above`` make of a number of differences, for every kind of test."""

from collections.abc import Sequence
from typing import NamedTuple

from cat_airflow.spec.policy import Policy


class Standing(NamedTuple):
    """A number of differences beside a test's two thresholds."""

    differences: int
    #: The most differences that pass.
    quiet: int
    #: The most differences that fail no task.
    allowed: int
    #: Whether the test allows any, even if its share comes to no row.
    has_allowance: bool

    @property
    def passes(self) -> bool:
        return self.differences <= self.quiet

    @property
    def only_warns(self) -> bool:
        return self.quiet < self.differences <= self.allowed

    def remark(self, number_format: str = "d") -> str:
        """Return the sentence to append to a summary, which names the thresholds that mattered."""
        quiet, allowed = format(self.quiet, number_format), format(self.allowed, number_format)
        if self.only_warns:
            return f" More than {quiet} is a warning, and up to {allowed} allowed."
        if self.differences and self.has_allowance:
            return f" Up to {allowed} allowed."
        return ""


class Wording(NamedTuple):
    """What findings come to, and the words for it."""

    summary: str
    #: The lines below the sample
    details: Sequence[str]
    passes: bool
    only_warns: bool = False


def apply_thresholds(policy: Policy, differences: int, rows: int) -> Standing:
    """Weigh the differences of a test. A threshold that is a share is one of ``rows``."""
    allowed = quiet = policy.allowed_differences.of(rows)
    if policy.warn_above:
        quiet = min(policy.warn_above.of(rows), allowed)
    return Standing(differences, quiet, allowed, bool(policy.allowed_differences.amount))
