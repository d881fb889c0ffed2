"""Tell what only lags from what is wrong, by looking again until it has settled or has outlasted the lag."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import timedelta
from typing import Generic, NamedTuple, TypeVar

from cat_airflow.message.words import exact_duration, plural
from cat_airflow.reading.values import Row
from cat_airflow.runtime.session import Session

#: More suspects than this are no lag. Nor are more than half of the rows, unless they are few.
MOST_SUSPECTS, _FEW_SUSPECTS = 100_000, 1000
#: Looking halfway through lets a healthy copy pass sooner, and notices a row that changes and changes back.
_LOOKS_IN_A_LAG = 2
#: For so many times the lag, a key that keeps changing is given the chance to be seen equal.
LAGS_OF_PATIENCE = 4

Evidence = TypeVar("Evidence")


class Suspect(NamedTuple):
    """A key whose rows differ."""

    #: Its values, as each set has them.
    keys: frozenset[Row]
    #: Whatever changes when its rows in the first set do.
    version: Hashable = None
    #: How many later looks have found that version.
    looks: int = 0


#: Given the suspects by their names, it reads them again, and yields those that still differ with what shows that.
Look = Callable[[dict[Hashable, Suspect]], Iterable[tuple[Hashable, Suspect, Evidence]]]


def could_be_lag(suspects: int, rows: int) -> bool:
    return suspects <= min(max(rows // 2, _FEW_SUSPECTS), MOST_SUSPECTS)


class Vigil(Generic[Evidence]):
    """The wait for some suspects. When it is over, those that are left kept changing and were never seen equal."""

    def __init__(self, suspects: dict[Hashable, Suspect], lag: timedelta, session: Session) -> None:
        self.suspects = suspects
        self.settled = 0
        self._lag = lag
        self._session = session

    def lasting(self, look: Look[Evidence]) -> Iterator[Evidence]:
        """Yield the evidence against each suspect that differs for a whole lag, in one version."""
        pause = self._lag.total_seconds() / _LOOKS_IN_A_LAG
        for _ in range(LAGS_OF_PATIENCE * _LOOKS_IN_A_LAG):
            if not self.suspects:
                return
            waiting = f"Reading {plural(len(self.suspects), 'key')} again in {exact_duration(pause)}, for the lag."
            self._session.log.info("%s", waiting)
            self._session.wait(pause)
            before, self.suspects = self.suspects, {}
            self.settled += len(before)
            with self._session.keeping_connections():
                for name, now, evidence in look(before):
                    self.settled -= 1
                    looks = before[name].looks + 1 if now.version == before[name].version else 0
                    if looks < _LOOKS_IN_A_LAG:
                        self.suspects[name] = Suspect(before[name].keys | now.keys, now.version, looks)
                    else:
                        yield evidence
