"""Whatever form a column arrives in, the vector kernels agree with the scalar rules."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import reduce

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cat_airflow.compare.summary.patterns import narrow, narrow_all
from cat_airflow.compare.values.cells import Cells, _hash_of, decimals, hash_cells
from cat_airflow.compare.values.equality import Tolerance, ValueRule
from cat_airflow.compare.values.vector_equality import differing_cells
from cat_airflow.reading import parse
from cat_airflow.reading.arrays import join_arrays, to_array, to_values
from cat_airflow.reading.batching import CopyTextParser
from cat_airflow.reading.columns import Column
from cat_airflow.reading.values import from_python

seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)
PLAIN = Column("v")


def printed(parser, spell=str):
    return lambda values: Cells(
        pa.array([v if v is None else spell(v) for v in values], pa.string()), Column("v", parse=parser)
    )


def native(arrow_type, convert=lambda value: value):
    return lambda values: Cells(pa.array([v if v is None else convert(v) for v in values], arrow_type), PLAIN)


def from_driver(convert=lambda value: value):
    return lambda values: Cells(to_array([v if v is None else convert(v) for v in values]), PLAIN)


def cents(number):
    return Decimal(number).quantize(Decimal("0.01")) if abs(number) < 10**15 else Decimal(0)


def whole(number):
    return int(number) if abs(number) < 2**63 else 0


NUMBER_FORMS = [
    printed(parse.decimal, lambda number: f"{number:f}"),
    printed(parse.decimal, lambda number: f"{number:.4f}"),
    printed(parse.double, lambda number: repr(float(number))),
    printed(parse.single, lambda number: f"{float(cents(number)):.7g}"),
    printed(int, lambda number: str(int(number))),
    printed(parse.flag, lambda number: "1" if number else "0"),
    printed(str, lambda number: f"{number:f}"),
    printed(str, lambda number: f"{whole(number):03}"),
    native(pa.int64(), whole),
    native(pa.uint64(), lambda number: abs(whole(number)) * 2),
    native(pa.decimal128(17, 2), cents),
    native(pa.decimal128(38, 10), cents),
    native(pa.float64(), float),
    native(pa.float32(), lambda number: float(cents(number))),
    native(pa.bool_(), bool),
    from_driver(),
    from_driver(lambda number: str(number) if int(number) % 2 else whole(number)),
]
EDGES = ["0", "-0", "1", "0.1", "0.3", "19.99", "16777217", "1e-7", "1e22", "1e40", "9" * 27, "0.30000000000000004"]
EDGES += [str(2**53 + step) for step in (-1, 0, 1)] + [str(2**63 - 1), str(-(2**63))]
NUMBERS = st.sampled_from(list(map(Decimal, EDGES))) | st.decimals(-(10**6), 10**6, places=3)
NUMBER_CHANGES = st.sampled_from(
    [
        *(lambda n, step=Decimal(step): n + step for step in ("0", "0.01", "0.0100001", "1", "1e-17")),
        *(lambda n: n * 100, lambda n: n * Decimal("1.01"), cents, lambda n: Decimal(f"{float(n):.7g}")),
    ]
)
MOMENT_FORMS = [
    printed(parse.moment),
    printed(parse.moment, lambda moment: f"{moment}+00"),
    printed(parse.moment, lambda moment: f"{moment + timedelta(hours=2)}+02"),
    printed(parse.moment, lambda moment: str(moment.date())),
    printed(parse.moment, lambda moment: "infinity" if moment.day % 2 else str(moment)),
    printed(parse.moment, lambda moment: f"{moment.isoformat(timespec='microseconds')}001"),
    printed(str, datetime.isoformat),
    from_driver(),
    from_driver(datetime.date),
    from_driver(lambda moment: moment.replace(tzinfo=UTC)),
]
MOMENTS = st.datetimes(datetime(1, 1, 3), datetime(9999, 12, 20)) | st.dates(date(1960, 1, 1), date(1980, 1, 1)).map(
    lambda day: datetime(day.year, day.month, day.day)
)
MOMENT_CHANGES = st.sampled_from([lambda m, s=s: m + timedelta(seconds=s) for s in (0, 1e-6, -3600, 7200, 86400)])
TEXTS = st.text("aAßé İk1.\t", max_size=6)
TEXT_CHANGES = st.sampled_from(
    [str, str.upper, str.strip, str.casefold, lambda text: text[:3], lambda text: text or None]
)


@st.composite
def column_pairs(draw):
    values, changes, forms = draw(
        st.sampled_from(
            [(NUMBERS, NUMBER_CHANGES, NUMBER_FORMS)] * 3
            + [(MOMENTS, MOMENT_CHANGES, MOMENT_FORMS), (TEXTS, TEXT_CHANGES, [printed(str)])]
        )
    )
    first = draw(st.lists(values, min_size=1, max_size=5))
    usual = draw(changes)
    second = [draw(st.just(usual) | st.just(usual) | changes)(value) for value in first]
    nulls = draw(st.sampled_from([([], []), ([], []), ([None, None], [None, first[0]])]))
    return [draw(st.sampled_from(forms))(side + more) for side, more in zip((first, second), nulls, strict=True)]


TOLERANCES = st.none() | st.builds(Tolerance, st.sampled_from([Decimal("0.01"), Decimal(1)]), st.booleans())


@pytest.mark.slow
@seeded
@given(column_pairs(), st.booleans(), TOLERANCES)
def test_cells_differ_as_the_scalar_rules_say(pair, ignore_case, tolerance):
    rule = ValueRule(ignore_case, tolerance)
    for one, other in (pair, pair[::-1]):
        expected = [not equal for equal in map(rule.equal, one.values(), other.values())]
        assert differing_cells(one, other, rule).tolist() == expected


@pytest.mark.slow
@seeded
@given(column_pairs(), st.booleans(), st.booleans())
def test_a_hash_does_not_depend_on_the_form(pair, ignore_case, mixed):
    rule = ValueRule(ignore_case, None, mixed)
    for cells in pair:
        for value, found in zip(cells.values(), hash_cells(cells, rule), strict=True):
            assert value is None or found == _hash_of(rule.bucket(value))


@pytest.mark.slow
@seeded
@given(column_pairs())
def test_patterns_are_those_that_the_scalar_rules_find(pair):
    different = differing_cells(*pair, ValueRule())
    if different.any():
        one, other = (cells.where(different) for cells in pair)
        pairs = zip(one.values(), other.values(), strict=True)
        assert narrow_all(None, one, other) == reduce(lambda so_far, values: narrow(so_far, *values), pairs, None)


ANY_VALUE = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.decimals(allow_nan=False), st.binary()),
    *(
        st.text(st.characters()),
        st.dates(),
        st.datetimes().map(lambda moment: moment.replace(fold=0)),
        st.times(),
        st.uuids(),
        st.tuples(st.integers()),
    ),
)


@pytest.mark.slow
@seeded
@given(st.lists(st.lists(ANY_VALUE, min_size=1, max_size=2), min_size=1, max_size=3))
def test_values_come_back_from_arrays_as_they_were(pieces):
    joined = join_arrays(list(map(to_array, pieces)), PLAIN)
    assert repr(to_values(joined, PLAIN)) == repr([from_python(value) for piece in pieces for value in piece])


def test_lines_keep_every_character():
    lines = '\ufeffa\t"\n\\N\t\\\\N\n\t\\t\\n\\\\\nNULL\t \n'
    assert [array.to_pylist() for array in CopyTextParser(2)(lines.encode()).columns] == [
        ["\ufeffa", None, "", "NULL"],
        ['"', "\\N", "\t\n\\", " "],
    ]
    assert CopyTextParser(1)(b"\n\\N\n\n").column(0).to_pylist() == ["", None, ""]


@pytest.mark.slow
@seeded
@given(st.lists(st.integers(-(10**15), 10**15), min_size=1, max_size=20), st.integers(0, 14), st.integers(0, 3))
def test_printed_decimals_are_read_exactly(units, places, more):
    numbers = [Decimal(each).scaleb(-places) for each in units]
    printed = Cells(pa.array([f"{each:f}" for each in numbers]), Column("", parse=parse.decimal))
    assert decimals(printed, at_least=places + more)[0].to_pylist() == numbers


def test_a_wide_decimal_type_keeps_its_form_for_zero_and_tiny_numbers():
    numbers = [Decimal(0), Decimal("1e-17"), Decimal("-12345.5"), None]
    assert decimals(Cells(pa.array(numbers, pa.decimal128(38, 17)), PLAIN))[0].to_pylist() == numbers
