"""Which tests run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from cat_airflow.spec.profile import split_tags
from cat_airflow.spec.result import Labels
from cat_airflow.spec.spelling import did_you_mean

Tags = str | Iterable[str] | None


@dataclass(frozen=True)
class Selection:
    """A filter on the labels of tests."""

    include_tags: tuple[str, ...] = ()
    exclude_tags: tuple[str, ...] = ()
    name_pattern: str = ""

    @classmethod
    def of(cls, include_tags: Tags = None, exclude_tags: Tags = None, name_pattern: str | None = None) -> Self:
        return cls(_read_tags(include_tags), _read_tags(exclude_tags), name_pattern or "")

    def __str__(self) -> str:
        parts = {
            "with a tag of": self.include_tags,
            "with no tag of": self.exclude_tags,
            "named like": [self.name_pattern],
        }
        return "; ".join(f"tests {label} {', '.join(texts)}" for label, texts in parts.items() if any(texts))

    def excludes(self, labels: Labels) -> bool:
        return any(tag.casefold() in self.exclude_tags for tag in labels.tags)

    def takes(self, labels: Labels, *, any_tag: bool = False, any_name: bool = False) -> bool:
        """Tell whether a test runs. ``any_tag`` and ``any_name`` say that those labels are not yet known."""
        if self.excludes(labels):
            return False
        is_tagged = any_tag or any(tag.casefold() in self.include_tags for tag in labels.tags)
        if self.include_tags and not is_tagged:
            return False
        if any_name or not self.name_pattern:
            return True
        pattern = f"*{self.name_pattern.casefold().replace('[', '[[]')}*"
        spellings = (labels.full_name, ".".join(labels.parts), ".".join(filter(None, labels.parts)))
        return any(fnmatchcase(name.casefold(), pattern) for name in spellings)

    def nothing_selected(self, among: Sequence[Labels] = ()) -> str:
        """Return the sentence for a filter that takes none of these tests."""
        tags = sorted({tag for labels in among for tag in labels.tags})
        unknown = [tag for tag in self.include_tags if tag not in map(str.casefold, tags)]
        advice = ""
        if unknown and among:
            advice = f" No test has the tag {unknown[0]!r}.{did_you_mean(unknown[0], tags)}"
        elif self.name_pattern:
            advice = did_you_mean(self.name_pattern, [labels.name for labels in among])
        return f"The filter selects no test.{advice}"


def _read_tags(tags: Tags) -> tuple[str, ...]:
    text = tags if isinstance(tags, str) else ",".join(tags or ())
    return tuple(split_tags(text.casefold()))
