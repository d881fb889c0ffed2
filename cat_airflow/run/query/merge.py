"""The findings of a test's key ranges become one."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

from cat_airflow.compare.rows.rules import CHANGED, ONLY_IN_FIRST, ONLY_IN_SECOND
from cat_airflow.compare.summary.sieve import each_hash
from cat_airflow.compare.summary.traits import FEW_VALUES
from cat_airflow.message.sample import MOST_CHARACTERS
from cat_airflow.spec.findings import Findings, Settling, Sifted, Trait
from cat_airflow.spec.query_test import MOST_COUNTED, QueryTest
from cat_airflow.spec.result import ColumnSum, ColumnTotal, Cost, Sample, SampleRow, Totals

Item = TypeVar("Item")


def merge_ranges(test: QueryTest, parts: Sequence[Findings]) -> Findings:
    """Merge the findings of ranges in the order of their keys. Unless they cover every key once, it is an error."""
    for part in parts:
        if part.error or part.faults:
            return part
    if not _covers_every_key(parts):
        covered = "; ".join(str(part.covered) for part in parts) or "none"
        return Findings(error=f"The key ranges that ran do not cover every key once: {covered}. Clear all of them.")
    found = sum(part.differences for part in parts)
    limit = max(test.privacy.sample_size, 1)
    count = found if test.counts else min(found, limit)
    totals = [part.totals for part in parts if part.totals]
    return Findings(
        started_at=min((part.started_at for part in parts if part.started_at), default=None),
        seconds=round(sum(part.seconds for part in parts), 3),
        cost=sum((part.cost for part in parts if part.cost), Cost()),
        first_rows=sum(part.first_rows or 0 for part in parts),
        second_rows=sum(part.second_rows or 0 for part in parts),
        differences=count,
        complete=count == found and all(part.complete for part in parts),
        stopped_counting=any(part.stopped_counting for part in parts),
        sample=_merge_samples(parts, limit, every_kind=test.counts),
        totals=_add_up(totals) if totals else None,
        tables=parts[0].tables,
        resolved_tables=parts[0].resolved_tables,
        traits=_shared_traits(parts),
        sifted=_all_sifted(test, parts),
        settling=_all_settling([part.settling for part in parts if part.settling]),
        warnings={topic: text for part in reversed(parts) for topic, text in part.warnings.items()},
        # A hint speaks of all differences, so it must be true of those in each range.
        hints=_common([part.hints for part in parts if part.differences]),
    )


def _covers_every_key(parts: Sequence[Findings]) -> bool:
    ranges = [part.covered for part in parts]
    if not ranges or ranges[0].low is not None or ranges[-1].high is not None:
        return False
    return all(one.high is not None and one.high == other.low for one, other in pairwise(ranges))


def _differences_in(sample: Sample) -> list[list[SampleRow]]:
    differences: list[list[SampleRow]] = []
    for row in sample.rows:
        if row.mark == ">":
            differences[-1].append(row)
        else:
            differences.append([row])
    return differences


def _merge_samples(parts: Sequence[Findings], limit: int, *, every_kind: bool) -> Sample | None:
    """Keep the first differences and, with ``every_kind``, the first one of each kind. Those not accepted lead."""
    samples, new, others = [], [], []
    for part in parts:
        if part.sample:
            samples.append(part.sample)
            own = _differences_in(part.sample)
            new += own[: part.sifted.not_accepted]
            others += own[part.sifted.not_accepted :]
    differences = new + others
    first_of_kind: dict[tuple[int, str], int] = {}
    for at, (row, *_) in enumerate(differences if every_kind else []):
        first_of_kind.setdefault((row.set, row.mark), at)
    chosen = set(first_of_kind.values())
    for at in range(len(differences)):
        if len(chosen) < limit:
            chosen.add(at)
    rows: list[SampleRow] = []
    size = 0
    for at in sorted(chosen):
        size += sum(len(cell) for row in differences[at] for cell in row.cells)
        if size <= MOST_CHARACTERS or not rows:
            rows += differences[at]
    return samples[0].model_copy(update={"rows": rows}) if samples else None


def _add_up(totals: Sequence[Totals]) -> Totals:
    by_position: dict[int, list[ColumnTotal]] = defaultdict(list)
    for part in totals:
        for column in part.columns:
            by_position[column.position].append(column)
    columns = []
    for position, parts in by_position.items():
        differences = sum(part.differences for part in parts)
        patterns = _common([part.patterns for part in parts])
        columns.append(ColumnTotal(name=parts[0].name, position=position, differences=differences, patterns=patterns))
    return Totals(
        equal=sum(part.equal for part in totals),
        changed=sum(part.changed for part in totals),
        only_in_first=sum(part.only_in_first for part in totals),
        only_in_second=sum(part.only_in_second for part in totals),
        always_null=[
            _common([part.always_null[0] for part in totals if part.only_in_first]),
            _common([part.always_null[1] for part in totals if part.only_in_second]),
        ],
        columns=sorted(columns, key=lambda column: (-column.differences, column.position)),
        sums=_add_sums(totals),
        exact=all(part.exact for part in totals),
    )


def _add_sums(totals: Sequence[Totals]) -> list[ColumnSum]:
    sums: dict[int, ColumnSum] = {}
    for each in (each for part in totals for each in part.sums):
        sums[each.position] = sums[each.position] + each if each.position in sums else each
    return [sums[position] for position in sorted(sums)]


def _all_sifted(test: QueryTest, parts: Sequence[Findings]) -> Sifted:
    """Every range has read the whole file of known rows, and has met those of its own keys.

    A range may have run before the acceptance was given, or with the history down. So its rows are held against the
    acceptance here, and without their hashes none of them is accepted.
    """
    hashes = sorted(each for part in parts for each in each_hash(part.sifted.hashes))
    unhashed = sum(part.differences for part in parts if not part.sifted.hashes)
    accepted = Counter(each_hash(test.row_memory.accepted if test.row_memory else ""))
    known = [part.sifted.known for part in parts if part.sifted.known]
    remaining = sum(each.remaining for each in known)
    return Sifted(
        known=known[0].model_copy(update={"remaining": remaining}) if known else None,
        not_accepted=(Counter(hashes) - accepted).total() + unhashed if accepted else 0,
        hashes="" if unhashed or len(hashes) > MOST_COUNTED else "".join(hashes),
    )


def _all_settling(parts: Sequence[Settling]) -> Settling | None:
    if not parts:
        return None
    return Settling(
        settled=sum(part.settled for part in parts),
        restless=sum(part.restless for part in parts),
        lost=sum(part.lost for part in parts),
        examples=next((part.examples for part in parts if part.examples), []),
        was_skipped=any(part.was_skipped for part in parts),
    )


def _common(lists: Sequence[Sequence[Item]]) -> list[Item]:
    """Return the items that are in every list, in the order of the first."""
    if not lists:
        return []
    return [item for item in lists[0] if all(item in other for other in lists)]


def _shared_traits(parts: Sequence[Findings]) -> list[Trait]:
    """Return the traits that the differences of one kind have in every range that has any."""
    alike: dict[tuple[int, int, bool, bool], list[Trait]] = defaultdict(list)
    rows_of_kind: Counter[int] = Counter()
    for part in parts:
        if totals := part.totals:
            counts = {
                CHANGED: totals.changed,
                ONLY_IN_FIRST: totals.only_in_first,
                ONLY_IN_SECOND: totals.only_in_second,
            }
            rows_of_kind.update(counts)
        for trait in part.traits:
            alike[trait.kind, trait.position, bool(trait.days), bool(trait.keys)].append(trait)
    shared = []
    for traits in alike.values():
        is_in_all = sum(trait.rows for trait in traits) == rows_of_kind[traits[0].kind]
        if is_in_all and (joined := _joined(traits, parts)):
            shared.append(joined)
    return shared


def _joined(traits: Sequence[Trait], parts: Sequence[Findings]) -> Trait | None:
    """Join the versions of one trait that several key ranges found, or return nothing if it is then too wide to tell.

    A range has counted only its own rows that have the trait, so the sum is complete only if every range has counted.
    """
    first = traits[0]
    values: list[str] = []
    span: list[int] = []
    if first.values:
        values = list(dict.fromkeys(value for trait in traits for value in trait.values))
        is_narrow = len(values) <= FEW_VALUES
    else:
        spans = [trait.days or trait.keys for trait in traits]
        span = [min(low for low, _ in spans), max(high for _, high in spans)]
        is_narrow = span[1] - span[0] < 2 * sum(high - low + 1 for low, high in spans)
    if not is_narrow:
        return None

    days, keys = (span, []) if first.days else ([], span)
    if keys:  # No other range has a key of this range's span.
        sizes = [part.second_rows if first.kind == ONLY_IN_SECOND else part.first_rows for part in parts]
        whole, is_counted = sum(filter(None, sizes)), len(traits) == 1
    else:
        is_the_same = all({*trait.values, *trait.days} == {*values, *days} for trait in traits)
        whole, is_counted = sum(trait.whole for trait in traits), is_the_same and len(traits) == len(parts)
    return Trait(
        kind=first.kind,
        position=first.position,
        column=first.column,
        rows=sum(trait.rows for trait in traits),
        holders=sum(trait.holders for trait in traits),
        whole=whole,
        values=values,
        days=days,
        keys=keys,
        is_counted=is_counted,
    )
