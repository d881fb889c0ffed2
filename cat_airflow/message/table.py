"""The sample as text: CAT's table, and a narrow form for places where that would wrap."""

from typing import NamedTuple

from wcwidth import wcswidth

from cat_airflow.spec.result import Result, Sample, SampleRow


class Grid(NamedTuple):
    header: list[str]
    #: Each cell with whether it differs from its partner.
    body: list[list[tuple[str, bool]]]
    footer: list[str] | None


def shown_columns(sample: Sample) -> list[int]:
    """Return the positions of the columns to show: all of them, or with a key, the key and those that differ."""
    differing = {at for row in sample.rows for at in row.differing}
    others = [at for at in range(len(sample.first_columns)) if at not in sample.key]
    return sample.key + [at for at in others if at in differing or not sample.key]


def grid(sample: Sample) -> Grid:
    columns = shown_columns(sample)

    def names(every: list[str]) -> list[str]:
        return [f"({every[at]})" if at in sample.key else every[at] for at in columns]

    body = [[(row.cells[at], at in row.differing) for at in columns] for row in sample.rows]
    if sample.second_columns is None:
        return Grid(names(sample.first_columns), body, None)
    marks = [[(f" {row.mark}" if row.set == side else "", False) for side in (1, 2)] for row in sample.rows]
    return Grid(
        ["(1)", "(2)", *names(sample.first_columns)],
        [mark + cells for mark, cells in zip(marks, body, strict=True)],
        ["(1)", "(2)", *names(sample.second_columns)],
    )


def table(sample: Sample) -> str:
    header, cells, footer = grid(sample)
    body = [[f"! {text}" if differs else text for text, differs in row] for row in cells]
    widths = [max(map(wcswidth, column)) + 1 for column in zip(header, *body, footer or header, strict=True)]

    def rule(left: str, fill: str, joint: str, right: str) -> str:
        return left + joint.join(fill * width for width in widths) + right

    def line(texts: list[str]) -> str:
        return "│" + "".join(f"{_pad(text, width)}│" for text, width in zip(texts, widths, strict=True))

    ending = [rule(*"╞═╪╡"), line(footer)] if footer else []
    return "\n".join([rule(*"┌─┬┐"), line(header), rule(*"╞═╪╡"), *map(line, body), *ending, rule(*"└─┴┘")])


def blocks(sample: Sample) -> str:
    """Return a block per difference, with a line per column."""
    lines: list[str] = []
    rows = iter(sample.rows)
    for number, row in enumerate(rows, start=1):
        names = sample.first_columns if row.set == 1 else sample.second_columns or []
        key = ", ".join(f"{names[at]} = {row.cells[at]}" for at in sample.key)
        if row.mark == "<":
            partner = next(rows)
            # Without a key, the cells that agree are all that identifies the row.
            columns = row.differing if key else range(len(names))
            title, entries = "changed", [entry for at in columns for entry in _both(names[at], at, row, partner)]
        else:
            title = _title(row) if sample.second_columns else "row"
            entries = [(names[at], row.cells[at]) for at in shown_columns(sample) if at not in sample.key]
        width = max((wcswidth(name) for name, _ in entries), default=0)
        lines.append(f"{number}. {title}{f': {key}' if key else ''}")
        lines += [f"     {_pad(name, width)}  {text}" for name, text in entries]
    return "\n".join(lines)


def _both(name: str, at: int, first: SampleRow, second: SampleRow) -> list[tuple[str, str]]:
    if at not in first.differing:
        return [(name, first.cells[at])]
    return [(name, f"(1) ! {first.cells[at]}"), ("", f"(2) ! {second.cells[at]}")]


def _title(row: SampleRow) -> str:
    own, other = ("first", "second") if row.set == 1 else ("second", "first")
    return f"only in the {own} set" if row.mark == "!" else f"in the {own} set, and not found nearby in the {other}"


def _pad(text: str, width: int) -> str:
    return text + " " * (width - wcswidth(text))


def fitted(result: Result, width: int) -> str:
    """Return a result's message, with blocks in place of a table that would not line up within ``width``.

    Browsers draw wide characters in another font, at no whole number of cells, so those get blocks too.
    """
    if not result.sample:
        return result.message
    lengths = set(map(len, table(result.sample).split("\n")))
    if len(lengths) == 1 and max(lengths) <= width:
        return result.message
    return "\n".join([result.summary, blocks(result.sample), *result.below_sample])
