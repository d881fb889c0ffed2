"""What one alert says, in the order in which every channel says it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from cat_airflow.message.alerts import News, subject
from cat_airflow.message.cells import harmless
from cat_airflow.message.summary import left_out
from cat_airflow.message.upstream import FailingTable, origins_of
from cat_airflow.spec.result import Result


class Digest(NamedTuple):
    """An alert about one test, or about several."""

    subject: str
    #: Failures come before warnings, and those before recoveries. Each follows the failure upstream of it.
    news: Sequence[News]
    #: Sentences on where the failures start.
    origins: Sequence[str] = ()
    #: The rules that were not checked, and the keys that were lost, each once and whole.
    notes: Sequence[str] = ()

    @property
    def in_full(self) -> list[News]:
        """The news that is shown with its message. That of a rule which was not checked is among the notes."""
        if len(self.news) == 1:
            return list(self.news)
        return [each for each in self.news if not each.result.was_not_checked]


class Digests:
    """Puts together the alerts about one run's results, for each channel. Without a ``title`` there is one result."""

    def __init__(self, results: Sequence[Result], title: str) -> None:
        self._results = [result for result in results if not result.is_gone]
        self._title = title

    @cached_property
    def _origins(self) -> list[FailingTable[Result]]:
        return origins_of(self._results)

    def of(self, news: Sequence[News]) -> Digest:
        """Return the alert for some news among the results."""
        told = {id(each.result) for each in news}
        places: dict[int, int] = {}
        for origin in self._origins:
            if origin.downstream:
                places |= {id(result): len(places) + at for at, result in enumerate(origin.results)}

        def order(each: News) -> tuple[bool, int, bool]:
            return each.result.passed, places.get(id(each.result), len(places)), each.result.only_warns

        news = sorted(news, key=order)
        origins = [origin for origin in self._origins if not told.isdisjoint(map(id, origin.results))]
        sentences = [sentence for origin in origins for sentence in origin.sentences]
        notes = left_out(self._results)
        for result in self._results:
            name = harmless(result.name)
            if result.was_not_checked and (len(news) > 1 or id(result) not in told):
                place = name.removesuffix(f": {result.claim}") if result.claim else name
                notes.append(f"{place}: {result.summary}")
            elif result.lost_key and id(result) not in told:  # The message of one that is told of has its warnings.
                notes.append(f"{name}: {result.lost_key}")
        return Digest(subject(self._results, self._title, news, origins), news, sentences, list(dict.fromkeys(notes)))
