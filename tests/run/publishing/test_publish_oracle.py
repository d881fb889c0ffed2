"""Generated tables, staged rows, modes and checks, against a plain model of the table afterwards."""

import os
import random
import uuid
from collections import Counter
from typing import NamedTuple

import pytest

from tests.support.publishing import publish, rows_of

pytestmark = pytest.mark.slow
CASES = 10 * int(os.environ.get("CAT_TEST_ROUNDS", "1"))
WORDS = ["ox", "Ox", "ox ", "", "é", "it's 5%"]


class Row(NamedTuple):
    id: int | None
    day: int
    total: int | None
    word: str | None
    note: str | None = "new"


class Case(NamedTuple):
    old: list[Row]
    staged: list[Row]
    has_primary_key: bool
    stages_note: bool
    checks: dict[str, dict]
    options: dict


CHECKS = {
    "not null": {"not_null": "total"},
    "warns": {"between": {"total": [0, 7]}, "severity": "warn"},
    "unique": {"unique": "id"},
    "whole": {"row_count": "1..11"},
    "sum": {"measure": {"of": "coalesce(sum(total), 0)", "between": [0, 55]}},
}


def generate(chance):
    def row(number, day, note):
        total = None if chance.random() < 0.08 else chance.randrange(10)
        return Row(number, day, total, chance.choice([None, *WORDS]), note)

    has_primary_key, stages_note = chance.random() < 0.6, chance.random() < 0.5
    old = [row(number, number % 2, chance.choice(["old", "new"])) for number in range(chance.choice([0, 4, 8, 8]))]
    options = {"mode": chance.choice(["replace", "replace", "merge"])}
    if options["mode"] == "merge" or chance.random() < 0.5:
        options["key"] = "id"
    if chance.random() < (0.7 if options["mode"] == "replace" else 0.2):
        options["where"] = "day = 1"
    staged, (share_the_same, sizes) = [], chance.choice([(0.4, [0, 2, 4, 4, 6]), (0.8, [6, 7])])
    for number in chance.sample([1, 3, 5, 7, 9, 11, 13], chance.choice(sizes)):
        same = [each for each in old if each.id == number and chance.random() < share_the_same]
        staged += same or [row(number, 1, "given")]
    for _ in range(chance.choice([0, 0, 0, 1, 2])):
        some = chance.choice(staged or [row(1, 1, "given")])
        faults = [some, some, some._replace(total=99), some._replace(id=2), row(20, 0, "given"), some._replace(id=None)]
        staged.append(chance.choice(faults))
    if chance.random() < 0.45:
        options |= {"rejects_table": f"r_{uuid.uuid4().hex[:9]}", "allowed_rejects": chance.choice([1, 3, "50%"])}
    if chance.random() < 0.1:
        options["dry_run"] = True
    staged = staged if stages_note else [each._replace(note="new") for each in staged]
    checks = {name: CHECKS[name] for name in chance.sample(list(CHECKS), chance.randint(1, 4))}
    return Case(old, staged, has_primary_key, stages_note, checks, options)


def model(case):
    """Return the table's rows after a publish and the rejected ones, or None if nothing may be published."""
    old, staged, has_primary_key, stages_note, checks, options = case
    is_a_merge = options["mode"] == "merge"

    def is_inside(row):
        return "where" not in options or row.day == 1

    def staying(rows):
        return [row for row in old if (row.id not in {each.id for each in rows} if is_a_merge else not is_inside(row))]

    def offenders(rows):
        found = {at for at, row in enumerate(rows) if "not null" in checks and row.total is None}
        for at, row in enumerate(rows) if "unique" in checks else ():
            alike = [each for each in rows if each.id == row.id and row.id is not None]
            has_a_rival = any(each.id == row.id for each in staying(rows))
            if has_a_rival or len(set(alike)) > 1 or (len(alike) > 1 and row in rows[:at]):
                found.add(at)
        return found

    if not all(map(is_inside, staged)):
        return None
    broken = offenders(staged)
    most = {"50%": len(staged) // 2}.get(allowed := options.get("allowed_rejects", 0), allowed)
    kept, rejected = ([row for at, row in enumerate(staged) if (at in broken) == side] for side in (False, True))
    ids = [row.id for row in kept]
    if len(broken) > most or offenders(kept) or (is_a_merge and (None in ids or len(set(ids)) < len(ids))):
        return None
    replaced = [row for row in old if row not in staying(kept)]
    if (replaced and not kept) or not all(map(is_inside, replaced)):
        return None
    if is_a_merge and not stages_note:
        notes = {row.id: row.note for row in old}
        kept = [row._replace(note=notes.get(row.id, "new")) for row in kept]
    new = staying(kept) + kept
    ids = [row.id for row in new]
    if has_primary_key and (None in ids or len(set(ids)) < len(ids)):
        return None
    if ("whole" in checks and not 1 <= len(new) <= 11) or ("sum" in checks and sum(row.total or 0 for row in new) > 55):
        return None
    return new, rejected


def created(engine, rows, columns):
    width = columns.count(",") + 1
    return engine.table(columns, [", ".join(map(engine.literal, row[:width])) for row in rows])


@pytest.mark.parametrize("seed", range(CASES))
def test_the_table_afterwards_is_the_model_s(engine, seed):
    case = generate(random.Random(f"{engine.name} {seed}"))
    shared, key = "day int, total int, word varchar(9)", " not null primary key" * case.has_primary_key
    table = created(engine, case.old, f"id int{key}, {shared}, note varchar(9) default 'new'")
    staged = created(engine, case.staged, f"id bigint, {shared}" + ", note varchar(9)" * case.stages_note)
    expected, is_dry = model(case), case.options.get("dry_run")
    for attempt in range(2 if expected else 1):
        own, *results = publish(engine, staged, table, list(case.checks.values()), **case.options)
        told = "\n".join([repr(case), *(each.message for each in (own, *results))])
        assert own.verdict == ("Passed" if expected else "Failed"), told
        assert own.message.startswith("Published to" if expected and not is_dry else "Nothing was published"), told
        assert rows_of(engine, table) == Counter(expected[0] if expected and not is_dry else case.old), told
        if not expected:
            return
        assert not any(result.blocks for result in results), told
        counts, (new, rejected) = own.measurements, expected
        assert counts["rejected"] == len(rejected) and any(each.only_warns for each in results) >= bool(rejected)
        if attempt and not is_dry:
            assert counts["added"] == counts["changed"] == counts["removed"] == 0, told
        else:
            assert counts["added"] - counts["removed"] == len(new) - len(case.old), told
            assert counts["added"] + counts["changed"] >= (Counter(new) - Counter(case.old)).total(), told
        if "rejects_table" in case.options and not is_dry:
            found = rows_of(engine, case.options["rejects_table"], "id, day, total, word")
            assert found == Counter(row[:4] for row in rejected), told
