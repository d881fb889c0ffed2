"""What the form "Accept this failure" may accept, and the acceptance that it makes."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from uuid import uuid4

from fastapi import HTTPException

from cat_airflow.history.records import Acceptance, Try, sizes_to_accept
from cat_airflow.page.statuses import Test
from cat_airflow.spec.result import Result

LONGEST = timedelta(366)


class Offer(StrEnum):
    """What an acceptance of one try would be for."""

    #: The test's next tries, which then fail no task, and replace what the history keeps for them.
    FAILURE = "failure"
    #: One day of a check by days, which reminders then stop naming.
    DAY = "day"


def offer_for(test: Test, shown: Try, result: Result | None) -> Offer | None:
    if result is None or result.verdict != "Failed":
        return None
    if shown.id == test.latest.id and (result.status != "Warned" or result.awaits_acceptance):
        return Offer.FAILURE
    return Offer.DAY if result.day else None


def acceptance_from(form: Mapping[str, str], test: Test, shown: Try, result: Result | None, who: str) -> Acceptance:
    """Return an acceptance of the offences that the user saw, or raise ``HTTPException`` with what to change."""
    offer, now = offer_for(test, shown, result), datetime.now(UTC)
    if not (offer and result is not None):
        raise HTTPException(409, "That was not the test's latest failure, so nothing was accepted.")
    last_day, up_to = now.date(), result.differences
    if offer is Offer.FAILURE:
        last_day = _last_day(form.get("until", ""), now.date())
        up_to = result.differences if was_counted(result) else _count(form.get("up_to", ""), result.differences)
    if not (reason := form.get("reason", "").replace("\0", "").strip()):
        raise HTTPException(400, "Give a reason.")
    return Acceptance(
        id=uuid4().hex,
        test_id=test.known.id,
        last_day=last_day,
        up_to=up_to,
        who=who[:250],
        reason=reason,
        given_at=now,
        ended_at=now if offer is Offer.DAY else None,
        faults="\n".join(result.faults),
        sizes=sizes_to_accept(result, up_to),
        day=result.day,
    )


def was_counted(result: Result) -> bool:
    """Tell whether a result's number of differences is the whole number, and not where the test stopped."""
    return result.complete or not result.differences


def _last_day(text: str, today: date) -> date:
    try:
        last_day = date.fromisoformat(text)
    except ValueError:
        raise HTTPException(400, f"Give a date such as {today}.") from None
    if not today <= last_day <= today + LONGEST:
        raise HTTPException(400, f"Give a date from {today} to {today + LONGEST}.")
    return last_day


def _count(text: str, counted: int) -> int:
    if not (text.isdecimal() and len(text) <= 18 and int(text) >= counted):
        raise HTTPException(400, f"Give the whole number of differences that are known, which is at least {counted:,}.")
    return int(text)
