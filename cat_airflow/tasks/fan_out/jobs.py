"""The work that several tasks share: how it is cut into shares for XCom, and how a share becomes units again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from cat_airflow.loaders.compile import settled_as_error, with_its_columns
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries.checks import for_table
from cat_airflow.loaders.selection import Selection
from cat_airflow.run.units import Request, Unit
from cat_airflow.spec.all_options import filled_as
from cat_airflow.spec.base_test import BaseTest, SettledTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import KeyRange
from cat_airflow.spec.options import Block, Fill
from cat_airflow.tasks.compat import conf
from cat_airflow.tasks.origin import Origin
from cat_airflow.tasks.test_task import RESULT_KEY, RESULTS_KEY

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite


class Share(TypedDict):
    """The work of one mapped task: some whole tests, or one key range of a test."""

    #: What finds each test again, and the name of its result.
    keys: list[str]
    names: list[str]
    key_range: NotRequired[list[Any]]
    part: NotRequired[int]
    #: For a listed test that withholds nothing: its own properties, and its metadata.
    own: NotRequired[dict[str, Any]]
    row: NotRequired[dict[str, str] | None]
    #: For a table that a pattern selects: the parts of its name.
    table: NotRequired[list[str]]


class UnplannedError(Exception):
    """A job could not be cut into shares. Its test says why."""

    def __init__(self, test: BaseTest) -> None:
        self.test = test


@dataclass(frozen=True)
class Job:
    """A partitioned test or a reconciliation. Each of its tasks plans anew, so a cleared one sees what was mended.

    Airflow stores a mapped task's arguments as their text, so that holds nothing which could be a secret.
    """

    draft: Draft = field(repr=False)
    origin: Origin | None = field(default=None, repr=False)
    selection: Selection = field(default_factory=Selection)
    #: Whether the filter may leave nothing of it, because it is not all that there is to run.
    may_be_empty: bool = False

    def __str__(self) -> str:
        return self.draft.title

    @property
    def xcom_key(self) -> str:
        """Where a task of the job leaves the results of whole tests."""
        return RESULT_KEY if self.draft.block is Block.TEST else RESULTS_KEY

    @property
    def range_key(self) -> str:
        """Where a task leaves the result of a key range, which is no test of its own."""
        return RESULT_KEY if self.draft.block is Block.TEST else "cat_range"

    def name_of(self, share: Share) -> str:
        """Return the name of the result that stands for a whole share."""
        return self.draft.title

    def label_of(self, share: Share) -> str:
        """Return what Airflow shows in place of a share's map index."""
        key_range = KeyRange(*share["key_range"]) if "key_range" in share else ""
        return f"{', '.join(share['keys'])} {key_range}".strip()

    def shares(self, suite: "OpenSuite") -> list[Share]:
        units = self._plan(suite, Request(splits=True, takes=self.selection.takes))
        if units and not units[0].key and isinstance(units[0].test, SettledTest):
            raise UnplannedError(units[0].test)
        if not (units or self.may_be_empty):
            raise CatTestError(self.selection.nothing_selected())
        shares, whole = [], []
        for unit in units:
            if unit.key_range is None:
                whole.append(unit)
            else:
                shares.append(_share_of([unit]) | {"key_range": list(unit.key_range), "part": unit.part})
        room = conf.getint("core", "max_map_length", fallback=1024) - len(shares)
        if room < min(len(whole), 1):
            raise CatTestError("The partitions alone are more tasks than Airflow's max_map_length allows.")
        size = ceil(len(whole) / room) if whole else 1
        return shares + [_share_of(whole[at : at + size]) for at in range(0, len(whole), size)]

    def units(self, shares: Sequence[Share], suite: "OpenSuite") -> list[Unit]:
        """Return a unit for each test of these shares."""
        planned = self._plan(suite, Request(only={key for share in shares for key in share["keys"]}))
        by_key = {unit.key: unit.test for unit in planned}
        whole = by_key.get("")  # The plan itself has failed, unless the job is a single test.
        gone = whole or SettledTest(error="The table was listed, but it is no longer there.")
        units = []
        for share in shares:
            key_range = KeyRange(*share["key_range"]) if "key_range" in share else None
            for key, name in zip(share["keys"], share["names"], strict=True):
                test = by_key.get(key) or gone.named(name)
                units.append(Unit(test, key, key_range, share.get("part", 0)))
        return units

    def _plan(self, suite: "OpenSuite", request: Request) -> list[Unit]:
        from cat_airflow.run.steps import plan

        return plan(suite.compile(self.draft), suite.session, request)

    def _expanded(self, suite: "OpenSuite") -> list[Draft]:
        from cat_airflow.runtime.session import StoppedError

        try:
            return suite.expand(self.draft)
        except (Exception, StoppedError) as error:
            raise UnplannedError(settled_as_error(self.draft, error)) from None


class TablesJob(Job):
    """The tables that a pattern selects, with a share for each."""

    def name_of(self, share: Share) -> str:
        return share["keys"][0]

    def shares(self, suite: "OpenSuite") -> list[Share]:
        shares = []
        for draft in self._expanded(suite):
            names = [check.title for check in draft.checks]
            shares.append(Share(keys=[draft.profile.name], names=names, table=list(draft.table)))
        if not (shares or self.may_be_empty):
            raise CatTestError(self.selection.nothing_selected())
        return shares

    def units(self, shares: Sequence[Share], suite: "OpenSuite") -> list[Unit]:
        (share,) = shares
        draft = with_its_columns(for_table(self.draft, tuple(share["table"])), suite.around)
        checks = tuple(check for check in draft.checks if check.title in share["names"])
        if len(checks) < len(share["names"]):
            raise CatTestError("The table has lost a column since it was listed. Clear the task that listed it.")
        return [Unit(suite.compile(replace(draft, checks=checks)))]


class ListedJob(Job):
    """The tests that the rows of a query stand for. A share holds its test's row, unless that may hold a secret."""

    def name_of(self, share: Share) -> str:
        return share["names"][0]

    def label_of(self, share: Share) -> str:
        return self.name_of(share)

    def shares(self, suite: "OpenSuite") -> list[Share]:
        every = self._listed(suite)
        shares = []
        for key, draft in every.items():
            if draft.narrowed(self.selection):
                shares.append(Share(keys=[key], names=[draft.title]))
                if not _may_hold_a_secret(draft):
                    shares[-1] |= {"own": dict(draft.properties.layers[-1].values), "row": draft.properties.used_row}
        if not (shares or self.may_be_empty):
            raise CatTestError(self.selection.nothing_selected([draft.profile.labels for draft in every.values()]))
        return shares

    def units(self, shares: Sequence[Share], suite: "OpenSuite") -> list[Unit]:
        (share,) = shares
        if "own" in share:
            draft = suite.draft_of(share["own"], share["row"])
        elif found := self._listed(suite).get(share["keys"][0]):
            draft = found
        else:
            raise CatTestError("The list no longer holds this test. Clear the task that listed it.")
        test, (key,) = suite.compile(draft), share["keys"]
        return [Unit(test if key.endswith(" #1 of 1") else test.model_copy(update={"identity": key}))]

    def _listed(self, suite: "OpenSuite") -> dict[str, Draft]:
        """Return the drafts by keys that hold in whatever order the rows come. Namesakes are numbered."""
        drafts = self._expanded(suite)
        namesakes, seen, keys = Counter(draft.title for draft in drafts), Counter[str](), {}
        for draft in sorted(drafts, key=lambda each: repr((each.properties.values, each.properties.used_row))):
            seen[draft.title] += 1
            keys[draft] = f"{draft.title} #{seen[draft.title]} of {namesakes[draft.title]}"
        return {keys[draft]: draft for draft in drafts}


def job_of(draft: Draft, origin: Origin, selection: Selection, *, may_be_empty: bool) -> Job | None:
    """Return the job of a suite's entry, or ``None`` if one task runs all of it."""
    if draft.is_listed:
        kind = TablesJob if draft.has_table_pattern else ListedJob
        return kind(draft, origin, selection, may_be_empty)
    if draft.block is Block.RECONCILIATION:
        return Job(draft, origin, selection, may_be_empty)
    return Job(draft, origin) if draft.profile.partitions > 1 else None


def _may_hold_a_secret(draft: Draft) -> bool:
    return draft.hides_data or any(name in draft.properties.values for name in filled_as(Fill.SECRET))


def _share_of(units: Sequence[Unit]) -> Share:
    return {"keys": [unit.key for unit in units], "names": [unit.test.name for unit in units]}
