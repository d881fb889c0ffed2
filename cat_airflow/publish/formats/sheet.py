"""The sample for an HTML table, which has room to say in words what the text table says in marks."""

from typing import NamedTuple

from cat_airflow.message.table import shown_columns
from cat_airflow.spec.result import Sample

_LABELS = {"!": "only in ({})", "?": "({}), no partner nearby"}
#: The characters of a table's row that a phone shows, each column's border counting as two.
_PHONE = 46


class Row(NamedTuple):
    set: int
    label: str
    #: It has no partner in the other set.
    is_alone: bool
    #: It is the second of a changed pair.
    is_partner: bool
    #: Each with whether it differs from its partner.
    cells: list[tuple[str, bool]]


class Sheet(NamedTuple):
    header: list[str]
    rows: list[Row]
    #: The second set's column names. ``None`` for a test of one set.
    footer: list[str] | None

    @property
    def differences(self) -> list[list[Row]]:
        """A changed pair, or a row alone."""
        groups: list[list[Row]] = []
        for row in self.rows:
            if row.is_partner:
                groups[-1].append(row)
            else:
                groups.append([row])
        return groups

    @property
    def fits_a_phone(self) -> bool:
        lines = [self.header, self.footer or self.header, *([text for text, _ in row.cells] for row in self.rows)]
        widths = [max(map(len, column)) + 2 for column in zip(*lines, strict=True)]
        return sum(widths) + (len("only in") if self.footer else 0) <= _PHONE


def sheet(sample: Sample, *, every_column: bool = False) -> Sheet:
    """With ``every_column``, those that the text table leaves out come last."""
    columns = shown_columns(sample)
    if every_column:
        columns += [at for at in range(len(sample.first_columns)) if at not in columns]
    has_two_sets = sample.second_columns is not None
    rows = [
        Row(
            set=row.set,
            label=_LABELS.get(row.mark, "({})").format(row.set),
            is_alone=has_two_sets and row.mark in _LABELS,
            is_partner=row.mark == ">",
            cells=[(row.cells[at], at in row.differing) for at in columns],
        )
        for row in sample.rows
    ]
    footer = None if sample.second_columns is None else [sample.second_columns[at] for at in columns]
    return Sheet([sample.first_columns[at] for at in columns], rows, footer)
