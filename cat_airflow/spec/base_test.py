"""What every kind of test has."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, Self

from pydantic import Field

from cat_airflow.spec.options import Options
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.result import Labels, Offence, Sizes

#: The number of characters in the hash of a row's key.
HASH_WIDTH = 16


class Provenance(NamedTuple):
    """What a report must be able to say about a test besides its findings: what it read, and how strictly."""

    expectation: str = ""
    #: For each set: a connection's id, a data source's name or a file.
    sources: tuple[str, ...] = ()
    #: What loosens it, apart from its policy.
    loosened_by: tuple[str, ...] = ()
    #: The columns that are not compared.
    left_out: tuple[str, ...] = ()
    #: The tables with the names of their sources, where a catalog has told them.
    tables: tuple[tuple[str, tuple[str, ...]], ...] = ()
    #: As a result has them
    depends_on: tuple[str, ...] = ()
    exposures: tuple[str, ...] = ()
    lost_key: str = ""


@dataclass(frozen=True, repr=False)
class RowMemory:
    """What a test needs of the history to tell its offending rows from those of another night."""

    #: The history's own key for hashes.
    secret: bytes
    #: The hashes of the rows that were accepted, one after the other.
    accepted: str = ""


class BaseTest(Options):
    """A test that is ready to run: typed, frozen, and with every template filled in."""

    name: str = ""
    #: What tells it from a namesake, or from a test that could come to have its name.
    identity: str = ""
    #: What the history knows it by, once it is about to run somewhere.
    test_id: str = ""
    labels: Labels | None = None
    policy: Policy = Field(default_factory=Policy.model_construct)
    privacy: Privacy = Field(default_factory=Privacy.model_construct)
    provenance: Provenance = Provenance()
    #: In seconds
    timeout: float | None = None
    #: Whether the rest of its suite waits for it.
    is_awaited: bool = False
    #: What is known before a row is read: what fails it whatever the rows are, and what is only worth saying.
    faults: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    #: The faults that it had when somebody accepted its failure.
    accepted_faults: tuple[str, ...] = ()
    #: The offences that it had then. ``None`` if it goes by the policy alone.
    accepted_sizes: dict[str, float] | None = None
    #: Whether it counts on past its sample, so that the history can tell when its failure grows.
    counts_on: bool = False
    row_memory: RowMemory | None = Field(None, repr=False, exclude=True)
    #: Whether its severity is a warning only because that is the default of its kind of check.
    warns_by_default: bool = False
    #: Its options for the task's log. Environment variables are not filled in.
    as_written: dict[str, Any] = Field(default_factory=dict, repr=False)

    @property
    def parts(self) -> Sequence["BaseTest"]:
        """The tests that get a result each when this one runs."""
        return (self,)

    def named(self, name: str) -> Self:
        return self.model_copy(update={"name": name})

    def accepted(self, last_day: date, up_to: int, faults: Sequence[str], sizes: Sizes | None = None) -> Self:
        """Return this test with a failure that somebody has accepted, unless its own policy covers as much."""
        if self.policy.covers(last_day, up_to):
            return self
        policy = self.policy.model_copy(update={"accepted_until": last_day, "accepted_up_to": up_to})
        return self.model_copy(update={"policy": policy, "accepted_faults": tuple(faults), "accepted_sizes": sizes})

    def beyond_acceptance(self, offences: Sequence[Offence]) -> list[str]:
        """Return the causes that are new or have grown since its offences were accepted, if they were."""
        if (accepted := self.accepted_sizes) is None:
            return []
        return [offence.cause for offence in offences if offence.size > accepted.get(offence.cause, -1)]

    def settled(self, error: str = "", faults: Sequence[str] = ()) -> "SettledTest":
        """Return this test with no rows to read. ``error`` must be fit to show."""
        shared: dict[str, Any] = {name: getattr(self, name) for name in BaseTest.model_fields}
        shared.update(error=error, faults=tuple(faults))
        return SettledTest.model_construct(**shared)


class SettledTest(BaseTest):
    """A test that has no rows to read, because it has a fault or an error that rules that out."""

    error: str = ""
