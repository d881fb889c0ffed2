"""The results of a test's key ranges become one."""

from collections import defaultdict
from collections.abc import Sequence

from cat_airflow.report.message import judge
from cat_airflow.report.provenance import with_provenance
from cat_airflow.spec.options import Spec
from cat_airflow.spec.result import ColumnTotal, Result, SampleRow, Totals


def combine(spec: Spec, parts: Sequence[Result]) -> Result:
    for part in parts:
        if part.first_rows is None:  # An Error, or columns that do not pair
            return part
    found = sum(part.differences for part in parts)
    limit = max(spec.sample_size, 1)
    count = found if spec.counts_all else min(found, limit)
    samples = [part.sample for part in parts if part.sample]
    rows = _first_differences([row for sample in samples for row in sample.rows], limit, spec.counts_all)
    totals = [part.totals for part in parts if part.totals]
    whole = Result(
        seconds=round(sum(part.seconds for part in parts), 3),
        first_rows=sum(part.first_rows or 0 for part in parts),
        second_rows=sum(part.second_rows or 0 for part in parts),
        differences=count,
        complete=count == found and all(part.complete for part in parts),
        sample=samples[0].model_copy(update={"rows": rows}) if samples else None,
        totals=_add_up(totals) if totals else None,
        # Each range may give its own example of the same trouble.
        warnings=list({text.partition(" (")[0]: text for part in parts for text in part.warnings}.values()),
        hints=list(dict.fromkeys(text for part in parts for text in part.hints))[:3],
    )
    return with_provenance(spec, judge(spec, whole))


def _first_differences(rows: list[SampleRow], limit: int, every_kind: bool) -> list[SampleRow]:
    starts = [at for at, row in enumerate(rows) if row.mark != ">"]
    first_of_kind = {(rows[at].set, rows[at].mark): at for at in reversed(starts)}
    chosen = list(first_of_kind.values()) if every_kind else []
    chosen += [at for at in starts if at not in chosen][: max(0, limit - len(chosen))]
    return [row for at in sorted(chosen) for row in rows[at : at + 1 + (rows[at].mark == "<")]]


def _add_up(totals: Sequence[Totals]) -> Totals:
    by_position: dict[int, list[ColumnTotal]] = defaultdict(list)
    for part in totals:
        for column in part.columns:
            by_position[column.position].append(column)
    columns = [
        ColumnTotal(
            name=parts[0].name,
            position=position,
            differences=sum(part.differences for part in parts),
            patterns=[pattern for pattern in parts[0].patterns if all(pattern in part.patterns for part in parts)],
        )
        for position, parts in by_position.items()
    ]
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
    )


def _common(lists: Sequence[list[str]]) -> list[str]:
    return [name for name in lists[0] if all(name in other for other in lists)] if lists else []
