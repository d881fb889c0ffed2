"""Make a test's sieve, of its file of known rows and of what the history remembers."""

from collections.abc import Iterator, Sequence
from itertools import islice

from cat_airflow.compare.summary.sieve import HashedKeys, ListedKeys, Sieve
from cat_airflow.reading.files.loaded import LoadedTables
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.values import Row, Value
from cat_airflow.runtime.differences import FIRST_HEADINGS, ONLY_IN_SECOND, from_csv
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings
from cat_airflow.spec.options import SIDES
from cat_airflow.spec.privacy import MASK
from cat_airflow.spec.query_test import MOST_COUNTED, QueryTest

#: A cell is read as the type of the key that it meets, so 7.0 stays 7.0 beside text.
_AS_TEXT = FileSettings.model_construct(all_text=True, empty_rows="skip")


def sieve_for(test: QueryTest, key: Sequence[int], names: Sequence[Sequence[str]], session: Session) -> Sieve | None:
    """Return a fresh sieve, if the test has a use for one. ``names`` are those of each set's columns."""
    if test.known_rows and (obstacle := _obstacle(test, key)):
        raise CatTestError(f"Known rows {obstacle}")
    key_names = [[side[at] for at in key] for side in names]
    listed = hashed = None
    if test.known_rows:
        listed = ListedKeys(_keys_in(test.known_rows, key_names, session), ignore_case=test.ignore_case)
    if test.row_memory and key:
        hashed = HashedKeys(test.row_memory, key_names[0], ignore_case=test.ignore_case)
    return Sieve(key, listed, hashed) if listed or hashed else None


def _obstacle(test: QueryTest, key: Sequence[int]) -> str:
    if not key:
        return "needs a Key, by which the file names its rows."
    if test.allowed_lag:
        return "does not go with Allowed lag, which tells only later which rows offend."
    if test.repair_path:
        return "does not go with Repair path, whose script must mend every row."
    return ""


def _keys_in(path: str, names: Sequence[Sequence[str]], session: Session) -> Iterator[Row]:
    from cat_airflow.engines import frames

    label = f"Known rows, from file {path}"
    try:
        database = frames.from_file(path, LoadedTables(), session.pulse, _AS_TEXT)
    except Exception as error:
        raise SourceError(label, error, started=True) from None
    # The test's own session may be in the middle of its queries.
    with Session(log=session.log).read([Query(database, "select * from data", None, label)]) as (found,):
        header = [column.name for column in found.columns]
        rows = iter(found.decoded())
        if header[: len(FIRST_HEADINGS)] == list(FIRST_HEADINGS):
            is_csv = database.kind == "csv"
            yield from _keys_of_differences(islice(rows, MOST_COUNTED), header, names, is_csv=is_csv)
        else:
            positions = [_position(header, spellings) for spellings in zip(*names, strict=True)]
            yield from (tuple([row[at] for at in positions]) for row in islice(rows, MOST_COUNTED))
        if next(rows, None) is not None:
            raise CatTestError(f"Known rows takes up to {MOST_COUNTED:,} rows, and its file has more.")


def _keys_of_differences(
    rows: Iterator[Row], header: Sequence[str], names: Sequence[Sequence[str]], *, is_csv: bool
) -> Iterator[Row]:
    """Yield the keys in a file that Differences path wrote, which has the columns of each set."""
    positions = []
    for side, own in zip(SIDES, names, strict=False):
        positions.append([_position(header, [f"{side}.{name}"]) for name in own])
    for row in rows:
        key: list[Value] = [row[at] for at in positions[-1 if row[0] == ONLY_IN_SECOND else 0]]
        if MASK in key:
            raise CatTestError("The file of Known rows has a masked key, which names no row. List the keys themselves.")
        yield tuple(map(from_csv, key) if is_csv else key)


def _position(header: Sequence[str], spellings: Sequence[str]) -> int:
    """Return where the file has a column of the key, under its name in either set."""
    for form in (str, lambda name: name.strip().casefold()):
        for name in spellings:
            found = [at for at, heading in enumerate(header) if form(heading) == form(name)]
            if len(found) == 1:
                return found[0]
    raise CatTestError(f"The file of Known rows needs one column that is headed {spellings[0]!r}, which is in the Key.")
