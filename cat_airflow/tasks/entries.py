"""What of a folder of suites becomes tasks, and under which ids."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cat_airflow.loaders.build_order import Turn
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.suite import Suite
from cat_airflow.run.units import Step
from cat_airflow.tasks.task_ids import as_typed, definition_of, task_ids


class Part(NamedTuple):
    """A draft, or those of a table's checks that have one turn in a build."""

    draft: Draft
    #: What is added to the id of the draft's task
    ending: str = ""
    turn: Turn | None = None


@dataclass(frozen=True, eq=False)
class Entry:
    """A draft that becomes one task, or several."""

    suite: Suite
    task_id: str
    draft: Draft
    #: As ``Place`` has them
    definition: str
    namesakes: dict[str, str]
    #: Set in a group with ``gates``.
    turn: Turn | None = None

    @property
    def group(self) -> str:
        """Its ``Suite`` as it was typed, in lower case."""
        return _group(self.draft)

    @property
    def step(self) -> Step:
        profile = self.draft.profile
        is_wide = self.draft.has_open_labels or profile.partitions > 1
        return Step(self.group, profile.order, profile.wait, self.suite.path, self.suite.threads, is_wide)


def select_entries(
    suites: Sequence[Suite], root: Path, selection: Selection, parts_of: Callable[[Draft], Iterable[Part]] | None = None
) -> list[Entry]:
    """A filter that takes some tests of a ``Suite`` also takes its sensors, so that they do not run too early."""
    drafts = [(suite, draft) for suite in suites for draft in suite.drafts]
    groups_taken = {_group(draft) for _, draft in drafts if draft.narrowed(selection)}
    entries = []
    #: By the group and the id of the first test with some name: the namesakes.
    by_first = defaultdict[tuple[str, str], dict[str, str]](dict)
    for (suite, draft), (plain_id, ending) in zip(drafts, task_ids([draft for _, draft in drafts], root), strict=True):
        definition, namesakes = definition_of(draft), by_first[_group(draft), plain_id]
        namesakes.setdefault(definition, ending)
        guards_some = draft.profile.wait and _group(draft) in groups_taken
        for part in parts_of(draft) if parts_of else [Part(draft)]:
            taken = part.draft.narrowed(selection)
            if taken or (guards_some and not selection.excludes(draft.profile.labels)):
                task_id = plain_id + part.ending + ending
                entries.append(Entry(suite, task_id, taken or part.draft, definition, namesakes, part.turn))
    return entries


def _group(draft: Draft) -> str:
    return str(as_typed(draft).get("suite", "")).casefold()
