"""The base class of sinks, and the registry that each of them joins."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from cat_airflow.loaders.keys import Keys
from cat_airflow.loaders.suite import Suite
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite
    from cat_airflow.publish.report import Report

SINKS: list[type["Sink"]] = []


class UnsupportedOutputError(ValueError):
    """An output is of a kind that we do not write. It earns a warning, and the suite still runs."""


class PublishError(CatTestError):
    """Some outputs were not written."""


class UncertainWriteError(PublishError):
    """An output may have been written, so that another try could write it twice."""


class Sink:
    """One entry of a suite's ``Output``. A subclass is a kind of entry, and its text names it in logs and task ids."""

    #: The keys of its entry. The first one tells that an entry is of this kind.
    keys: ClassVar[Keys]
    #: Whether writing it again replaces what it wrote before. Only then does it get the results of a run that was cut
    #: short or will be tried again.
    replaces: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        SINKS.append(cls)

    @classmethod
    def read(cls, values: Mapping[str, Any], suite: Suite) -> Self:
        """Make the sink of an entry, whose keys have their Python names. Raises ``ValueError``."""
        raise NotImplementedError

    @property
    def templates(self) -> list[str]:
        """Its texts that take Jinja."""
        return []

    def place(self, suite: Suite) -> str | None:
        """Return what no other sink may write to, if there is such a thing."""
        return None

    def publish(self, report: "Report", suite: "OpenSuite") -> str:
        """Write a report, and return where it went."""
        raise NotImplementedError
