"""The calendars that businesses keep besides the week: a place in the month, and every other week."""

from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import date
from functools import lru_cache

_FRIDAY, _FORTNIGHT = 4, 14


@lru_cache(maxsize=2048)
def places_of(day: date) -> frozenset[tuple[str, int]]:
    """Return a day's place in each cycle."""
    first, length = monthrange(day.year, day.month)
    places = {
        ("of the month", day.day),
        ("before the month's end", length - day.day),
        ("of the fortnight", day.toordinal() % _FORTNIGHT),
        (f"weekday {day.weekday()} of the month", (day.day - 1) // 7),
        (f"weekday {day.weekday()} before the month's end", (length - day.day) // 7),
    }
    if day.weekday() <= _FRIDAY:
        works = [(first + at) % 7 <= _FRIDAY for at in range(length)]
        places.add(("working day of the month", sum(works[: day.day])))
        places.add(("working day before the month's end", sum(works[day.day :])))
    return frozenset(places)


def twins_of(day: date, days: Iterable[date]) -> Iterator[list[date]]:
    """Yield for each cycle those of the days that have the same place in it as ``day``, if there are any."""
    places, twins = places_of(day), dict[tuple[str, int], list[date]]()
    for other in days:
        if other != day:
            for place in places & places_of(other):
                twins.setdefault(place, []).append(other)
    return iter(twins.values())
