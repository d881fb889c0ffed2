"""Tell the offending rows that somebody knows of from the others, by their keys.

A file of known rows and an acceptance are both a roster of keys. Each entry of a roster stands for one row, so a key
that offends more often than it is listed is new.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import Enum, auto
from hashlib import blake2b

from cat_airflow.compare.values.equality import Bucket, ValueRule, align
from cat_airflow.reading.values import EXACT, NUMBERS, TEMPORALS, Row, Value, text_of
from cat_airflow.spec.base_test import HASH_WIDTH, RowMemory
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import KnownRows, Sifted
from cat_airflow.spec.query_test import MOST_COUNTED


def each_hash(hashes: str) -> list[str]:
    """Return the hashes that stand one after the other in a text."""
    return [hashes[at : at + HASH_WIDTH] for at in range(0, len(hashes), HASH_WIDTH)]


class RowStatus(Enum):
    """What the rosters make of one offending row."""

    #: The file lists it, so it is no difference.
    KNOWN = auto()
    #: An acceptance names its rows, and this is none of them.
    NEW = auto()
    #: It is a difference like any other.
    USUAL = auto()


class ListedKeys:
    """The keys of a file, which are compared by the rules for values. A key with a NULL in it names no row."""

    def __init__(self, keys: Iterable[Row], *, ignore_case: bool) -> None:
        self._rule = ValueRule(ignore_case)
        self._unclaimed: dict[Bucket, list[Row]] = defaultdict(list)
        self._columns_of_dates: set[int] = set()
        self.count = self.with_null = 0
        for key in map(_as_written, keys):
            if None in key:
                self.with_null += 1
            else:
                self._unclaimed[self._rule.bucket(key)].append(key)
                self.count += 1

    def claim(self, key: Row) -> bool:
        """Use up an entry that equals this key, if one is left."""
        key = _as_written(key)
        candidates = self._unclaimed.get(self._rule.bucket(key), [])
        for at in reversed(range(len(candidates))):
            if self._rule.equal(key, candidates[at]):
                del candidates[at]
                return True
        self._refuse_unreadable_dates(key)
        return False

    def _refuse_unreadable_dates(self, key: Row) -> None:
        """A spreadsheet may save dates in its own way. Their rows would fail, and yet be counted as mended."""
        for at, value in enumerate(key):
            if type(value) in TEMPORALS and at not in self._columns_of_dates:
                self._columns_of_dates.add(at)
                cells = (listed[at] for alike in self._unclaimed.values() for listed in alike)
                if any(type(align(cell, value)[0]) not in TEMPORALS for cell in cells):
                    raise CatTestError(
                        f"Column {at + 1} of the Key holds dates or times, and the file of Known rows has something "
                        "else there. Write them in ISO form, such as 2031-03-14."
                    )


def _as_written(key: Row) -> Row:
    """Give bytes as a file of differences writes them, since no text equals bytes."""
    return tuple([text_of(value) if type(value) is bytes else value for value in key])


class HashedKeys:
    """The keys of a test's differences as keyed hashes, beside those that were accepted."""

    def __init__(self, memory: RowMemory, names: Sequence[str], *, ignore_case: bool) -> None:
        # With the names in it, no row is taken for an accepted one after the test gets another key.
        self._start = blake2b(ascii(list(names)).encode(), digest_size=HASH_WIDTH // 2, key=memory.secret)
        self._ignore_case = ignore_case
        self._unclaimed = Counter(each_hash(memory.accepted))
        self._has_acceptance = bool(memory.accepted)
        self.seen: list[str] = []

    def claim(self, key: Row) -> bool:
        """Note a key, and use up its entry among the accepted. Without those, any key will do."""
        hashed = self._start.copy()
        hashed.update(ascii(list(map(self._form, key))).encode())
        self.seen.append(digest := hashed.hexdigest())
        if self._unclaimed[digest]:
            self._unclaimed[digest] -= 1
            return True
        return not self._has_acceptance

    def _form(self, value: Value) -> tuple[str, str]:
        """Return a form that only equal values share."""
        if type(value) in NUMBERS:
            return "number", str(EXACT.normalize(Decimal(value)))
        text = text_of(value)
        return type(value).__name__, text.casefold() if self._ignore_case and type(value) is str else text


class Sieve:
    """Holds each offending row of one pass over the data against the rosters."""

    def __init__(self, key: Sequence[int], listed: ListedKeys | None, hashed: HashedKeys | None) -> None:
        #: The positions of the key in a row.
        self.key = key
        #: The known rows that it has met, by their kind of difference.
        self.known: Counter[int] = Counter()
        self._listed = listed
        self._hashed = hashed
        self._new = 0

    @property
    def _hashes_more(self) -> bool:
        """One row past the most that are kept shows that some row is new, and that these are too many to keep."""
        return self._hashed is not None and len(self._hashed.seen) <= MOST_COUNTED

    @property
    def is_open(self) -> bool:
        """Whether it has any use for more rows."""
        return self._listed is not None or self._hashes_more

    def sort(self, key: Row, kind: int) -> RowStatus:
        """Return the status of the next offending row, which has this key."""
        if self._listed and self._listed.claim(key):
            self.known[kind] += 1
            return RowStatus.KNOWN
        if self._hashed and self._hashes_more and not self._hashed.claim(key):
            self._new += 1
            return RowStatus.NEW
        return RowStatus.USUAL

    def sifted(self, *, saw_all: bool) -> Sifted:
        """Return what it has found. The hashes are given only if they are those of all differences."""
        listed, known = self._listed, None
        if listed:
            known = KnownRows(listed=listed.count, remaining=self.known.total(), with_null=listed.with_null)
        hashes = "".join(sorted(self._hashed.seen)) if self._hashed and self._hashes_more and saw_all else ""
        return Sifted(known=known, not_accepted=self._new, hashes=hashes)
