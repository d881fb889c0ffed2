"""What of a folder of suites becomes tasks, and under which ids."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.suite import Suite
from cat_airflow.run.units import Step
from cat_airflow.tasks.task_ids import as_typed, definition_of, task_ids


@dataclass(frozen=True, eq=False)
class Entry:
    """A draft that becomes one task, or several."""

    suite: Suite
    task_id: str
    draft: Draft
    #: As ``Place`` has them
    definition: str
    namesakes: dict[str, str]

    @property
    def group(self) -> str:
        """Its ``Suite`` as it was typed, in lower case."""
        return _group(self.draft)

    @property
    def step(self) -> Step:
        profile = self.draft.profile
        is_wide = self.draft.has_open_labels or profile.partitions > 1
        return Step(self.group, profile.order, profile.wait, self.suite.path, self.suite.threads, is_wide)


def select_entries(suites: Sequence[Suite], root: Path, selection: Selection) -> list[Entry]:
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
        if taken := draft.narrowed(selection):
            entries.append(Entry(suite, plain_id + ending, taken, definition, namesakes))
        elif guards_some and not selection.excludes(draft.profile.labels):
            entries.append(Entry(suite, plain_id + ending, draft, definition, namesakes))
    return entries


def _group(draft: Draft) -> str:
    return str(as_typed(draft).get("suite", "")).casefold()
