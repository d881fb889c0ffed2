"""The work that several tasks share: how it is cut into shares for XCom, and how a share becomes units again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.option_names import HOOK_PARAMS
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.table_draft import TableDraft
from cat_airflow.run.units import Request, Unit
from cat_airflow.spec.base_test import BaseTest, SettledTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import KeyRange
from cat_airflow.tasks.compat import conf
from cat_airflow.tasks.origin import Origin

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
                test = by_key.get(key) or gone.model_copy(update={"name": name})
                units.append(Unit(test, key, key_range, share.get("part", 0)))
        return units

    def _plan(self, suite: "OpenSuite", request: Request) -> list[Unit]:
        from cat_airflow.run.steps import plan

        return plan(self.draft.compile(suite.around), suite.session, request)

    def _expanded(self, suite: "OpenSuite") -> list[Draft]:
        from cat_airflow.runtime.session import StoppedError

        try:
            return suite.expand(self.draft)
        except (Exception, StoppedError) as error:
            raise UnplannedError(self.draft.broken(error)) from None


class TablesJob(Job):
    """The tables that a pattern selects, with a share for each."""

    def shares(self, suite: "OpenSuite") -> list[Share]:
        shares = []
        for draft in cast(list[TableDraft], self._expanded(suite)):
            names = [check.title for check in draft.checks]
            shares.append(Share(keys=[draft.profile.name], names=names, table=list(draft.checks[0].table)))
        if not (shares or self.may_be_empty):
            raise CatTestError(self.selection.nothing_selected())
        return shares

    def units(self, shares: Sequence[Share], suite: "OpenSuite") -> list[Unit]:
        (share,) = shares
        draft = cast(TableDraft, self.draft).for_table(tuple(share["table"])).with_its_columns(suite.around)
        checks = tuple(check for check in draft.checks if check.title in share["names"])
        if len(checks) < len(share["names"]):
            raise CatTestError("The table has lost a column since it was listed. Clear the task that listed it.")
        return [Unit(replace(draft, checks=checks).compile(suite.around))]


class ListedJob(Job):
    """The tests that the rows of a query stand for. A share holds its test's row, unless that may hold a secret."""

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
        test, (key,) = draft.compile(suite.around), share["keys"]
        return [Unit(test if key.endswith(" #1 of 1") else test.model_copy(update={"identity": key}))]

    def _listed(self, suite: "OpenSuite") -> dict[str, Draft]:
        """Return the drafts by keys that hold in whatever order the rows come. Namesakes are numbered."""
        drafts = self._expanded(suite)
        namesakes, seen, keys = Counter(draft.title for draft in drafts), Counter[str](), {}
        for draft in sorted(drafts, key=lambda each: repr((each.properties.values, each.properties.used_row))):
            seen[draft.title] += 1
            keys[draft] = f"{draft.title} #{seen[draft.title]} of {namesakes[draft.title]}"
        return {keys[draft]: draft for draft in drafts}


def _may_hold_a_secret(draft: Draft) -> bool:
    return draft.hides_data or any(name in draft.properties.values for name in HOOK_PARAMS)


def _share_of(units: Sequence[Unit]) -> Share:
    return {"keys": [unit.key for unit in units], "names": [unit.test.name for unit in units]}
