"""How the two servers hash their rows, so that equal hashes prove equal rows."""

import secrets
from collections.abc import Sequence

from cat_airflow.engines.dialect import CannotProveError, TypeKind
from cat_airflow.run.query.side import PLACE, Side

#: A prime, so that keys which go up in steps still spread evenly.
BUCKETS = 4093


class Hashing:
    """Both servers are of one engine and the columns of like types, so the engine's own quick hash serves."""

    def __init__(self, sides: Sequence[Side], key: Sequence[int]) -> None:
        self.sides = sides
        self.seed = secrets.randbits(62)
        #: The compared columns that a row's hash covers.
        self.hashed = self._hashable()
        self._key = [at for at in key if at in self.hashed]
        if key and not self._key:
            raise CannotProveError("the key has no exact form that both engines can write")

    def _hashable(self) -> list[int]:
        return list(range(len(self.sides[0].compared)))

    def _hash(self, side: int, positions: Sequence[int], *, with_place: bool) -> str:
        cells = [self.sides[side].cells[at] for at in positions]
        return self.sides[side].query.dialect.row_hash([PLACE] * with_place + cells, self.seed)

    def row(self, side: int, *, with_place: bool = False) -> str:
        """A row that its server cannot hash gets a number that the other server gives to none."""
        return f"coalesce({self._hash(side, self.hashed, with_place=with_place)}, {self.seed // 8 + side})"

    def bucket(self, side: int, row_hash: str = "") -> str:
        """Partners share a bucket, and a row stays in its own while it changes. Without a key, the row's hash tells."""
        kinds = {each.fields[at].kind for each in self.sides for at in self._key}
        if len(self._key) == 1 and kinds == {TypeKind.INTEGER}:
            number = self.sides[side].fields[self._key[0]].sql
        elif self._key:
            number = self._hash(side, self._key, with_place=False)
        else:
            number = row_hash or self.row(side)
        return f"coalesce(abs(mod({number}, {BUCKETS})), 0)"

    @property
    def has_key(self) -> bool:
        return bool(self._key)


class CommonHashing(Hashing):
    """Each pair of columns is brought to one text, and both servers hash a row of those with SHA-256."""

    def __init__(self, sides: Sequence[Side], key: Sequence[int]) -> None:
        self._writers = []
        for side in sides:
            engine = side.query.database.engine
            if not engine.common_forms:
                raise CannotProveError(f"{engine.title} has no known way to hash a row as other engines do")
            self._writers.append(engine.common_forms(engine.dialect))
        first, second = (side.fields for side in sides)
        self._forms = [list(map(self._writers[0].form, first, second)), list(map(self._writers[1].form, second, first))]
        super().__init__(sides, key)
        if not self.hashed or (set(self.hashed) <= set(key) and len(self.hashed) < len(first)):
            raise CannotProveError("no column beside the key has an exact form that both engines can write")

    def _hashable(self) -> list[int]:
        return [at for at, forms in enumerate(zip(*self._forms, strict=True)) if all(forms)]

    def _hash(self, side: int, positions: Sequence[int], *, with_place: bool) -> str:
        writer, fields = self._writers[side], self.sides[side].fields
        cells = [(fields[at], self._forms[side][at]) for at in positions]
        if with_place:
            place = self.sides[side].field(*PLACE)
            cells.insert(0, (place, writer.form(place, place)))
        return writer.row_hash(cells, self.seed)
