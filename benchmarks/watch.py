"""Both kinds of error of ``Watch``, beside those of ``Volume``, on tables that it was tuned on and on others.

Run: make .venv-tables/installed; python -m benchmarks.watch [--every N] [--alarms] [TABLE ...]
The check's own queries measure each day once, untouched and with each incident. Each day after the tenth week is then
judged, unless it is a holiday. Incidents strike Tuesdays to Thursdays. It exits with 1 if a target is missed.
"""

import argparse
import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import duckdb

from benchmarks import incidents
from cat_airflow.checks.anomalies.findings import judge_day
from cat_airflow.checks.anomalies.profiler import Profiler
from cat_airflow.checks.anomalies.profiles import DayProfile
from cat_airflow.checks.baseline.band import PAST_DAYS, Occasion
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.subject import Subject
from cat_airflow.checks.volume import Volume
from cat_airflow.loaders.compile import build_check
from cat_airflow.loaders.entries.table import read_table
from cat_airflow.loaders.properties import Surroundings
from cat_airflow.message.checks.base import Context, describe
from cat_airflow.run.table_checks import open_table, subject_of
from cat_airflow.runtime.session import Session
from cat_airflow.spec.run_date import RunDate

TABLES = incidents.TUNED_ON | incidents.HELD_OUT
UNTOUCHED = "untouched"
CAUGHT, ALARMS = 0.9, 0.03
Days = Mapping[date, DayProfile]


@dataclass
class Replay:
    """One table, as the check sees it."""

    subject: Subject
    window: Window
    profiler: Profiler

    @classmethod
    def of(cls, table: incidents.Table, rows: object, sql: str, path: Path) -> "Replay":
        with duckdb.connect() as database:
            database.register("clean", rows)
            database.execute(f"copy ({sql}) to '{path}'")
        entry, session = (
            {"file": str(path), "holidays": table.holidays, "checks": [{"watch": {"by": "day"}}]},
            Session(),
        )
        test = build_check(read_table(entry).checks[0], Surroundings(session))
        subject = subject_of(test, open_table(test, session), RunDate())
        window = Window.of(subject, "day", None)
        return cls(subject, window, Profiler(subject, window, subject.sampler.usable))

    def objections(self, days: Days, day: date) -> tuple[str, bool]:
        """Return what ``Watch`` has against a day, if anything, and whether ``Volume`` objects."""
        window = replace(self.window, occasion=Occasion(day))
        days = window.own(days)
        finding, _ = judge_day(self.subject, window, self.profiler.fields, days)
        volume = Volume(by="day").volume_of(self.subject, window, {day: each.rows for day, each in days.items()})
        words = describe(finding, Context(has_where=False, value_length=25)).summary if finding.offending else ""
        return words, bool(volume.offending)


def measure(table: incidents.Table, folder: Path) -> tuple[Replay, dict[str, Days]]:
    """Return the untouched table, and its days as they are and with each incident."""
    rows = table.rows()
    first, last = duckdb.sql("select min(day)::date + 1, max(day)::date - 1 from rows").fetchall()[0]
    untouched = Replay.of(table, rows, "from clean", folder / "clean.parquet")
    days: dict[str, Days] = {UNTOUCHED: untouched.profiler.days(first, last)}
    for at, (name, sql) in enumerate(table.incidents().items() if table.roles else ()):
        days[name] = Replay.of(table, rows, sql, folder / f"{at}.parquet").profiler.days(first, last)
    return untouched, days


def count(replay: Replay, days: Mapping[str, Days], every: int, *, tells: bool) -> dict[str, Counter[str]]:
    """Count for untouched days, and for each incident, the trials and each check's objections."""
    clean, counts = days[UNTOUCHED], {name: Counter[str]() for name in days}
    judged = [day for day in list(clean)[PAST_DAYS:] if day not in replay.window.holidays]
    busy = [day for day in judged if day.weekday() in (1, 2, 3) and clean[day].rows]
    for at, (name, struck) in enumerate(days.items()):
        for day in busy[at % every :: every] if name != UNTOUCHED else judged:
            words, by_volume = replay.objections({**clean, day: struck[day]}, day)
            counts[name].update(trials=1, Watch=bool(words), Volume=by_volume)
            if tells and words and name == UNTOUCHED:
                print(f"  {day:%a} {words}")
    return counts


def report(name: str, counts: Mapping[str, Counter[str]]) -> bool:
    """Print a table's row, and return whether it meets the targets."""
    untouched = counts[UNTOUCHED]
    planted = sum((each for name, each in counts.items() if name != UNTOUCHED), Counter[str]())
    cells = []
    for each in (planted, untouched):
        cells += [f"{each[check] / each['trials']:.1%}" if each["trials"] else "" for check in ("Watch", "Volume")]
    missed = [
        f"{name} {each['trials'] - each['Watch']}" for name, each in counts.items() if each["Watch"] < each["trials"]
    ]
    trials = f"{planted['trials']}, {untouched['trials']}"
    print(f"| {name} | {trials} | {' | '.join(cells)} | {', '.join(missed[1:])} |", flush=True)
    return planted["Watch"] >= CAUGHT * planted["trials"] and untouched["Watch"] <= ALARMS * untouched["trials"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--every", type=int, default=7, help="Plant each incident on every Nth of those days.")
    parser.add_argument("--alarms", action="store_true", help="Print each alarm on an untouched day.")
    args, has_missed = parser.parse_args(), False
    logging.disable(logging.WARNING)
    print("| Table | Incidents, days | Caught | by Volume | Alarms | by Volume | Missed |\n" + "|---" * 7 + "|")
    for name in args.tables:
        with tempfile.TemporaryDirectory() as folder:
            counts = count(*measure(TABLES[name], Path(folder)), args.every, tells=args.alarms)
        has_missed |= not report(name, counts)
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
