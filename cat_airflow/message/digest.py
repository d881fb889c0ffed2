"""What one alert says, in the order in which every channel says it."""

from collections.abc import Sequence
from typing import NamedTuple

from cat_airflow.message.alerts import News, subject
from cat_airflow.message.cells import harmless
from cat_airflow.message.summary import left_out
from cat_airflow.message.upstream import origins_of
from cat_airflow.spec.result import LOST_KEY, Result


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


def digest_of(results: Sequence[Result], news: Sequence[News], title: str) -> Digest:
    """Put together the alert for some news among a run's results. Without a ``title`` there is only one result."""
    told = {id(each.result) for each in news}
    places: dict[int, int] = {}
    origins: list[str] = []
    for origin in origins_of(results):
        if origin.downstream:
            places |= {id(result): len(places) + at for at, result in enumerate(origin.results)}
        if not told.isdisjoint(map(id, origin.results)):
            origins += origin.sentences

    def order(each: News) -> tuple[bool, int, bool]:
        return each.result.passed, places.get(id(each.result), len(places)), each.result.only_warns

    news = sorted(news, key=order)
    notes = left_out(results)
    for result in results:
        name = harmless(result.name)
        if result.was_not_checked and (len(news) > 1 or id(result) not in told):
            place = name.removesuffix(f": {result.claim}") if result.claim else name
            notes.append(f"{place}: {result.summary}")
        elif id(result) not in told:  # The message of one that is told of has its warnings.
            notes += [f"{name}: {text}" for text in result.warnings if LOST_KEY in text]
    return Digest(subject(results, title, news), news, origins, list(dict.fromkeys(notes)))
