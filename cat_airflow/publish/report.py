"""What every format of the report says: about the run, and in a row for each test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self
from uuid import uuid4

from cat_airflow.message.alerts import overview
from cat_airflow.message.cells import harmless
from cat_airflow.spec.errors import NO_RESULT
from cat_airflow.spec.result import Result
from cat_airflow.spec.version import __version__

#: A test's numbers, in the order of ``counts``.
COUNTS = ("First rows", "Second rows", "Equal", "Changed", "Only in first", "Only in second")


@dataclass(frozen=True)
class Report:
    """The results of one run, and what the sinks say about the run itself."""

    results: Sequence[Result]
    #: In words. Empty if every test was wanted.
    filter: str = ""
    #: Whether some tests that were wanted have no verdict of their own.
    interrupted: bool = False
    #: The same for each try of one run, and for no other run.
    run_id: str = ""
    written_at: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    #: Whether an earlier try may have written these very results.
    is_retry: bool = False
    #: The report as Markdown, if the command that made it has a form of its own.
    markdown: str = ""

    @classmethod
    def of(
        cls, results: Sequence[Result], filter_: str = "", run_id: str = "", *, was_interrupted: bool = False
    ) -> Self:
        """Make the report of a run, which counts as interrupted also if a task of it left no result."""
        interrupted = was_interrupted or any(NO_RESULT in result.message for result in results)
        return cls(results, filter_, interrupted, run_id or str(uuid4()))

    @property
    def caveats(self) -> list[str]:
        """The sentences on why this is not the whole picture."""
        caveats = []
        if self.interrupted:
            caveats.append("This run was interrupted. Some tests did not finish.")
        if self.filter:
            caveats.append(f"This run was filtered, so it does not cover every test: {harmless(self.filter)}.")
        return caveats

    @property
    def routes(self) -> list[str]:
        return list(dict.fromkeys(" → ".join(result.origins) for result in self.results if result.origins))

    @property
    def loosened_by(self) -> dict[str, list[str]]:
        """Each option, with the tests that it loosened."""
        tests: dict[str, list[str]] = {}
        for result in self.results:
            for option in result.loosened_by:
                tests.setdefault(option, []).append(harmless(result.name))
        return tests

    @property
    def worst_first(self) -> list[Result]:
        return sorted(self.results, key=lambda result: (not result.blocks, result.passed, not result.warnings))

    def about(self) -> dict[str, Any]:
        starts = [result.started_at for result in self.results if result.started_at]
        return {
            "started_at": min(starts, default=self.written_at).replace(microsecond=0).isoformat(),
            "written_at": self.written_at.isoformat(),
            "version": __version__,
            "summary": overview(self.results),
            "filter": self.filter,
            "interrupted": self.interrupted,
            "sources": self.routes,
            "loosened_by": self.loosened_by,
        }

    def facts(self) -> list[tuple[str, str]]:
        """``about``, for people."""
        about, everywhere = self.about(), len(self.results)
        loosened = [
            f"{option} ({'every test' if len(tests) == everywhere > 1 else ', '.join(tests)})"
            for option, tests in self.loosened_by.items()
        ]
        return [
            *(
                (label, about[name].replace("T", " "))
                for label, name in (("Started", "started_at"), ("Written", "written_at"))
            ),
            ("By", f"cat-airflow {about['version']}"),
            ("Sources", "\n".join(self.routes)),
            ("Filter", harmless(self.filter) or "none"),
            ("Loosened by", "\n".join(loosened) or "nothing, but for any columns that the overview shows as left out"),
        ]


def counts(result: Result) -> list[int | None]:
    rows, totals = [result.first_rows, result.second_rows], result.totals
    if totals:
        return [*rows, totals.equal, totals.changed, totals.only_in_first, totals.only_in_second]
    all_equal = result.complete and not result.differences and rows[0] is not None and rows[0] == rows[1]
    return [*rows, *([rows[0], 0, 0, 0] if all_equal else [None] * 4)]
