"""The bound on a sample's size, which keeps a result fit for a log, an XCom and a mail."""

from collections.abc import Sequence

from cat_airflow.compare.rows.rules import Difference
from cat_airflow.reading.values import Row, text_of

#: In all cells of the sample's table together.
MOST_CHARACTERS = 100_000
#: Values are not cut shorter than this for the sake of the bound.
_READABLE_LENGTH = 25


def fit_sample(differences: Sequence[Difference], length: int) -> tuple[int, Sequence[Difference]]:
    """Return where to cut the values, and the differences to show. Values get shorter before rows are left out."""
    rows: list[Row] = []
    for difference in differences:
        rows += filter(None, (difference.first, difference.second))
    longest = [max(len(text_of(value)) for value in column) for column in zip(*rows, strict=True)]

    def size() -> int:
        return len(rows) * sum(min(length, width) + 2 for width in longest)

    while size() > MOST_CHARACTERS and length > _READABLE_LENGTH:
        length = max(length * 9 // 10, _READABLE_LENGTH)
    if size() > MOST_CHARACTERS:
        differences = differences[: max(1, len(differences) * MOST_CHARACTERS // size())]
    return length, differences
