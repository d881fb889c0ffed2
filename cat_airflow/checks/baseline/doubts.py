"""The days on which a check offended. With a history, they join its baseline only once they are mended or accepted."""

from datetime import date, timedelta
from typing import TYPE_CHECKING

from cat_airflow.checks.baseline.band import PAST_DAYS, WEEK, Occasion
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.spec.check_findings.base import Finding

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _topic(day: date) -> str:
    return f"{day} offended"


def occasion_of(subject: "Subject", day: date, width: float = 1.0) -> Occasion:
    """Return what the history knows of the days before this one. Accepting a day accepts the run that led up to it."""
    earlier = days_between(day - timedelta(PAST_DAYS), day - timedelta(1))
    notes = subject.state.recall_intact(list(map(_topic, earlier)), bool) or {}
    if not any(notes.values()):
        return Occasion(day, width=width)
    accepted = subject.state.accepted_days()
    test = subject.test
    in_the_suite = test.policy.accepted_until if test.accepted_sizes is None else None
    doubted, run, accepted_since = set[date](), list[date](), None
    for each in earlier:
        if notes.get(_topic(each)):
            run.append(each)
            doubted.add(each)
            if each in accepted or (in_the_suite and each <= in_the_suite):
                doubted, accepted_since = doubted - set(run), run[0]
        elif _topic(each) in notes and run and (each - run[-1]).days > 2:  # A weekend does not end a run.
            run = []
    return Occasion(day, frozenset(doubted), accepted_since, width)


def note_verdict(subject: "Subject", day: date, finding: Finding) -> None:
    """Let the history know whether a day offended."""
    subject.state.keep({_topic(day): bool(finding.offending)})


def trusts_too_few(occasion: Occasion) -> bool:
    """Tell whether an offence has lasted so long that hardly any day from before it is left to judge by."""
    return len(occasion.doubted) > PAST_DAYS - WEEK
